//! Forecasts of workflow scripts. The real script runs, and its agents give stand-in answers.

mod guess;
mod memo;
mod pattern;
mod performance;
mod rehearsal;
mod stand_in;
mod text;
mod value;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use fanout_core::Settings;
use fanout_script::{AgentCall, Library, RunOptions, Script};

pub(crate) use self::performance::{Performance, ScriptForecaster};
pub use self::rehearsal::Rehearsal;
pub(crate) use self::stand_in::StandIn;
pub use self::stand_in::stand_in_value;
use crate::scenario::StandIns;

/// How many times answers are drawn for a script that throws on some of them.
const MAX_DRAWS: u64 = 24;

/// A script as a scenario's workload.
#[derive(Clone, Debug)]
pub struct ScriptJob {
    staging: Staging,
    options: RunOptions,
    rehearsal: OnceLock<Rehearsal>,
}

/// What a script finds around it, and would find in a real run too.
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
pub(crate) struct Staging {
    pub script: Script,
    /// JSON text.
    pub args: Option<String>,
    pub surroundings: ScriptSurroundings,
    pub stand_ins: StandIns,
    pub memo: Arc<memo::Memo>,
    /// The output tokens of a typical agent over all its turns.
    pub typical_output: u64,
}

impl ScriptJob {
    pub(crate) fn new(staging: Staging, settings: &Settings) -> Self {
        Self { options: staging.options(settings), staging, rehearsal: OnceLock::new() }
    }

    /// Its `args` as JSON text, and what else it is run with.
    pub fn options(&self) -> &RunOptions {
        &self.options
    }

    /// The script.
    pub fn script(&self) -> &Script {
        &self.staging.script
    }

    /// What it did on stand-in answers.
    pub fn rehearsal(&self) -> &Rehearsal {
        self.rehearsal.get_or_init(|| Rehearsal::of(&self.staging, &self.options))
    }
}

impl Staging {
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
