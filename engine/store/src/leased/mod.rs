//! Runs on a server that several machines share.
//!
//! A hold is a lease. It lapses when its connection closes, which frees a dead process's run at
//! once, or after [`LEASE`] without renewal, which covers a machine that went silent. Each lease
//! has an epoch, later than all before it, and the server takes writes only from the latest.

mod hold;
mod postgres;
mod postgres_tls;
mod redis;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use rustls::crypto::CryptoProvider;
use url::Url;

use crate::{Hold, Listing, Log, Renewal, RunId, Store, StoreError, whole_lines};

const LEASE: Duration = Duration::from_secs(10);
/// More than either server holds in one log.
const MAX_LOG_BYTES: u64 = i32::MAX as u64;
/// A server that takes longer than this to connect or to answer has gone away.
const TIMEOUT: Duration = Duration::from_secs(8);
/// A server needs a moment to notice that a holder's connection has closed.
const CLAIM_TRIES: u32 = 10;
const CLAIM_PAUSE: Duration = Duration::from_millis(30);

/// Opens a `postgres://` URL, or else one of Redis.
pub(crate) fn open(url: &str) -> Result<Arc<dyn Store>, StoreError> {
    let malformed = || {
        let cause = "it is malformed (a password's @, /, ? and # must be percent-encoded)";
        ServerError::Refused(cause.into()).at("the store's URL")
    };
    let url = Url::parse(url).map_err(|_| malformed())?;
    // Here the password would be taken for a host, port or database, and shown in messages.
    if url.path().contains('@') || url.fragment().is_some_and(|text| text.contains('@')) {
        return Err(malformed());
    }
    let host = &url[url::Position::BeforeHost..url::Position::AfterPath];
    let place = format!("{}://{host}", url.scheme());
    let refused = |error: ServerError| error.at(&place);
    let server: Arc<dyn Server> = match url.scheme().starts_with("postgres") {
        true => Arc::new(postgres::Postgres::new(url).map_err(refused)?),
        false => Arc::new(redis::Redis::new(url).map_err(refused)?),
    };
    let remote = Remote { server, place };
    Ok(Arc::new(LeasedStore { remote, session: Mutex::default() }))
}

/// The process's TLS provider, which this sets unless the application has.
#[allow(deprecated, reason = "ring builds in a fraction of aws-lc's time")]
fn tls_provider() -> Arc<CryptoProvider> {
    let _ = rustls::crypto::ring::default_provider().install_default();
    CryptoProvider::get_default().expect("one was just installed").clone()
}

/// The server's clock in microseconds when a lease was granted.
type Epoch = i64;

#[async_trait]
trait Server: Send + Sync {
    async fn connect(&self) -> Result<Box<dyn Session>, ServerError>;
}

/// One connection. Each call is atomic, and `None` or `false` means that its condition failed.
#[async_trait]
trait Session: Send {
    /// Leases a run, creating it if need be, unless it is held.
    async fn claim(&mut self, id: &RunId) -> Result<Option<Epoch>, ServerError>;
    /// Moves a lease to this connection, unless a later one was granted.
    async fn reclaim(&mut self, id: &RunId, epoch: Epoch) -> Result<bool, ServerError>;
    async fn renew(&mut self, id: &RunId, epoch: Epoch) -> Result<Option<Renewal>, ServerError>;
    async fn release(&mut self, id: &RunId, epoch: Epoch) -> Result<(), ServerError>;
    /// Writes at byte `start`, which is the log's end or else 0, to replace it. Safe to repeat.
    async fn write(&mut self, to: Target<'_>, start: u64, lines: &str)
    -> Result<bool, ServerError>;
    /// The length of each log that was ever written, by its name.
    async fn lengths(&mut self, id: &RunId) -> Result<HashMap<String, u64>, ServerError>;
    /// Reads a range that is not empty, and ends within [`MAX_LOG_BYTES`].
    async fn read(
        &mut self,
        id: &RunId,
        log: Log,
        bytes: Range<u64>,
    ) -> Result<Option<Vec<u8>>, ServerError>;
    /// Each run's id, whether it is held, and its summary.
    async fn list(&mut self) -> Result<Vec<(String, bool, Vec<u8>)>, ServerError>;
    /// `None` if there is no such run, and `Some(false)` if it is held.
    async fn remove(&mut self, id: &RunId) -> Result<Option<bool>, ServerError>;
    async fn request_stop(&mut self, id: &RunId) -> Result<bool, ServerError>;
}

/// A log, with the lease that allows writing it.
#[derive(Clone, Copy)]
struct Target<'a> {
    id: &'a RunId,
    epoch: Epoch,
    log: Log,
}

