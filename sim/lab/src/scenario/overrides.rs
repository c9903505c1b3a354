//! What lies under a scenario's file, and what is laid over it.

use fanout_core::EngineTable;
use fanout_job::Config;

use crate::Environment;

/// What a scenario is read with, besides its file.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// The settings, which the file is laid over. Without any, it is the defaults in this folder.
    pub config: Option<Config>,
    /// `--gateway`.
    pub gateway: Option<Environment>,
    /// Flags for `[engine]` keys.
    pub engine: EngineTable,
    /// `--args`, as JSON text.
    pub args: Option<String>,
}
