//! The INPUT argument: a scenario, a plan or a script.

use std::fs::File;
use std::path::Path;

use fanout_core::source::{Diagnostics, Source};

use crate::script;

/// Reads a file as text or, given a bare name that no file has, a saved workflow.
pub fn read(path: &Path) -> Result<Source, Diagnostics> {
    let is_name = path.extension().is_none() && path.components().count() == 1 && !path.is_file();
    match path.to_str().filter(|_| is_name) {
        Some(name) => Ok(script::library().find(name)?.source().clone()),
        None => Source::read(&path.to_string_lossy(), File::open(path)),
    }
}
