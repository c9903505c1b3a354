//! A real run's progress on stderr.

use fanout_core::source::printable;
use fanout_core::{Event, EventKind};
use fanout_store::RunId;

use crate::output::note;

pub struct Progress {
    id: RunId,
}

impl Progress {
    pub fn new(id: RunId) -> Self {
        Self { id }
    }

    pub fn observe(&mut self, event: &Event) {
        let line = match &event.kind {
            EventKind::RunStart { .. } => format!("run {}", self.id),
            EventKind::PhaseStart { title, .. } => title.to_string(),
            EventKind::AgentEnd {
                agent,
                cause: Some(cause),
                ..
            } => format!("  {agent}: {cause}"),
            EventKind::AgentEnd { agent, tally, .. } => {
                format!("  {agent} ended in {}", tally.elapsed)
            }
            EventKind::Warning {
                agent: Some(agent),
                message,
            } => format!("warning: {agent}: {message}"),
            EventKind::Warning { message, .. } => format!("warning: {message}"),
            EventKind::RunEnd(summary) => {
                let (agents, detail) = (
                    summary.agents,
                    summary.stop_detail.as_deref().unwrap_or_default(),
                );
                format!(
                    "{}: {} of {} done. {detail}",
                    summary.stop_reason, agents.done, agents.total
                )
            }
            _ => return,
        };
        note(printable(&line));
    }
}
