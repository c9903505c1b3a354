//! Where runs are kept.
//!
//! A run is a few [`Log`]s of text lines. Anyone may list, read and follow them through a
//! [`Store`]; only the one process that has the run's [`Hold`] may write. A store knows nothing of
//! what the lines mean.

mod error;
mod file;
#[cfg(feature = "servers")]
mod leased;
mod memory;
mod name;

use std::ops::Range;
use std::path::{Component, Path};
use std::sync::Arc;

use async_trait::async_trait;

pub use error::StoreError;
pub use file::FileStore;
pub use memory::MemoryStore;
pub use name::{InvalidRunId, Log, RunId};

/// A place that keeps runs.
#[async_trait]
pub trait Store: Send + Sync {
    /// Takes the sole right to write a run, creating the run if it is new.
    ///
    /// Fails with [`StoreError::Held`] while someone else has it. A line that the previous holder
    /// left half-written is discarded.
    async fn hold(&self, id: &RunId) -> Result<Box<dyn Hold>, StoreError>;

    /// Reads the whole lines of a log from byte `from` on.
    ///
    /// To follow a log, add the length of each answer to `from`. A log that was never written is
    /// empty; a run that does not exist is [`StoreError::NotFound`].
    async fn read(&self, id: &RunId, log: Log, from: u64) -> Result<String, StoreError>;

    /// Reads the whole lines that lie within `bytes`. A store may do so without reading the rest.
    async fn read_range(
        &self,
        id: &RunId,
        log: Log,
        bytes: Range<u64>,
    ) -> Result<String, StoreError> {
        let mut text = self.read(id, log, bytes.start).await?;
        let end = bytes.end.saturating_sub(bytes.start).min(text.len() as u64);
        text.truncate(whole_lines(&text.as_bytes()[..end as usize]));
        Ok(text)
    }

    /// Lists every run, ordered by id.
    async fn list(&self) -> Result<Vec<Listing>, StoreError>;

    /// Deletes a run that nobody holds.
    async fn remove(&self, id: &RunId) -> Result<(), StoreError>;

    /// Asks the present holder of a run to stop. It learns of this from [`Hold::renew`].
    async fn request_stop(&self, id: &RunId) -> Result<(), StoreError>;
}

/// The sole right to write one run. It ends when released or dropped, or when its process dies.
#[async_trait]
pub trait Hold: Send {
    /// Adds whole lines, each ending in `\n`, to a log.
    ///
    /// After an error the same call may be repeated, and the lines are then stored once.
    async fn append(&mut self, log: Log, lines: &str) -> Result<(), StoreError>;

    /// Replaces a log with whole lines. Readers see the old text or the new, never a mixture.
    async fn replace(&mut self, log: Log, lines: &str) -> Result<(), StoreError>;

    /// How many bytes a log has, if that is known without reading it. Until the first write, it
    /// may count a half-written line.
    fn size(&self, _log: Log) -> Option<u64> {
        None
    }

    /// Keeps the hold alive and has the journal made durable. Call it about once a second.
    async fn renew(&mut self) -> Result<Renewal, StoreError>;

    /// Makes the journal durable and frees the run.
    async fn release(self: Box<Self>) -> Result<(), StoreError>;
}

/// What a holder learns when it renews its hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Renewal {
    /// Someone called [`Store::request_stop`] since the hold was taken.
    pub stop_requested: bool,
}

/// One run in a store's list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    /// The run's id.
    pub id: RunId,
    /// Whether a process holds the run now.
    pub held: bool,
    /// The text of its [`Log::Summary`].
    pub summary: String,
}

/// Opens the store at `place`: a folder, `memory`, or a `postgres://`, `redis://` or `rediss://`
/// URL. A server is not contacted until the store is used.
pub fn open(place: &str) -> Result<Arc<dyn Store>, StoreError> {
    match place.split_once("://") {
        #[cfg(feature = "servers")]
        Some(("postgres" | "postgresql" | "redis" | "rediss", _)) => leased::open(place),
        #[cfg(not(feature = "servers"))]
        Some((place @ ("postgres" | "postgresql" | "redis" | "rediss"), _)) => {
            let cause = "this build lacks the Cargo feature `servers`".into();
            Err(StoreError::Refused { place: place.into(), cause })
        }
        _ if !is_folder_name(place) => Err(StoreError::UnknownPlace),
        _ if place == "memory" => Ok(Arc::new(MemoryStore::default())),
        _ => Ok(Arc::new(FileStore::new(place))),
    }
}

/// How many of these bytes are in whole lines.
fn whole_lines(bytes: &[u8]) -> usize {
    bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1)
}

/// A blank, a `host:port` or a mistyped URL must not quietly become a folder.
fn is_folder_name(place: &str) -> bool {
    match Path::new(place).components().next() {
        Some(Component::Normal(first)) => !first.to_string_lossy().contains([':', '=']),
        first => first.is_some(),
    }
}
