//! What views need stored. Later releases must read it, so fields may be added but never changed.
//!
//! The log of events has all that happened but no content. The log of transcripts has the content
//! of all agents, each piece with its place among the events.

use std::ops::Range;
use std::sync::Arc;

use fanout_core::{ContentKind, Event, EventKind, Micros, Summary, Usd};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::shown;

/// The version of the stored format.
pub const FORMAT: u32 = 2;

/// The most content in one line of a transcript, so that a cut lands near its limit.
const PIECE_BYTES: usize = 16 * 1024;

/// The one line of a run's [`Log::Summary`](fanout_store::Log::Summary), for listings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Heading {
    /// The version of the stored format.
    pub format: u32,
    /// The start of the run's goal, or else of its first prompt.
    pub title: String,
    /// The working folder of its latest try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// When its latest try began, in milliseconds since 1970.
    pub unix_ms: i64,
    /// What the tries before that one cost.
    #[serde(default)]
    pub earlier_cost_usd: Usd,
    /// How that try ended, if it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
}

impl Default for Heading {
    fn default() -> Self {
        let (title, folder, unix_ms, earlier_cost_usd, summary) = Default::default();
        Self { format: FORMAT, title, folder, unix_ms, earlier_cost_usd, summary }
    }
}

/// A line of [`Log::Index`](fanout_store::Log::Index), which spares a search from reading every event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IndexLine {
    /// The whole of the run's goal.
    Goal(Arc<str>),
    /// A node's id and its label.
    Agent(Arc<str>, Arc<str>),
    /// What a script returned. Other final outputs are made of answers, which the journal has.
    Returned(String),
}

/// The one line of [`Log::Output`](fanout_store::Log::Output): what the latest try that ended gave back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    /// The run's final output.
    pub final_output: String,
    /// What its script returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
}

/// A line of the log of transcripts. A place is the number of bytes of events that came before.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TranscriptLine {
    /// The place where this log takes over. Events before it are from tries in format 1.
    Begin(u64),
    /// An agent's id, a place, a time and a piece of content.
    Text(Arc<str>, u64, Micros, ContentKind, Arc<str>),
    /// Stands for the middle of an agent's text.
    Cut(Arc<str>, u64, Micros),
    /// The place from which no text is kept.
    Full(u64),
}

impl TranscriptLine {
    /// Whose line this is, without parsing the rest.
    pub fn agent_of(line: &str) -> Option<String> {
        string_after(line, "[")
    }
}

/// Content as it is stored: made fit to show, and in pieces of a modest size.
pub fn stored_pieces(agent: &Arc<str>, kind: ContentKind, text: &str) -> Vec<EventKind> {
    let text = shown(text);
    let (mut pieces, mut rest) = (Vec::new(), text.as_str());
    while !rest.is_empty() {
        let (piece, later) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        pieces.push(EventKind::Content { agent: agent.clone(), kind, text: piece.into() });
        rest = later;
    }
    pieces
}

/// The lines of a log that this release understands. A view is better short of one than absent.
pub(crate) fn parse_lines<T: DeserializeOwned>(log: &str) -> impl Iterator<Item = T> {
    log.lines().filter_map(|line| serde_json::from_str(line).ok())
}

/// Each line with its bytes in the log, if the first begins at `start`.
pub(crate) fn placed_lines(
    mut start: u64,
    lines: &str,
) -> impl Iterator<Item = (Range<u64>, &str)> {
    lines.split_inclusive('\n').map(move |line| {
        let end = start + line.len() as u64;
        (std::mem::replace(&mut start, end)..end, line)
    })
}

/// The JSON string that follows the first `marker` in a line.
pub(crate) fn string_after(line: &str, marker: &str) -> Option<String> {
    let (_, rest) = line.split_once(marker)?;
    String::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()
}

pub(crate) fn line_of(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only text keys") + "\n"
}

/// The events of the latest try among those of all tries.
pub(crate) fn latest_try(events: &[Event]) -> &[Event] {
    let is_start = |event: &Event| matches!(event.kind, EventKind::RunStart { .. });
    &events[events.iter().rposition(is_start).unwrap_or(0)..]
}
