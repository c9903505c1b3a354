//! A node has ended: its result is recorded and handed out, and its memory freed.

use std::sync::Arc;

use fanout_core::{AgentId, CauseKind, NodeKind, OnFail, Outcome};

use super::State;
use super::attempts::spares_turns;
use crate::journal::{Answer, Carried, Record};
use crate::{AgentResult, Checkpoint, Command};

impl State {
    /// Returns the node's text. `may_gain_readers` says whether nodes that join later can read it.
    pub(super) fn settle(
        &mut self,
        agent: AgentId,
        outcome: &Outcome,
        may_gain_readers: bool,
    ) -> Arc<str> {
        let text = self.nodes[agent].text.clone();
        [Some(agent), self.graph().critic_of(agent)]
            .into_iter()
            .flatten()
            .for_each(|it| self.discard(it));
        if self.is_adviser(agent) {
            return text;
        }
        match outcome.cause() {
            None => self.commands.extend(self.nodes[agent].claim.take().map(Command::Forget)),
            // The changes of an answer that got no verdict are kept for the next try.
            Some(_) => self.set_aside(agent, true),
        }
        if self.nodes[agent].has_saved_turns && outcome.cause().is_some_and(|it| !spares_turns(it))
        {
            self.save_turns(agent, Checkpoint::default());
        }
        self.record_outcome(agent, outcome);
        let output = outcome.cause().is_none().then(|| text.clone());
        self.history.note_ending(self.scheduler.graph(), agent, output);
        self.hand_out(agent, false, may_gain_readers);
        text
    }

    pub(super) fn hand_out_replayed(&mut self, agent: AgentId, may_gain_readers: bool) {
        if self.scheduler.outcome(agent).is_some() {
            self.hand_out(agent, true, may_gain_readers);
        }
    }

    fn hand_out(&mut self, agent: AgentId, replayed: bool, may_gain_readers: bool) {
        let (spec, node) = (&self.scheduler.graph()[agent], &mut self.nodes[agent]);
        node.is_settled = true;
        if spec.kind == NodeKind::Agent {
            let outcome = self.scheduler.outcome(agent);
            let result = AgentResult {
                label: Some(spec.label.clone()).filter(|label| *label != spec.key),
                ok: outcome == Some(&Outcome::Done),
                text: node.text.clone(),
                tally: self.scheduler.tally(agent),
                cause: outcome.and_then(Outcome::cause).cloned(),
                cut_short: node.cut_short,
                replayed,
                awaiting_review: outcome == Some(&Outcome::AwaitingReview),
            };
            self.commands.push_back(Command::Result { agent, key: spec.key.clone(), result });
        }
        if !may_gain_readers {
            for input in spec.inputs.clone() {
                self.nodes[input].readers -= 1;
                self.free_if_unneeded(input);
            }
            self.free_if_unneeded(agent);
        }
    }

    fn free_if_unneeded(&mut self, agent: AgentId) {
        let node = &self.nodes[agent];
        if node.is_settled && node.readers == 0 && !self.has_compensation(agent) {
            self.graph()
                .critic_of(agent)
                .into_iter()
                .chain([agent])
                .for_each(|it| self.nodes.free(it));
        }
    }

    pub(super) fn answer_of(&self, agent: AgentId) -> Answer {
        let (spec, node) = (&self.graph()[agent], &self.nodes[agent]);
        let is_done = |other| self.scheduler.outcome(other) == Some(&Outcome::Done);
        Answer {
            agent: spec.key.clone(),
            fingerprint: node.instructions.fingerprint(),
            after: spec.after.map(|after| self.key(after)),
            text: node.text.clone(),
            tally: self.scheduler.tally(agent),
            provisional: !spec.dependencies().all(is_done),
            cut_short: node.cut_short,
            used_tools: node.used_tools,
            awaiting_review: false,
            held: node.pending.clone(),
        }
    }

    fn record_outcome(&mut self, agent: AgentId, outcome: &Outcome) {
        let (on_fail, node) = (self.graph()[agent].on_fail, &self.nodes[agent]);
        let is_news = !matches!(self.history.carried(agent), Some(Carried::Stands(_)));
        let record = match (outcome, on_fail) {
            (Outcome::Done | Outcome::AwaitingReview, _) => {
                let awaiting_review = *outcome == Outcome::AwaitingReview;
                Record::Answer(Answer { awaiting_review, ..self.answer_of(agent) })
            }
            (Outcome::Failed(cause), OnFail::Degrade | OnFail::Escalate) if is_news => {
                let awaiting_review = on_fail == OnFail::Escalate;
                // Only a whole answer whose changes have arrived can be accepted after all.
                let is_whole = matches!(cause.kind, CauseKind::Rejected | CauseKind::Unjudged);
                let text = match awaiting_review && is_whole && !node.instructions.isolated {
                    true => node.text.clone(),
                    false => Arc::default(),
                };
                let answer = Answer { text, awaiting_review, ..self.answer_of(agent) };
                Record::Failure { answer, cause: cause.clone() }
            }
            _ => return,
        };
        self.record(record);
    }
}
