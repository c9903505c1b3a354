//! Undoes finished tasks. Each compensation is in the journal before it begins, so that no crash
//! makes it run twice.

use fanout_core::{AgentId, Input};

use super::State;
use super::write_ahead::Irreversible;
use crate::Command;
use crate::journal::{Record, Undoing};

impl State {
    pub(super) fn has_compensation(&self, agent: AgentId) -> bool {
        self.hooks.contains(&self.graph()[agent].key)
            || self.nodes.get(agent).is_some_and(|node| node.instructions.compensation.is_some())
    }

    pub(super) fn compensate(&mut self, agent: AgentId) {
        let undoing = self.history.undoing(&self.graph()[agent].key);
        match undoing {
            None | Some(Undoing::Failed) if self.has_compensation(agent) => {
                self.record_undoing(agent, Undoing::Begun);
                return self.once_stored(agent, Irreversible::Compensation);
            }
            Some(Undoing::Begun) => {
                let doubt = "an earlier try died during its compensation, which is not run again: \
                             finish it by hand if need be, then resume to end the run";
                self.warn(Some(agent), doubt);
                self.record_undoing(agent, Undoing::Interrupted);
            }
            _ => {}
        }
        self.tell(Input::Compensated { agent, ran: false, ok: undoing != Some(Undoing::Begun) });
    }

    /// Once it has begun it runs to its end, since one that is cut short could be neither trusted
    /// nor repeated.
    pub(super) fn begin_compensation(&mut self, agent: AgentId, is_stored: bool) {
        if !is_stored {
            return self.on_compensated(agent, None);
        }
        let (key, node) = (self.key(agent), &self.nodes[agent]);
        let (answer, command) = (node.text.clone(), node.instructions.compensation.clone());
        self.commands.push_back(Command::Compensate { agent, key, answer, command });
    }

    /// There is no `result` if it never began, which leaves it to a later try.
    pub(super) fn on_compensated(&mut self, agent: AgentId, result: Option<Result<(), String>>) {
        let (ran, ok) = (result.is_some(), result == Some(Ok(())));
        self.record_undoing(agent, if ok { Undoing::Done } else { Undoing::Failed });
        if let Some(Err(cause)) = result {
            self.warn(Some(agent), format!("its compensation failed: {}", cause.trim()));
        }
        self.tell(Input::Compensated { agent, ran, ok });
    }

    fn record_undoing(&mut self, agent: AgentId, progress: Undoing) {
        self.record(Record::Compensation { agent: self.key(agent), progress });
    }
}
