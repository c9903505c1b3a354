//! The scheduler. Each file follows one stretch of a node's life:
//!
//! - `register`: it joins the run, and waits for its inputs and its phase's barrier;
//! - `dispatch`: it queues for a slot;
//! - `calls`: its calls wait in their model's `lane`, pass its `gate` and come back;
//! - `settle`: its answer is checked, and its failure policy applied;
//! - `ending`: the run stops, compensates and sums up.
//!
//! `bills` books each call. Under a budget, `spending` reserves for each call, and `estimates` weighs each start.

mod baseline;
mod bills;
mod calls;
mod dispatch;
mod ending;
mod estimates;
mod gate;
mod lane;
mod node;
mod pilot;
mod rank;
mod register;
mod settle;
mod spending;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::sync::Arc;

use self::dispatch::Queue;
use self::ending::{Ending, Halt};
use self::estimates::CostEstimate;
use self::lane::Lane;
use self::node::{Node, Stage};
use self::pilot::Pilot;
use self::register::Phase;
use self::spending::BudgetLedger;
use crate::budget::Amount;
use crate::{
    Action, AgentCounts, AgentId, CallCounts, Cause, Event, EventKind, Graph, Input, Micros,
    Opening, Outcome, Replay, RunState, Settings, Sharing, StopReason, Summary, Tally, Usage, Usd,
};

/// Decides everything about a run, with no clock, I/O or threads.
///
/// A driver owns the clock and the outside world, and loops:
///
/// 1. Take each [`Action`] from [`poll`](Self::poll) and begin it, and each [`Event`] from
///    [`poll_event`](Self::poll_event).
/// 2. If [`summary`](Self::summary) has one, the run is over.
/// 3. Wait for an operation to end or for [`next_deadline`](Self::next_deadline), whichever is
///    first, and report it to [`handle`](Self::handle). Time never goes back.
///
/// The run begins at time zero. Until the driver sends [`Input::Sealed`], it may add to the graph
/// with [`extend`](Self::extend).
pub struct Scheduler {
    settings: Settings,
    graph: Arc<Graph>,
    seed: u64,
    now: Micros,
    state: RunState,
    sealed: bool,
    is_paused: bool,
    may_be_routed: bool,
    sharing: Option<Sharing>,

    nodes: Vec<Node>,
    phases: Vec<Phase>,
    /// The first phase with an unsettled node. Its barrier, and all before it, are open.
    open_phase: usize,
    /// Nodes whose dependencies have just ended.
    unblocked: VecDeque<AgentId>,
    queue: Queue,
    lanes: Vec<Lane>,
    /// In order, the lanes that have a queued node or a waiting call. Each step looks at these.
    busy_lanes: Vec<usize>,
    timers: BinaryHeap<Reverse<(Micros, AgentId)>>,
    estimates: Vec<CostEstimate>,
    /// There is none unless the run or a phase has a budget.
    ledger: Option<BudgetLedger>,
    /// What earlier tries spent on nodes that no phase has been charged for yet.
    spent_before: BTreeMap<Arc<str>, Amount>,
    pilot: Option<Pilot>,
    ending: Ending,
    counts: Counts,

    actions: VecDeque<Action>,
    /// There is none unless the driver wants events.
    events: Option<VecDeque<Event>>,
}

#[derive(Default)]
struct Counts {
    agents: AgentCounts,
    calls: CallCounts,
    /// The sum over all calls.
    total: Tally,
    doubtful_cost: Usd,
    unsettled: u32,
    slots_taken: u32,
    agents_running: u32,
    peak_running: u32,
    /// Actions that the driver has yet to answer.
    operations: u32,
    has_waited_for_budget: bool,
}

