//! Undoes finished tasks. Each compensation is in the journal before it begins, so that no crash
//! makes it run twice.

use std::sync::Arc;
use std::time::Duration;

use fanout_core::{AgentId, Input};

use super::{Driver, Note};
use crate::journal::{Record, Undoing};

const COMMAND_TIME: Duration = Duration::from_secs(600);

impl Driver<'_> {
    pub(super) fn compensate(&mut self, agent: AgentId) {
        let key = &self.graph()[agent].key;
        let has_one = self.extensions.compensations.contains_key(key)
            || self.nodes[agent.index()].brief.compensation.is_some();
        let undoing = self.history.undoing(key);
        match undoing {
            None | Some(Undoing::Failed) if has_one => {
                self.record_undoing(agent, Undoing::Begun);
                self.next_compensation = Some((self.writer.records(), agent));
                return;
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

    /// Begins the compensation that waited for the journal to hold `written` records. It then
    /// runs to its end, since one that is cut short could be neither trusted nor repeated.
    pub(super) fn begin_compensation(&mut self, written: u64) {
        let is_due = |(records, _): &mut (u64, AgentId)| *records <= written;
        let Some((_, agent)) = self.next_compensation.take_if(is_due) else {
            return;
        };
        let node = &self.nodes[agent.index()];
        let hook = self.extensions.compensations.get(&self.graph()[agent].key);
        let hook = hook.map(|hook| hook(node.text.clone()));
        let command = node.brief.compensation.clone().unwrap_or_default();
        let (toolbox, outbox) = (self.toolbox.clone(), self.outbox.clone());
        self.operations.spawn(async move {
            let result = match hook {
                Some(hook) => hook.await.map_err(|error| error.to_string()),
                None => toolbox.run_command(&command, COMMAND_TIME).await,
            };
            outbox.send(Note::Compensated(agent, result));
        });
    }

    pub(super) fn end_compensation(&mut self, agent: AgentId, result: Result<(), String>) {
        let ok = result.is_ok();
        self.record_undoing(agent, if ok { Undoing::Done } else { Undoing::Failed });
        if let Err(cause) = result {
            self.warn(Some(agent), format!("its compensation failed: {}", cause.trim()));
        }
        self.tell(Input::Compensated { agent, ran: true, ok });
    }

    /// Leaves the compensation of `agent` to a later try, if it has yet to begin.
    pub(super) fn withdraw_compensation(&mut self, agent: AgentId) {
        if self.next_compensation.take_if(|(_, next)| *next == agent).is_some() {
            self.record_undoing(agent, Undoing::Failed);
            self.tell(Input::Compensated { agent, ran: false, ok: false });
        }
    }

    fn record_undoing(&mut self, agent: AgentId, progress: Undoing) {
        let agent = Arc::clone(&self.graph()[agent].key);
        self.writer.record(&Record::Compensation { agent, progress });
    }
}
