//! The coordinator. Each file has one kind of decision:
//!
//! - `intake`: nodes join the run, with any stored answer that still holds;
//! - `script`: a script's calls do so;
//! - `attempts`: an agent's attempt begins, takes its turns and ends;
//! - `advisers`: planners and critics;
//! - `delivery`: a worktree's changes arrive once, or are reported;
//! - `compensation`: finished tasks are undone;
//! - `settling`: a node's result is recorded and handed out, and its memory freed;
//! - `write_ahead`: what waits for the journal.

mod advisers;
mod attempts;
mod compensation;
mod delivery;
mod intake;
mod node;
#[cfg(feature = "scripts")]
mod script;
mod settling;
mod write_ahead;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use fanout_core::RunState::{self, Executing, Planning, Reviewing};
use fanout_core::{
    Action, AgentId, Event, EventKind, Graph, Input, Micros, NodeKind, Opening, Scheduler, Sharing,
    StopReason, Summary, Usage,
};
use fanout_history::FORMAT;
use fanout_job::{Config, JobError};

pub use self::intake::Intake;
use self::node::Nodes;
use self::write_ahead::WriteAhead;
use crate::journal::{Carried, History, Record};
use crate::source::{AgentSource, Product};
use crate::{Command, Message};

/// What a try of a run begins with.
pub struct Setup<'a> {
    /// Its settings.
    pub config: &'a Config,
    /// What earlier tries left.
    pub history: History,
    /// The seed of retry jitter.
    pub seed: u64,
    /// When it begins, in milliseconds since 1970.
    pub unix_ms: i64,
    /// The ids of the tasks that the driver has a compensation hook for.
    pub hooks: HashSet<Arc<str>>,
    /// How it shares pacers with other runs, if it does.
    pub sharing: Option<Sharing>,
}

/// Makes every decision of one try of a run, with no clock, I/O or threads.
///
/// A driver owns the clock and the outside world, and loops:
///
/// 1. Take each [`Command`] from [`poll`](Self::poll), and begin it.
/// 2. If [`summary`](Self::summary) has one, the try is over.
/// 3. Wait for a [`Message`] or for [`next_deadline`](Self::next_deadline), whichever is first,
///    and report it to [`handle`](Self::handle).
///
/// The try begins at time zero. The process may die between any two steps: the records that were
/// stored by then are enough for the next try.
pub struct Coordinator {
    source: Box<dyn AgentSource>,
    state: State,
}

/// All of a coordinator but its source, which gets an [`Intake`] to this.
struct State {
    scheduler: Scheduler,
    now: Micros,
    began_unix_ms: i64,
    nodes: Nodes,
    history: History,
    hooks: HashSet<Arc<str>>,
    journal: WriteAhead,
    commands: VecDeque<Command>,
    /// The ids of nodes whose call in flight has its reservation in the journal.
    reserving: HashSet<Arc<str>>,
    /// Nodes with a stored answer, whose results have yet to be handed out.
    replayed: Vec<AgentId>,
    /// Warnings that wait for the scheduler's events so far, and go before its next action.
    warnings: Vec<String>,
    /// Whether a message has come since the source was last asked for more.
    has_news: bool,
    is_over: bool,
}

