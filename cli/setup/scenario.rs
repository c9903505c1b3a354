//! From an INPUT and the user's settings to the scenario that is forecast or run.

use std::path::Path;

use fanout_core::source::{Count, Diagnostics, Source};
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
    /// The job's model, whose price applies, as in `run`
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
        let process = config::Environment::of_process();
        let config = match (input, self.model.clone()) {
            // The built-in job is an example, which reads the same in any folder.
            (None, None) => Config::standalone(&process),
            (_, model) => Config::default().load(&process, Layer { model, ..Layer::default() })?,
        };
        let overrides = Overrides {
            config: Some(config),
            gateway: self.gateway.as_deref().map(Environment::named).transpose()?,
            engine: self.engine.table(),
            args: self.script.args.clone(),
        };
        let scenario = Scenario::parse(&source, &overrides)?;
        self.script.check(&scenario)?;
        scenario.typo_warnings().into_iter().for_each(crate::output::warn);
        if let Some(error) = scenario.missing_price() {
            crate::output::warn(format!("a run would not start: {error}"));
        }
        let warnings = script::dry_run(&scenario).into_iter().flat_map(|it| it.warnings());
        warnings.for_each(|warning| crate::output::note(warning.styled_warning()));
        Ok(scenario)
    }
}

/// The command that runs what this one forecasts, with a blank for the model if none is set.
pub fn run_command(input: &str, scenario: &Scenario) -> String {
    let limits = ["--args", "--max-agents", "--budget-usd", "--budget-tokens"];
    let command = hint::command(&["run", input], &[hint::MODEL, &limits].concat());
    let blank = if scenario.config().model.is_none() { " --model MODEL" } else { "" };
    command + blank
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
