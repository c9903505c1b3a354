//! Runs planners and critics, and turns their questions into the scheduler's calls.

use std::sync::Arc;

use fanout_core::{AgentId, Cause, CauseKind, Input, NodeKind};
use tokio_util::sync::CancellationToken;

use super::{Driver, Note};
use crate::conversation::Conversation;
use crate::journal::Record;
use crate::prompt::Assignment;
use crate::{Proposal, Question, Step, Verdict, Work};

/// What a planner or a critic came to.
pub(crate) enum Advice {
    Proposal(Proposal),
    Verdict(Verdict),
}

impl Driver<'_> {
    pub(super) fn is_adviser(&self, node: AgentId) -> bool {
        matches!(self.graph()[node].kind, NodeKind::Planner | NodeKind::Critic)
    }

    /// Answers an adviser's start, and later each of its model's replies, with its next step.
    pub(super) fn consult(&mut self, agent: AgentId, replies: Vec<Arc<str>>) {
        self.nodes[agent.index()].replies.clone_from(&replies);
        if let Some(subject) = self.graph().subject_of(agent) {
            let (critic, work) = (self.extensions.critic.clone(), self.work_of(subject, agent));
            self.await_step(agent, async move {
                critic.judge(&work, &replies).await.map(Advice::Verdict)
            });
        } else {
            let (planner, goal) = (self.extensions.planner.clone(), self.goal_of(agent));
            self.await_step(agent, async move {
                planner.plan(&goal, &replies).await.map(Advice::Proposal)
            });
        }
    }

    /// Hands an adviser the reply to its question.
    pub(super) fn pass_on_reply(&mut self, agent: AgentId) {
        let node = &mut self.nodes[agent.index()];
        let mut replies = std::mem::take(&mut node.replies);
        replies.push(node.text.clone());
        self.consult(agent, replies);
    }

    pub(super) fn take_step(&mut self, agent: AgentId, step: Step<Advice>) {
        match step {
            Step::Ask(question) => self.ask(agent, question),
            Step::Done(Advice::Verdict(verdict)) => {
                if let (Verdict::Reject(_), Some(subject)) =
                    (&verdict, self.graph().subject_of(agent))
                {
                    let agent = self.graph()[subject].key.clone();
                    self.writer.record(&Record::Rejected { agent });
                }
                self.accept(agent, verdict.into_result());
            }
            Step::Done(Advice::Proposal(proposal)) => {
                let result = Ok(());
                self.tell(Input::Concluded { agent, result });
                self.take_proposal(proposal);
            }
        }
    }

    fn work_of(&self, subject: AgentId, critic: AgentId) -> Work {
        let node = &self.nodes[subject.index()];
        Work {
            task: self.graph()[subject].key.clone(),
            goal: node.brief.prompt.clone(),
            rubric: self.nodes[critic.index()].brief.prompt.clone(),
            answer: node.text.clone(),
        }
    }

    fn await_step(
        &mut self,
        agent: AgentId,
        step: impl Future<Output = Step<Advice>> + Send + 'static,
    ) {
        let abort = CancellationToken::new();
        self.nodes[agent.index()].abort = Some(abort.clone());
        let outbox = self.outbox.clone();
        self.operations.spawn(async move {
            outbox.send(match abort.run_until_cancelled(step).await {
                Some(step) => Note::Step(agent, Box::new(step)),
                None => {
                    let result = Err(Cause::new(CauseKind::Stopped, "it was cut short"));
                    Note::Input(Input::Concluded { agent, result })
                }
            });
        });
    }

    fn ask(&mut self, agent: AgentId, question: Question) {
        let Question { system, inputs, prompt } = question;
        let conversation = Conversation::new(
            &self.graph()[agent],
            self.nodes[agent.index()].brief.model.clone(),
            system.into(),
            Assignment { inputs, prompt },
            Arc::default(),
        );
        let size = conversation.size();
        self.nodes[agent.index()].conversation = Some(Box::new(conversation));
        self.answer(Input::Prepared { agent, size });
    }
}