impl Coordinator {
    /// Begins a try that runs the agents of `source`.
    pub fn new(mut source: Box<dyn AgentSource>, setup: Setup<'_>) -> Result<Self, JobError> {
        let Setup { config, mut history, seed, unix_ms, hooks, sharing } = setup;
        let (mut first, record) = source.open(&mut history)?;
        let roles = first.instructions.iter().map(|it| &*it.role);
        let models = first.instructions.iter().map(|it| &*it.model.profile.spec.name);
        let mut warnings = Vec::from_iter(history.bills.lost_calls_in_words());
        warnings.extend(config.typo_warnings(roles, models));

        let mut nodes = Nodes::default();
        let replays = nodes.enrol(&mut first.graph, first.instructions, &mut history);
        let replayed = replays.iter().map(|replay| replay.agent).collect();
        let opening = Opening {
            seed,
            record_events: true,
            state: history.state,
            spent: std::mem::take(&mut history.bills.spent),
            replays,
            sharing,
            compensating: history.is_compensating(),
            may_be_routed: config.base_url.is_some() || !config.provider_urls.is_empty(),
        };
        let mut state = State {
            scheduler: Scheduler::new(config.engine.clone(), Arc::new(first.graph), opening),
            now: Micros::ZERO,
            began_unix_ms: unix_ms,
            nodes,
            history,
            hooks,
            journal: WriteAhead::default(),
            commands: VecDeque::new(),
            reserving: HashSet::new(),
            replayed,
            warnings,
            has_news: false,
            is_over: false,
        };
        let folder = config.tools.folder.as_ref().map(|path| path.to_string_lossy().into());
        state.record(Record::Open { format: FORMAT, folder, unix_ms });
        record.into_iter().for_each(|record| state.record(record));
        let mut coordinator = Self { source, state };
        coordinator.state.publish_events();
        coordinator.source.supply(&mut Intake(&mut coordinator.state));
        Ok(coordinator)
    }

    /// Takes in something that happened at `now`. Nothing happens once the try is over.
    pub fn handle(&mut self, now: Micros, message: Message) {
        let state = &mut self.state;
        if state.scheduler.summary().is_some() {
            return;
        }
        (state.now, state.has_news) = (state.now.max(now), true);
        match message {
            Message::FirstToken { agent, limits } => {
                state.tell(Input::FirstToken { agent, limits: *limits });
            }
            Message::Updated { agent, update } => state.on_updated(agent, *update),
            Message::Finished { agent, claim } => state.on_finished(agent, claim),
            Message::Advised { agent, advice } => self.on_advised(agent, advice.map(|it| *it)),
            Message::Delivered { agent, delivery } => state.on_delivered(agent, *delivery),
            Message::Compensated { agent, result } => state.on_compensated(agent, Some(result)),
            Message::Store(status) => state.on_store_status(status),
            Message::Cancel => state.stop(StopReason::Cancelled, None),
            Message::Tick => state.tell(Input::Tick),
        }
    }

    /// The next thing for the driver to do.
    pub fn poll(&mut self) -> Option<Command> {
        while self.state.commands.is_empty() && self.step() {}
        self.state.commands.pop_front()
    }

    /// When the coordinator needs a [`Message::Tick`], unless something else happens first.
    pub fn next_deadline(&self) -> Micros {
        self.state.scheduler.next_deadline().min(self.source.next_timer())
    }

    /// How the try ended, once [`poll`](Self::poll) has given its last command.
    pub fn summary(&self) -> Option<&Summary> {
        self.state.scheduler.summary().filter(|_| self.state.is_over)
    }

    /// What the run's source has to show for it.
    pub fn product(&self, summary: &Summary) -> Product {
        self.source.product(summary)
    }

    /// Whether an earlier try may have changed files.
    pub fn follows_changes(&self) -> bool {
        self.state.history.may_have_written()
    }

    /// Takes the next decision, and says whether there was one to take.
    fn step(&mut self) -> bool {
        let state = &mut self.state;
        state.publish_events();
        for agent in std::mem::take(&mut state.replayed) {
            state.hand_out_replayed(agent, self.source.adds_readers());
        }
        let action = state.scheduler.poll();
        // Recalls come in batches, and one notice covers a batch.
        if !matches!(action, Some(Action::Recall { .. })) && state.scheduler.summary().is_none() {
            state.warnings.extend(state.history.take_notices());
            std::mem::take(&mut state.warnings).into_iter().for_each(|it| state.warn(None, it));
        }
        if let Some(action) = action {
            self.carry_out(action);
        } else if std::mem::take(&mut state.has_news)
            && (state.scheduler.has_room() || self.source.next_timer() <= state.now)
        {
            self.source.supply(&mut Intake(state));
        } else if let Some(summary) = state.scheduler.summary().filter(|_| !state.is_over) {
            // The state that a try ends in is recorded last, after the answers that led to it.
            state.record_state(summary.state);
            state.is_over = true;
        } else {
            return state.release_next();
        }
        true
    }

