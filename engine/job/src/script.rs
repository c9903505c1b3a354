//! Workflow scripts, as jobs hold them.

use std::path::Path;
use std::sync::Arc;

use fanout_core::source::{Diagnostics, Source};
use fanout_script::Library;
pub use fanout_script::{RunOptions, Schema, Script};

use crate::Config;

pub(crate) fn read(
    source: &Source,
    config: &Config,
    args: Option<String>,
) -> Result<(Script, RunOptions), Diagnostics> {
    let mut settings = config.engine.clone();
    settings.suit_script();
    let options = RunOptions { args, ..RunOptions::new(config.library()) };
    Ok((Script::parse(source)?, options.under(&settings)))
}

impl Config {
    /// The saved workflows within reach of the working folder, with no file read yet.
    pub fn library(&self) -> Arc<Library> {
        let folder = self.tools.folder.as_deref().unwrap_or(Path::new("."));
        Arc::new(Library::new(folder, self.tools.user_folder.as_deref()))
    }
}
