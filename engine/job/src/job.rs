//! From an input's text to a job that its settings can carry out.

use std::path::Path;
use std::sync::Arc;

use fanout_core::plan::Plan;
use fanout_core::source::{Diagnostics, Kind, Source};
use fanout_script::{Library, RunOptions, Script};

use crate::Config;

/// What is forecast or run. A [`Resolver`](crate::Resolver) gives each of its agents in full.
#[derive(Clone, Debug)]
pub enum Job {
    /// A plan whose roles, tools and agent types all exist.
    Plan(Plan),
    /// A workflow script, with its arguments, limits and saved workflows.
    Script(Script, RunOptions),
}

impl Job {
    /// Reads a script if `kind` says so, and otherwise a plan. `args` is a script's, as JSON text.
    pub fn parse(
        source: &Source,
        kind: Kind,
        config: &Config,
        args: Option<String>,
    ) -> Result<Self, Diagnostics> {
        if kind != Kind::Script {
            let max_agents = config.engine.agent_limit() as usize;
            let check = |plan: &mut Plan| config.agent_problems(plan);
            return Plan::parse_with(source, &config.roles, max_agents, check).map(Self::Plan);
        }
        let mut settings = config.engine.clone();
        settings.suit_script();
        let options = RunOptions { args, ..RunOptions::new(config.library()) };
        Ok(Self::Script(Script::parse(source)?, options.under(&settings)))
    }
}

impl Config {
    /// The saved workflows within reach of the working folder, with no file read yet.
    pub fn library(&self) -> Arc<Library> {
        let folder = self.tools.folder.as_deref().unwrap_or(Path::new("."));
        Arc::new(Library::new(folder, self.tools.user_folder.as_deref()))
    }
}
