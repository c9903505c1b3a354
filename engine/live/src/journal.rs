//! Reads a stored run's journal.

pub use fanout_run::journal::{Answer, Decision, History, JournalError, StoredScript};
use fanout_store::{Log, RunId, Store};

use crate::RunError;

/// What the tries of a stored run have left.
pub async fn read(store: &dyn Store, id: &RunId) -> Result<History, RunError> {
    let journal = store.read(id, Log::Journal, 0).await?;
    History::parse(&journal).map_err(|error| RunError::Journal(id.clone(), error))
}

pub(crate) fn unix_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
