//! From an INPUT and the user's settings to the scenario that is forecast or run.

use std::path::Path;

use fanout_core::source::{Count, Diagnostics, Kind, Source};
use fanout_lab::{Environment, Overrides, Scenario};
use fanout_live::config::{self, Config, Layer};

use super::EngineFlags;
use super::script::{self, ScriptFlags};
use crate::hint;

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
        let overrides = Overrides {
            config: Some(self.config(&source)?),
            gateway: self.gateway.as_deref().map(Environment::named).transpose()?,
            engine: self.engine.table(),
            args: self.script.args.clone(),
        };
        let scenario = Scenario::parse(&source, &overrides)?;
        self.script.check(&scenario)?;
        scenario.typo_warnings().into_iter().for_each(crate::output::warn);
        let warnings = script::dry_run(&scenario).into_iter().flat_map(|it| it.warnings());
        warnings.for_each(|warning| crate::output::note(warning.styled_warning()));
        Ok(scenario)
    }

    /// The settings that `fanout run` would use here. A scenario has none: it stands alone, so
    /// that it gives the same forecast in any folder.
    fn config(&self, source: &Source) -> Result<Config, Diagnostics> {
        let process = config::Environment::of_process();
        match (source.kind()?, self.model.clone()) {
            (Kind::Scenario, None) => Ok(Config::standalone(&process)),
            (Kind::Scenario, Some(_)) => {
                let error = source.error("only a plan or a script takes --model");
                Err(error.with_help("in a scenario, give a role its `model`").into())
            }
            (_, model) => Config::default().load(&process, Layer { model, ..Layer::default() }),
        }
    }
}

/// The command that runs what this one forecasts.
pub fn run_command(input: &Path) -> String {
    hint::command(&["run", &input.to_string_lossy()], &["--model", "--args", "--max-agents"])
}

/// Reads a file as text or, given a bare name that no file has, a saved workflow.
pub fn read(path: &Path) -> Result<Source, Diagnostics> {
    let is_name = path.extension().is_none() && path.components().count() == 1 && !path.is_file();
    match path.to_str().filter(|_| is_name) {
        Some(name) => Ok(script::library().find(name)?.source().clone()),
        None => Source::open(path),
    }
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
