//! What the commands that take a script share.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use fanout_core::source::{Diagnostics, Source};
use fanout_lab::{Rehearsal, Scenario};
use fanout_script::{Library, ScriptError};
use fanout_tools::AgentTypes;
use serde::de::IgnoredAny;

use crate::{input, output};

static LIBRARY: LazyLock<Arc<Library>> = LazyLock::new(|| {
    Arc::new(Library::new(
        &env::current_dir().unwrap_or_default(),
        env::home_dir().as_deref(),
    ))
});

#[derive(Clone, Debug, Default, clap::Args)]
pub struct ScriptFlags {
    /// The script's `args`: any JSON value
    #[arg(long, value_name = "JSON", value_parser = json_text, allow_negative_numbers = true)]
    pub args: Option<String>,
}

/// Keeps the text, since parsing it would reorder its keys.
fn json_text(text: &str) -> Result<String, String> {
    match serde_json::from_str::<IgnoredAny>(text) {
        Ok(_) => Ok(text.to_owned()),
        Err(cause) => Err(format!(
            "not JSON ({cause}); write plain text as '\"some text\"'"
        )),
    }
}

/// The saved workflows within reach of the current folder.
pub fn library() -> Arc<Library> {
    LIBRARY.clone()
}

/// Reads an INPUT: a file or, if it is a bare name that no file has, a saved workflow.
pub fn read_input(path: &Path) -> Result<Source, Diagnostics> {
    let is_name = path.extension().is_none() && path.components().count() == 1 && !path.is_file();
    match path.to_str().filter(|_| is_name) {
        Some(name) => Ok(LIBRARY.find(name)?.source().clone()),
        None => input::read(path),
    }
}

/// The model that an agent type names.
pub fn model_of_type(name: &str) -> Option<&'static str> {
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
    for warning in scenario
        .script()
        .map(|job| job.rehearsal())
        .into_iter()
        .flat_map(Rehearsal::warnings)
    {
        output::note(warning.styled_warning());
    }
}
