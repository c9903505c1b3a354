//! Undoes finished tasks. Each compensation is in the journal before it begins, so that no crash
//! makes it run twice.

use std::time::Duration;

use fanout_core::{AgentId, Input};

use super::Driver;
use crate::journal::{Record, Undoing};

const COMMAND_TIME: Duration = Duration::from_secs(600);

impl Driver<'_> {
    pub(super) fn compensate(&mut self, agent: AgentId) {
        let key = self.key(agent);
        let has_one = self.run.compensations.contains_key(&key)
            || self.node(agent).brief.compensation.is_some();
        let undoing = self.history.undoing(&key);
        match undoing {
            None | Some(Undoing::Failed) if has_one => return self.begin_compensation(agent),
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

    /// An abort before it has begun leaves it to a later try. After that it runs to its end, since
    /// one that is cut short could be neither trusted nor repeated.
    fn begin_compensation(&mut self, agent: AgentId) {
        self.record_undoing(agent, Undoing::Begun);
        let (is_stored, abort) = (self.surely_journalled(), self.abort_signal(agent));
        let (toolbox, node) = (self.toolbox.clone(), &self.nodes[agent.index()]);
        let (answer, command) = (node.text.clone(), node.brief.compensation.clone());
        let hook = self.run.compensations.get(&self.key(agent)).cloned();
        let undo = async move {
            abort.run_until_cancelled(is_stored).await.filter(|&is_stored| is_stored)?;
            Some(match hook {
                Some(hook) => hook(answer).await.map_err(|error| error.to_string()),
                None => toolbox.run_command(&command.unwrap_or_default(), COMMAND_TIME).await,
            })
        };
        self.spawn(undo, move |driver, result| {
            let (ran, ok) = (result.is_some(), result == Some(Ok(())));
            driver.record_undoing(agent, if ok { Undoing::Done } else { Undoing::Failed });
            if let Some(Err(cause)) = result {
                driver.warn(Some(agent), format!("its compensation failed: {}", cause.trim()));
            }
            driver.tell(Input::Compensated { agent, ran, ok });
        });
    }

    fn record_undoing(&mut self, agent: AgentId, progress: Undoing) {
        self.writer.record(&Record::Compensation { agent: self.key(agent), progress });
    }
}
