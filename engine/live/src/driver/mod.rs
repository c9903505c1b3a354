//! The tokio driver. It carries out the scheduler's actions and decides nothing.
//!
//! One task owns the scheduler and every node. Whatever takes time runs as an operation in a task
//! of its own, which borrows the node's conversation and reports back through the one inbox.

mod actions;
mod compensating;
mod consulting;
mod planning;
mod recording;
mod results;
mod script;
mod tools;
mod transcripts;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use fanout_core::{
    AgentId, ContentKind, Event, EventKind, Graph, Input, Micros, Opening, Replay, Scheduler,
    Settings, StopReason, Summary,
};
use fanout_store::Hold;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::consulting::Advice;
pub(crate) use self::planning::Planning;
pub(crate) use self::script::Scripting;
use self::tools::{Findings, ToolNews, Work};
use crate::brief::Brief;
use crate::conversation::Conversation;
use crate::extensions::Extensions;
use crate::journal::{Answer, History, StoreNews, Writer};
use crate::toolbox::Toolbox;
use crate::{Executor, Step};

/// The longest single sleep, since a timer cannot be set for never.
const LONGEST_SLEEP: Micros = Micros::secs(3600);

pub(crate) type Observer<'a> = Box<dyn FnMut(&Event) + Send + 'a>;

/// What reaches the driver from outside its task.
pub(crate) enum Note {
    /// Something for the scheduler, from an operation that goes on.
    Input(Input),
    /// An operation ended with this answer, and returns the conversation.
    Finished(AgentId, Box<Conversation>, Input),
    /// A planner or a critic took this step.
    Step(AgentId, Box<Step<Advice>>),
    Compensated(AgentId, Result<(), String>),
    Warning(AgentId, Arc<str>),
    Event(EventKind),
    Thought(AgentId, Micros),
    Content(AgentId, ContentKind, String),
    Tools(ToolNews),
    Store(StoreNews),
}

/// The way into the driver's inbox.
#[derive(Clone, Debug)]
pub(crate) struct Outbox(UnboundedSender<Note>);

impl Outbox {
    pub fn send(&self, note: Note) {
        // Once the run is over there is nobody left to tell.
        let _ = self.0.send(note);
    }
}

/// What the driver keeps beside a node of the graph.
struct Node {
    brief: Brief,
    /// The attempt under way, unless an operation has it.
    conversation: Option<Box<Conversation>>,
    /// Stops the operation under way.
    abort: Option<CancellationToken>,
    /// Its answer, or as much of one as it gave.
    text: Arc<str>,
    /// For a planner or a critic, what its model has replied so far.
    replies: Vec<Arc<str>>,
    cut_short: bool,
    used_tools: bool,
    replayed: bool,
    work: Work,
}

impl Node {
    fn new(brief: Brief, key: &str, history: &mut History) -> Self {
        let mut work = Work::default();
        work.uncertain = history.take_uncertain(key);
        Self {
            brief,
            conversation: None,
            abort: None,
            text: Arc::default(),
            replies: Vec::new(),
            cut_short: false,
            used_tools: false,
            replayed: false,
            work,
        }
    }

    fn replay(&mut self, answer: Option<&Answer>) {
        self.replayed = true;
        if let Some(answer) = answer {
            self.text = answer.text.clone();
            self.cut_short = answer.cut_short;
            self.work.held = answer.held.clone();
        }
    }
}

/// All that a driver starts from.
pub(crate) struct Setup<'a> {
    pub settings: Settings,
    pub graph: Graph,
    pub briefs: Vec<Brief>,
    pub history: History,
    pub seed: u64,
    pub executor: Arc<dyn Executor>,
    pub extensions: Extensions,
    pub toolbox: Arc<Toolbox>,
    pub hold: Box<dyn Hold>,
    pub observer: Observer<'a>,
    pub cancel: CancellationToken,
}

pub(crate) struct Driver<'a> {
    scheduler: Scheduler,
    nodes: Vec<Node>,
    executor: Arc<dyn Executor>,
    extensions: Extensions,
    history: History,
    /// There is none unless the run began with only a goal.
    planning: Option<Planning>,
    /// There is none unless the run is a script's.
    script: Option<Box<Scripting>>,
    observer: Observer<'a>,
    toolbox: Arc<Toolbox>,
    findings: Findings,
    began: Instant,
    operations: JoinSet<()>,
    inbox: UnboundedReceiver<Note>,
    outbox: Outbox,
    pub writer: Writer,
    /// How many journal records are known to be stored, or `None` while waiting would not help.
    written: watch::Sender<Option<u64>>,
    /// Prepared calls, each waiting for that many records to be stored.
    gated: VecDeque<(u64, Input)>,
    /// The keys of nodes whose call in flight has its reservation in the journal.
    reserving: HashSet<Arc<str>>,
    /// A task whose compensation waits likewise, even while the store is away.
    next_compensation: Option<(u64, AgentId)>,
}

impl<'a> Driver<'a> {
    pub fn new(setup: Setup<'a>) -> Self {
        let Setup {
            settings,
            graph,
            briefs,
            mut history,
            seed,
            executor,
            extensions,
            toolbox,
            hold,
            observer,
            cancel,
        } = setup;
        let mut nodes = Vec::new();
        let opening = Opening {
            seed,
            record_events: true,
            state: history.state,
            spent: std::mem::take(&mut history.bills.spent),
            replays: enrol(&mut nodes, &mut history, &graph, briefs),
            compensating: history.is_compensating(),
        };
        let (sender, inbox) = mpsc::unbounded_channel();
        let outbox = Outbox(sender);
        let news = outbox.clone();
        Self {
            scheduler: Scheduler::new(settings, Arc::new(graph), opening),
            nodes,
            executor,
            extensions,
            history,
            planning: None,
            script: None,
            observer,
            toolbox,
            findings: Findings::default(),
            began: Instant::now(),
            operations: JoinSet::new(),
            inbox,
            outbox,
            writer: Writer::spawn(hold, cancel, move |item| news.send(Note::Store(item))),
            written: watch::Sender::new(Some(0)),
            gated: VecDeque::new(),
            reserving: HashSet::new(),
            next_compensation: None,
        }
    }

