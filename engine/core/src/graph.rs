//! The task graph. Phased plans, task graphs and scripts all become one of these.

use std::ops::Index;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Budget, Micros, Price, StatedLimits, random};

/// Agents and what they depend on. It only grows, and an agent can only depend on earlier ones,
/// so it has no cycles and the order of ids is a topological order.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    models: Vec<ModelSpec>,
    roles: Vec<Arc<str>>,
    phases: Vec<PhaseSpec>,
    agents: Vec<AgentSpec>,
    links: Vec<Links>,
}

/// What the graph works out about an agent.
#[derive(Clone, Debug)]
struct Links {
    dependents: Vec<AgentId>,
    draw_key: u64,
    may_replay: bool,
}

macro_rules! ids {
    ($($(#[$doc:meta])* $id:ident => $table:ident: $spec:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $id(pub u32);

        impl $id {
            /// The position in the graph's table, for drivers that keep tables beside it.
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$id> for Graph {
            type Output = $spec;

            #[inline]
            fn index(&self, id: $id) -> &$spec {
                &self.$table[id.index()]
            }
        }

        impl Graph {
            #[doc = concat!("All ", stringify!($table), ", in the order of their ids.")]
            #[inline]
            pub fn $table(&self) -> &[$spec] {
                &self.$table
            }
        }
    )*};
}

ids! {
    /// Names a node of a [`Graph`].
    AgentId => agents: AgentSpec;
    /// Names a model of a [`Graph`].
    ModelId => models: ModelSpec;
    /// Names a role of a [`Graph`]. The scheduler expects agents of one role to be alike in size.
    RoleId => roles: Arc<str>;
    /// Names a phase of a [`Graph`].
    PhaseId => phases: PhaseSpec;
}

/// A model. Each has its own limits, pacer and price.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelSpec {
    /// Its name in events.
    pub name: Arc<str>,
    /// Its price, if known.
    pub price: Option<Price>,
    /// Limits that the user stated for it.
    pub limits: StatedLimits,
}

/// A phase of a plan, a wave of a task graph, or a progress group of a script.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PhaseSpec {
    /// Its title.
    pub title: Arc<str>,
    /// What its agents may spend, within the run's budget.
    pub budget: Budget,
}

/// One node of the graph.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentSpec {
    /// Its stable, unique name, which events, random draws and resume all use.
    pub key: Arc<str>,
    /// What views call it.
    pub label: Arc<str>,
    /// What it is for.
    pub kind: NodeKind,
    /// Its phase.
    pub phase: PhaseId,
    /// Its role.
    pub role: RoleId,
    /// The model that it calls.
    pub model: ModelId,
    /// The agents whose outputs it reads.
    pub inputs: Vec<AgentId>,
    /// An agent that it follows without reading it: in a script, the one whose result led to it.
    pub after: Option<AgentId>,
    /// When it waits for earlier phases to end.
    pub barrier: Barrier,
    /// Whether it can use tools, and so may take many turns.
    pub has_tools: bool,
    /// The most calls in its loop of replies and tools.
    pub max_turns: u32,
    /// The output cap of each call.
    pub max_tokens: u64,
    /// A guess at its prompt's size, inputs aside, for use before it starts.
    pub prompt_tokens: u64,
    /// How its answer is checked.
    pub acceptance: Acceptance,
    /// What its failure or rejection leads to.
    pub on_fail: OnFail,
    /// The longest that it may take from its start, over all attempts.
    pub max_duration: Option<Micros>,
    /// The most tokens, in and out, that it may use over all attempts.
    pub max_total_tokens: Option<u64>,
}

impl AgentSpec {
    /// An agent of one turn with no inputs, whose failure stops nothing.
    pub fn new(key: impl Into<Arc<str>>, phase: PhaseId, role: RoleId, model: ModelId) -> Self {
        let key = key.into();
        Self {
            label: key.clone(),
            key,
            kind: NodeKind::Agent,
            phase,
            role,
            model,
            inputs: Vec::new(),
            after: None,
            barrier: Barrier::Never,
            has_tools: false,
            max_turns: 1,
            max_tokens: 4096,
            prompt_tokens: 0,
            acceptance: Acceptance::None,
            on_fail: OnFail::Degrade,
            max_duration: None,
            max_total_tokens: None,
        }
    }

    /// Every node that must end before this one starts, barriers aside.
    #[inline]
    pub fn dependencies(&self) -> impl Iterator<Item = AgentId> {
        self.inputs.iter().copied().chain(self.after)
    }
}

