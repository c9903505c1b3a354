//! From an input's text to a job that its settings can carry out.

use fanout_core::plan::Plan;
use fanout_core::source::{Diagnostics, Kind, Source};

use crate::Config;
use crate::script::{self, RunOptions, Script};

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
        script::read(source, config, args).map(|(script, options)| Self::Script(script, options))
    }
}