    /// Runs until the scheduler has a result.
    pub async fn run(&mut self, cancel: CancellationToken) -> Summary {
        let mut cancelled = std::pin::pin!(cancel.cancelled());
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        let mut is_cancelled = false;
        self.clear_leftovers().await;
        self.catch_up();
        self.warn_of_lost_calls();
        self.sync_script();
        loop {
            self.catch_up();
            if let Some(summary) = self.scheduler.summary().cloned() {
                self.record_state(summary.state);
                return summary;
            }
            self.writer.flush();
            let deadline = self
                .scheduler
                .next_deadline()
                .min(self.script_timer())
                .min(self.now() + LONGEST_SLEEP);
            timer.as_mut().reset(self.began + deadline.into());
            tokio::select! {
                biased;
                () = &mut cancelled, if !is_cancelled => {
                    is_cancelled = true;
                    self.stop(StopReason::Cancelled, None);
                }
                Some(note) = self.inbox.recv() => self.take_notes(note),
                Some(Err(error)) = reap(&mut self.operations) => {
                    std::panic::resume_unwind(error.into_panic());
                }
                () = &mut timer => {
                    self.tell(Input::Tick);
                    self.sync_script();
                }
            }
        }
    }

    pub fn tell(&mut self, input: Input) {
        self.scheduler.handle(self.now(), input);
    }

    /// Goes on with `graph`, which is the present one and the nodes that `briefs` describe.
    fn grow(&mut self, graph: Graph, briefs: Vec<Brief>) {
        self.scheduler.extend(self.now(), |present| {
            *present = graph;
            enrol(&mut self.nodes, &mut self.history, present, briefs)
        });
    }

    fn now(&self) -> Micros {
        self.began.elapsed().into()
    }

    fn graph(&self) -> &Graph {
        self.scheduler.graph()
    }

    fn stop(&mut self, reason: StopReason, detail: Option<Arc<str>>) {
        self.tell(Input::Stop { reason, detail });
        self.open_gate(None);
    }

    /// Passes on the scheduler's events and carries out its actions, until it has no more.
    fn catch_up(&mut self) {
        loop {
            while let Some(event) = self.scheduler.poll_event() {
                self.publish(event);
            }
            match self.scheduler.poll() {
                Some(action) => self.carry_out(action),
                None => return,
            }
        }
    }

    fn take_notes(&mut self, first: Note) {
        self.take_note(first);
        while let Ok(note) = self.inbox.try_recv() {
            self.catch_up();
            self.take_note(note);
        }
    }

    fn take_note(&mut self, note: Note) {
        if self.scheduler.summary().is_some() {
            return;
        }
        match note {
            Note::Input(input) => self.tell(input),
            Note::Finished(agent, conversation, input) => {
                let node = &mut self.nodes[agent.index()];
                node.abort = None;
                node.conversation = Some(conversation);
                if matches!(input, Input::Concluded { .. }) {
                    self.end_attempt(agent);
                }
                self.answer(input);
            }
            Note::Step(agent, step) => self.take_step(agent, *step),
            Note::Compensated(agent, result) => self.end_compensation(agent, result),
            Note::Warning(agent, message) => self.warn(Some(agent), message),
            Note::Event(kind) => self.announce(kind),
            Note::Thought(agent, lasted) => {
                let agent = self.graph()[agent].key.clone();
                self.announce(EventKind::Thought { agent, lasted });
            }
            Note::Content(agent, kind, text) => self.store_content(agent, kind, &text),
            Note::Tools(news) => self.hear_tools(news),
            Note::Store(news) => self.hear(news),
        }
    }

    fn warn(&mut self, agent: Option<AgentId>, message: impl Into<Arc<str>>) {
        let agent = agent.map(|agent| self.graph()[agent].key.clone());
        self.announce(EventKind::Warning { agent, message: message.into() });
    }

    /// Adds an event of the driver's own to the stream.
    fn announce(&mut self, kind: EventKind) {
        self.publish(Event { kind, at: self.now() });
    }
}

/// Makes nodes of the briefs of the graph's newest agents, and finds their stored answers.
fn enrol(
    nodes: &mut Vec<Node>,
    history: &mut History,
    graph: &Graph,
    briefs: Vec<Brief>,
) -> Vec<Replay> {
    let specs = &graph.agents()[nodes.len()..];
    nodes.extend(
        briefs.into_iter().zip(specs).map(|(brief, spec)| Node::new(brief, &spec.key, history)),
    );
    let replays = history.replays(graph, |agent| nodes[agent.index()].brief.fingerprint());
    for Replay { agent, .. } in &replays {
        nodes[agent.index()].replay(history.answer(&graph[*agent].key));
    }
    replays
}

/// Clears away the operations that have ended, and resolves only if one of them panicked.
async fn reap(operations: &mut JoinSet<()>) -> Option<Result<(), tokio::task::JoinError>> {
    loop {
        match operations.join_next().await {
            Some(Ok(())) => {}
            other => return other,
        }
    }
}
