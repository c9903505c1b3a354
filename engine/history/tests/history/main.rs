//! Stored runs, written by hand and read back.

mod shown;
mod timeline;
mod transcripts;

use fanout_core::{ContentKind, Event, EventKind, Micros};

fn content(agent: &str, kind: ContentKind, text: &str) -> Event {
    let (agent, text) = (agent.into(), text.into());
    Event { kind: EventKind::Content { agent, kind, text }, at: Micros::ZERO }
}
