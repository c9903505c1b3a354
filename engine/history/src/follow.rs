//! Reads a log of events as it grows.

use fanout_core::Event;
use fanout_store::{Log, RunId};

use crate::logs::parse_lines;
use crate::{Archive, HistoryError};

/// A reader's place in one log of one run.
#[derive(Debug)]
pub struct Follower {
    id: RunId,
    log: Log,
    /// The last line that was read, and where it began. If it has moved, the log was rewritten.
    last_line: String,
    last_start: u64,
}

/// What a [`Follower`] found.
#[derive(Debug)]
pub struct News {
    /// Whether these events take the place of all that came before.
    pub starts_over: bool,
    lines: String,
}

impl News {
    /// The events, oldest first.
    pub fn events(&self) -> impl Iterator<Item = Event> {
        parse_lines(&self.lines)
    }

    /// Whether nothing has changed.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && !self.starts_over
    }
}

impl Follower {
    /// A reader at the start of a log.
    pub fn new(id: RunId, log: Log) -> Self {
        Self { id, log, last_line: String::new(), last_start: 0 }
    }

    /// Reads what was written since the last time.
    pub async fn poll(&mut self, archive: &Archive) -> Result<News, HistoryError> {
        let read = |from| archive.store().read(&self.id, self.log, from);
        let (mut lines, starts_over) = match read(self.last_start).await {
            Ok(lines) if lines.starts_with(&self.last_line) => (lines, false),
            // After a rewrite, the old place may even be inside a character.
            _ => (read(0).await?, true),
        };
        if starts_over {
            (self.last_start, self.last_line) = (0, String::new());
        }
        let known = self.last_line.len();
        if let Some(last) = lines.split_inclusive('\n').next_back() {
            self.last_start += (lines.len() - last.len()) as u64;
            self.last_line = last.to_owned();
        }
        lines.drain(..known);
        Ok(News { starts_over, lines })
    }
}
