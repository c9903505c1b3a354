//! The signs and colours that mean the same in every view.

use fanout_history::{EntryKind, Status};

use crate::output::{BAD, BOLD, BUSY, DIM, DONE, PLAIN, Style, WARN};

pub fn of_status(status: Status) -> (Style, char) {
    match status {
        Status::Pending | Status::Queued => (DIM, '·'),
        Status::Running | Status::Tools | Status::Judged => (BUSY, '●'),
        Status::Waiting => (WARN, '○'),
        Status::Done => (DONE, '✓'),
        Status::Failed => (BAD, '✗'),
        Status::Escalated => (WARN, '?'),
        Status::Skipped | Status::Stopped => (DIM, '-'),
    }
}

pub fn of_entry(kind: EntryKind) -> (Style, &'static str) {
    match kind {
        EntryKind::Text => (PLAIN, ""),
        EntryKind::Turn => (BOLD, ""),
        EntryKind::Prompt => (DIM, "> "),
        EntryKind::Tool => (BUSY, "$ "),
        EntryKind::ToolResult => (DIM, "| "),
        EntryKind::Error => (BAD, "! "),
        EntryKind::Cut => (WARN, "[cut] "),
        EntryKind::Wait => (WARN, ""),
        EntryKind::Thought => (DIM.italic(), ""),
        EntryKind::Note => (DIM, ""),
    }
}
