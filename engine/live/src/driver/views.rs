//! Gives the observer and the logs that views read all that happens, made fit to show.

use std::sync::Arc;

use fanout_core::{ContentKind, Event, EventKind};
use fanout_history::{IndexLine, shown_event, stored_pieces};
use fanout_run::journal::Record;
use fanout_store::Log;

use super::Driver;
use crate::Refusal;

impl Driver<'_> {
    pub(super) fn record(&mut self, record: &Record) {
        if let Record::Plan { plan, .. } = record
            && let Some(goal) = plan.purpose()
            && !std::mem::replace(&mut self.findings.has_indexed_goal, true)
        {
            self.writer.add(Log::Index, &IndexLine::Goal(self.toolbox.shown(goal).into()));
        }
        self.writer.record(record);
    }

    pub(super) fn publish(&mut self, event: Event) {
        let event = &shown_event(event, |text| self.toolbox.shown(text));
        match &event.kind {
            EventKind::AgentAdded { agent, label, .. } => {
                self.writer.add(Log::Index, &IndexLine::Agent(agent.clone(), label.clone()));
            }
            EventKind::GuardRefused { agent, command, reason } => {
                let (agent, command, reason) = (agent.clone(), command.clone(), reason.clone());
                self.findings.refusals.push(Refusal { agent, command, reason });
            }
            _ => {}
        }
        self.writer.add(Log::Events, event);
        (self.run.observer)(event);
    }

    pub(super) fn store_content(&mut self, agent: &Arc<str>, kind: ContentKind, text: &str) {
        let (text, at) = (self.toolbox.secrets.mask(text), self.now());
        for kind in stored_pieces(agent, kind, &text) {
            self.writer.add(Log::Events, &Event { kind, at });
        }
    }
}
