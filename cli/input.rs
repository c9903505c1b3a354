//! The INPUT argument: a scenario, a plan or a script.

use std::fs::File;
use std::path::Path;

pub use fanout_core::source::Kind;
use fanout_core::source::{Diagnostics, Source};

/// Reads a file of any kind as text.
pub fn read(path: &Path) -> Result<Source, Diagnostics> {
    Source::read(&path.to_string_lossy(), File::open(path))
}

/// Reads an INPUT, and tells its kind.
pub fn open(path: &Path) -> Result<(Kind, Source), Diagnostics> {
    let source = read(path)?;
    Ok((source.kind()?, source))
}
