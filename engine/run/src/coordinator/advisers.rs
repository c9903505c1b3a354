//! Planners and critics: their questions become calls, and their results decide what follows.

use fanout_core::{AgentId, Cause, CauseKind, Input};
use fanout_job::Assignment;

use super::{Coordinator, Intake, State};
use crate::journal::Record;
use crate::{Advice, Command, Consultation, Goal, Question, Step, Verdict, Work};

impl Coordinator {
    /// Asks an adviser for its next step: at its start, and after each reply of its model.
    pub(super) fn consult(&mut self, agent: AgentId) {
        let state = &mut self.state;
        let replies = state.nodes[agent].replies.clone();
        let consultation = match state.graph().subject_of(agent) {
            None => {
                let goal = self.source.goal().expect("only a source with a goal adds a planner");
                Consultation::Plan {
                    goal: Goal { results: state.inputs_of(agent), ..goal },
                    replies,
                }
            }
            Some(subject) if std::mem::take(&mut state.nodes[subject].is_accepted) => {
                return state.accept(agent, Ok(()));
            }
            Some(subject) => Consultation::Judge { work: state.work(agent, subject), replies },
        };
        state.commands.push_back(Command::Consult { agent, consultation: Box::new(consultation) });
    }

    pub(super) fn on_advised(&mut self, agent: AgentId, advice: Option<Advice>) {
        let state = &mut self.state;
        match advice {
            Some(Advice::Plan(Step::Ask(question)) | Advice::Judge(Step::Ask(question))) => {
                let Question { system, inputs, prompt } = question;
                state.discard(agent);
                state.begin(agent, Some(system), Assignment { inputs, prompt }, None);
            }
            Some(Advice::Plan(Step::Done(proposal))) => {
                state.tell(Input::Concluded { agent, result: Ok(()) });
                self.source.on_proposal(&mut Intake(state), proposal);
            }
            Some(Advice::Judge(Step::Done(verdict))) => state.on_verdict(agent, verdict),
            None => {
                let result = Err(Cause::new(CauseKind::Stopped, "it was cut short"));
                state.tell(Input::Concluded { agent, result });
            }
        }
    }
}

impl State {
    fn work(&self, critic: AgentId, subject: AgentId) -> Work {
        Work {
            task: self.key(subject),
            goal: self.nodes[subject].instructions.prompt.clone(),
            rubric: self.nodes[critic].instructions.prompt.clone(),
            answer: self.nodes[subject].text.clone(),
        }
    }

    fn on_verdict(&mut self, critic: AgentId, verdict: Verdict) {
        let subject = self.graph().subject_of(critic).expect("only a critic gives a verdict");
        let agent = self.key(subject);
        let result = match verdict {
            // The answer's own record follows at once, unless a merge comes between.
            Verdict::Accept if self.nodes[subject].claim.is_none() => Ok(()),
            Verdict::Accept => {
                self.record(Record::Accepted { agent });
                Ok(())
            }
            Verdict::Reject(reason) => {
                self.record(Record::Rejected { agent });
                self.set_aside(subject, false);
                Err(Cause::new(CauseKind::Rejected, reason))
            }
            Verdict::Undecided(reason) => Err(Cause::new(CauseKind::Unjudged, reason)),
        };
        self.accept(critic, result);
    }
}
