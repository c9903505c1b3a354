//! Keeps the journal abreast of the run, and the run from spending what it cannot record.

use std::sync::Arc;

use fanout_core::RunState::{self, Executing, Planning, Reviewing};
use fanout_core::{
    AgentId, CauseKind, Event, EventKind, Input, NodeKind, OnFail, Outcome, StopReason, Usage,
};
use fanout_history::shown_event;

use super::Driver;
use crate::Refusal;
use crate::journal::{Answer, Carried, Record, StoreNews, unix_ms};

impl Driver<'_> {
    pub(super) fn publish(&mut self, event: Event) {
        let event = &shown_event(event, |text| self.toolbox.shown(text));
        match event.kind {
            // The state that a try ends in is recorded last, after the answers that led to it.
            EventKind::StateChanged { to: to @ (Planning | Executing | Reviewing), .. } => {
                self.record_state(to)
            }
            EventKind::CallEnd { ref agent, usage, cost_usd, .. }
                if self.reserving.remove(agent) || usage != Usage::default() =>
            {
                self.writer.record(&Record::Spent {
                    agent: agent.clone(),
                    cost_usd,
                    tokens_out: usage.output,
                });
            }
            EventKind::GuardRefused { ref agent, ref command, ref reason } => {
                let (agent, command, reason) = (agent.clone(), command.clone(), reason.clone());
                self.findings.refusals.push(Refusal { agent, command, reason });
            }
            _ => {}
        }
        self.store_event(event);
        (self.observer)(event);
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
        let at_worst = self.scheduler.reservation(agent)?;
        let agent = self.graph()[agent].key.clone();
        self.reserving.insert(agent.clone());
        self.writer.record(&Record::Held {
            agent,
            cost_usd: at_worst.usd,
            tokens_out: at_worst.tokens,
        });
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

    /// Records an answer that goes to its critic, unless its changes are in a worktree, which no
    /// later try could merge.
    pub(super) fn record_submission(&mut self, agent: AgentId) {
        if self.graph().critic_of(agent).is_some()
            && self.graph()[agent].kind == NodeKind::Agent
            && !self.nodes[agent.index()].brief.isolated
        {
            self.writer.record(&Record::Submitted(self.answer_of(agent)));
        }
    }

    fn answer_of(&self, agent: AgentId) -> Answer {
        let (spec, node) = (&self.graph()[agent], &self.nodes[agent.index()]);
        Answer {
            agent: spec.key.clone(),
            fingerprint: node.brief.fingerprint(),
            after: spec.after.map(|after| self.graph()[after].key.clone()),
            text: node.text.clone(),
            tally: self.scheduler.tally(agent),
            provisional: !spec.dependencies().all(|other| self.is_done(other)),
            cut_short: node.cut_short,
            used_tools: node.used_tools,
            awaiting_review: false,
            held: node.work.held.clone(),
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
        let is_behind = self.written.borrow().is_some_and(|written| written < records);
        if is_behind && matches!(input, Input::Prepared { .. }) {
            self.gated.push_back((records, input));
        } else {
            self.tell(input);
        }
    }

    /// Resolves once all that the journal has been given is stored.
    pub(super) fn journalled(&self) -> impl Future<Output = ()> + use<> {
        let (mut written, records) = (self.written.subscribe(), self.writer.records());
        async move {
            // It fails only when the run is over.
            let _ = written.wait_for(|count| count.is_none_or(|count| count >= records)).await;
        }
    }

    /// Lets through what waited for `written` records, or with `None` all, now and from now on.
    pub(super) fn open_gate(&mut self, written: Option<u64>) {
        self.written.send_replace(written);
        let is_due =
            |(records, _): &mut (u64, Input)| written.is_none_or(|count| *records <= count);
        while let Some((_, input)) = self.gated.pop_front_if(is_due) {
            self.tell(input);
        }
    }

    pub(super) fn hear(&mut self, news: StoreNews) {
        match news {
            StoreNews::Written(records) => {
                self.open_gate(Some(records));
                self.begin_compensation(records);
            }
            StoreNews::Away(cause) => {
                self.warn(None, format!("{cause}; no call goes out until the store is back"));
                self.tell(Input::Hold(true));
                self.open_gate(None);
            }
            StoreNews::Back => {
                self.warn(None, "the store is back");
                self.tell(Input::Hold(false));
            }
            StoreNews::Failed(cause) => {
                let detail = format!("the journal cannot be written: {cause}");
                self.stop(StopReason::Suspended, Some(detail.into()));
                // A suspended run's calls may finish, but their answers could not be kept.
                self.graph().ids().for_each(|agent| self.abort(agent));
            }
            StoreNews::StopRequested => self.stop(StopReason::Cancelled, None),
        }
    }
}
