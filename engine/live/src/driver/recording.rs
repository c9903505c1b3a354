//! Keeps the journal abreast of the run, and the run from spending what it cannot record.

use std::sync::Arc;

use fanout_core::RunState::{self, Executing, Planning, Reviewing};
use fanout_core::plan::Plan;
use fanout_core::{
    AgentId, Amount, CauseKind, ContentKind, Event, EventKind, Input, OnFail, Outcome, StopReason,
    Usage,
};
use fanout_history::{FORMAT, Heading, IndexLine, shown_event, stored_pieces};
use fanout_script::Script;
use fanout_store::Log;

use super::Driver;
use crate::journal::{Answer, Carried, History, Record, Rounds, StoreNews, StoredScript, unix_ms};
use crate::{Refusal, Run};

const TITLE_CHARS: usize = 200;

/// How far the store has come with the journal.
#[derive(Clone, Copy, Default)]
pub(super) struct Stored {
    records: u64,
    /// The store is away or the run is stopping, so the scheduler lets no new call out anyway.
    pub is_waived: bool,
    has_failed: bool,
}

impl Stored {
    fn lets_through(&self, records: u64) -> bool {
        self.is_waived || self.records >= records
    }
}

/// The heading of a try that begins now, without its title.
pub(super) fn heading(run: &Run<'_>, history: &History) -> Heading {
    let folder = run.config.tools.folder.as_ref().map(|path| path.to_string_lossy().into());
    let (unix_ms, earlier_cost_usd) = (unix_ms(), history.bills.known_cost);
    Heading { folder, unix_ms, earlier_cost_usd, ..Heading::default() }
}

