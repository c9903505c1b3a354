//! The INPUT argument: a scenario, a plan or a script.

use std::fs::File;
use std::path::Path;

use fanout_core::source::{Diagnostics, Source};

/// What a file holds, by its extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scenario,
    Plan,
    Script,
}

/// Reads a file of any kind as text.
pub fn read(path: &Path) -> Result<Source, Diagnostics> {
    Source::read(&path.to_string_lossy(), File::open(path))
}

/// Reads an INPUT, and tells its kind.
pub fn open(path: &Path) -> Result<(Kind, Source), Diagnostics> {
    let source = read(path)?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let kind = match extension.to_str() {
        Some("toml") => Kind::Scenario,
        Some("json" | "jsonc") => Kind::Plan,
        Some("js" | "mjs") => Kind::Script,
        _ => {
            let help = "name a scenario `.toml`, a plan `.json` or a script `.js`";
            return Err(source
                .error("cannot tell what kind of file this is")
                .with_help(help)
                .into());
        }
    };
    Ok((kind, source))
}
