//! Reads a log as it grows.

use std::ops::Range;

use fanout_core::Event;
use fanout_store::{Log, RunId, Store, StoreError};

use crate::logs::{parse_lines, placed_lines};
use crate::{Archive, HistoryError};

/// How much of the transcripts is read at once. It is far more than their longest line.
const CHUNK_BYTES: u64 = 4 << 20;

/// A reader's place in one log of one run.
#[derive(Debug)]
pub struct Follower {
    id: RunId,
    log: Log,
    max_bytes: u64,
    /// The last line that was read, and where it began. If it has moved, the log was rewritten.
    last_line: String,
    last_start: u64,
}

/// What a [`Follower`] found.
#[derive(Debug)]
pub struct NewLines {
    /// Whether these events take the place of all that came before.
    pub starts_over: bool,
    /// The byte of the log at which the lines begin.
    pub(crate) start: u64,
    pub(crate) lines: String,
}

impl NewLines {
    /// The events, oldest first, each with its bytes in the log.
    pub fn events(&self) -> impl Iterator<Item = (Range<u64>, Event)> {
        let lines = placed_lines(self.start, &self.lines);
        lines.filter_map(|(bytes, line)| Some((bytes, parse_lines(line).next()?)))
    }

    /// Whether nothing has changed.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && !self.starts_over
    }
}

impl Follower {
    /// A reader at the start of a run's events.
    pub fn new(id: RunId) -> Self {
        Self { id, log: Log::Events, max_bytes: u64::MAX, last_line: String::new(), last_start: 0 }
    }

    /// A reader of the transcripts, which gives them a chunk at a time.
    pub(crate) fn of_transcripts(id: RunId) -> Self {
        Self { log: Log::Transcripts, max_bytes: CHUNK_BYTES, ..Self::new(id) }
    }

    /// Reads what was written since the last time.
    pub async fn poll(&mut self, archive: &Archive) -> Result<NewLines, HistoryError> {
        Ok(self.read(archive.store()).await?)
    }

    pub(crate) async fn read(&mut self, store: &dyn Store) -> Result<NewLines, StoreError> {
        let read = |from: u64| {
            store.read_range(&self.id, self.log, from..from.saturating_add(self.max_bytes))
        };
        let (mut lines, starts_over) = match read(self.last_start).await {
            Ok(lines) if lines.starts_with(&self.last_line) => (lines, false),
            // After a rewrite, the old place may even be inside a character.
            _ => (read(0).await?, true),
        };
        if starts_over {
            (self.last_start, self.last_line) = (0, String::new());
        }
        let known = self.last_line.len();
        let start = self.last_start + known as u64;
        if let Some(last) = lines.split_inclusive('\n').next_back() {
            self.last_start += (lines.len() - last.len()) as u64;
            self.last_line = last.to_owned();
        }
        lines.drain(..known);
        Ok(NewLines { starts_over, start, lines })
    }
}
