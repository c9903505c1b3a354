//! Roles: the defaults that agents of one kind share.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::Agent;
use crate::source::{PathSegment, Problem, quoted, suggest};

/// The role that does the job, and the role of an agent that names none.
pub const WORKER: &str = "worker";
/// The role that checks another agent's work.
pub const JUDGE: &str = "judge";
/// The role that combines other agents' work.
pub const SYNTH: &str = "synth";
/// The role that writes plans.
pub const PLANNER: &str = "planner";

/// What the agents of one role may do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Role {
    /// The names of their tools, or `None` for all there are.
    pub tools: Option<Vec<String>>,
    /// The most turns that one may take.
    pub max_turns: NonZeroU32,
    /// The most output tokens of one call.
    pub max_tokens: NonZeroU32,
    /// Their model, if not the run's.
    pub model: Option<String>,
}

impl Role {
    /// A role's defaults: judges and synths have no tools and 4 turns, others all tools and 16.
    pub fn named(name: &str) -> Self {
        let only_reads = matches!(name, JUDGE | SYNTH);
        let count = |count| NonZeroU32::new(count).expect("defaults are above zero");
        Self {
            tools: only_reads.then(Vec::new),
            max_turns: count(if only_reads { 4 } else { 16 }),
            // A whole plan is one reply.
            max_tokens: count(if name == PLANNER { 8192 } else { 4096 }),
            model: None,
        }
    }

    /// Whether they have any tool.
    pub fn has_tools(&self) -> bool {
        self.tools.as_ref().is_none_or(|tools| !tools.is_empty())
    }
}

/// The roles that a plan may name: `worker`, `judge`, `synth`, and any that the user defines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roles(BTreeMap<String, Role>);

impl Default for Roles {
    fn default() -> Self {
        Self([WORKER, JUDGE, SYNTH].map(|name| (name.to_owned(), Role::named(name))).into())
    }
}

impl Roles {
    /// The role of this name.
    pub fn get(&self, name: &str) -> Option<&Role> {
        self.0.get(name)
    }

    /// The role of this name, to be changed. One that is new starts as a worker.
    pub fn configure(&mut self, name: &str) -> &mut Role {
        self.0.entry(name.to_owned()).or_insert_with(|| Role::named(name))
    }

    /// An agent's role, with whatever the agent says for itself laid over it.
    pub fn of(&self, agent: &Agent) -> Role {
        let role = self.get(agent.role()).cloned().unwrap_or_else(|| Role::named(agent.role()));
        Role {
            tools: agent.tools.clone().or(role.tools),
            max_turns: agent.max_turns.unwrap_or(role.max_turns),
            max_tokens: role.max_tokens,
            model: agent.model.clone().or(role.model),
        }
    }

    /// Their names, in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The mistake of naming, at `path`, a role that is not among these.
    pub fn unknown(&self, name: &str, path: Vec<PathSegment>) -> Problem {
        let help = suggest(name, self.names()).unwrap_or("name a role that is defined".to_owned());
        Problem::new(path, format!("unknown role {}", quoted(name)), help)
    }

    /// Any name defines a role, so a typo shows only as an idle one that is a letter away from one
    /// that is built in or `in_use`. Gives a warning for each.
    pub fn misspelt<'a>(&self, in_use: impl Iterator<Item = &'a str>) -> Vec<String> {
        let meant: BTreeSet<_> = in_use.chain([WORKER, JUDGE, SYNTH, PLANNER]).collect();
        let warning = |name: &str| {
            let plain = |name: &str| name.to_lowercase();
            let is_near = |role: &&str| strsim::osa_distance(&plain(name), &plain(role)) <= 1;
            let (name, role) = (quoted(name), quoted(meant.iter().copied().find(is_near)?));
            Some(format!("no agent has the role {name} of your settings; did you mean {role}?"))
        };
        self.names().filter(|name| !meant.contains(name)).filter_map(warning).collect()
    }

    /// The defined spelling of a name that may be in another letter case.
    pub fn spelling(&self, name: &str) -> Option<&str> {
        let exact = self.0.get_key_value(name).map(|(name, _)| name.as_str());
        exact.or_else(|| self.names().find(|known| known.eq_ignore_ascii_case(name.trim())))
    }
}
