//! Runs in Redis, one string for each log. The logic is in `store.lua`.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::LazyLock;

use async_trait::async_trait;
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, FromRedisValue, IntoConnectionInfo, ProtocolVersion, RedisError,
    Script, ToRedisArgs,
};
use url::Url;

use super::{Epoch, LEASE, Server, ServerError, Session, Target};
use crate::{Log, Renewal, RunId};

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("store.lua")));

pub(super) struct Redis(Client);

impl Redis {
    pub(super) fn new(url: Url) -> Result<Self, ServerError> {
        // The client builds its TLS configuration from the process's provider.
        super::tls_provider();
        let info = url.as_str().into_connection_info()?;
        // Only in RESP3 can a connection that has subscribed still send commands.
        let settings = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        Ok(Self(Client::open(info.set_redis_settings(settings))?))
    }
}

#[async_trait]
impl Server for Redis {
    async fn connect(&self) -> Result<Box<dyn Session>, ServerError> {
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let connection = self.0.get_multiplexed_async_connection_with_config(&config).await?;
        Ok(Box::new(Connection(connection)))
    }
}

struct Connection(MultiplexedConnection);

impl Connection {
    async fn call<T: FromRedisValue>(
        &mut self,
        name: &str,
        id: &str,
        arguments: impl ToRedisArgs,
    ) -> Result<T, ServerError> {
        let mut invocation = SCRIPT.arg((name, LEASE.as_micros() as u64, id));
        Ok(invocation.arg(arguments).invoke_async(&mut self.0).await?)
    }

    /// Subscribes to a new channel, by which the script can tell that this connection is open.
    async fn new_channel(&mut self) -> Result<String, ServerError> {
        let channel = format!("fanout:v1:holder:{:x}", RandomState::new().hash_one(()));
        redis::cmd("SUBSCRIBE").arg(&channel).exec_async(&mut self.0).await?;
        Ok(channel)
    }
}

#[async_trait]
impl Session for Connection {
    async fn claim(&mut self, id: &RunId) -> Result<Option<Epoch>, ServerError> {
        let channel = self.new_channel().await?;
        self.call("claim", id.as_str(), channel).await
    }

    async fn reclaim(&mut self, id: &RunId, epoch: Epoch) -> Result<bool, ServerError> {
        let channel = self.new_channel().await?;
        self.call("reclaim", id.as_str(), (epoch, channel)).await
    }

    async fn renew(&mut self, id: &RunId, epoch: Epoch) -> Result<Option<Renewal>, ServerError> {
        let stop: Option<bool> = self.call("renew", id.as_str(), epoch).await?;
        Ok(stop.map(|stop_requested| Renewal { stop_requested }))
    }

    async fn release(&mut self, id: &RunId, epoch: Epoch) -> Result<(), ServerError> {
        self.call("release", id.as_str(), epoch).await
    }

    async fn write(
        &mut self,
        to: Target<'_>,
        start: u64,
        lines: &str,
    ) -> Result<bool, ServerError> {
        self.call("write", to.id.as_str(), (to.epoch, to.log.to_string(), start, lines)).await
    }

    async fn lengths(&mut self, id: &RunId) -> Result<HashMap<String, u64>, ServerError> {
        self.call("lengths", id.as_str(), None::<&str>).await
    }

    async fn read(
        &mut self,
        id: &RunId,
        log: Log,
        bytes: Range<u64>,
    ) -> Result<Option<Vec<u8>>, ServerError> {
        self.call("read", id.as_str(), (log.to_string(), bytes.start, bytes.end - 1)).await
    }

    async fn list(&mut self) -> Result<Vec<(String, bool, Vec<u8>)>, ServerError> {
        self.call("list", "", Log::Summary.to_string()).await
    }

    async fn remove(&mut self, id: &RunId) -> Result<Option<bool>, ServerError> {
        self.call("remove", id.as_str(), None::<&str>).await
    }

    async fn request_stop(&mut self, id: &RunId) -> Result<bool, ServerError> {
        self.call("request_stop", id.as_str(), None::<&str>).await
    }
}

impl From<RedisError> for ServerError {
    fn from(error: RedisError) -> Self {
        // A server that is starting, busy, or was demoted to a replica in a failover.
        let is_transient =
            matches!(error.code(), Some("LOADING" | "BUSY" | "READONLY" | "MASTERDOWN"));
        if is_transient || error.is_io_error() || error.is_connection_dropped() {
            Self::Unavailable(error.to_string())
        } else {
            Self::Refused(error.to_string())
        }
    }
}
