//! One agent's transcript, folded into what it did, in order.

use std::collections::VecDeque;

use fanout_core::{CANARY_TURN, ContentKind, ErrorKind, Event, EventKind, Micros, Usage};
use serde::{Serialize, Serializer};

use crate::shown;

/// The most that [`Timeline::bound`] leaves.
const MAX_BYTES: usize = 1 << 20;
const MAX_LINES: usize = 5000;
/// The part of those that its prompt may take.
const PROMPT_SHARE: usize = 4;
const DROPPED: &str = "earlier lines are left out here; `fanout show ID --agent A` has them";

/// What an [`Entry`] tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    /// The agent's inputs and its prompt.
    Prompt,
    /// A call, or a repeat of one.
    Turn,
    /// How long the model thought.
    Thought,
    /// What the model said.
    Text,
    /// A tool call, with its arguments.
    Tool,
    /// What a tool gave back.
    ToolResult,
    /// A call was held back.
    Wait,
    /// A call, a tool or an attempt failed.
    Error,
    /// Anything else that happened.
    Note,
    /// Part of the transcript is missing.
    Cut,
}

/// One entry of a timeline.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    /// When it began, since its try of the run did.
    #[serde(rename = "atMs")]
    pub at: Micros,
    /// What it tells.
    pub kind: EntryKind,
    #[serde(serialize_with = "serialize_shown")]
    text: String,
}

impl Entry {
    /// Its text, fit to show. That is decided on the whole, as a secret may have come in pieces.
    pub fn text(&self) -> String {
        shown(&self.text)
    }

    fn size(&self) -> (usize, usize) {
        (self.text.len(), 1 + self.text.matches('\n').count())
    }
}

fn serialize_shown<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&shown(text))
}

/// What one agent did, in every try of its run.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Timeline {
    entries: VecDeque<Entry>,
    /// The kind of the last entry, if more of its content may follow.
    #[serde(skip)]
    open: Option<ContentKind>,
    #[serde(skip)]
    last_turn: Option<u32>,
    /// When the call or the tools under way began.
    #[serde(skip)]
    began: Micros,
}

impl Timeline {
    /// The entries, oldest first.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> + ExactSizeIterator {
        self.entries.iter()
    }

    /// Whether the last entry is text that the model is still writing.
    pub fn is_streaming(&self) -> bool {
        self.open == Some(ContentKind::Text)
    }

    /// The latest entry of this kind.
    pub fn latest(&self, kind: EntryKind) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.kind == kind)
    }

    /// Takes in the agent's next event.
    pub fn observe(&mut self, Event { kind, at }: &Event) {
        let (at, was_open) = (*at, self.open.take());
        self.end_wait(at);
        match kind {
            EventKind::Content { kind, text, .. } => {
                let mut entries = self.entries.iter_mut();
                match entries.rfind(|entry| entry.kind != EntryKind::Turn) {
                    Some(last) if was_open == Some(*kind) => last.text.push_str(text),
                    _ => self.add_content(at, *kind, text),
                }
                self.open = Some(*kind);
            }
            EventKind::CallStart { turn: CANARY_TURN, .. } => {
                self.began = at;
                self.add(at, EntryKind::Turn, "a canary, to test the server".to_owned());
            }
            EventKind::CallStart { turn, .. } => {
                let is_repeat = self.last_turn.replace(*turn) == Some(*turn);
                let again = if is_repeat { ", again" } else { "" };
                self.began = at;
                self.add(at, EntryKind::Turn, format!("turn {turn}{again}"));
            }
            EventKind::CallEnd { status, usage, error, .. } => {
                self.end_turn(at, *usage);
                if let Some(error) = error {
                    let has_detail = was_open == Some(ContentKind::CallError);
                    self.add_failure(at, *error, *status, has_detail);
                }
            }
            EventKind::ToolStart { .. } => self.began = at,
            EventKind::ToolEnd { .. } => {
                let text = format!("tools took {}", at - self.began);
                self.add(at, EntryKind::Note, text);
            }
            EventKind::AgentStart { .. } if self.entries.is_empty() => self.start(at, "started"),
            EventKind::AgentStart { .. } => self.start(at, "started again, as the run was resumed"),
            EventKind::AttemptStart { attempt, .. } => {
                self.start(at, &format!("attempt {attempt} started"))
            }
            _ => {
                let entry = in_words(kind).map(|(kind, text)| Entry { at, kind, text });
                self.entries.extend(entry);
            }
        }
    }

    /// Drops the oldest entries but for the start of the prompt, down to 1 MiB and 5,000 lines.
    pub fn bound(&mut self) {
        let sizes = self.entries.iter().map(Entry::size);
        let (bytes, lines) = sizes.fold((0, 0), |sum, size| (sum.0 + size.0, sum.1 + size.1));
        if bytes <= MAX_BYTES && lines <= MAX_LINES {
            return;
        }
        let mut kept = Vec::new();
        if let Some(index) = (self.entries.iter()).rposition(|it| it.kind == EntryKind::Prompt) {
            kept.extend(self.entries.remove(index).map(shorten_prompt));
        }
        kept.push(Entry {
            at: kept.first().map_or(Micros::ZERO, |prompt| prompt.at),
            kind: EntryKind::Cut,
            text: DROPPED.to_owned(),
        });
        self.entries.retain(|entry| entry.text != DROPPED);
        let used = kept.iter().map(Entry::size);
        let room =
            used.fold((MAX_BYTES, MAX_LINES), |room, size| (room.0 - size.0, room.1 - size.1));
        kept.extend(self.take_newest(room));
        self.entries = kept.into();
    }

    fn take_newest(&mut self, (mut bytes, mut lines): (usize, usize)) -> VecDeque<Entry> {
        let mut newest = VecDeque::new();
        while let Some(mut entry) = self.entries.pop_back().filter(|_| lines > 0) {
            let size = entry.size();
            if size.0 > bytes || size.1 > lines {
                let text = entry.text();
                let by_lines = text.rmatch_indices('\n').nth(lines - 1);
                let by_bytes = text.ceil_char_boundary(text.len().saturating_sub(bytes));
                let start = by_lines.map_or(0, |(at, _)| at + 1).max(by_bytes);
                entry.text = text[start..].to_owned();
                newest.push_front(entry);
                break;
            }
            (bytes, lines) = (bytes - size.0, lines - size.1);
            newest.push_front(entry);
        }
        newest
    }

    fn add(&mut self, at: Micros, kind: EntryKind, text: String) {
        self.entries.push_back(Entry { at, kind, text });
    }

    fn add_content(&mut self, at: Micros, kind: ContentKind, text: &str) {
        let kind = match kind {
            ContentKind::Prompt => EntryKind::Prompt,
            ContentKind::Text => EntryKind::Text,
            ContentKind::ToolInput => EntryKind::Tool,
            ContentKind::ToolResult => EntryKind::ToolResult,
            ContentKind::ToolError | ContentKind::CallError => EntryKind::Error,
        };
        self.add(at, kind, text.to_owned());
        // The prompt is written as its call goes out, and reads better before it.
        let count = self.entries.len();
        if kind == EntryKind::Prompt && count > 1 && self.entries[count - 2].kind == EntryKind::Turn
        {
            self.entries[count - 1].at = self.entries[count - 2].at;
            self.entries.swap(count - 2, count - 1);
        }
    }

    fn add_failure(&mut self, at: Micros, error: ErrorKind, status: u16, has_detail: bool) {
        let mut text = match status {
            0 => error.to_string(),
            _ => format!("{error} ({status})"),
        };
        if let Some(detail) = self.entries.pop_back_if(|_| has_detail) {
            text = format!("{text}: {}", detail.text);
        }
        self.add(at, EntryKind::Error, text);
    }

    fn end_turn(&mut self, at: Micros, usage: Usage) {
        let is_latest = |entry: &&mut Entry| matches!(entry.kind, EntryKind::Turn | EntryKind::Cut);
        let turn = self.entries.iter_mut().rfind(is_latest);
        if let Some(turn) = turn.filter(|turn| turn.kind == EntryKind::Turn) {
            turn.text += &format!(" · {}", at - self.began);
            if usage != Usage::default() {
                turn.text += &format!(" · {} in, {} out", usage.input, usage.output);
            }
        }
    }

    fn end_wait(&mut self, at: Micros) {
        if let Some(last) = self.entries.back_mut()
            && last.kind == EntryKind::Wait
            && let Some(reason) = last.text.strip_prefix("waiting")
        {
            last.text = format!("waited {}{reason}", at - last.at);
        }
    }

    fn start(&mut self, at: Micros, words: &str) {
        self.last_turn = None;
        self.add(at, EntryKind::Note, words.to_owned());
    }
}

