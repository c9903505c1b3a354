//! `--trace`: one line for each state move, finished task, escalation and stop.

use fanout_core::source::printable;
use fanout_core::{Event, EventKind};
use fanout_store::RunId;

use crate::output::{DIM, note};

pub fn trace(event: &Event, id: &RunId) {
    if let Some((topic, line)) = describe(&event.kind, id) {
        let at = event.at.to_string();
        note(format_args!("{DIM}{at:>8}{DIM:#}  {topic:<11}  {}", printable(&line)));
    }
}

fn describe(kind: &EventKind, id: &RunId) -> Option<(&'static str, String)> {
    Some(match kind {
        EventKind::RunStart { .. } => ("run", id.to_string()),
        EventKind::StateChanged { from, to } => ("state", format!("{from} -> {to}")),
        EventKind::AgentEnd { agent, ok: true, tally, .. } => {
            ("done", format!("{agent}, in {}", tally.elapsed))
        }
        EventKind::AgentEnd { agent, unfinished, cause: Some(cause), .. } => {
            (if *unfinished { "stopped" } else { "failed" }, format!("{agent}: {cause}"))
        }
        EventKind::AgentReplayed { agent, .. } => ("replayed", agent.to_string()),
        EventKind::AgentSkipped { agent, cause } => ("skipped", format!("{agent}: {cause}")),
        EventKind::AttemptFailed { agent, attempt, cause } => {
            ("retrying", format!("{agent}, after attempt {attempt}: {cause}"))
        }
        EventKind::Escalated { agent, .. } => ("escalated", format!("{agent} waits for a person")),
        EventKind::Compensated { agent, ok: true } => ("compensated", agent.to_string()),
        EventKind::Warning { agent: Some(agent), message } => {
            ("warning", format!("{agent}: {message}"))
        }
        EventKind::Warning { message, .. } => ("warning", message.to_string()),
        EventKind::ScriptLog { text } => ("log", text.to_string()),
        EventKind::RunEnd(summary) => match &summary.stop_detail {
            Some(detail) => ("stop", format!("{}: {detail}", summary.stop_reason)),
            None => ("stop", summary.stop_reason.to_string()),
        },
        _ => return None,
    })
}