impl Scheduler {
    /// Begins a run of `graph`.
    pub fn new(settings: Settings, graph: Arc<Graph>, opening: Opening) -> Self {
        let spent_before = opening.spent.values().copied().sum();
        let mut scheduler = Self {
            seed: opening.seed,
            now: Micros::ZERO,
            state: opening.state,
            sealed: false,
            is_paused: false,
            may_be_routed: opening.may_be_routed,
            sharing: opening.sharing,
            nodes: Vec::new(),
            phases: Vec::new(),
            open_phase: 0,
            unblocked: VecDeque::new(),
            queue: Queue::default(),
            lanes: Vec::new(),
            busy_lanes: Vec::new(),
            timers: BinaryHeap::new(),
            estimates: Vec::new(),
            ledger: settings
                .budget
                .is_limited()
                .then(|| BudgetLedger::new(settings.budget, spent_before)),
            spent_before: opening.spent,
            pilot: settings.pilot.map(Pilot::new),
            ending: Ending::default(),
            counts: Counts::default(),
            actions: VecDeque::new(),
            events: opening.record_events.then(VecDeque::new),
            settings,
            graph,
        };
        scheduler.emit(|Self { settings, .. }| EventKind::RunStart {
            policy: settings.policy,
            concurrency: settings.concurrency,
            ceiling: settings.ceiling(),
            dispatch: settings.effective_dispatch(),
            budget: settings.budget,
        });
        if opening.state == RunState::Compensated {
            let detail = "the run's work was undone, so it cannot be resumed";
            scheduler.stop(StopReason::Failed, Halt::Abort, detail);
        } else if opening.compensating {
            scheduler.begin_compensating("an earlier try of the run failed".into());
        }
        scheduler.register(opening.replays);
        scheduler.advance();
        scheduler
    }

    /// Grows the graph. `grow` returns the replays of those new nodes that have one.
    /// Nothing happens once the run is over.
    pub fn extend(&mut self, now: Micros, grow: impl FnOnce(&mut Graph) -> Vec<Replay>) {
        if self.summary().is_some() {
            return;
        }
        assert!(!self.sealed, "the graph grew after it was sealed");
        self.now = self.now.max(now);
        let replays = grow(Arc::make_mut(&mut self.graph));
        self.register(replays);
        self.advance();
    }

    /// Takes in something that happened at `now`. Nothing happens once the run is over.
    ///
    /// # Panics
    /// If the input answers an action that the scheduler did not ask for.
    pub fn handle(&mut self, now: Micros, input: Input) {
        if self.summary().is_some() {
            return;
        }
        self.now = self.now.max(now);
        match input {
            Input::Recalled { agent, replay } => self.on_recalled(agent, replay),
            Input::Prepared { agent, size } => self.on_prepared(agent, size),
            Input::Resumed { agent, tally, tool_rounds, next } => {
                self.on_resumed(agent, tally, tool_rounds, next)
            }
            Input::FirstToken { agent, limits } => {
                self.on_first_token(agent, &limits);
                // Only its own lane can be affected.
                if !self.lanes[self.graph[agent].model.index()].is_due(self.now) {
                    return;
                }
            }
            Input::Replied { agent, usage, billing, text_tokens, next } => {
                self.on_replied(agent, (usage, billing), text_tokens, next)
            }
            Input::CallFailed { agent, error, amended } => {
                self.on_call_failed(agent, &error, amended)
            }
            Input::Concluded { agent, result } => self.on_concluded(agent, result),
            Input::Compensated { agent, ran, ok } => self.on_compensated(agent, ran, ok),
            Input::Sealed => self.sealed = true,
            Input::Pause(on) => self.is_paused = on,
            Input::Stop { reason, detail } => self.on_stop(reason, detail),
            Input::Tick => {}
        }
        self.advance();
    }

    /// The next thing for the driver to do.
    #[inline]
    pub fn poll(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// The next event.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.as_mut()?.pop_front()
    }

    /// When the scheduler needs an [`Input::Tick`], unless something else happens first.
    #[inline]
    pub fn next_deadline(&self) -> Micros {
        // A complete run can only be compensating, which no timeout cuts short.
        if self.ending.halt == Halt::Abort || self.is_complete() {
            return Micros::NEVER;
        }
        let timer = self.timers.peek().map_or(Micros::NEVER, |Reverse((at, _))| *at);
        let lanes = self.busy_lanes.iter().filter(|_| self.may_call());
        lanes
            .map(|&lane| self.lanes[lane].wake_at)
            .fold(timer.min(self.settings.timeout), Micros::min)
    }

    /// The result, once the run is over.
    #[inline]
    pub fn summary(&self) -> Option<&Summary> {
        self.ending.summary.as_ref()
    }

    /// The graph as it stands.
    #[inline]
    pub fn graph(&self) -> &Arc<Graph> {
        &self.graph
    }

    /// Whether the graph may still grow, and the queue is short enough to want more nodes.
    pub fn has_room(&self) -> bool {
        !self.sealed && self.summary().is_none() && self.queue.has_room(self.settings.queue)
    }

