//! Forecasts of workflow scripts. The real script runs, and its agents give stand-in answers.

mod answer_cache;
mod dry_run;
mod guess;
mod pattern;
mod reply_bound;
mod resolve;
mod run;
mod stand_in;
mod text;
mod value;

use std::sync::{Arc, OnceLock};

use fanout_script::{RunOptions, Script};

pub use self::dry_run::DryRun;
pub(crate) use self::reply_bound::most_reply_tokens;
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
    dry_run: OnceLock<DryRun>,
}

/// A script, with all that its runs share.
#[derive(Clone, Debug)]
pub(crate) struct ScriptSetup {
    pub script: Script,
    pub options: RunOptions,
    pub stand_ins: StandIns,
    pub answer_cache: Arc<answer_cache::AnswerCache>,
    /// The output tokens of a typical agent over all its turns.
    pub typical_output: u64,
}

impl ScriptJob {
    pub(crate) fn new(setup: ScriptSetup) -> Self {
        Self { setup, dry_run: OnceLock::new() }
    }

    /// Its `args` as JSON text, and what else it is run with.
    pub fn options(&self) -> &RunOptions {
        &self.setup.options
    }

    /// The script.
    pub fn script(&self) -> &Script {
        &self.setup.script
    }

    /// What it did on stand-in answers.
    pub fn dry_run(&self) -> &DryRun {
        self.dry_run.get_or_init(|| DryRun::of(&self.setup, &self.setup.options))
    }
}
