//! A run whose store fills up, goes away or is shared.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fanout_core::{Concurrency, Event, EventKind, Micros, StopReason};
use fanout_history::Heading;
use fanout_live::async_trait;
use fanout_store::{Hold, Listing, Log, Renewal, RunId, Store, StoreError};
use tokio::time::{Instant, sleep};

use crate::harness::*;

/// A store whose writes fail for a time.
#[derive(Clone)]
struct Faulty<T> {
    inner: T,
    during: Range<Instant>,
    error: fn() -> StoreError,
}

impl<T> Faulty<T> {
    fn check(&self) -> Result<(), StoreError> {
        if self.during.contains(&Instant::now()) { Err((self.error)()) } else { Ok(()) }
    }
}

#[async_trait]
impl Store for Faulty<Arc<dyn Store>> {
    async fn hold(&self, id: &RunId) -> Result<Box<dyn Hold>, StoreError> {
        let inner = self.inner.hold(id).await?;
        Ok(Box::new(Faulty { inner, during: self.during.clone(), error: self.error }))
    }

    async fn read(&self, id: &RunId, log: Log, from: u64) -> Result<String, StoreError> {
        self.inner.read(id, log, from).await
    }

    async fn list(&self) -> Result<Vec<Listing>, StoreError> {
        self.inner.list().await
    }

    async fn remove(&self, id: &RunId) -> Result<(), StoreError> {
        self.inner.remove(id).await
    }

    async fn request_stop(&self, id: &RunId) -> Result<(), StoreError> {
        self.inner.request_stop(id).await
    }
}

#[async_trait]
impl Hold for Faulty<Box<dyn Hold>> {
    async fn append(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        self.check()?;
        self.inner.append(log, lines).await
    }

    async fn replace(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        self.check()?;
        self.inner.replace(log, lines).await
    }

    async fn renew(&mut self) -> Result<Renewal, StoreError> {
        self.check()?;
        self.inner.renew().await
    }

    async fn release(self: Box<Self>) -> Result<(), StoreError> {
        self.inner.release().await
    }
}

fn full() -> StoreError {
    StoreError::File { path: "journal.jsonl".into(), cause: io::ErrorKind::StorageFull.into() }
}

fn away() -> StoreError {
    StoreError::Unavailable { place: "redis://db".into(), cause: "refused".into() }
}

/// One agent at a time, on a store that fails between two times in milliseconds.
fn bench(millis: Range<u64>, error: fn() -> StoreError) -> Bench {
    let mut bench = Bench::new();
    let at = |millis| Instant::now() + Duration::from_millis(millis);
    bench.store =
        Arc::new(Faulty { inner: bench.store, during: at(millis.start)..at(millis.end), error });
    bench.config.engine.concurrency = Concurrency::Fixed(1);
    bench
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_stops_the_run_before_another_call() {
    for (full_from, budget, calls, kept) in
        [(0, None, 0, 0), (1999, None, 2, 1), (1999, Some(100_000), 2, 1)]
    {
        let mut bench = bench(full_from..60_000, full);
        bench.config.engine.budget.tokens = budget;
        let report = bench.run(&workers(5)).await;
        assert_eq!(report.summary.stop_reason, StopReason::Suspended);
        assert_eq!(bench.calls().len(), calls);
        assert!(report.store_error.unwrap().contains("journal.jsonl"));

        sleep(Duration::from_secs(60)).await;
        let agents = bench.run(&workers(5)).await.summary.agents;
        assert_eq!((agents.done, agents.replayed), (5, kept));
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_spent_while_the_store_is_away() {
    let mut bench = bench(1500..10_000, away);
    let report = bench.run(&workers(5)).await;
    assert_eq!((report.summary.agents.done, report.store_error), (5, None));

    let is_call = |event: &&Event| matches!(event.kind, EventKind::CallStart { .. });
    let outage = Micros::millis(1500)..Micros::secs(10);
    assert!(!bench.events.iter().filter(is_call).any(|event| outage.contains(&event.at)));
    assert_eq!(bench.run(&workers(5)).await.summary.agents.replayed, 5);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_stays_away_suspends_the_run() {
    let mut bench = bench(1500..u32::MAX.into(), away);
    let summary = bench.run(&workers(5)).await.summary;
    assert_eq!((summary.stop_reason, summary.agents.failed), (StopReason::Suspended, 0));
    assert_eq!(bench.calls().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_run_does_not_wait_for_a_store_that_is_away() {
    let (mut bench, began) = (bench(1500..u32::MAX.into(), away), Instant::now());
    bench.cancel_after(Duration::from_secs(5));
    let report = bench.run(&workers(5)).await;
    assert_eq!(report.summary.stop_reason, StopReason::Cancelled);
    assert_eq!(report.summary.agents.done, 2);
    assert!(report.store_error.is_some() && began.elapsed() < Duration::from_secs(6));
}

#[tokio::test(start_paused = true)]
async fn a_run_in_progress_can_be_followed_and_stopped_but_not_joined() {
    let (mut first, mut second) = (Bench::new(), Bench::new());
    first.config.engine.concurrency = Concurrency::Fixed(1);
    second.store = first.store.clone();
    let plan = workers(20);
    let (report, ()) = tokio::join!(first.run(&plan), async {
        sleep(CALL_TIME * 3 / 2).await;
        let error = second.try_run(&plan).await.unwrap_err();
        assert_eq!(error.to_string(), "run test is in use by another process");
        assert!(second.store.read(&id(), Log::Events, 0).await.unwrap().contains("agent_end"));
        second.store.request_stop(&id()).await.unwrap();
    });
    assert_eq!(report.summary.stop_reason, StopReason::Cancelled);

    let listing = &first.store.list().await.unwrap()[0];
    let heading: Heading = serde_json::from_str(&listing.summary).unwrap();
    assert!(!listing.held);
    assert_eq!(&*heading.title, "Work");
    assert_eq!(heading.summary, Some(report.summary));
}
