//! Carries out each of the scheduler's actions.

use fanout_core::{
    Action, AgentId, Billing, CallError, CauseKind, ErrorKind, Input, NodeKind, Outcome,
};
use fanout_job::prompt::{self, Assignment};

use super::Driver;
use crate::conversation::Conversation;
use crate::journal::Carried;
use crate::{Progress, Source};

enum Request {
    Turn { is_last: bool },
    Canary,
}

impl Driver<'_> {
    pub(super) fn carry_out(&mut self, action: Action) {
        match action {
            Action::Recall { agent } => self.recall(agent),
            Action::Start { agent, .. } | Action::Conclude { agent }
                if let Some(Carried::Stands(cause)) = self.history.carried(agent) =>
            {
                let result = Err(cause.clone());
                self.tell(Input::Concluded { agent, result });
            }
            Action::Start { agent, attempt: 1 }
                if let Some(Carried::Unjudged(submission)) = self.history.carried(agent) =>
            {
                let node = &mut self.nodes[agent.index()];
                node.adopt(&submission.answer);
                node.changes.is_accepted = submission.is_accepted;
                self.accept(agent, Ok(()));
            }
            Action::Start { agent, .. } if self.is_adviser(agent) => {
                self.node(agent).replies.clear();
                self.consult(agent);
            }
            Action::Start { agent, .. } => self.start(agent),
            Action::Call { agent, max_tokens, last_turn, .. } => {
                self.call(agent, max_tokens, Request::Turn { is_last: last_turn })
            }
            Action::Canary { agent, max_tokens } => self.call(agent, max_tokens, Request::Canary),
            Action::RunTools { agent } => self.run_tools(agent),
            Action::Conclude { agent } => self.conclude(agent),
            Action::Abort { agent } => self.abort(agent),
            Action::Compensate { agent } => self.compensate(agent),
            Action::Settled { agent, outcome } if self.is_adviser(agent) => {
                self.on_planner_settled(outcome);
            }
            Action::Settled { agent, outcome } => {
                self.end_attempt(agent);
                self.leave_worktree(agent, &outcome);
                self.record_outcome(agent, &outcome);
                let output = self.source(agent).output.ok();
                self.history.note_ending(self.scheduler.graph(), agent, output);
                self.tell_script(agent, &outcome);
            }
        }
    }

    fn recall(&mut self, agent: AgentId) {
        let (graph, node) = (self.scheduler.graph(), &mut self.nodes[agent.index()]);
        let replay = self.history.recall(graph, agent, &node.brief.fingerprint());
        if replay.is_some() {
            node.replay(self.history.answer(&graph[agent].key));
        }
        self.tell(Input::Recalled { agent, replay });
    }

    /// Lends the node's conversation to `work`, which runs in a task of its own and gives the
    /// scheduler's answer.
    pub(super) fn operate<Work>(
        &mut self,
        agent: AgentId,
        work: impl FnOnce(Box<Conversation>, Progress) -> Work,
    ) where
        Work: Future<Output = (Box<Conversation>, Input)> + Send + 'static,
    {
        let conversation = self.node(agent).conversation.take();
        let conversation = conversation.expect("a node has one operation at a time");
        let abort = self.abort_signal(agent);
        let progress = Progress::new(agent, self.key(agent), self.outbox.clone(), abort);
        self.spawn(work(conversation, progress), move |driver, (conversation, input)| {
            let node = driver.node(agent);
            (node.abort, node.conversation) = (None, Some(conversation));
            if matches!(input, Input::Concluded { .. }) {
                driver.end_attempt(agent);
            }
            driver.answer(input);
        });
    }

    pub(super) fn abort(&self, agent: AgentId) {
        self.nodes[agent.index()].abort.iter().for_each(|abort| abort.cancel());
    }

    fn call(&mut self, agent: AgentId, max_tokens: u64, request: Request) {
        let (executor, journalled) = (self.run.executor.clone(), self.record_reservation(agent));
        self.operate(agent, move |mut conversation, progress| async move {
            if let Some(journalled) = journalled
                && progress.unless_aborted(journalled).await.is_none()
            {
                let error = CallError::new(ErrorKind::Aborted, 0);
                let error = Box::new(CallError { billing: Billing::default(), ..error });
                return (conversation, Input::CallFailed { agent, error, amended: None });
            }
            let input = match request {
                Request::Turn { is_last } => {
                    conversation.call(&*executor, max_tokens, is_last, &progress).await
                }
                Request::Canary => {
                    conversation.send_canary(&*executor, max_tokens, &progress).await
                }
            };
            (conversation, input)
        });
    }

    fn start(&mut self, agent: AgentId) {
        if self.continue_attempt(agent) {
            return;
        }
        self.set_aside(agent);
        let reminder = self.uncertain_effects(agent);
        let brief = &self.nodes[agent.index()].brief;
        let mut assignment = self.assignment(agent);
        assignment.prompt.extend(reminder);
        let mut conversation = Conversation::new(
            &self.graph()[agent],
            brief.model.clone(),
            prompt::system(brief),
            assignment,
            self.toolbox.specs(&brief.access),
        );
        if let Some(schema) = &brief.schema {
            conversation.require(schema.clone());
        }
        let node = self.node(agent);
        node.conversation = Some(Box::new(conversation));
        if node.brief.isolated { self.isolate(agent) } else { self.attach_tools(agent, None) }
    }

    fn assignment(&self, agent: AgentId) -> Assignment {
        let inputs = self.graph()[agent].inputs.iter().map(|&input| self.source(input)).collect();
        let assignment =
            Assignment { inputs, prompt: self.nodes[agent.index()].brief.prompt.clone() };
        let (answer, cause) =
            match (self.scheduler.last_failure(agent), self.history.carried(agent)) {
                (Some(cause), _) => (&self.nodes[agent.index()].text, cause),
                (None, Some(Carried::Rework(answer, cause))) => (answer, cause),
                _ => return assignment,
            };
        match cause.kind {
            CauseKind::Rejected => assignment.after_rejection(answer, cause),
            _ => assignment,
        }
    }

    pub(super) fn source(&self, agent: AgentId) -> Source {
        let output = match self.scheduler.outcome(agent).and_then(Outcome::cause) {
            Some(cause) => Err(cause.clone()),
            None => Ok(self.nodes[agent.index()].text.clone()),
        };
        Source { id: self.key(agent), output }
    }

    fn conclude(&mut self, agent: AgentId) {
        let conversation = &mut self.nodes[agent.index()].conversation;
        // Its processes end before its work is judged or merged, while other agents go on.
        if let Some(tool_session) =
            conversation.as_mut().filter(|it| it.used_tools).and_then(|it| it.tool_session.take())
        {
            return self.spawn(tool_session.close(), move |driver, ()| driver.conclude(agent));
        }
        let structure = conversation.as_ref().map_or(Ok(()), |it| it.check_structure());
        self.end_attempt(agent);
        let spec = &self.graph()[agent];
        if self.is_adviser(agent) {
            let node = self.node(agent);
            node.replies.push(node.text.clone());
            return self.consult(agent);
        } else if spec.kind == NodeKind::FinalReview {
            self.nodes[agent.index()].text = self.joined(spec.inputs.iter().copied()).into();
        }
        let node = &self.nodes[agent.index()];
        let result = structure.and(node.brief.check(&node.text));
        if result.is_ok() {
            self.record_submission(agent);
        }
        self.accept(agent, result);
    }

    /// Keeps the attempt's text, whole or not, and lets go of the rest.
    pub(super) fn end_attempt(&mut self, agent: AgentId) {
        let node = &mut self.nodes[agent.index()];
        if let Some(conversation) = node.conversation.take() {
            node.text = conversation.text().into();
            node.cut_short = conversation.cut_short;
            node.used_tools |= conversation.used_tools;
        }
    }
}
