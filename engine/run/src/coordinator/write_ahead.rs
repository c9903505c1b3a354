//! The write-ahead rule: what costs money or changes files waits until the journal says that it
//! is about to happen.

use std::collections::VecDeque;

use fanout_core::{AgentId, Billing, CallError, Cause, CauseKind, ErrorKind, Input, StopReason};

use super::State;
use crate::journal::Record;
use crate::{Command, Directive, StoreStatus};

#[derive(Debug, Default)]
pub(super) struct WriteAhead {
    /// How many records this try has made, and how many of them are stored.
    made: u64,
    stored: u64,
    /// The store is away or the run is stopping, so the scheduler lets no new call out anyway.
    is_waived: bool,
    has_failed: bool,
    /// Each with the number of records that it waits for.
    waiting: VecDeque<(u64, AgentId, Waiting)>,
    irreversible: VecDeque<(u64, AgentId, Irreversible)>,
}

/// A step that goes ahead anyway when waiting for the store would not help.
#[derive(Debug)]
pub(super) enum Waiting {
    Input(Input),
    Directive(Directive),
}

/// A step that is never taken unless its record is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Irreversible {
    Delivery,
    Compensation,
}

impl WriteAhead {
    pub fn waive(&mut self) {
        self.is_waived = true;
    }
}

impl State {
    pub(super) fn record(&mut self, record: Record) {
        self.journal.made += 1;
        self.commands.push_back(Command::Record(Box::new(record)));
    }

    pub(super) fn after_journal(&mut self, agent: AgentId, step: Waiting) {
        self.journal.waiting.push_back((self.journal.made, agent, step));
    }

    pub(super) fn once_stored(&mut self, agent: AgentId, step: Irreversible) {
        self.journal.irreversible.push_back((self.journal.made, agent, step));
    }

    /// Takes the next step whose wait is over, and says whether there was one.
    pub(super) fn release_next(&mut self) -> bool {
        let WriteAhead { stored, is_waived, has_failed, .. } = self.journal;
        let WriteAhead { waiting, irreversible, .. } = &mut self.journal;
        if let Some((_, agent, step)) = waiting.pop_front_if(|it| is_waived || stored >= it.0) {
            match step {
                Waiting::Input(input) => self.tell(input),
                Waiting::Directive(directive) => {
                    self.commands.push_back(Command::Direct { agent, directive });
                }
            }
        } else if let Some((records, agent, step)) =
            irreversible.pop_front_if(|it| has_failed || stored >= it.0)
        {
            match step {
                Irreversible::Delivery => self.deliver(agent, stored >= records),
                Irreversible::Compensation => self.begin_compensation(agent, stored >= records),
            }
        } else {
            return false;
        }
        true
    }

    /// Cuts a node's operation short. One that still waits for the journal never begins.
    pub(super) fn abort(&mut self, agent: AgentId) {
        let WriteAhead { waiting, irreversible, .. } = &mut self.journal;
        let is_directive = |it: &(_, _, _)| it.1 == agent && matches!(it.2, Waiting::Directive(_));
        let is_compensation = |it: &(_, _, _)| (it.1, it.2) == (agent, Irreversible::Compensation);
        if let Some(place) = irreversible.iter().position(is_compensation) {
            irreversible.remove(place);
            return self.on_compensated(agent, None);
        }
        match waiting.iter().position(is_directive).and_then(|place| waiting.remove(place)) {
            None => self.commands.push_back(Command::Abort { agent }),
            Some((.., Waiting::Directive(Directive::RunTools { .. }))) => {
                let result = Err(Cause::new(CauseKind::Stopped, "its tools were stopped"));
                self.tell(Input::Concluded { agent, result });
            }
            Some(_) => {
                let error = CallError::new(ErrorKind::Aborted, 0);
                let error = Box::new(CallError { billing: Billing::default(), ..error });
                self.tell(Input::CallFailed { agent, error, amended: None });
            }
        }
    }

    pub(super) fn on_store_status(&mut self, status: StoreStatus) {
        match status {
            StoreStatus::Written(records) => {
                (self.journal.stored, self.journal.is_waived) = (records, false);
            }
            StoreStatus::Away(cause) => {
                self.warn(None, format!("{cause}; no call goes out until the store is back"));
                self.tell(Input::Pause(true));
                self.journal.waive();
            }
            StoreStatus::Back => {
                self.warn(None, "the store is back");
                self.tell(Input::Pause(false));
            }
            StoreStatus::Failed(cause) => {
                let detail = format!("the journal cannot be written: {cause}");
                self.stop(StopReason::Suspended, Some(detail.into()));
                self.journal.has_failed = true;
                // A suspended run's calls may finish, but their answers could not be kept.
                self.graph().ids().for_each(|agent| self.abort(agent));
            }
        }
    }
}
