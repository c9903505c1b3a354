//! From an INPUT and the user's settings to the scenario that is forecast or run.

use std::path::Path;

use fanout_core::Price;
use fanout_core::plan::Plan;
use fanout_core::source::{Count, Diagnostics, Kind, Source};
use fanout_lab::{Defaults, Environment, Overrides, PriceList, Scenario, Workload};
use fanout_live::config::{self, Config, Layer};
use fanout_provider::{Api, ModelInfo, ModelName};

use super::EngineFlags;
use super::script::{self, ScriptFlags};

/// The most seeds for one setting.
const MAX_SEEDS: u64 = 1_000_000;

/// Flags that change the scenario.
#[derive(clap::Args)]
pub struct ScenarioFlags {
    /// A preset (see `fanout presets`), or a scenario file whose gateway, roles and prices apply
    #[arg(long, value_name = "PRESET|FILE")]
    gateway: Option<String>,
    /// The model of a plan or a script, whose price applies, as in `run`
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    script: ScriptFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

impl ScenarioFlags {
    /// Reads an INPUT, or without one the built-in scenario, under these flags.
    pub fn load(&self, input: Option<&Path>) -> Result<Scenario, Diagnostics> {
        let source = match input {
            Some(path) => read(path)?,
            None => Source::new("default.toml", include_str!("../../scenarios/default.toml")),
        };
        let config = self.config(&source)?;
        let usual = for_forecast(config.clone().unwrap_or_default(), self.gateway.as_deref())?;
        let (engine, defaults) = (self.engine.table(), config.as_ref().and(usual.defaults.clone()));
        let overrides = self.script.over(Overrides { engine, defaults, ..usual });
        let scenario = Scenario::parse_with(&source, &overrides, |plan| {
            config.as_ref().map(|config| config.apply_agent_types(plan)).unwrap_or_default()
        })?;
        self.script.check(&scenario)?;
        let agents: Vec<_> = match &scenario.workload {
            Workload::Plan(plan) => plan.agents().collect(),
            Workload::Script(_) => Vec::new(),
        };
        let roles = agents.iter().map(|agent| agent.role());
        let models = agents.iter().filter_map(|agent| agent.model.as_deref());
        let typo_warnings = config.as_ref().map(|config| config.typo_warnings(roles, models));
        typo_warnings.into_iter().flatten().for_each(crate::output::warn);
        let warnings = script::dry_run(&scenario).into_iter().flat_map(|it| it.warnings());
        warnings.for_each(|warning| crate::output::note(warning.styled_warning()));
        Ok(scenario)
    }

    /// The roles, model and engine settings that `fanout run` would use here. A scenario has none:
    /// it stands alone, so that it gives the same forecast in any folder.
    fn config(&self, source: &Source) -> Result<Option<Config>, Diagnostics> {
        match (source.kind()?, self.model.clone()) {
            (Kind::Scenario, None) => Ok(None),
            (Kind::Scenario, Some(_)) => {
                let error = source.error("only a plan or a script takes --model");
                Err(error.with_help("in a scenario, give a role its `model`").into())
            }
            (_, model) => {
                let flags = Layer { model, ..Layer::default() };
                Config::default().load(&config::Environment::of_process(), flags).map(Some)
            }
        }
    }
}

/// Reads a file as text or, given a bare name that no file has, a saved workflow.
pub fn read(path: &Path) -> Result<Source, Diagnostics> {
    let is_name = path.extension().is_none() && path.components().count() == 1 && !path.is_file();
    match path.to_str().filter(|_| is_name) {
        Some(name) => Ok(script::library().find(name)?.source().clone()),
        None => Source::open(path),
    }
}

/// What makes a forecast begin from the settings and prices of a real run.
pub fn for_forecast(mut config: Config, gateway: Option<&str>) -> Result<Overrides, Diagnostics> {
    // A forecast knows only the roles' models.
    for name in config.roles.names().map(str::to_owned).collect::<Vec<_>>() {
        let role = config.roles.configure(&name);
        role.model = role.model.take().or_else(|| config.model.clone());
    }
    Ok(Overrides {
        gateway: gateway.map(Environment::named).transpose()?,
        known_price: Some(prices(&config)),
        defaults: Some(defaults(config)),
        ..Overrides::default()
    })
}

/// Reads a job as a forecast does, and gives `config` its roles and settings, so that both agree.
pub fn for_run(
    source: &Source,
    config: &mut Config,
    overrides: Overrides,
) -> Result<Scenario, Diagnostics> {
    let overrides = Overrides { defaults: Some(defaults(config.clone())), ..overrides };
    // The run applies the types itself.
    let check = |plan: &mut Plan| config.apply_agent_types(&mut plan.clone());
    let scenario = Scenario::parse_with(source, &overrides, check)?;
    (config.engine, config.limits) = (scenario.settings.clone(), scenario.limits);
    config.roles = scenario.environment.roles();
    if config.model.as_deref().and_then(list_price).is_none() {
        config.price.insert(0, scenario.stated_price());
    }
    Ok(scenario)
}

fn defaults(config: Config) -> Defaults {
    Defaults { settings: config.engine, limits: config.limits, roles: config.roles }
}

/// List prices, under those that the user's settings give, as in a real run.
fn prices(config: &Config) -> PriceList {
    let own =
        config.model.iter().flat_map(|model| config.price.iter().map(move |price| (model, price)));
    let of_models =
        config.models.iter().filter_map(|(model, table)| Some((model, table.price.as_ref()?)));
    let stated: Vec<_> =
        (of_models.chain(own)).map(|(model, price)| (ModelName::identity(model), *price)).collect();
    let api = config.api;
    PriceList::new(move |model| {
        let served = ModelName::parse(model).on_compatible_server(api);
        let cache_rates = served.map_or(Api::OpenAi, |model| model.api).cache_rates();
        let (name, mut price) = (ModelName::identity(model), list_price(model));
        let tables = stated.iter().filter(|(priced, _)| *priced == name);
        tables.for_each(|(_, table)| table.apply(&mut price, cache_rates));
        price
    })
}

pub fn list_price(model: &str) -> Option<Price> {
    let name = ModelName::parse(model).name;
    ModelInfo::of(&name).or_else(|| ModelInfo::aliased(&name)).map(|info| info.price)
}

/// `--seeds`.
pub fn parse_seeds(text: &str) -> Result<u64, String> {
    let Count(seeds) = text.parse::<Count>().map_err(|error| error.to_string())?;
    (seeds <= MAX_SEEDS)
        .then_some(seeds)
        .ok_or(format!("a setting takes at most {MAX_SEEDS} seeds"))
}

#[derive(clap::Args)]
pub struct SeedFlag {
    /// The seed of random draws, or the first of several
    #[arg(long, value_name = "S", default_value_t = 1, value_parser = clap::value_parser!(u64).range(..=u64::MAX - MAX_SEEDS))]
    pub seed: u64,
}
