//! Forecasts of workflow scripts. The real script runs, and its agents give stand-in answers.

mod answer_cache;
mod dry_run;
mod guess;
mod pattern;
mod run;
mod stand_in;
mod text;
mod value;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use fanout_core::Settings;
use fanout_script::{AgentCall, Library, RunOptions, Script};

pub use self::dry_run::DryRun;
pub use self::run::ScriptForecaster;
pub(crate) use self::run::ScriptRun;
pub(crate) use self::stand_in::StandIn;
pub use self::stand_in::stand_in_value;
use crate::scenario::StandIns;

/// How many times answers are drawn for a script that throws on some of them.
const MAX_DRAWS: u64 = 24;

/// A script as a scenario's workload.
#[derive(Clone, Debug)]
pub struct ScriptJob {
    setup: ScriptSetup,
    options: RunOptions,
    dry_run: OnceLock<DryRun>,
}

/// The saved workflows and agent types that a script can use, as in a real run.
#[derive(Clone, Debug)]
pub struct ScriptSurroundings {
    /// Where `workflow()` looks.
    pub library: Arc<Library>,
    /// The model that an agent type names.
    pub model_of_type: fn(&str) -> Option<&'static str>,
}

impl Default for ScriptSurroundings {
    fn default() -> Self {
        Self { library: Arc::new(Library::new(Path::new("."), None)), model_of_type: |_| None }
    }
}

/// A script, with all that its runs share.
#[derive(Clone, Debug)]
pub(crate) struct ScriptSetup {
    pub script: Script,
    /// JSON text.
    pub args: Option<String>,
    pub surroundings: ScriptSurroundings,
    pub stand_ins: StandIns,
    pub answer_cache: Arc<answer_cache::AnswerCache>,
    /// The output tokens of a typical agent over all its turns.
    pub typical_output: u64,
}

impl ScriptJob {
    pub(crate) fn new(setup: ScriptSetup, settings: &Settings) -> Self {
        Self { options: setup.options(settings), setup, dry_run: OnceLock::new() }
    }

    /// Its `args` as JSON text, and what else it is run with.
    pub fn options(&self) -> &RunOptions {
        &self.options
    }

    /// The script.
    pub fn script(&self) -> &Script {
        &self.setup.script
    }

    /// What it did on stand-in answers.
    pub fn dry_run(&self) -> &DryRun {
        self.dry_run.get_or_init(|| DryRun::of(&self.setup, &self.options))
    }
}

impl ScriptSetup {
    fn options(&self, settings: &Settings) -> RunOptions {
        RunOptions { args: self.args.clone(), ..RunOptions::new(self.surroundings.library.clone()) }
            .under(settings)
    }

    /// The model that a call or its agent type names.
    fn model_of<'a>(&'a self, call: &'a AgentCall) -> Option<&'a str> {
        let of_type = || (self.surroundings.model_of_type)(call.options.agent_type.as_ref()?);
        call.options.model_name().or_else(|| of_type().filter(|&model| model != "inherit"))
    }
}
