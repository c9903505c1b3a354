//! Runs planners and critics, and turns their questions into the scheduler's calls.

use std::sync::Arc;

use fanout_core::{AgentId, Cause, CauseKind, Input, NodeKind};
use fanout_job::prompt::Assignment;

use super::Driver;
use crate::conversation::Conversation;
use crate::journal::Record;
use crate::{Question, Step, Verdict, Work};

impl Driver<'_> {
    pub(super) fn is_adviser(&self, node: AgentId) -> bool {
        matches!(self.graph()[node].kind, NodeKind::Planner | NodeKind::Critic)
    }

    /// Answers an adviser's start, and later each of its model's replies, with its next step.
    pub(super) fn consult(&mut self, agent: AgentId) {
        let replies = self.node(agent).replies.clone();
        let Some(subject) = self.graph().subject_of(agent) else {
            let (planner, goal) = (self.run.planner.clone(), self.goal_of(agent));
            let step = async move { planner.plan(&goal, &replies).await };
            return self.await_step(agent, step, move |driver, proposal| {
                driver.tell(Input::Concluded { agent, result: Ok(()) });
                driver.take_proposal(proposal);
            });
        };
        if std::mem::take(&mut self.node(subject).changes.is_accepted) {
            return self.accept(agent, Ok(()));
        }
        let work = Work {
            task: self.key(subject),
            goal: self.node(subject).brief.prompt.clone(),
            rubric: self.node(agent).brief.prompt.clone(),
            answer: self.node(subject).text.clone(),
        };
        let critic = self.run.critic.clone();
        let step = async move { critic.judge(&work, &replies).await };
        self.await_step(agent, step, move |driver, it| driver.take_verdict(agent, subject, it));
    }

    fn take_verdict(&mut self, critic: AgentId, subject: AgentId, verdict: Verdict) {
        let agent = self.key(subject);
        let result = match verdict {
            // The answer's own record follows at once, unless a merge comes between.
            Verdict::Accept if self.node(subject).changes.claim.is_none() => Ok(()),
            Verdict::Accept => {
                self.writer.record(&Record::Accepted { agent });
                Ok(())
            }
            Verdict::Reject(reason) => {
                self.writer.record(&Record::Rejected { agent });
                self.set_aside(subject);
                Err(Cause::new(CauseKind::Rejected, reason))
            }
            Verdict::Undecided(reason) => Err(Cause::new(CauseKind::Unjudged, reason)),
        };
        self.accept(critic, result);
    }

    fn await_step<T: Send + 'static>(
        &mut self,
        agent: AgentId,
        step: impl Future<Output = Step<T>> + Send + 'static,
        then: impl FnOnce(&mut Driver<'_>, T) + Send + 'static,
    ) {
        let step = self.abort_signal(agent).run_until_cancelled_owned(step);
        self.spawn(step, move |driver, step| match step {
            Some(Step::Done(result)) => then(driver, result),
            Some(Step::Ask(question)) => driver.ask(agent, question),
            None => {
                let result = Err(Cause::new(CauseKind::Stopped, "it was cut short"));
                driver.tell(Input::Concluded { agent, result });
            }
        });
    }

    fn ask(&mut self, agent: AgentId, Question { system, inputs, prompt }: Question) {
        let (model, assignment) =
            (self.node(agent).brief.model.clone(), Assignment { inputs, prompt });
        let spec = &self.graph()[agent];
        let conversation =
            Conversation::new(spec, model, system.into(), assignment, Arc::default());
        let size = conversation.size();
        self.node(agent).conversation = Some(Box::new(conversation));
        self.answer(Input::Prepared { agent, size });
    }
}