enum ServerError {
    Unavailable(String),
    Refused(String),
}

impl ServerError {
    fn at(self, place: &str) -> StoreError {
        let place = place.to_owned();
        match self {
            Self::Unavailable(cause) => StoreError::Unavailable { place, cause },
            Self::Refused(cause) => StoreError::Refused { place, cause },
        }
    }
}

#[derive(Clone)]
struct Remote {
    server: Arc<dyn Server>,
    /// The URL without credentials.
    place: String,
}

impl Remote {
    async fn connect(&self) -> Result<Box<dyn Session>, StoreError> {
        self.ask(self.server.connect()).await
    }

    async fn ask<T>(
        &self,
        call: impl Future<Output = Result<T, ServerError>>,
    ) -> Result<T, StoreError> {
        let silence = |_| Err(ServerError::Unavailable(format!("no answer in {TIMEOUT:?}")));
        let answer = tokio::time::timeout(TIMEOUT, call).await;
        answer.unwrap_or_else(silence).map_err(|error| error.at(&self.place))
    }

    fn text(&self, bytes: Vec<u8>) -> Result<String, StoreError> {
        String::from_utf8(bytes)
            .map_err(|error| ServerError::Refused(error.to_string()).at(&self.place))
    }
}

struct LeasedStore {
    remote: Remote,
    /// The readers' connection. It is taken out for each call, and kept only if that succeeds.
    session: Mutex<Option<Box<dyn Session>>>,
}

impl LeasedStore {
    async fn session(&self) -> Result<Box<dyn Session>, StoreError> {
        let idle = self.session.lock().take();
        match idle {
            Some(session) => Ok(session),
            None => self.remote.connect().await,
        }
    }
}

#[async_trait]
impl Store for LeasedStore {
    async fn hold(&self, id: &RunId) -> Result<Box<dyn Hold>, StoreError> {
        let mut session = self.remote.connect().await?;
        for _ in 0..CLAIM_TRIES {
            if let Some(epoch) = self.remote.ask(session.claim(id)).await? {
                let hold = hold::Lease::begin(self.remote.clone(), session, id.clone(), epoch);
                return Ok(Box::new(hold.await?));
            }
            tokio::time::sleep(CLAIM_PAUSE).await;
        }
        Err(StoreError::Held(id.clone()))
    }

    async fn read(&self, id: &RunId, log: Log, from: u64) -> Result<String, StoreError> {
        self.read_range(id, log, from..u64::MAX).await
    }

    async fn read_range(
        &self,
        id: &RunId,
        log: Log,
        bytes: Range<u64>,
    ) -> Result<String, StoreError> {
        let bytes = bytes.start..bytes.end.min(MAX_LOG_BYTES);
        if bytes.is_empty() {
            return Ok(String::new());
        }
        let mut session = self.session().await?;
        let bytes = self.remote.ask(session.read(id, log, bytes)).await?;
        self.session.lock().replace(session);
        let mut bytes = bytes.ok_or_else(|| StoreError::NotFound(id.clone()))?;
        bytes.truncate(whole_lines(&bytes));
        self.remote.text(bytes)
    }

    async fn list(&self) -> Result<Vec<Listing>, StoreError> {
        let mut session = self.session().await?;
        let mut rows = self.remote.ask(session.list()).await?;
        self.session.lock().replace(session);
        rows.sort();
        let mut listings = Vec::new();
        for (id, held, summary) in rows {
            if let Ok(id) = id.parse() {
                listings.push(Listing { id, held, summary: self.remote.text(summary)? });
            }
        }
        Ok(listings)
    }

    async fn remove(&self, id: &RunId) -> Result<(), StoreError> {
        let mut session = self.session().await?;
        let removed = self.remote.ask(session.remove(id)).await?;
        self.session.lock().replace(session);
        match removed {
            Some(true) => Ok(()),
            Some(false) => Err(StoreError::Held(id.clone())),
            None => Err(StoreError::NotFound(id.clone())),
        }
    }

    async fn request_stop(&self, id: &RunId) -> Result<(), StoreError> {
        let mut session = self.session().await?;
        let found = self.remote.ask(session.request_stop(id)).await?;
        self.session.lock().replace(session);
        found.then_some(()).ok_or_else(|| StoreError::NotFound(id.clone()))
    }
}
