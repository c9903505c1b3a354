//! What the scheduler keeps about each node.

use fanout_limits::{LastCall, Retries, SentCall};

use crate::budget::Amount;
use crate::{AgentSpec, CANARY_TURN, CallSize, Cause, Micros, Outcome, Tally};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Stage {
    /// Waiting for something that will move it on: its dependencies, a barrier, its critic.
    #[default]
    Idle,
    /// The driver is deciding whether its stored answer is still valid.
    Recalling,
    /// Waiting for a slot.
    Queued,
    /// The driver is building its conversation.
    Starting,
    /// Its next call waits in its model's lane.
    InLane,
    /// Its call is in flight.
    Calling,
    /// Its call failed, and it waits to send it again.
    BackingOff,
    /// Its tools are running.
    UsingTools,
    /// The driver is keeping its work and checking its answer.
    Concluding,
    /// An attempt failed, and it waits for the next without a slot.
    BetweenAttempts,
    /// Its work is being undone.
    Compensating,
}

impl Stage {
    /// Whether the driver is doing something for it that can be cut short. Concluding cannot:
    /// the answer is paid for, and a merge must not stop halfway.
    pub fn can_abort(self) -> bool {
        matches!(self, Self::Starting | Self::Calling | Self::UsingTools | Self::Compensating)
    }
}

#[derive(Debug, Default)]
pub(super) struct Node {
    pub stage: Stage,
    pub outcome: Option<Outcome>,
    pub unsettled_dependencies: u32,
    /// The length of the longest chain of agents that ends with it, rework included.
    pub round: u32,
    /// A guess at the calls on the longest chain that follows it.
    pub calls_after: u32,
    /// The tokens of its inputs' answers so far.
    pub input_tokens: u64,
    /// Under a budget, until it starts: the share of its inputs that have started, in fixed point.
    pub committed_share: u64,

    /// The attempt under way, from 1; 0 until it starts.
    pub attempt: u32,
    pub started_at: Micros,
    pub deadline: Micros,
    pub has_slot: bool,
    /// Whether it has started and has yet to send a call.
    pub is_newcomer: bool,
    pub last_failure: Option<Cause>,
    pub tally: Tally,
    pub answer_tokens: u64,

    /// The next call, or the one in flight, from 1.
    pub turn: u32,
    pub tool_rounds: u32,
    pub size: CallSize,
    pub last_call: Option<LastCall>,
    pub retries: Retries,
    /// Tells its present place in a lane from places that it has left.
    pub lane_ticket: u32,
    pub sent_call: SentCall,
    pub reserved: Amount,
}

impl Node {
    pub fn new() -> Self {
        Self { round: 1, deadline: Micros::NEVER, ..Self::default() }
    }

    /// Forgets the conversation, for a fresh attempt.
    pub fn begin_attempt(&mut self) {
        self.attempt += 1;
        self.has_slot = true;
        self.is_newcomer = true;
        self.turn = 1;
        self.tool_rounds = 0;
        self.last_call = None;
        self.retries = Retries::default();
    }

    pub fn is_on_last_turn(&self, spec: &AgentSpec) -> bool {
        self.tool_rounds + 1 >= spec.max_turns
    }

    /// The turn that events give its call in flight.
    pub fn turn_in_flight(&self) -> u32 {
        if self.sent_call.is_canary { CANARY_TURN } else { self.turn }
    }

    /// What its calls have come to.
    pub fn billed(&self) -> Amount {
        Amount { usd: self.tally.cost.unwrap_or_default(), tokens: self.tally.usage.output }
    }
}
