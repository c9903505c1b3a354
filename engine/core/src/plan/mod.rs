//! Plans: phases of agents, or a graph of tasks.
//!
//! ```
//! use fanout_core::{plan::{Plan, Roles}, source::Source};
//!
//! let text = r#"{"tasks": [
//!     {"id": "a", "goal": "Write it", "dependsOn": ["b"]},
//!     {"id": "b", "goal": "Test it", "dependsOn": ["a"]}]}"#;
//! let errors = Plan::parse(&Source::new("plan.json", text), &Roles::default(), 200).unwrap_err();
//! assert!(errors.to_string().contains("`a` → `b` → `a`"));
//! ```

mod agent;
mod lower;
mod order;
mod role;
mod validate;

use std::collections::HashSet;
use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

pub use agent::{Acceptance, Agent, Isolation, OnFail};
pub use lower::{BYTES_PER_TOKEN, FINAL_REVIEW, Lowered, PLANNING, ResolvedAgent};
pub use role::{JUDGE, PLANNER, Role, Roles, SYNTH, WORKER};

use crate::source::{Diagnostics, Document, Problem, Source};

/// A job for many agents. It has `phases`, or `tasks`, or only a `goal` that is yet to be planned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Plan {
    /// What a phased plan is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<String>,
    /// What a task graph is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    /// What happens when an agent fails: by default `degrade` in phases, and `retry` in a graph.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_fail: Option<OnFail>,
    /// The most attempts at a task under `retry`: by default 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_attempts: Option<NonZeroU32>,
    /// The final review of the combined output.
    #[serde(skip_serializing_if = "Acceptance::is_none")]
    pub acceptance: Acceptance,
    /// The phases, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<Phase>,
    /// The tasks, in any order.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_tasks")]
    pub tasks: Vec<Agent>,
}

/// Agents that may run together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Phase {
    /// What views call it, if not by its number.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// The most that its agents may cost together, in US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_usd: Option<f64>,
    /// The most output tokens that its agents may use together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_tokens: Option<NonZeroU64>,
    /// Its agents.
    pub agents: Vec<Agent>,
}

impl Plan {
    /// A plan that is yet to be written.
    pub fn of_goal(goal: impl Into<String>) -> Self {
        Self { goal: Some(goal.into()), ..Self::default() }
    }

    /// Reads and validates a JSON plan, giving every mistake in it at once.
    pub fn parse(source: &Source, roles: &Roles, max_agents: usize) -> Result<Self, Diagnostics> {
        Self::parse_with(source, roles, max_agents, |_| Vec::new())
    }

    /// The same, with the mistakes that only the caller's `check` can know of.
    pub fn parse_with(
        source: &Source,
        roles: &Roles,
        max_agents: usize,
        check: impl FnOnce(&mut Self) -> Vec<Problem>,
    ) -> Result<Self, Diagnostics> {
        let mut document = Document::json(source)?;
        let Some(mut plan) = document.read::<Self>() else { return document.finish(None) };
        plan.respell_roles(roles);
        let problems = [plan.problems(roles, max_agents), check(&mut plan)];
        problems.into_iter().flatten().for_each(|problem| document.report(problem));
        document.finish(Some(plan))
    }

    /// Everything that is wrong with a plan, such as one that was built in code.
    pub fn problems(&self, roles: &Roles, max_agents: usize) -> Vec<Problem> {
        validate::problems(self, roles, max_agents)
    }

    /// Its agents or tasks, in the order of the file.
    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.phases.iter().flat_map(|phase| &phase.agents).chain(&self.tasks)
    }

    /// The same, to be changed.
    pub fn agents_mut(&mut self) -> impl Iterator<Item = &mut Agent> {
        self.phases.iter_mut().flat_map(|phase| &mut phase.agents).chain(&mut self.tasks)
    }

    /// Those whose answers make up its output: the last phase, or the tasks that none depends on.
    pub fn outputs(&self) -> impl Iterator<Item = &Agent> {
        let read: HashSet<_> = self.tasks.iter().flat_map(|it| &it.inputs_from).collect();
        let unread = self.tasks.iter().filter(move |it| !read.contains(&it.id));
        let last_phase = self.phases.last().into_iter().flat_map(|it| &it.agents);
        last_phase.chain(unread)
    }

    /// Its objective or goal.
    pub fn purpose(&self) -> Option<&str> {
        let mut stated = self.goal.iter().chain(&self.objective).map(|text| text.trim());
        stated.find(|text| !text.is_empty())
    }

    /// What the user asked for: its purpose, or else its first prompt.
    pub fn request(&self) -> Option<&str> {
        self.purpose().or_else(|| Some(&self.agents().next()?.prompt))
    }

    /// Whether it has no agents yet, so that a planner must write them from its goal.
    pub fn needs_planning(&self) -> bool {
        self.phases.is_empty() && self.tasks.is_empty()
    }

    fn respell_roles(&mut self, roles: &Roles) {
        for role in self.agents_mut().filter_map(|agent| agent.role.as_mut()) {
            if let Some(spelling) = roles.spelling(role) {
                spelling.clone_into(role);
            }
        }
    }
}

/// Writes agents with the keys that tasks use.
fn as_tasks<S: Serializer>(tasks: &[Agent], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Task {
        id: String,
        goal: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        depends_on: Vec<String>,
        #[serde(flatten)]
        rest: Agent,
    }
    serializer.collect_seq(tasks.iter().cloned().map(|mut rest| Task {
        id: std::mem::take(&mut rest.id),
        goal: std::mem::take(&mut rest.prompt),
        depends_on: std::mem::take(&mut rest.inputs_from),
        rest,
    }))
}
