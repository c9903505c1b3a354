//! The runs of a store: listing them, and finding one by the start of its id.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use fanout_core::{Event, Micros, StopReason};
use fanout_store::{Listing, Log, MemoryStore, RunId, Store, StoreError};
use serde::{Serialize, Serializer};

use crate::logs::{latest_try, line_of, parse_lines};
use crate::{Bounds, FORMAT, Heading, Overview, bounded, shown_line};

/// How many candidates an error names.
const MAX_NAMED: usize = 8;

/// Why a run or an agent cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// Nothing has that name.
    #[error("there is no {what} `{name}`")]
    Unknown {
        /// What was looked for.
        what: &'static str,
        /// The name given.
        name: String,
    },
    /// Several have it.
    #[error("`{name}` could be any of {candidates}")]
    Ambiguous {
        /// The name given.
        name: String,
        /// The first few that it fits.
        candidates: String,
    },
    /// A later release wrote the run.
    #[error("run {0} has format {1}, and this release reads up to {FORMAT}: upgrade fanout")]
    Newer(RunId, u32),
    /// The text to search for is empty or huge.
    #[error("the text to search for must have 1 to {0} characters")]
    BadSearch(usize),
}

/// Whether a run goes on, and if not, why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    /// A process is running it.
    Running,
    /// Its process died. The same id resumes it.
    Interrupted,
    /// Its latest try ended.
    #[serde(untagged)]
    Ended(StopReason),
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = serde_json::to_value(self).map_err(|_| fmt::Error)?;
        f.pad(word.as_str().unwrap_or_default())
    }
}

/// A run in a list. Its text is fit to show.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredRun {
    /// Its id.
    #[serde(serialize_with = "as_text")]
    pub id: RunId,
    /// Whether it goes on.
    pub status: RunStatus,
    /// What it is about, and how it ended.
    #[serde(flatten)]
    pub heading: Heading,
}

impl StoredRun {
    /// How long its latest try has gone on by the wall clock, if it still does. Its events may be
    /// minutes behind, as while a model thinks.
    pub fn running_for(&self) -> Option<Micros> {
        let (began, summary) = (self.heading.unix_ms, &self.heading.summary);
        let is_under_way = self.status == RunStatus::Running && summary.is_none() && began > 0;
        let began = UNIX_EPOCH + Duration::from_millis(began.unsigned_abs());
        let lasted = began.elapsed().ok().filter(|_| is_under_way);
        lasted.map(Micros::from)
    }
}

impl From<Listing> for StoredRun {
    fn from(Listing { id, held, summary }: Listing) -> Self {
        let mut heading: Heading = serde_json::from_str(&summary).unwrap_or_default();
        heading.title = shown_line(&heading.title);
        heading.folder = heading.folder.as_deref().map(shown_line);
        if let Some(summary) = &mut heading.summary {
            summary.stop_detail = summary.stop_detail.as_ref().map(|it| shown_line(it).into());
        }
        let status = match &heading.summary {
            _ if held => RunStatus::Running,
            Some(summary) => RunStatus::Ended(summary.stop_reason),
            None => RunStatus::Interrupted,
        };
        Self { id, status, heading }
    }
}

fn as_text<S: Serializer>(id: &RunId, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

/// Reads the runs of a store.
#[derive(Clone)]
pub struct Archive(Arc<dyn Store>);

impl Archive {
    /// The runs of `store`.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self(store)
    }

    /// An archive in memory of one run that is known only by its events, such as a simulated one.
    pub async fn of_events(id: &RunId, events: &[Event]) -> Result<Self, HistoryError> {
        let heading = Heading { summary: Overview::of(events).summary, ..Heading::default() };
        let store = Arc::new(MemoryStore::default());
        let hold = store.hold(id).await?;
        let mut hold = bounded(hold, store.clone(), id.clone(), Bounds::default()).await?;
        hold.append(Log::Events, &events.iter().map(line_of).collect::<String>()).await?;
        hold.append(Log::Summary, &line_of(&heading)).await?;
        hold.release().await?;
        Ok(Self::new(store))
    }

    /// The store itself, to stop or remove a run.
    pub fn store(&self) -> &dyn Store {
        &*self.0
    }

    /// Every run, newest first.
    pub async fn list(&self) -> Result<Vec<StoredRun>, HistoryError> {
        let listings = self.0.list().await?.into_iter().rev();
        let mut runs: Vec<StoredRun> = listings.map(StoredRun::from).collect();
        runs.sort_by_key(|run| std::cmp::Reverse(run.heading.unix_ms));
        Ok(runs)
    }

    /// The run with this id, or else the only one whose id starts with it.
    pub async fn find(&self, name: &str) -> Result<StoredRun, HistoryError> {
        let mut listings = self.0.list().await?;
        listings.retain(|run| !name.is_empty() && run.id.as_str().starts_with(name));
        if listings.iter().any(|run| run.id.as_str() == name) {
            listings.retain(|run| run.id.as_str() == name);
        }
        let run = only(listings, ("run", name), |run| run.id.to_string())?;
        let run = StoredRun::from(run);
        match run.heading.format {
            ..=FORMAT => Ok(run),
            format => Err(HistoryError::Newer(run.id, format)),
        }
    }

    /// The events of a run's latest try.
    pub async fn events(&self, id: &RunId) -> Result<Vec<Event>, HistoryError> {
        let mut events: Vec<Event> = parse_lines(&self.0.read(id, Log::Events, 0).await?).collect();
        events.drain(..events.len() - latest_try(&events).len());
        Ok(events)
    }
}

/// The one candidate for a name, or an error that says how to choose.
pub(crate) fn only<T>(
    mut candidates: Vec<T>,
    (what, name): (&'static str, &str),
    id: impl Fn(&T) -> String,
) -> Result<T, HistoryError> {
    let name = name.to_owned();
    if candidates.len() > 1 {
        let mut ids: Vec<String> = candidates.iter().take(MAX_NAMED).map(id).collect();
        if candidates.len() > MAX_NAMED {
            ids.push(format!("and {} more", candidates.len() - MAX_NAMED));
        }
        let candidates = ids.join(", ");
        return Err(HistoryError::Ambiguous { name, candidates });
    }
    let unknown = HistoryError::Unknown { what, name };
    candidates.pop().ok_or(unknown)
}