    fn carry_out(&mut self, action: Action) {
        let state = &mut self.state;
        match action {
            Action::Recall { agent } => state.recall(agent),
            Action::Start { agent, .. } | Action::Conclude { agent }
                if let Some(Carried::Stands(cause)) = state.history.carried(agent) =>
            {
                let result = Err(cause.clone());
                state.tell(Input::Concluded { agent, result });
            }
            Action::Start { agent, .. } if state.is_adviser(agent) => {
                state.nodes[agent].replies.clear();
                self.consult(agent);
            }
            Action::Conclude { agent } if state.is_adviser(agent) => {
                state.discard(agent);
                let node = &mut state.nodes[agent];
                node.replies.push(node.text.clone());
                self.consult(agent);
            }
            Action::Start { agent, attempt } => state.start(agent, attempt),
            Action::Call { agent, max_tokens, last_turn, .. } => {
                state.call(agent, crate::Directive::Call { max_tokens, last_turn });
            }
            Action::Canary { agent, max_tokens } => {
                state.call(agent, crate::Directive::Canary { max_tokens });
            }
            Action::RunTools { agent } => state.run_tools(agent),
            Action::Conclude { agent } => state.conclude(agent),
            Action::Abort { agent } => state.abort(agent),
            Action::Compensate { agent } => state.compensate(agent),
            Action::Settled { agent, outcome } => {
                let text = state.settle(agent, &outcome, self.source.adds_readers());
                self.source.on_settled(&mut Intake(state), agent, &outcome, &text);
            }
        }
    }
}

impl State {
    fn tell(&mut self, input: Input) {
        self.scheduler.handle(self.now, input);
    }

    fn stop(&mut self, reason: StopReason, detail: Option<Arc<str>>) {
        self.tell(Input::Stop { reason, detail });
        self.journal.waive();
    }

    fn graph(&self) -> &Graph {
        self.scheduler.graph()
    }

    fn key(&self, agent: AgentId) -> Arc<str> {
        self.graph()[agent].key.clone()
    }

    fn is_adviser(&self, node: AgentId) -> bool {
        matches!(self.graph()[node].kind, NodeKind::Planner | NodeKind::Critic)
    }

    fn warn(&mut self, agent: Option<AgentId>, message: impl Into<Arc<str>>) {
        let agent = agent.map(|agent| self.key(agent));
        self.announce(EventKind::Warning { agent, message: message.into() });
    }

    fn announce(&mut self, kind: EventKind) {
        self.commands.push_back(Command::Publish(Event { kind, at: self.now }));
    }

    fn record_state(&mut self, state: RunState) {
        let unix_ms = self.began_unix_ms + (self.now.0 / 1000) as i64;
        self.record(Record::State { state, unix_ms });
    }

    /// Passes on the scheduler's events, and journals those that a later try needs.
    fn publish_events(&mut self) {
        while let Some(event) = self.scheduler.poll_event() {
            match event.kind {
                EventKind::StateChanged { to: to @ (Planning | Executing | Reviewing), .. } => {
                    self.record_state(to);
                }
                EventKind::CallEnd {
                    ref agent,
                    usage,
                    cost_usd,
                    doubtful_cost_usd,
                    doubtful_tokens_out,
                    ..
                } if self.reserving.remove(agent)
                    || usage != Usage::default()
                    || doubtful_tokens_out > 0 =>
                {
                    self.record(Record::Spent {
                        agent: agent.clone(),
                        cost_usd,
                        tokens_out: usage.output,
                        doubtful_cost_usd,
                        doubtful_tokens_out,
                    });
                }
                _ => {}
            }
            self.commands.push_back(Command::Publish(event));
        }
    }
}
