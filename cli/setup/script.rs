//! What the commands that take a script share.

use std::env;
use std::sync::{Arc, LazyLock};

use fanout_core::source::{Diagnostic, Diagnostics};
use fanout_lab::{DryRun, Scenario};
use fanout_script::{ErrorKind, Library, ScriptError};
use serde::de::IgnoredAny;

static LIBRARY: LazyLock<Arc<Library>> = LazyLock::new(|| Arc::new(new_library()));

#[derive(clap::Args)]
pub struct ScriptFlags {
    /// The script's `args`: any JSON value
    #[arg(long, value_name = "JSON", value_parser = json_text, allow_negative_numbers = true)]
    pub args: Option<String>,
}

impl ScriptFlags {
    /// Refuses flags that the scenario would ignore.
    pub fn check(&self, scenario: &Scenario) -> Result<(), Diagnostics> {
        match (&self.args, scenario.script()) {
            (Some(_), None) => Err(scenario.source.error("only a script takes --args").into()),
            _ => Ok(()),
        }
    }
}

/// Keeps the text, so that its numbers reach the script as written.
fn json_text(text: &str) -> Result<String, String> {
    match serde_json::from_str::<IgnoredAny>(text) {
        Ok(_) => Ok(text.to_owned()),
        Err(cause) => Err(format!("not JSON ({cause}); write plain text as '\"some text\"'")),
    }
}

/// The saved workflows within reach of the current folder.
pub fn library() -> Arc<Library> {
    LIBRARY.clone()
}

/// The same, with no file read yet.
pub fn new_library() -> Library {
    Library::new(&env::current_dir().unwrap_or_default(), env::home_dir().as_deref())
}

pub fn dry_run(scenario: &Scenario) -> Option<&DryRun> {
    Some(scenario.script()?.dry_run())
}

/// Why a scenario's script cannot be forecast, if it cannot.
pub fn failure(scenario: &Scenario) -> Option<ScriptError> {
    dry_run(scenario)?.failure.clone()
}

/// What a scenario's script returned and logged, if it ends without starting an agent.
pub fn early_return(scenario: &Scenario) -> Option<&Diagnostic> {
    dry_run(scenario)?.early_return.as_ref()
}

/// Fails, with the script's own reason, if it gives nothing to forecast.
pub fn require_work(scenario: &Scenario) -> Result<(), ScriptError> {
    let idle = early_return(scenario).cloned();
    let idle = idle.map(|diagnostic| ScriptError { kind: ErrorKind::Threw, diagnostic });
    failure(scenario).or(idle).map_or(Ok(()), Err)
}
