//! Moves content from the events to the transcripts, and keeps those within their limits.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use fanout_core::random::key_of;
use fanout_core::{ContentKind, Micros};
use fanout_store::{Hold, Log, Renewal, RunId, Store, StoreError};
use serde::Deserialize;

use crate::Follower;
use crate::logs::{TranscriptLine, line_of, parse_lines};

/// Room that is kept for [`TranscriptLine::Full`].
const MARK_BYTES: usize = 32;

/// How many bytes of transcripts are stored.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// The start of an agent's transcript, which is always kept.
    pub head: usize,
    /// The most that is kept of its end.
    pub tail: usize,
    /// The most for a whole run, over all its tries.
    pub run: usize,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { head: 1_000_000, tail: 9_000_000, run: 128_000_000 }
    }
}

/// Wraps `hold`, so that content appended to [`Log::Events`] goes to [`Log::Transcripts`] instead,
/// within `bounds`. All else is passed on.
pub async fn bounded(
    hold: Box<dyn Hold>,
    store: Arc<dyn Store>,
    id: RunId,
    bounds: Bounds,
) -> Result<Box<dyn Hold>, StoreError> {
    let (mut sizes, mut stored) = (Sizes::default(), Follower::of_transcripts(id.clone()));
    while let new_lines = stored.read(&*store).await?
        && !new_lines.is_empty()
    {
        sizes.count(&new_lines.lines);
    }
    let events_bytes = match hold.size(Log::Events) {
        Some(bytes) => bytes,
        None => store.read(&id, Log::Events, 0).await?.len() as u64,
    };
    Ok(Box::new(Bounded { hold, store, id, bounds, events_bytes, sizes, unwritten: None }))
}

struct Bounded {
    hold: Box<dyn Hold>,
    store: Arc<dyn Store>,
    id: RunId,
    bounds: Bounds,
    events_bytes: u64,
    sizes: Sizes,
    /// What is left of an append whose events are stored, so that it can be repeated after an error.
    unwritten: Option<String>,
}

/// The bytes of the transcripts.
#[derive(Default)]
struct Sizes {
    /// By the hash of the agent's id.
    by_agent: HashMap<u64, usize>,
    largest: usize,
    total: usize,
    is_full: bool,
}

impl Sizes {
    fn count(&mut self, lines: &str) {
        for line in lines.split_inclusive('\n') {
            match TranscriptLine::agent_of(line) {
                Some(agent) => self.add(&agent, line.len()),
                None => {
                    self.is_full |=
                        matches!(parse_lines(line).next(), Some(TranscriptLine::Full(_)))
                }
            }
        }
        self.total += lines.len();
    }

    fn add(&mut self, agent: &str, bytes: usize) {
        let size = self.by_agent.entry(key_of(agent)).or_default();
        *size += bytes;
        self.largest = self.largest.max(*size);
    }

    fn of(&self, agent: &str) -> usize {
        self.by_agent.get(&key_of(agent)).copied().unwrap_or(0)
    }
}

/// The fields of a `content` event.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Content {
    agent: Arc<str>,
    kind: ContentKind,
    text: Arc<str>,
    at_ms: Micros,
}

impl Bounded {
    async fn append_events(&mut self, lines: &str) -> Result<(), StoreError> {
        if self.unwritten.is_none() {
            let (events, contents) = split(lines);
            if !events.is_empty() {
                self.hold.append(Log::Events, &events).await?;
            }
            // A server that restarted may have lost events.
            let added = events.len() as u64;
            self.events_bytes = self.hold.size(Log::Events).unwrap_or(self.events_bytes + added);
            self.unwritten = Some(self.admit(self.events_bytes.saturating_sub(added), contents));
        }
        if let Some(lines) = self.unwritten.as_mut().filter(|lines| !lines.is_empty()) {
            self.hold.append(Log::Transcripts, lines).await?;
            lines.clear();
        }
        if self.sizes.largest > self.bounds.head + self.bounds.tail {
            self.cut().await?;
        }
        self.unwritten = None;
        Ok(())
    }

