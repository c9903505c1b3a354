//! The tools of a run, built-in and custom, and the secrets that they must not show.

#[cfg_attr(not(feature = "tools"), path = "built_in_disabled.rs")]
mod built_in;
mod session;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fanout_job::Toolset;
use fanout_provider::{Secrets, ToolSpec};
use fanout_store::RunId;
use parking_lot::Mutex;

pub(crate) use self::built_in::{BuiltInTools, Worktree, merge_pending, release_pending};
pub(crate) use self::session::ToolSession;
use crate::{Config, CustomTool, RunError};

pub(crate) struct Toolbox {
    pub built_in: BuiltInTools,
    pub secrets: Secrets,
    /// By the names of the tools.
    specs: Mutex<HashMap<Vec<String>, Arc<[ToolSpec]>>>,
}

impl Toolbox {
    pub fn open(config: &Config, run: &RunId) -> Result<Self, RunError> {
        let built_in = BuiltInTools::open(config, run)?;
        Ok(Self { built_in, secrets: config.tools.masked(), specs: Mutex::default() })
    }

    /// `text` fit to show. Only the run's own process can know the user's keys, whatever their shape.
    pub fn shown(&self, text: &str) -> String {
        fanout_history::shown(&self.secrets.mask(text))
    }

    /// `text` fit to store and to send again: as it is, but for keys and credentials.
    pub fn masked(&self, text: &str) -> String {
        fanout_history::without_credentials(&self.secrets.mask(text)).into_owned()
    }

    /// What a model is told of those of its tools that can be used here.
    pub fn specs(&self, toolset: &Toolset) -> Arc<[ToolSpec]> {
        let built_in = self.built_in.offers(&toolset.access);
        let custom = toolset.custom.iter().map(CustomTool::name);
        let names = built_in.iter().map(|tool| tool.name()).chain(custom).map(String::from);
        let mut known = self.specs.lock();
        known.entry(names.collect()).or_insert_with(|| toolset.specs(&built_in).into()).clone()
    }

    /// An agent's use of its tools, in its `own` worktree if it has one. `None` if it has no tools.
    pub fn session(&self, toolset: &Toolset, own: Option<&Worktree>) -> Option<ToolSession> {
        let built_in = self.built_in.session(&toolset.access, own);
        (built_in.is_some() || !toolset.custom.is_empty())
            .then(|| ToolSession::new(built_in, toolset.custom.clone(), self.secrets.clone()))
    }

    /// Runs a command of the plan's. Its error is masked.
    pub async fn run_command(&self, command: &str, limit: Duration) -> Result<(), String> {
        let result = self.built_in.run_command(command, limit).await;
        result.map_err(|error| self.secrets.mask(&error).into())
    }
}
