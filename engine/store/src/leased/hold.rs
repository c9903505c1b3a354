//! A lease that outlives its connection.

use std::collections::HashMap;

use async_trait::async_trait;

use super::{Epoch, MAX_LOG_BYTES, Remote, Session, Target};
use crate::{Hold, Log, Renewal, RunId, StoreError};

pub(super) struct Lease {
    remote: Remote,
    /// Taken out for each call, and kept only if that succeeds.
    session: Option<Box<dyn Session>>,
    id: RunId,
    epoch: Epoch,
    /// By the log's name.
    lengths: HashMap<String, u64>,
    /// A copy to restore from. With its default settings, Redis comes back from a crash without
    /// its latest writes.
    journal: String,
}

impl Lease {
    pub(super) async fn begin(
        remote: Remote,
        mut session: Box<dyn Session>,
        id: RunId,
        epoch: Epoch,
    ) -> Result<Self, StoreError> {
        let journal = remote.ask(session.read(&id, Log::Journal, 0..MAX_LOG_BYTES)).await?;
        let journal = remote.text(journal.unwrap_or_default())?;
        let lengths = remote.ask(session.lengths(&id)).await?;
        Ok(Self { remote, session: Some(session), id, epoch, lengths, journal })
    }

    fn lost(&self) -> StoreError {
        StoreError::HoldLost(self.id.clone())
    }

    async fn session(&mut self) -> Result<Box<dyn Session>, StoreError> {
        match self.session.take() {
            Some(session) => Ok(session),
            None => self.reconnect().await,
        }
    }

    async fn reconnect(&mut self) -> Result<Box<dyn Session>, StoreError> {
        let mut session = self.remote.connect().await?;
        if !self.remote.ask(session.reclaim(&self.id, self.epoch)).await? {
            return Err(self.lost());
        }
        // A write that was stored although it reported an error is made again, in the same place.
        let stored = self.remote.ask(session.lengths(&self.id)).await?;
        let stored = |log: &str| stored.get(log).copied().unwrap_or(0);
        let (journal, length) = (Log::Journal.to_string(), self.journal.len() as u64);
        if stored(&journal) < length {
            let target = Target { id: &self.id, epoch: self.epoch, log: Log::Journal };
            if !self.remote.ask(session.write(target, 0, &self.journal)).await? {
                return Err(self.lost());
            }
        }
        self.lengths.iter_mut().for_each(|(log, length)| *length = stored(log).min(*length));
        self.lengths.insert(journal, length);
        Ok(session)
    }

    async fn write(
        &mut self,
        mut session: Box<dyn Session>,
        log: Log,
        start: u64,
        lines: &str,
    ) -> Result<(), StoreError> {
        let target = Target { id: &self.id, epoch: self.epoch, log };
        if !self.remote.ask(session.write(target, start, lines)).await? {
            return Err(self.lost());
        }
        self.session = Some(session);
        self.lengths.insert(log.to_string(), start + lines.len() as u64);
        if log == Log::Journal {
            self.journal.replace_range(start as usize.., lines);
        }
        Ok(())
    }
}

#[async_trait]
impl Hold for Lease {
    async fn append(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        let session = self.session().await?;
        self.write(session, log, self.size(log).unwrap_or(0), lines).await
    }

    async fn replace(&mut self, log: Log, lines: &str) -> Result<(), StoreError> {
        let session = self.session().await?;
        self.write(session, log, 0, lines).await
    }

    fn size(&self, log: Log) -> Option<u64> {
        Some(self.lengths.get(&log.to_string()).copied().unwrap_or(0))
    }

    async fn renew(&mut self) -> Result<Renewal, StoreError> {
        let mut session = self.session().await?;
        let renewal = self.remote.ask(session.renew(&self.id, self.epoch)).await?;
        let renewal = renewal.ok_or_else(|| self.lost())?;
        self.session = Some(session);
        Ok(renewal)
    }

    async fn release(mut self: Box<Self>) -> Result<(), StoreError> {
        let mut session = self.session().await?;
        self.remote.ask(session.release(&self.id, self.epoch)).await
    }
}
