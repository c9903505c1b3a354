//! Writes a run's logs from a task of its own, so that a slow store never stalls the driver.

use std::collections::BTreeMap;
use std::time::Duration;

use fanout_run::journal::Record;
use fanout_run::{Message, StoreStatus};
use fanout_store::{Hold, Log, StoreError};
use serde::Serialize;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;

use super::{Note, Outbox};

/// How often the logs that only views read are written.
const VIEW_INTERVAL: Duration = Duration::from_millis(100);
const RENEW_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// How long a store may stay away before the run is suspended.
const PATIENCE: Duration = Duration::from_secs(30);
/// The same once the run is cancelled, and somebody waits for it to end.
const LAST_PATIENCE: Duration = Duration::from_secs(2);

/// Lines on their way to the store.
#[derive(Default)]
struct Batch {
    lines: BTreeMap<Log, Vec<u8>>,
    /// How many records the journal has been given, these included.
    records: u64,
}

impl Batch {
    fn absorb(&mut self, later: Self) {
        self.records = later.records;
        for (log, lines) in later.lines {
            let kept = self.lines.entry(log).or_default();
            if kept.is_empty() { *kept = lines } else { kept.extend(lines) }
        }
    }
}

/// The driver's end. Dropping it abandons what is unwritten and frees the run.
pub(super) struct Writer {
    pending: Batch,
    batches: UnboundedSender<Batch>,
    task: JoinSet<Result<(), StoreError>>,
}

impl Writer {
    pub fn spawn(hold: Box<dyn Hold>, cancel: CancellationToken, outbox: Outbox) -> Self {
        let (batches, inbox) = mpsc::unbounded_channel();
        let writer_task = WriterTask { hold, cancel, outbox, inbox, unwritten: Batch::default() };
        let task = JoinSet::from_iter([writer_task.run()]);
        Self { pending: Batch::default(), batches, task }
    }

    /// Adds to the journal.
    pub fn record(&mut self, record: &Record) {
        self.pending.records += 1;
        self.add(Log::Journal, record);
    }

    /// Adds a line of JSON to a log. In the summary and the output, it replaces the one before.
    pub fn add(&mut self, log: Log, line: &impl Serialize) {
        let lines = self.pending.lines.entry(log).or_default();
        serde_json::to_writer(&mut *lines, line).expect("stored types have only text keys");
        lines.push(b'\n');
    }

    /// Hands over what was added since the last time.
    pub fn flush(&mut self) {
        if !self.pending.lines.is_empty() {
            let lines = std::mem::take(&mut self.pending.lines);
            // After a failure nobody listens, and `close` reports it.
            let _ = self.batches.send(Batch { lines, records: self.pending.records });
        }
    }

    /// Waits until everything is stored, and frees the run.
    pub async fn close(mut self) -> Result<(), StoreError> {
        self.flush();
        drop(self.batches);
        self.task.join_all().await.into_iter().collect()
    }
}

/// The task's end.
struct WriterTask {
    hold: Box<dyn Hold>,
    cancel: CancellationToken,
    outbox: Outbox,
    inbox: UnboundedReceiver<Batch>,
    unwritten: Batch,
}

#[derive(Clone, Copy)]
enum Operation<'a> {
    Write(Log, &'a str),
    Renew,
}

impl WriterTask {
    fn tell(&self, status: StoreStatus) {
        self.outbox.send(Note::Message(Message::Store(status)));
    }

    async fn run(mut self) -> Result<(), StoreError> {
        if let Err(error) = self.serve().await {
            self.tell(StoreStatus::Failed(error.to_string()));
            // Calls may still be ending, so the run is not free for another process yet.
            while self.inbox.recv().await.is_some() {}
            return Err(error);
        }
        self.hold.release().await
    }

    async fn serve(&mut self) -> Result<(), StoreError> {
        let (mut views, mut renewals) = (every(VIEW_INTERVAL), every(RENEW_INTERVAL));
        loop {
            tokio::select! {
                _ = renewals.tick() => self.persist(Operation::Renew).await?,
                _ = views.tick() => self.write_views().await?,
                batch = self.inbox.recv() => {
                    let Some(batch) = batch else { break };
                    self.unwritten.absorb(batch);
                    self.write_journal().await?;
                }
            }
        }
        self.write_views().await?;
        // A server that restarted since the last write is given back what it lost.
        self.persist(Operation::Renew).await
    }

    async fn write_journal(&mut self) -> Result<(), StoreError> {
        while let Ok(batch) = self.inbox.try_recv() {
            self.unwritten.absorb(batch);
        }
        if let Some(lines) = self.unwritten.lines.remove(&Log::Journal) {
            self.write(Log::Journal, lines).await?;
            self.tell(StoreStatus::Written(self.unwritten.records));
        }
        Ok(())
    }

    /// Calls wait for the journal, so it is never kept behind more than one of many transcripts.
    async fn write_views(&mut self) -> Result<(), StoreError> {
        for log in self.unwritten.lines.keys().copied().collect::<Vec<_>>() {
            self.write_journal().await?;
            if let Some(lines) = self.unwritten.lines.remove(&log) {
                self.write(log, lines).await?;
            }
        }
        Ok(())
    }

    async fn write(&mut self, log: Log, lines: Vec<u8>) -> Result<(), StoreError> {
        let lines = String::from_utf8(lines).expect("JSON is UTF-8");
        self.persist(Operation::Write(log, &lines)).await
    }

    /// Takes a step, again and again while the store is away.
    async fn persist(&mut self, step: Operation<'_>) -> Result<(), StoreError> {
        let mut away_since = None;
        while let Err(error) = self.attempt(step).await {
            let patience = if self.cancel.is_cancelled() { LAST_PATIENCE } else { PATIENCE };
            let is_overdue = away_since.is_some_and(|at: Instant| at.elapsed() > patience);
            if !error.is_passing() || is_overdue {
                return Err(error);
            }
            if away_since.is_none() {
                away_since = Some(Instant::now());
                self.tell(StoreStatus::Away(error.to_string()));
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        if away_since.is_some() {
            self.tell(StoreStatus::Back);
        }
        Ok(())
    }

    async fn attempt(&mut self, step: Operation<'_>) -> Result<(), StoreError> {
        match step {
            Operation::Write(log @ (Log::Summary | Log::Output), lines) => {
                let latest = lines.split_inclusive('\n').next_back().unwrap_or_default();
                self.hold.replace(log, latest).await
            }
            Operation::Write(log, lines) => self.hold.append(log, lines).await,
            Operation::Renew => {
                if self.hold.renew().await?.stop_requested {
                    self.outbox.send(Note::Message(Message::Cancel));
                }
                Ok(())
            }
        }
    }
}

fn every(period: Duration) -> tokio::time::Interval {
    let mut interval = tokio::time::interval_at(Instant::now() + period, period);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    interval
}
