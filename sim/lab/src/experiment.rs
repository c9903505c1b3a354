//! What a simulated run is made of, and what it gives.

use std::collections::BTreeMap;
use std::sync::Arc;

use fanout_core::random::{key_of, stream};
use fanout_core::{
    AgentId, Cause, Dimension, Event, Graph, Micros, ModelId, Replay, Settings, Summary, Usage,
};
use fanout_gateway::{GatewayConfig, Ledger, Quantity};
use fanout_script::ScriptError;
use schemars::JsonSchema;
use serde::Serialize;

use crate::driver::Driver;

/// A workload and the gateways that it runs against. One serves every setting and seed of a sweep.
#[derive(Clone, Debug, Default)]
pub struct Experiment {
    /// The agents. Unless it is measured, an agent's `prompt_tokens` is its own text plus its
    /// role's median.
    pub graph: Arc<Graph>,
    /// The sizes of each of the graph's roles, by `RoleId`.
    pub roles: Vec<RoleSizes>,
    /// What each node's request shows, by `AgentId`. Nothing is known of nodes past the end.
    pub known: Vec<KnownSizes>,
    /// The gateway of each of the graph's models, by `ModelId`.
    pub gateways: Vec<GatewayConfig>,
    /// For each node, by `AgentId`, the chance that its answer is turned down as it concludes: by
    /// a check of its text or, for a critic, by its verdict. Nodes past the end are never.
    pub rejection: Vec<Rejection>,
    /// The agents that an earlier try of the run finished.
    pub finished: Vec<Replay>,
    /// What else has happened, if the run is taken up in its middle.
    pub midway: Midway,
}

/// How far a run in progress has come. The default is a run that has not begun.
#[derive(Clone, Debug, Default)]
pub struct Midway {
    /// The time on its clock, which is zero on the simulation's.
    pub now: Micros,
    /// The calls that its gateways have charged, each with when it was sent, oldest first.
    pub calls: Vec<(Micros, ModelId, Usage)>,
    /// The agents that have had a reply and not ended.
    pub agents: BTreeMap<AgentId, UnderWay>,
}

/// How far one agent has come.
#[derive(Clone, Copy, Debug)]
pub struct UnderWay {
    /// Its replies so far.
    pub turns: u32,
    /// The tokens of its conversation.
    pub tokens: u64,
}

/// What an agent's request shows of its sizes. It comes before those of its role.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KnownSizes {
    /// The tokens of its first call, less the outputs that it reads.
    pub first_input: Option<u64>,
    /// What those outputs are trimmed to keep the call within.
    pub max_input: Option<u64>,
    /// The most tokens that its schema allows its answer.
    pub max_answer: Option<u64>,
    /// Whether it has no tools, so that its first reply is its answer.
    pub is_single_call: bool,
}

/// How large the agents of one role are.
#[derive(Clone, Debug, PartialEq)]
pub struct RoleSizes {
    /// Calls per agent.
    pub turns: Quantity,
    /// Tokens of the first call, beside its inputs and the prompt's own text.
    pub prompt_tokens: Quantity,
    /// Tokens of each reply.
    pub output_tokens: Quantity,
    /// Seconds that tools take between calls.
    pub tool_time: Quantity,
    /// Tokens that tools add between calls.
    pub tool_tokens: Quantity,
    /// Tokens at the start of a first call that other agents have left in the cache.
    pub cached_tokens: u64,
    /// The real tokens of a prompt's own text for each one that is estimated from its length.
    pub text_scale: f64,
}

impl RoleSizes {
    /// The sizes that one run meets: the level of each measured one is drawn for it.
    pub(crate) fn drawn(&self, seed: u64, role: u64) -> Self {
        let mut draws = stream(seed, role, const { key_of("sizes") }, 0);
        let mut sizes = self.clone();
        let Self { turns, prompt_tokens, output_tokens, tool_time, tool_tokens, .. } = &mut sizes;
        for quantity in [turns, prompt_tokens, output_tokens, tool_time, tool_tokens] {
            quantity.draw_level(draws.unit());
        }
        sizes
    }
}

/// The chance that an answer is turned down.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rejection {
    /// For the first answer.
    pub first: f64,
    /// For each reworked one.
    pub rework: f64,
}

/// The result of one simulated run. It serialises as a result line of `sim --json`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Simulation {
    /// The seed.
    pub seed: u64,
    /// The settings that it ran under.
    #[serde(skip)]
    pub settings: Settings,
    /// What the scheduler reported.
    #[serde(flatten)]
    pub summary: Summary,
    /// The least time in which any schedule could have made the same calls.
    #[serde(rename = "lowerBoundMs")]
    pub lower_bound: Micros,
    /// What sets that bound, unless a budget mattered more.
    #[serde(skip)]
    pub bottleneck: Bottleneck,
    /// An example of the commonest kind of cause among agents that failed.
    #[serde(skip)]
    pub usual_failure: Option<Cause>,
    /// Each gateway's own account, by `ModelId`.
    #[serde(skip)]
    pub ledgers: Vec<Ledger>,
    /// Why the run's script ended without a result, if it did.
    #[serde(skip)]
    pub script_error: Option<ScriptError>,
}

/// The first cause of the commonest kind.
pub(crate) fn usual_cause<'a>(causes: impl Iterator<Item = &'a Cause>) -> Option<Cause> {
    let mut kinds = BTreeMap::new();
    causes.for_each(|cause| kinds.entry(cause.kind).or_insert((0_u64, cause)).0 += 1);
    let commonest = kinds.into_values().max_by_key(|(count, _)| *count);
    commonest.map(|(_, cause)| cause.clone())
}

/// What keeps a run from being shorter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bottleneck {
    /// The longest chain of dependent agents.
    Chain,
    /// The number of agents that may run at once.
    Concurrency,
    /// One of a model's rate limits.
    Limit(ModelId, Dimension),
    /// A model's cap on calls in flight.
    InFlight(ModelId),
    /// A limit that the user stated below the gateway's own: so many a minute, or else at once.
    Stated(ModelId, Option<Dimension>, u64),
    /// A budget, which the lower bound does not allow for.
    Budget,
}

impl Experiment {
    /// Simulates one run.
    pub fn run(&self, settings: &Settings, seed: u64) -> Simulation {
        Driver::new(self, settings, seed, false).run().0
    }

    /// Simulates the same run as [`run`](Self::run), and keeps its events.
    pub fn record(&self, settings: &Settings, seed: u64) -> (Simulation, Vec<Event>) {
        Driver::new(self, settings, seed, true).run()
    }
}
