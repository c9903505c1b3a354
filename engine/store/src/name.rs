//! Names of runs and of their logs. Both are safe as file names and as keys.

use std::fmt;
use std::str::FromStr;

const MAX_ID_BYTES: usize = 128;

/// The name of a run: letters, digits, `-`, `_` and `.`, starting with a letter or digit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(String);

/// A text that cannot name a run.
#[derive(Debug, thiserror::Error)]
#[error(
    "a run id is up to {MAX_ID_BYTES} letters, digits, `-`, `_` and `.`, \
     and starts with a letter or digit"
)]
pub struct InvalidRunId;

impl RunId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for RunId {
    type Err = InvalidRunId;

    fn from_str(text: &str) -> Result<Self, InvalidRunId> {
        let legal = text.len() <= MAX_ID_BYTES
            && text.starts_with(char::is_alphanumeric)
            && text.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        legal.then(|| Self(text.to_owned())).ok_or(InvalidRunId)
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One of a run's logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Log {
    /// Exactly what resuming needs. Only ever appended to.
    Journal,
    /// The events of every try, for views.
    Events,
    /// The goal and the agents' labels, for searches.
    Index,
    /// What the run gave back.
    Output,
    /// One short line about the run, which listings carry.
    Summary,
    /// What every agent was told, said and did, for views.
    Transcripts,
    /// One agent's transcript, in a run of format 1. Nothing writes it now.
    #[strum(to_string = "transcript-{0}")]
    Transcript(u64),
}
