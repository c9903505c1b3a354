//! Keeps transcripts within their limits on disk, with a mark at each cut.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use async_trait::async_trait;
use fanout_core::{Event, EventKind};
use fanout_store::{Hold, Log, Renewal, RunId, Store, StoreError};

use crate::logs::{line_of, parse_lines};
use crate::{IndexLine, transcript_of};

const MIDDLE_CUT: &str = "the middle of this transcript was too long to keep";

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

/// A hold that passes everything on to `hold`, but only so much of transcripts.
pub async fn bounded(
    hold: Box<dyn Hold>,
    store: Arc<dyn Store>,
    id: RunId,
    bounds: Bounds,
) -> Result<Box<dyn Hold>, StoreError> {
    let mut transcripts = HashMap::new();
    let index = store.read(&id, Log::Index, 0).await?;
    for line in parse_lines(&index) {
        if let IndexLine::Agent(agent, _) = line
            && let Entry::Vacant(vacant) = transcripts.entry(transcript_of(&agent))
        {
            let bytes = match hold.size(*vacant.key()) {
                Some(size) => size as usize,
                None => store.read(&id, *vacant.key(), 0).await?.len(),
            };
            vacant.insert(Stored::open(bytes));
        }
    }
    let total = transcripts.values().map(|stored| stored.bytes).sum();
    Ok(Box::new(Bounded { hold, store, id, bounds, transcripts, total }))
}

struct Bounded {
    hold: Box<dyn Hold>,
    store: Arc<dyn Store>,
    id: RunId,
    bounds: Bounds,
    transcripts: HashMap<Log, Stored>,
    total: usize,
}

#[derive(Clone, Copy, Default)]
struct Stored {
    bytes: usize,
    /// It ends in the mark that the run has no more room.
    is_closed: bool,
}

impl Stored {
    fn open(bytes: usize) -> Self {
        Self { bytes, is_closed: false }
    }
}

impl Bounded {
    async fn add_to_transcript(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        let Bounds { head, tail, run } = self.bounds;
        let before = self.transcripts.get(&log).copied().unwrap_or_default();
        let wanted = before.bytes + lines.len();
        // The last of the run's room is for the marks that say it is full.
        let room = (run - run / 64).saturating_sub(self.total - before.bytes);
        let after = if before.is_closed {
            before
        } else if wanted.min(head + tail) > room {
            self.close(log, before.bytes, lines).await?
        } else if wanted > head + tail {
            self.cut(log, before.bytes, lines).await?
        } else {
            self.hold.append(log, lines).await?;
            Stored::open(wanted)
        };
        self.total = self.total - before.bytes + after.bytes;
        self.transcripts.insert(log, after);
        Ok(())
    }

    async fn close(&mut self, log: Log, bytes: usize, lost: &str) -> Result<Stored, StoreError> {
        let mut mark = mark(lost, "the run's transcripts are full, so the rest is not kept");
        if self.total + mark.len() > self.bounds.run {
            mark.clear();
        } else {
            self.hold.append(log, &mark).await?;
        }
        Ok(Stored { bytes: bytes + mark.len(), is_closed: true })
    }

    async fn cut(&mut self, log: Log, bytes: usize, lines: &str) -> Result<Stored, StoreError> {
        let mut whole = self.store.read(&self.id, log, 0).await?;
        // Otherwise this is a repeat of a write that was stored, although it reported an error.
        if whole.len() == bytes || !whole.ends_with(lines) {
            whole.push_str(lines);
        }
        let Bounds { head, tail, .. } = self.bounds;
        let start_of_line = |at: usize| {
            let newline = whole.as_bytes()[..at].iter().rposition(|&b| b == b'\n');
            newline.map_or(0, |index| index + 1)
        };
        // The mark of an earlier cut is replaced, though it may fit within the head.
        let earlier_mark = whole.find(&format!(r#""why":"{MIDDLE_CUT}""#));
        let head_end = start_of_line(head.min(earlier_mark.unwrap_or(whole.len())));
        // A little is left free, or every later write would rewrite the whole.
        let tail_from = whole.len().saturating_sub(tail - tail / 32).max(head_end);
        let newline = whole.as_bytes()[tail_from..].iter().position(|&byte| byte == b'\n');
        let tail_start = newline.map_or(whole.len(), |index| tail_from + index + 1);
        let mark = mark(&whole[start_of_line(tail_from)..], MIDDLE_CUT);
        let kept = [&whole[..head_end], &mark, &whole[tail_start..]].concat();
        self.hold.replace(log, &kept).await?;
        Ok(Stored::open(kept.len()))
    }
}

/// The line that stands for lost ones, with the agent and the time of the first of them.
fn mark(lost: &str, why: &str) -> String {
    let marked = parse_lines(lost).find_map(|Event { kind, at }| {
        let kind = EventKind::TranscriptCut { agent: kind.agent()?.clone(), why: why.into() };
        Some(line_of(&Event { kind, at }))
    });
    marked.unwrap_or_default()
}

#[async_trait]
impl Hold for Bounded {
    async fn append(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        match log {
            Log::Transcript(_) => self.add_to_transcript(log, lines).await,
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