impl Driver<'_> {
    /// Records that a try begins on `plan`, and the plan too unless the journal has it already.
    pub fn open_plan(&mut self, plan: Arc<Plan>, rounds: Option<Rounds>) {
        self.open(plan.request().unwrap_or_default());
        if self.history.plan.as_ref() != Some(&plan) || self.history.rounds != rounds {
            if let Some(goal) = plan.purpose() {
                self.writer.add(Log::Index, &IndexLine::Goal(self.toolbox.shown(goal).into()));
            }
            self.writer.record(&Record::Plan { plan, rounds });
        }
    }

    /// The same for a script.
    pub fn open_script(&mut self, script: &Script, args: Option<&str>) {
        self.open(&format!("{}: {}", script.meta().name, script.meta().description));
        let masked = |text| self.toolbox.secrets.mask(text).into_owned();
        let (file, text) = (script.source().name().to_owned(), masked(script.source().text()));
        let stored = StoredScript { file, text, args: args.map(masked) };
        let earlier = self.history.script.as_ref();
        let is_same = earlier.is_some_and(|it| it.is(&stored.text, stored.args.as_deref()));
        self.history.begin_script(!is_same);
        if self.history.script.as_ref() != Some(&stored) {
            self.writer.record(&Record::Script(stored));
        }
    }

    fn open(&mut self, request: &str) {
        let request = self.toolbox.shown(request);
        let first_line = request.trim().lines().next().unwrap_or_default();
        self.heading.title = first_line.chars().take(TITLE_CHARS).collect();
        let Heading { folder, unix_ms, .. } = self.heading.clone();
        self.writer.record(&Record::Open { format: FORMAT, folder, unix_ms });
        self.writer.add(Log::Summary, &self.heading);
    }

    pub(super) fn publish(&mut self, event: Event) {
        let event = &shown_event(event, |text| self.toolbox.shown(text));
        match event.kind {
            // The state that a try ends in is recorded last, after the answers that led to it.
            EventKind::StateChanged { to: to @ (Planning | Executing | Reviewing), .. } => {
                self.record_state(to)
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
                let (agent, tokens_out) = (agent.clone(), usage.output);
                self.writer.record(&Record::Spent {
                    agent,
                    cost_usd,
                    tokens_out,
                    doubtful_cost_usd,
                    doubtful_tokens_out,
                });
            }
            EventKind::AgentAdded { ref agent, ref label, .. } => {
                self.writer.add(Log::Index, &IndexLine::Agent(agent.clone(), label.clone()));
            }
            EventKind::GuardRefused { ref agent, ref command, ref reason } => {
                let (agent, command, reason) = (agent.clone(), command.clone(), reason.clone());
                self.findings.refusals.push(Refusal { agent, command, reason });
            }
            _ => {}
        }
        self.store_event(event);
        (self.run.observer)(event);
    }

    pub(super) fn store_content(&mut self, agent: AgentId, kind: ContentKind, text: &str) {
        let (text, at) = (self.toolbox.secrets.mask(text), self.now());
        for kind in stored_pieces(&self.key(agent), kind, &text) {
            self.store_event(&Event { kind, at });
        }
    }

    fn store_event(&mut self, event: &Event) {
        self.writer.add(Log::Events, event);
    }

    pub(super) fn record_state(&mut self, state: RunState) {
        self.writer.record(&Record::State { state, unix_ms: unix_ms() });
    }

    /// Records what a call under a budget may cost, which a crash would otherwise hide. The call
    /// must wait for the result.
    pub(super) fn record_reservation(
        &mut self,
        agent: AgentId,
    ) -> Option<impl Future<Output = ()> + use<>> {
        let Amount { usd: cost_usd, tokens: tokens_out } = self.scheduler.reservation(agent)?;
        self.reserving.insert(self.key(agent));
        self.writer.record(&Record::Held { agent: self.key(agent), cost_usd, tokens_out });
        Some(self.journalled())
    }

    pub(super) fn warn_of_lost_calls(&mut self) {
        if let calls @ 1.. = self.history.bills.lost_calls {
            let warning = format!(
                "the last try died with calls in flight ({calls}); budgets count each at the \
                 most that it could have cost"
            );
            self.warn(None, warning);
        }
    }

    /// Takes note of whether an agent's latest tool calls, or its merge, changed the shared files.
    pub(super) fn record_changes(&mut self, agent: AgentId, has_changed_files: bool) {
        let agent = self.key(agent);
        match has_changed_files {
            true => self.history.note_changed_files(&agent),
            false => self.writer.record(&Record::Unchanged { agent }),
        }
    }

    /// Records an answer that has a critic or a merge yet to pass.
    pub(super) fn record_submission(&mut self, agent: AgentId) {
        if let Some(claim) = self.node(agent).changes.finish().cloned() {
            self.writer.record(&Record::Finished { answer: self.answer_of(agent), claim });
        } else if self.graph().critic_of(agent).is_some() && self.is_agent(agent) {
            self.writer.record(&Record::Submitted(self.answer_of(agent)));
        }
    }

    pub(super) fn answer_of(&self, agent: AgentId) -> Answer {
        let (spec, node) = (&self.graph()[agent], &self.nodes[agent.index()]);
        Answer {
            agent: spec.key.clone(),
            fingerprint: node.brief.fingerprint(),
            after: spec.after.map(|after| self.key(after)),
            text: node.text.clone(),
            tally: self.scheduler.tally(agent),
            provisional: !spec.dependencies().all(|other| self.is_done(other)),
            cut_short: node.cut_short,
            used_tools: node.used_tools,
            awaiting_review: false,
            held: node.changes.pending.clone(),
        }
    }

    pub(super) fn record_outcome(&mut self, agent: AgentId, outcome: &Outcome) {
        let (spec, node) = (&self.graph()[agent], &self.nodes[agent.index()]);
        let answer = || Answer {
            awaiting_review: *outcome == Outcome::AwaitingReview,
            ..self.answer_of(agent)
        };
        let is_news = !matches!(self.history.carried(agent), Some(Carried::Stands(_)));
        let record = match (outcome, spec.on_fail) {
            (Outcome::Done | Outcome::AwaitingReview, _) => Record::Answer(answer()),
            (Outcome::Failed(cause), OnFail::Degrade | OnFail::Escalate) if is_news => {
                let awaiting_review = spec.on_fail == OnFail::Escalate;
                // Only a whole answer whose changes have arrived can be accepted after all.
                let is_whole = matches!(cause.kind, CauseKind::Rejected | CauseKind::Unjudged);
                let text = match awaiting_review && is_whole && !node.brief.isolated {
                    true => node.text.clone(),
                    false => Arc::default(),
                };
                let (answer, cause) = (Answer { text, awaiting_review, ..answer() }, cause.clone());
                Record::Failure { answer, cause }
            }
            _ => return,
        };
        self.writer.record(&record);
    }

    /// Gives the scheduler an operation's answer. One that readies a call first waits for the
    /// journal, so that a full disk is found before the call is paid for.
    pub(super) fn answer(&mut self, input: Input) {
        let records = self.writer.records();
        if matches!(input, Input::Prepared { .. }) && !self.stored.borrow().lets_through(records) {
            self.gated.push_back((records, input));
        } else {
            self.tell(input);
        }
    }

    /// Resolves once all that the journal has been given is stored, or waiting would not help.
    pub(super) fn journalled(&self) -> impl Future<Output = ()> + use<> {
        let (mut stored, records) = (self.stored.subscribe(), self.writer.records());
        // It fails only when the run is over.
        async move { drop(stored.wait_for(|it| it.lets_through(records)).await) }
    }

    /// Waits even while the store is away, and says whether all was stored in the end.
    pub(super) fn surely_journalled(&self) -> impl Future<Output = bool> + use<> {
        let (mut stored, records) = (self.stored.subscribe(), self.writer.records());
        async move {
            let settled = stored.wait_for(|it| it.has_failed || it.records >= records).await;
            settled.is_ok_and(|it| it.records >= records)
        }
    }

    /// Lets through whatever waited for this change.
    pub(super) fn note_stored(&mut self, change: impl FnOnce(&mut Stored)) {
        self.stored.send_modify(change);
        let stored = *self.stored.borrow();
        while let Some((_, input)) = self.gated.pop_front_if(|it| stored.lets_through(it.0)) {
            self.tell(input);
        }
    }

    pub(super) fn hear(&mut self, news: StoreNews) {
        match news {
            StoreNews::Written(records) => {
                self.note_stored(|stored| *stored = Stored { records, ..Stored::default() });
            }
            StoreNews::Away(cause) => {
                self.warn(None, format!("{cause}; no call goes out until the store is back"));
                self.tell(Input::Pause(true));
                self.note_stored(|stored| stored.is_waived = true);
            }
            StoreNews::Back => {
                self.warn(None, "the store is back");
                self.tell(Input::Pause(false));
            }
            StoreNews::Failed(cause) => {
                let detail = format!("the journal cannot be written: {cause}");
                self.stop(StopReason::Suspended, Some(detail.into()));
                self.note_stored(|stored| stored.has_failed = true);
                // A suspended run's calls may finish, but their answers could not be kept.
                self.graph().ids().for_each(|agent| self.abort(agent));
            }
            StoreNews::StopRequested => self.stop(StopReason::Cancelled, None),
        }
    }
}