    /// How a node ended, if it has.
    #[inline]
    pub fn outcome(&self, agent: AgentId) -> Option<&Outcome> {
        self.nodes[agent.index()].outcome.as_ref()
    }

    /// What a node has used so far.
    pub fn tally(&self, agent: AgentId) -> Tally {
        self.nodes[agent.index()].tally
    }

    /// The most that a node's call in flight can come to, if a budget covers it.
    pub fn reservation(&self, agent: AgentId) -> Option<Amount> {
        (self.ledger.as_ref()).map(|_| self.nodes[agent.index()].reserved)
    }

    /// Why a node's last attempt failed, if one has.
    pub fn last_failure(&self, agent: AgentId) -> Option<&Cause> {
        self.nodes[agent.index()].last_failure.as_ref()
    }

    /// The tokens of this try's calls so far.
    pub fn usage(&self) -> Usage {
        self.counts.total.usage
    }

    /// Whether a budget has ever delayed a start or a call.
    pub fn has_waited_for_budget(&self) -> bool {
        self.counts.has_waited_for_budget
    }

    /// Does all that can be done at this instant.
    fn advance(&mut self) {
        self.fire_timers();
        loop {
            while let Some(agent) = self.unblocked.pop_front() {
                self.on_unblocked(agent);
            }
            let slots_taken = self.counts.slots_taken;
            self.send_calls();
            self.fill_slots();
            // Either step can settle a node without waiting for the driver.
            if self.unblocked.is_empty() && self.counts.slots_taken >= slots_taken {
                break;
            }
        }
        if self.sharing.is_some() {
            self.sync_shared_pacers();
        }
        let is_busy = |lane: &Lane| !lane.queued.is_empty() || lane.oldest().is_some();
        self.busy_lanes.retain(|&lane| is_busy(&self.lanes[lane]));
        self.end_if_idle();
    }

    /// A node's lane, which is about to have something to do.
    #[inline]
    fn busy_lane(&mut self, agent: AgentId) -> &mut Lane {
        let lane = self.graph[agent].model.index();
        if let Err(place) = self.busy_lanes.binary_search(&lane) {
            self.busy_lanes.insert(place, lane);
        }
        &mut self.lanes[lane]
    }

    fn fire_timers(&mut self) {
        if self.now >= self.settings.timeout && !self.is_complete() {
            let detail = format!("the run reached its timeout of {}", self.settings.timeout);
            self.stop(StopReason::Timeout, Halt::Abort, detail);
        }
        while let Some(&Reverse((at, agent))) =
            self.timers.peek().filter(|Reverse((at, _))| *at <= self.now)
        {
            self.timers.pop();
            let node = &self.nodes[agent.index()];
            match node.stage {
                _ if node.deadline == at => self.on_overdue(agent),
                Stage::BackingOff => self.queue_call(agent),
                Stage::BetweenAttempts => self.enqueue(agent),
                _ => {}
            }
        }
    }

    /// Asks the driver for something that it must answer.
    #[inline]
    fn begin(&mut self, agent: AgentId, stage: Stage, action: Action) {
        self.nodes[agent.index()].stage = stage;
        self.counts.operations += 1;
        self.actions.push_back(action);
    }

    /// Notes that the driver has answered.
    fn answered(&mut self, agent: AgentId, expected: fn(Stage) -> bool) {
        let stage = std::mem::replace(&mut self.nodes[agent.index()].stage, Stage::Idle);
        let key = &self.graph[agent].key;
        assert!(expected(stage), "the driver's answer does not fit `{key}`, which is {stage:?}");
        self.counts.operations -= 1;
    }

    fn emit(&mut self, describe: impl FnOnce(&Self) -> EventKind) {
        if self.events.is_some() {
            let kind = describe(self);
            self.push_event(kind);
        }
    }

    #[cold]
    fn push_event(&mut self, kind: EventKind) {
        if let Some(events) = &mut self.events {
            events.push_back(Event { kind, at: self.now });
        }
    }

    /// Emits an event about one node, given its key.
    fn emit_for(&mut self, agent: AgentId, describe: impl FnOnce(Arc<str>) -> EventKind) {
        self.emit(|scheduler| describe(scheduler.graph[agent].key.clone()));
    }

    fn change_state(&mut self, to: RunState) {
        let from = self.state;
        if from != to {
            assert!(from.may_become(to), "illegal move from {from} to {to}");
            self.state = to;
            self.emit(|_| EventKind::StateChanged { from, to });
        }
    }
}
