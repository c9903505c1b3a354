//! The tokio driver. It carries out the coordinator's commands, and decides nothing.
//!
//! One task owns the coordinator. Whatever takes time runs in a task of its own, and reports
//! through the one inbox.

mod commands;
mod ending;
mod views;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use fanout_core::{AgentId, ContentKind, Event, EventKind, Micros, Sharing, Summary, random};
use fanout_history::Heading;
use fanout_job::JobError;
use fanout_run::journal::History;
use fanout_run::source::AgentSource;
use fanout_run::{AgentResult, Coordinator, Directive, Message, Setup};
use fanout_store::{Hold, Log};
use fanout_toolspec::Claim;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::writer::Writer;
use crate::conversation::ConversationRunner;
use crate::journal::unix_ms;
use crate::runner::Runner;
use crate::toolbox::Toolbox;
use crate::{Refusal, Run, Unmerged};

const TITLE_CHARS: usize = 200;
/// The longest single sleep, since a timer cannot be set for never.
const LONGEST_SLEEP: Micros = Micros::secs(3600);

/// What reaches the driver from outside its task.
pub(crate) enum Note {
    Message(Message),
    Event(EventKind),
    /// Text for the transcript of the node with this id.
    Content(Arc<str>, ContentKind, String),
}

/// The way into the driver's inbox.
#[derive(Clone, Debug)]
pub(crate) struct Outbox(pub UnboundedSender<Note>);

impl Outbox {
    pub fn send(&self, note: Note) {
        // Once the run is over there is nobody left to tell.
        let _ = self.0.send(note);
    }
}

/// Another run has made room in a pacer that this one shares.
impl Wake for Outbox {
    fn wake(self: Arc<Self>) {
        self.send(Note::Message(Message::Tick));
    }
}

/// What a try has once it has acquired its run.
pub(crate) struct OpenRun {
    pub toolbox: Arc<Toolbox>,
    pub hold: Box<dyn Hold>,
    pub history: History,
    /// The changes of abandoned worktrees, which were saved on the way.
    pub leftovers: Vec<Unmerged>,
}

/// One try of a run, which holds it in its store.
pub(crate) struct Driver<'a> {
    run: Run<'a>,
    coordinator: Coordinator,
    runner: Arc<dyn Runner>,
    toolbox: Arc<Toolbox>,
    heading: Heading,
    began: Instant,
    inbox: UnboundedReceiver<Note>,
    outbox: Outbox,
    writer: Writer,
    /// Each gives the changes that it left unmerged, if any.
    tasks: JoinSet<Option<Unmerged>>,
    /// The ways to each node's runner, and to stop what it or its adviser is doing.
    directives: HashMap<AgentId, UnboundedSender<Directive>>,
    aborts: HashMap<AgentId, CancellationToken>,
    findings: Findings,
}

/// What the report will say.
#[derive(Default)]
struct Findings {
    results: Vec<(AgentId, Arc<str>, AgentResult)>,
    replayed_usage: fanout_core::Usage,
    refusals: Vec<Refusal>,
    unmerged: Vec<Unmerged>,
    /// The claims of answers that the journal has been given.
    delivered: Vec<Claim>,
    has_indexed_goal: bool,
}

impl<'a> Driver<'a> {
    /// Begins a try that runs the agents of `source`.
    pub fn new(
        run: Run<'a>,
        source: Box<dyn AgentSource>,
        open: OpenRun,
    ) -> Result<Self, JobError> {
        let OpenRun { toolbox, hold, history, leftovers } = open;
        let (sender, inbox) = mpsc::unbounded_channel();
        let (outbox, began, executor) = (Outbox(sender), Instant::now(), run.executor.clone());
        let title = toolbox.shown(&source.title());
        let heading = Heading {
            title: title
                .trim()
                .lines()
                .next()
                .unwrap_or_default()
                .chars()
                .take(TITLE_CHARS)
                .collect(),
            folder: run.config.tools.folder.as_ref().map(|path| path.to_string_lossy().into()),
            unix_ms: unix_ms(),
            earlier_cost_usd: history.known_cost(),
            ..Heading::default()
        };
        let setup = Setup {
            config: &run.config,
            history,
            seed: random::key_of(run.id.as_str()),
            unix_ms: heading.unix_ms,
            hooks: run.compensations.keys().cloned().collect(),
            sharing: Some(Sharing {
                pacer_of: Arc::new(move |model| executor.pacer(model)),
                began: began.into_std(),
                waker: Arc::new(outbox.clone()).into(),
            }),
        };
        let coordinator = Coordinator::new(source, setup)?;
        let mut writer = Writer::spawn(hold, run.cancel.clone(), outbox.clone());
        writer.add(Log::Summary, &heading);
        let runner =
            ConversationRunner { executor: run.executor.clone(), toolbox: toolbox.clone() };
        Ok(Self {
            run,
            coordinator,
            runner: Arc::new(runner),
            toolbox,
            heading,
            began,
            inbox,
            outbox,
            writer,
            tasks: JoinSet::new(),
            directives: HashMap::new(),
            aborts: HashMap::new(),
            findings: Findings { unmerged: leftovers, ..Findings::default() },
        })
    }

    /// Runs until the coordinator has a result.
    pub async fn run(&mut self) -> Summary {
        let mut cancelled = std::pin::pin!(self.run.cancel.clone().cancelled_owned());
        let mut timer = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        let mut is_cancelled = false;
        loop {
            self.catch_up();
            if let Some(summary) = self.coordinator.summary() {
                return summary.clone();
            }
            self.writer.flush();
            let deadline = self.coordinator.next_deadline().min(self.now() + LONGEST_SLEEP);
            timer.as_mut().reset(self.began + deadline.into());
            tokio::select! {
                biased;
                () = &mut cancelled, if !is_cancelled => {
                    is_cancelled = true;
                    self.tell(Message::Cancel);
                }
                Some(note) = self.inbox.recv() => self.take_notes(note),
                Some(error) = reap(&mut self.tasks, &mut self.findings.unmerged) => {
                    std::panic::resume_unwind(error.into_panic());
                }
                () = &mut timer => self.tell(Message::Tick),
            }
        }
    }

    fn now(&self) -> Micros {
        self.began.elapsed().into()
    }

    fn tell(&mut self, message: Message) {
        self.coordinator.handle(self.now(), message);
    }

    fn catch_up(&mut self) {
        while let Some(command) = self.coordinator.poll() {
            self.carry_out(command);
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
            _ if self.coordinator.summary().is_some() => {}
            Note::Message(message) => self.tell(message),
            Note::Event(kind) => self.publish(Event { kind, at: self.now() }),
            Note::Content(agent, kind, text) => self.store_content(&agent, kind, &text),
        }
    }
}

/// Clears away the tasks that have ended, and resolves with an error only if one of them panicked.
async fn reap(
    tasks: &mut JoinSet<Option<Unmerged>>,
    unmerged: &mut Vec<Unmerged>,
) -> Option<tokio::task::JoinError> {
    loop {
        match tasks.join_next().await? {
            Ok(left) => unmerged.extend(left),
            Err(error) => return Some(error),
        }
    }
}