/// What a node is for. Only agents are counted as agents; the rest count in calls and cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    /// An agent or a task.
    #[default]
    Agent,
    /// Writes a plan. The run is `planning` while it works.
    Planner,
    /// Judges each answer of the node just before it. [`Graph::add_agent`] adds these itself.
    Critic,
    /// The plan's own acceptance. It makes no call: its answer is its inputs, joined.
    FinalReview,
}

/// When an agent waits for every earlier phase to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    /// Always: a phased plan's agent with tools, which may depend on earlier agents' files.
    Always,
    /// Under `dispatch = "phases"`: a phased plan's other agents, and tasks.
    ByDispatch,
    /// Never: a script's agents, whose phases only group the display.
    Never,
}

/// Who checks an answer, after the driver has concluded that it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acceptance {
    /// No one. The driver applies checks of the text, such as `contains`, as it concludes.
    None,
    /// A critic node.
    Critic {
        /// The critic's model.
        model: ModelId,
        /// The critic's output cap.
        max_tokens: u64,
    },
    /// A person.
    Manual,
}

/// What a failure or a rejection leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFail {
    /// Record it; readers run with a failure marker for this input.
    Degrade,
    /// Try again. When no attempt is left, dependents are skipped and the run ends `failed`.
    Retry {
        /// Attempts in all, the first included.
        max_attempts: u32,
    },
    /// Stop, and undo each finished task in reverse order.
    Compensate,
    /// Stop for a person.
    Escalate,
}

impl Graph {
    /// Adds a model, unless one of that name is there.
    pub fn add_model(&mut self, model: ModelSpec) -> ModelId {
        let known = self.models.iter().position(|known| known.name == model.name);
        ModelId(known.map_or_else(|| push(&mut self.models, model), |index| index as u32))
    }

    /// Adds a role, unless one of that name is there.
    pub fn add_role(&mut self, name: &str) -> RoleId {
        let known = self.roles.iter().position(|known| **known == *name);
        RoleId(known.map_or_else(|| push(&mut self.roles, name.into()), |index| index as u32))
    }

    /// Adds a phase after the others.
    pub fn add_phase(&mut self, phase: PhaseSpec) -> PhaseId {
        PhaseId(push(&mut self.phases, phase))
    }

    /// Adds a node and, if its acceptance asks for one, its critic under the next id.
    ///
    /// # Panics
    /// If it depends on a node that is not in the graph.
    pub fn add_agent(&mut self, agent: AgentSpec) -> AgentId {
        let id = AgentId(self.agents.len() as u32);
        for dependency in agent.dependencies() {
            self.links[dependency.index()].dependents.push(id);
        }
        let draw_key = random::key_of(&agent.key);
        self.links.push(Links { dependents: Vec::new(), draw_key, may_replay: false });
        self.agents.push(agent);
        if let Acceptance::Critic { model, max_tokens } = self[id].acceptance {
            let role = self.add_role("critic");
            let base =
                AgentSpec::new(format!("{}#critic", self[id].key), self[id].phase, role, model);
            self.add_agent(AgentSpec { kind: NodeKind::Critic, max_tokens, ..base });
        }
        id
    }

    /// Marks a node whose stored answer may be valid, depending on how the nodes before it end. It gets
    /// an [`Action::Recall`](crate::Action::Recall) when they have.
    pub fn defer_replay(&mut self, agent: AgentId) {
        self.links[agent.index()].may_replay = true;
    }

    #[inline]
    pub(crate) fn may_replay(&self, agent: AgentId) -> bool {
        self.links[agent.index()].may_replay
    }

    /// Every node's id, in order.
    #[inline]
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = AgentId> + ExactSizeIterator + use<> {
        (0..self.agents.len() as u32).map(AgentId)
    }

    /// The nodes that read or follow `agent`.
    #[inline]
    pub fn dependents(&self, agent: AgentId) -> &[AgentId] {
        &self.links[agent.index()].dependents
    }

    /// The critic that judges `agent`, if it has one.
    #[inline]
    pub fn critic_of(&self, agent: AgentId) -> Option<AgentId> {
        matches!(self[agent].acceptance, Acceptance::Critic { .. }).then(|| AgentId(agent.0 + 1))
    }

    /// The node that `critic` judges, if it is a critic.
    #[inline]
    pub fn subject_of(&self, critic: AgentId) -> Option<AgentId> {
        (self[critic].kind == NodeKind::Critic).then(|| AgentId(critic.0 - 1))
    }

    /// The key of `agent`'s random draws; see [`random::stream`].
    #[inline]
    pub fn draw_key(&self, agent: AgentId) -> u64 {
        self.links[agent.index()].draw_key
    }
}

fn push<T>(table: &mut Vec<T>, row: T) -> u32 {
    table.push(row);
    table.len() as u32 - 1
}
