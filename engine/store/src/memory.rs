//! Runs that last as long as the process.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{Hold, Listing, Log, Renewal, RunId, Store, StoreError};

/// A store in this process's memory. Clones share their runs.
#[derive(Clone, Default)]
pub struct MemoryStore {
    runs: Arc<Mutex<BTreeMap<RunId, Run>>>,
}

#[derive(Default)]
struct Run {
    logs: BTreeMap<Log, String>,
    held: bool,
    stop_requested: bool,
}

impl MemoryStore {
    fn with_run<T>(&self, id: &RunId, act: impl FnOnce(&mut Run) -> T) -> Result<T, StoreError> {
        self.runs.lock().get_mut(id).map(act).ok_or_else(|| StoreError::NotFound(id.clone()))
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn hold(&self, id: &RunId) -> Result<Box<dyn Hold>, StoreError> {
        let mut runs = self.runs.lock();
        let run = runs.entry(id.clone()).or_default();
        if run.held {
            return Err(StoreError::Held(id.clone()));
        }
        run.held = true;
        run.stop_requested = false;
        Ok(Box::new(MemoryHold { store: self.clone(), id: id.clone() }))
    }

    async fn read(&self, id: &RunId, log: Log, from: u64) -> Result<String, StoreError> {
        self.with_run(id, |run| {
            let text = run.logs.get(&log).and_then(|text| text.get(from as usize..));
            text.unwrap_or_default().to_owned()
        })
    }

    async fn list(&self) -> Result<Vec<Listing>, StoreError> {
        let listing = |(id, run): (&RunId, &Run)| Listing {
            id: id.clone(),
            held: run.held,
            summary: run.logs.get(&Log::Summary).cloned().unwrap_or_default(),
        };
        Ok(self.runs.lock().iter().map(listing).collect())
    }

    async fn remove(&self, id: &RunId) -> Result<(), StoreError> {
        let mut runs = self.runs.lock();
        if runs.get(id).is_some_and(|run| run.held) {
            return Err(StoreError::Held(id.clone()));
        }
        runs.remove(id).map(drop).ok_or_else(|| StoreError::NotFound(id.clone()))
    }

    async fn request_stop(&self, id: &RunId) -> Result<(), StoreError> {
        self.with_run(id, |run| run.stop_requested = true)
    }
}

struct MemoryHold {
    store: MemoryStore,
    id: RunId,
}

#[async_trait]
impl Hold for MemoryHold {
    async fn append(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        self.store.with_run(&self.id, |run| run.logs.entry(log).or_default().push_str(lines))
    }

    async fn replace(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        self.store.with_run(&self.id, |run| lines.clone_into(run.logs.entry(log).or_default()))
    }

    async fn renew(&mut self) -> Result<Renewal, StoreError> {
        self.store.with_run(&self.id, |run| Renewal { stop_requested: run.stop_requested })
    }

    async fn release(self: Box<Self>) -> Result<(), StoreError> {
        Ok(())
    }
}

impl Drop for MemoryHold {
    fn drop(&mut self) {
        if let Some(run) = self.store.runs.lock().get_mut(&self.id) {
            run.held = false;
        }
    }
}
