//! Stores what views read: the events, each agent's transcript, and the index for searches.

use fanout_core::{AgentId, ContentKind, Event, EventKind};
use fanout_history::{IndexLine, logs_of, stored_pieces};
use fanout_store::Log;

use super::Driver;

impl Driver<'_> {
    pub(super) fn store_event(&mut self, event: &Event) {
        if let EventKind::AgentAdded { agent, label, .. } = &event.kind {
            let line = IndexLine::Agent(agent.clone(), label.clone());
            self.writer.add(Log::Index, &line);
        }
        logs_of(&event.kind).for_each(|log| self.writer.add(log, event));
    }

    pub(super) fn store_content(&mut self, agent: AgentId, kind: ContentKind, text: &str) {
        let text = self.toolbox.secrets.mask(text);
        let at = self.now();
        for kind in stored_pieces(&self.graph()[agent].key, kind, &text) {
            self.store_event(&Event { kind, at });
        }
    }
}
