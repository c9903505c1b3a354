//! The tokio driver. It carries out the scheduler's actions and decides nothing.
//!
//! One task owns the scheduler and every node. Whatever takes time runs as an operation in a task
//! of its own, and hands its result back through the one inbox.

mod actions;
mod compensating;
mod consulting;
mod planning;
mod recording;
mod results;
mod script;
mod tools;
mod worktrees;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use fanout_core::{
    Action, AgentId, ContentKind, Event, EventKind, Graph, Input, Micros, Opening, Replay,
    Scheduler, Sharing, StopReason, Summary, random,
};
use fanout_history::Heading;
use fanout_job::Instructions;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub(crate) use self::planning::Planning;
use self::recording::Stored;
pub(crate) use self::script::Scripting;
use self::worktrees::{Changes, Findings};
use crate::Run;
use crate::conversation::Conversation;
use crate::journal::{Answer, History, StoreNews, Writer};
use crate::run::Footing;
use crate::toolbox::Toolbox;

/// The longest single sleep, since a timer cannot be set for never.
const LONGEST_SLEEP: Micros = Micros::secs(3600);

/// What reaches the driver from outside its task.
pub(crate) enum Note {
    Input(Input),
    Event(EventKind),
    Content(AgentId, ContentKind, String),
    Store(StoreNews),
    /// An operation ended, and this takes in its result.
    Ended(Box<dyn FnOnce(&mut Driver<'_>) + Send>),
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

/// Another run has made room in a pacer that this one shares.
impl Wake for Outbox {
    fn wake(self: Arc<Self>) {
        self.send(Note::Input(Input::Tick));
    }
}

/// What the driver keeps beside a node of the graph.
struct Node {
    brief: Instructions,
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
    changes: Changes,
}

impl Node {
    fn new(brief: Instructions, key: &str, history: &History) -> Self {
        Self {
            brief,
            conversation: None,
            abort: None,
            text: Arc::default(),
            replies: Vec::new(),
            cut_short: false,
            used_tools: false,
            replayed: false,
            changes: Changes::left_by(history.claim(key)),
        }
    }

    /// Takes the answer of an earlier try.
    fn adopt(&mut self, answer: &Answer) {
        self.text = answer.text.clone();
        (self.cut_short, self.used_tools) = (answer.cut_short, answer.used_tools);
        self.changes.pending = answer.held.clone();
    }

    fn replay(&mut self, answer: Option<&Answer>) {
        self.replayed = true;
        answer.inspect(|answer| self.adopt(answer));
    }
}

/// One try of a run, which holds it in its store.
pub(crate) struct Driver<'a> {
    run: Run<'a>,
    scheduler: Scheduler,
    nodes: Vec<Node>,
    history: History,
    heading: Heading,
    /// There is none unless the run began with only a goal.
    planning: Option<Planning>,
    /// There is none unless the run is a script's.
    script: Option<Box<Scripting>>,
    toolbox: Arc<Toolbox>,
    findings: Findings,
    began: Instant,
    operations: JoinSet<()>,
    inbox: UnboundedReceiver<Note>,
    outbox: Outbox,
    writer: Writer,
    stored: watch::Sender<Stored>,
    /// Prepared calls, each waiting for that many records to be stored.
    gated: VecDeque<(u64, Input)>,
    /// The keys of nodes whose call in flight has its reservation in the journal.
    reserving: HashSet<Arc<str>>,
    /// Warnings that wait for the scheduler's events so far, and go before its next action.
    warnings: Vec<String>,
}

impl<'a> Driver<'a> {
    pub fn new(
        run: Run<'a>,
        footing: Footing,
        mut graph: Graph,
        instructions: Vec<Instructions>,
    ) -> Self {
        let Footing { toolbox, hold, mut history, leftovers } = footing;
        let (mut nodes, heading) = (Vec::new(), recording::heading(&run, &history));
        let (sender, inbox) = mpsc::unbounded_channel();
        let (outbox, began, executor) = (Outbox(sender), Instant::now(), run.executor.clone());
        let opening = Opening {
            seed: random::key_of(run.id.as_str()),
            record_events: true,
            state: history.state,
            may_be_routed: run.config.base_url.is_some() || !run.config.provider_urls.is_empty(),
            spent: std::mem::take(&mut history.bills.spent),
            replays: enrol(&mut nodes, &mut history, &mut graph, instructions),
            compensating: history.is_compensating(),
            sharing: Some(Sharing {
                pacer_of: Arc::new(move |model| executor.pacer(model)),
                began: began.into_std(),
                waker: Arc::new(outbox.clone()).into(),
            }),
        };
        Self {
            scheduler: Scheduler::new(run.config.engine.clone(), Arc::new(graph), opening),
            writer: Writer::spawn(hold, run.cancel.clone(), outbox.clone()),
            run,
            nodes,
            history,
            heading,
            planning: None,
            script: None,
            toolbox,
            findings: Findings::of(leftovers),
            began,
            operations: JoinSet::new(),
            inbox,
            outbox,
            stored: watch::Sender::default(),
            gated: VecDeque::new(),
            reserving: HashSet::new(),
            warnings: Vec::new(),
        }
    }

    /// Runs until the scheduler has a result.
    pub async fn run(&mut self) -> Summary {
        let mut cancelled = std::pin::pin!(self.run.cancel.clone().cancelled_owned());
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        let mut is_cancelled = false;
        self.catch_up();
        self.warn_of_lost_calls();
        let roles = self.nodes.iter().map(|node| &*node.brief.role);
        let models = self.nodes.iter().map(|node| &*node.brief.model.profile.spec.name);
        self.run
            .config
            .typo_warnings(roles, models)
            .into_iter()
            .for_each(|typo| self.warn(None, typo));
        self.sync_script();
        loop {
            self.catch_up();
            if let Some(summary) = self.scheduler.summary().cloned() {
                self.record_state(summary.state);
                return summary;
            }
            self.writer.flush();
            let deadline = self.scheduler.next_deadline().min(self.script_timer());
            timer.as_mut().reset(self.began + deadline.min(self.now() + LONGEST_SLEEP).into());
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

    /// Runs `work` in a task of its own, and `then` in the driver's.
    fn spawn<T: Send + 'static>(
        &mut self,
        work: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut Driver<'_>, T) + Send + 'static,
    ) {
        let outbox = self.outbox.clone();
        self.operations.spawn(async move {
            let result = work.await;
            outbox.send(Note::Ended(Box::new(|driver| then(driver, result))));
        });
    }

    /// The token that stops the node's next operation.
    fn abort_signal(&mut self, agent: AgentId) -> CancellationToken {
        self.node(agent).abort.insert(CancellationToken::new()).clone()
    }

    /// Goes on with `graph`, which is the present one and the nodes that `instructions` describe.
    fn grow(&mut self, (graph, instructions): (Graph, Vec<Instructions>)) {
        self.scheduler.extend(self.now(), |present| {
            *present = graph;
            enrol(&mut self.nodes, &mut self.history, present, instructions)
        });
    }

    fn now(&self) -> Micros {
        self.began.elapsed().into()
    }

    fn graph(&self) -> &Graph {
        self.scheduler.graph()
    }

    fn key(&self, agent: AgentId) -> Arc<str> {
        self.graph()[agent].key.clone()
    }

    fn node(&mut self, agent: AgentId) -> &mut Node {
        &mut self.nodes[agent.index()]
    }

    fn stop(&mut self, reason: StopReason, detail: Option<Arc<str>>) {
        self.tell(Input::Stop { reason, detail });
        self.note_stored(|stored| stored.is_waived = true);
    }

    /// Passes on the scheduler's events and carries out its actions, until it has no more.
    fn catch_up(&mut self) {
        loop {
            while let Some(event) = self.scheduler.poll_event() {
                self.publish(event);
            }
            let action = self.scheduler.poll();
            // Recalls come in batches, and one notice covers a batch.
            if !matches!(action, Some(Action::Recall { .. })) && self.scheduler.summary().is_none()
            {
                self.warnings.extend(self.history.take_notices());
                std::mem::take(&mut self.warnings).into_iter().for_each(|it| self.warn(None, it));
            }
            match action {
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
        match note {
            _ if self.scheduler.summary().is_some() => {}
            Note::Input(input) => self.tell(input),
            Note::Event(kind) => self.announce(kind),
            Note::Content(agent, kind, text) => self.store_content(agent, kind, &text),
            Note::Store(news) => self.hear(news),
            Note::Ended(then) => then(self),
        }
    }

    pub fn queue_warnings(&mut self, warnings: Vec<String>) {
        self.warnings.extend(warnings);
    }

    fn warn(&mut self, agent: Option<AgentId>, message: impl Into<Arc<str>>) {
        let agent = agent.map(|agent| self.key(agent));
        self.announce(EventKind::Warning { agent, message: message.into() });
    }

    /// Adds an event of the driver's own to the stream.
    fn announce(&mut self, kind: EventKind) {
        self.publish(Event { kind, at: self.now() });
    }
}

/// Makes nodes of the instructions of the graph's newest agents, and finds their stored answers.
fn enrol(
    nodes: &mut Vec<Node>,
    history: &mut History,
    graph: &mut Graph,
    instructions: Vec<Instructions>,
) -> Vec<Replay> {
    let newest = instructions.into_iter().zip(&graph.agents()[nodes.len()..]);
    nodes.extend(newest.map(|(brief, spec)| Node::new(brief, &spec.key, history)));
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
