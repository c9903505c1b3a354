//! What the commands that take a script share.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use fanout_core::source::Diagnostics;
use fanout_lab::{Overrides, Rehearsal, Scenario, ScriptSurroundings};
use fanout_script::{Library, ScriptError};
use fanout_tools::AgentTypes;
use serde::de::IgnoredAny;

use crate::output;

static LIBRARY: LazyLock<Arc<Library>> = LazyLock::new(|| Arc::new(new_library()));

#[derive(Clone, Debug, Default, clap::Args)]
pub struct ScriptFlags {
    /// The script's `args`: any JSON value
    #[arg(long, value_name = "JSON", value_parser = json_text, allow_negative_numbers = true)]
    args: Option<String>,
}

impl ScriptFlags {
    /// These flags, and what a script finds around it.
    pub fn overrides(&self) -> Overrides {
        let surroundings = ScriptSurroundings { library: library(), model_of_type };
        Overrides { args: self.args.clone(), surroundings, ..Overrides::default() }
    }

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

/// The model that an agent type names.
fn model_of_type(name: &str) -> Option<&'static str> {
    static TYPES: LazyLock<AgentTypes> =
        LazyLock::new(|| AgentTypes::load(Some(LIBRARY.cwd()), env::home_dir().as_deref()));
    TYPES.get(name).ok()?.model.as_deref()
}

/// A path as short as it can be shown: from the current folder, if it lies within it.
pub fn shown(path: &Path) -> PathBuf {
    path.strip_prefix(LIBRARY.cwd()).unwrap_or(path).to_owned()
}

/// Why a scenario's script cannot be forecast, if it cannot.
pub fn failure(scenario: &Scenario) -> Option<ScriptError> {
    scenario.script()?.rehearsal().failure.clone()
}

/// Says on stderr what the rehearsal of a scenario's script found.
pub fn warn(scenario: &Scenario) {
    for warning in
        scenario.script().map(|job| job.rehearsal()).into_iter().flat_map(Rehearsal::warnings)
    {
        output::note(warning.styled_warning());
    }
}

/// Says on stderr where a failed agent would crash a scenario's script.
pub fn warn_of_null_crashes(scenario: &Scenario) {
    let jobs = scenario.script().into_iter();
    for crash in jobs.flat_map(|job| &job.rehearsal().null_crashes) {
        output::note(crash.styled_warning());
    }
}