    /// The lines for as many `contents` as the run has room for. Their events begin at byte `start`.
    fn admit(&mut self, start: u64, contents: Vec<(u64, &str)>) -> String {
        let (Bounds { head, tail, run }, sizes) = (self.bounds, &mut self.sizes);
        let mut lines = String::new();
        if sizes.total == 0 {
            lines = line_of(&TranscriptLine::Begin(start));
            sizes.total = lines.len();
        }
        for (offset, content) in contents {
            if sizes.is_full {
                break;
            }
            let Ok(Content { agent, kind, text, at_ms }) = serde_json::from_str(content) else {
                continue;
            };
            let line =
                line_of(&TranscriptLine::Text(agent.clone(), start + offset, at_ms, kind, text));
            // What passes the agent's own limit is about to be cut.
            let growth = line.len().min((head + tail).saturating_sub(sizes.of(&agent)));
            sizes.is_full = sizes.total + growth + MARK_BYTES > run;
            if sizes.is_full {
                lines += &line_of(&TranscriptLine::Full(start + offset));
            } else {
                sizes.add(&agent, line.len());
                sizes.total += growth;
                lines += &line;
            }
        }
        lines
    }

    /// Rewrites the log without the middle of each transcript that is too long.
    async fn cut(&mut self) -> Result<(), StoreError> {
        let Bounds { head, tail, .. } = self.bounds;
        let whole = self.store.read(&self.id, Log::Transcripts, 0).await?;
        let mut before = Sizes::default();
        before.count(&whole);
        // For each long transcript, the bytes seen so far and whether its cut has begun.
        let mut progress = HashMap::<String, (usize, bool)>::new();
        let mut kept = String::new();
        for line in whole.split_inclusive('\n') {
            let agent = TranscriptLine::agent_of(line);
            let Some(agent) = agent.filter(|agent| before.of(agent) > head + tail) else {
                kept += line;
                continue;
            };
            let size = before.of(&agent);
            let (seen, is_cut) = progress.entry(agent).or_default();
            // Some room is left free, or every later write would rewrite the log.
            let is_in_tail = size - *seen <= tail - tail / 8;
            *seen += line.len();
            match parse_lines(line).next() {
                _ if is_in_tail => kept += line,
                _ if *is_cut => {}
                Some(TranscriptLine::Text(..)) if *seen <= head => kept += line,
                Some(
                    TranscriptLine::Text(agent, place, at, ..)
                    | TranscriptLine::Cut(agent, place, at),
                ) => {
                    kept += &line_of(&TranscriptLine::Cut(agent, place, at));
                    *is_cut = true;
                }
                _ => {}
            }
        }
        self.hold.replace(Log::Transcripts, &kept).await?;
        self.sizes = Sizes::default();
        self.sizes.count(&kept);
        Ok(())
    }
}

/// The events other than content, and each line of content with the bytes of those before it.
fn split(lines: &str) -> (String, Vec<(u64, &str)>) {
    let (mut events, mut contents) = (String::new(), Vec::new());
    for line in lines.split_inclusive('\n') {
        match line.starts_with(r#"{"type":"content""#) {
            true => contents.push((events.len() as u64, line)),
            false => events += line,
        }
    }
    (events, contents)
}

#[async_trait]
impl Hold for Bounded {
    async fn append(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        match log {
            Log::Events => self.append_events(lines).await,
            _ => self.hold.append(log, lines).await,
        }
    }

    async fn replace(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        self.hold.replace(log, lines).await
    }

    async fn renew(&mut self) -> Result<Renewal, StoreError> {
        self.hold.renew().await
    }

    async fn release(self: Box<Self>) -> Result<(), StoreError> {
        self.hold.release().await
    }
}
