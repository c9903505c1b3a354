//! Takes the place of workflow scripts without the feature `scripts`. Its types have no values.

use fanout_core::source::{Diagnostics, Source};
use serde_json::Value;

use crate::{Config, JobError};

/// A workflow script.
#[derive(Clone, Debug)]
pub enum Script {}

/// How a script is run.
#[derive(Clone, Debug)]
pub enum RunOptions {}

/// The JSON Schema of a structured result.
#[derive(Debug)]
pub enum Schema {}

impl Schema {
    pub(crate) fn value(&self) -> &Value {
        match *self {}
    }

    pub(crate) fn check(&self, _: &Value) -> Result<(), String> {
        match *self {}
    }
}

pub(crate) fn read(
    source: &Source,
    _: &Config,
    _: Option<String>,
) -> Result<(Script, RunOptions), Diagnostics> {
    Err(source.error(JobError::NO_SCRIPTS.to_string()).into())
}
