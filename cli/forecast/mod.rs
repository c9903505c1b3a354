//! What `sim`, `tune` and `validate` share.

mod progress;
pub mod view;

use std::path::Path;

use fanout_core::Price;
use fanout_core::source::{Diagnostics, Document, Kind, Source};
use fanout_lab::{
    Check, DEFAULT_MODEL, Defaults, Environment, Forecaster, Overrides, PriceList, Row, Scenario,
    Workload, beyond_seen,
};
use fanout_live::config::{self, Config, Layer};
use fanout_provider::{ModelInfo, ModelName};

pub use progress::Progress;

use crate::exit::Exit;
use crate::flags::EngineFlags;
use crate::input;
use crate::output::{self, BAD, GOOD};
use crate::script::{self, ScriptFlags};

/// The most seeds for one setting.
pub const MAX_SEEDS: u64 = 1_000_000;

/// Flags that change the scenario.
#[derive(Clone, Debug, clap::Args)]
pub struct ScenarioFlags {
    /// A preset (see `fanout presets`), or a scenario file whose gateway, roles and prices apply
    #[arg(long, value_name = "PRESET|FILE")]
    gateway: Option<String>,
    #[command(flatten)]
    script: ScriptFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

impl ScenarioFlags {
    /// Reads an INPUT, or without one the built-in scenario, under these flags.
    pub fn load(&self, input: Option<&Path>) -> Result<Scenario, Diagnostics> {
        let source = match input {
            Some(path) => input::read(path)?,
            None => Source::new("default.toml", include_str!("../../scenarios/default.toml")),
        };
        let kind = source.kind()?;
        // A scenario stands alone, so that it gives the same forecast in any folder.
        let config = (kind != Kind::Scenario).then(|| config_of_real_runs(kind)).transpose()?;
        let overrides = Overrides {
            gateway: self.gateway.as_deref().map(Environment::named).transpose()?,
            engine: self.engine.table(),
            defaults: config.clone().map(defaults),
            known_price: Some(prices(&config.clone().unwrap_or_default())),
            ..self.script.overrides()
        };
        let mut scenario = Scenario::parse(&source, &overrides)?;
        if let (Some(config), Workload::Plan(plan)) = (config, &mut scenario.workload) {
            let mut document = Document::json(&source)?;
            for problem in config.apply_agent_types(plan) {
                document.report(problem);
            }
            document.finish(Some(()))?;
        }
        self.script.check(&scenario)?;
        script::warn(&scenario);
        Ok(scenario)
    }
}

/// The roles, model and engine settings that `fanout run` would use here.
fn config_of_real_runs(kind: Kind) -> Result<Config, Diagnostics> {
    let built_in = Config { engine: Defaults::of(kind).settings, ..Config::default() };
    let config = built_in.load(&config::Environment::of_process(), Layer::default())?;
    Ok(with_role_models(config))
}

/// Names the run's model in each role that has none, since a forecast knows only the roles.
pub fn with_role_models(mut config: Config) -> Config {
    for name in config.roles.names().map(str::to_owned).collect::<Vec<_>>() {
        let role = config.roles.configure(&name);
        role.model = role.model.take().or_else(|| config.model.clone());
    }
    config
}

pub fn defaults(config: Config) -> Defaults {
    Defaults { settings: config.engine, limits: config.limits, roles: config.roles }
}

/// List prices, under those that the user's settings give, as in a real run.
pub fn prices(config: &Config) -> PriceList {
    let own =
        config.model.iter().flat_map(|model| config.price.iter().map(move |price| (model, price)));
    let of_models =
        config.models.iter().filter_map(|(model, table)| Some((model, table.price.as_ref()?)));
    let stated: Vec<_> = (of_models.chain(own))
        .map(|(model, price)| (ModelName::parse(model).name, *price))
        .collect();
    PriceList::new(move |model| {
        let (name, mut price) = (ModelName::parse(model).name, list_price(model));
        let tables = stated.iter().filter(|(priced, _)| *priced == name);
        tables.for_each(|(_, table)| table.apply(&mut price));
        price
    })
}

pub fn list_price(model: &str) -> Option<Price> {
    let name = ModelName::parse(model).name;
    ModelInfo::of(&name).or_else(|| ModelInfo::aliased(&name)).map(|info| info.price)
}

/// Warns if a typical run of `row` asks more of a calibrated gateway than it was seen to give.
pub fn mention_unseen_load(scenario: &Scenario, job: &dyn Forecaster, row: &Row) {
    let environment = &scenario.environment;
    if environment.seen(DEFAULT_MODEL).is_some() {
        let (_, events) = job.record(&row.setting.over(&scenario.settings), row.typical_seed());
        for warning in beyond_seen(&events, environment) {
            output::note(format_args!("warning: {warning}"));
        }
    }
}

/// Says on stderr how each `[expect]` threshold fared, and fails if one was missed.
pub fn judge(checks: &[Check]) -> Exit {
    for Check { key, limit, found, met } in checks {
        let (style, word, relation) =
            if *met { (GOOD, "met", "within") } else { (BAD, "missed", "over") };
        output::note(format_args!(
            "{style}{word}{style:#} [expect] {key}: {found} is {relation} {limit}"
        ));
    }
    if checks.iter().all(|check| check.met) { Exit::Success } else { Exit::Failed }
}