fn shorten_prompt(mut prompt: Entry) -> Entry {
    const MARK: &str = "\n[the rest of the prompt is left out here]";
    let lines = prompt.text.split_inclusive('\n').take(MAX_LINES / PROMPT_SHARE);
    let end = lines.map(str::len).sum::<usize>().min(MAX_BYTES / PROMPT_SHARE);
    let end = prompt.text.floor_char_boundary(end);
    if end < prompt.text.len() {
        prompt.text = [prompt.text[..end].trim_end(), MARK].concat();
    }
    prompt
}

/// The entry that an event makes by itself, if any.
fn in_words(event: &EventKind) -> Option<(EntryKind, String)> {
    use EntryKind::*;
    Some(match event {
        EventKind::CallWaiting { reason, .. } => (Wait, format!("waiting: {reason}")),
        EventKind::Thought { lasted, .. } => (Thought, format!("thought for {lasted}")),
        EventKind::ModelUsed { model, .. } => (Note, format!("using {model}")),
        EventKind::Compacted { from_tokens, to_tokens, .. } => {
            (Note, format!("compacted from {from_tokens} to {to_tokens} tokens"))
        }
        EventKind::Merged { files, .. } if !files.is_empty() => {
            (Note, format!("merged {}", files.join(", ")))
        }
        EventKind::ReviewStart { .. } => (Note, "a critic judges the answer".to_owned()),
        EventKind::AttemptFailed { attempt, cause, .. } => {
            (Error, format!("attempt {attempt} failed: {cause}"))
        }
        EventKind::AgentEnd { ok: true, .. } => (Note, "done".to_owned()),
        EventKind::AgentEnd { cause: Some(cause), .. } => (Error, format!("no answer: {cause}")),
        EventKind::Escalated { .. } => (Note, "waits for a person".to_owned()),
        EventKind::Compensated { ok: true, .. } => (Note, "its work was undone".to_owned()),
        EventKind::Compensated { .. } => (Error, "its work could not be undone".to_owned()),
        EventKind::Warning { message, .. } => (Note, format!("warning: {message}")),
        EventKind::TranscriptCut { why, .. } => (Cut, why.to_string()),
        _ => return None,
    })
}
