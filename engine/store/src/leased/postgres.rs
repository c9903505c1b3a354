//! Runs in two PostgreSQL tables. Every call is one statement.

use std::collections::HashMap;
use std::error::Error as _;
use std::ops::Range;

use async_trait::async_trait;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

use super::{Epoch, LEASE, Server, ServerError, Session, Target, postgres_tls};
use crate::{Log, Renewal, RunId};

/// Whether the row `run` is held: its lease has time left, and its holder is still connected.
const HELD: &str = "(run.lease_until > now() \
    AND EXISTS (SELECT FROM pg_stat_get_activity(run.holder_pid)))";

pub(super) struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Postgres {
    pub(super) fn new(mut url: Url) -> Result<Self, ServerError> {
        let tls = postgres_tls::take_options(&mut url).map_err(ServerError::Refused)?;
        let mut config: Config =
            url.as_str().parse().map_err(|e| ServerError::Refused(cause(&e)))?;
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        Ok(Self { config, tls })
    }
}

#[async_trait]
impl Server for Postgres {
    async fn connect(&self) -> Result<Box<dyn Session>, ServerError> {
        let (client, connection) = self.config.connect(self.tls.clone()).await?;
        // The task ends with the client, and its failure shows in the client's next call.
        tokio::spawn(connection);
        // Asking first lets a user who may not create tables use those that exist.
        let ready = client.query_typed("SELECT to_regclass('fanout_v1_logs') IS NOT NULL", &[]);
        if !ready.await?.iter().any(|row| row.get(0)) {
            client.batch_execute(include_str!("schema.sql")).await?;
        }
        Ok(Box::new(Connection(client)))
    }
}

struct Connection(Client);

impl Connection {
    /// Runs a statement whose `$1` is the run's id, and gives its first row.
    async fn on_run(
        &self,
        statement: &str,
        id: &RunId,
        others: &[(&(dyn ToSql + Sync), Type)],
    ) -> Result<Option<Row>, ServerError> {
        let id = id.as_str();
        let parameters = [&[(&id as _, Type::TEXT)], others].concat();
        Ok(self.0.query_typed(statement, &parameters).await?.into_iter().next())
    }
}

fn lease_end() -> String {
    format!("now() + interval '{} ms'", LEASE.as_millis())
}

#[async_trait]
impl Session for Connection {
    async fn claim(&mut self, id: &RunId) -> Result<Option<Epoch>, ServerError> {
        // A rival's claim that commits while this one waits for the row is too new to show in
        // HELD's view of the connections, so the row must also be as this statement first saw it.
        let statement = format!(
            "INSERT INTO fanout_v1_runs AS run
             VALUES ($1, (extract(epoch FROM now()) * 1e6)::bigint, pg_backend_pid(), {})
             ON CONFLICT (id) DO UPDATE
             SET epoch = greatest(excluded.epoch, run.epoch + 1), stop_requested = false,
                 holder_pid = excluded.holder_pid, lease_until = excluded.lease_until
             WHERE NOT {HELD} AND run.epoch = (SELECT epoch FROM fanout_v1_runs WHERE id = $1)
             RETURNING epoch",
            lease_end()
        );
        Ok(self.on_run(&statement, id, &[]).await?.map(|row| row.get(0)))
    }

    async fn reclaim(&mut self, id: &RunId, epoch: Epoch) -> Result<bool, ServerError> {
        let statement = format!(
            "INSERT INTO fanout_v1_runs AS run VALUES ($1, $2, pg_backend_pid(), {})
             ON CONFLICT (id) DO UPDATE
             SET epoch = $2, holder_pid = excluded.holder_pid, lease_until = excluded.lease_until
             WHERE run.epoch <= $2 RETURNING id",
            lease_end()
        );
        Ok(self.on_run(&statement, id, &[(&epoch, Type::INT8)]).await?.is_some())
    }

    async fn renew(&mut self, id: &RunId, epoch: Epoch) -> Result<Option<Renewal>, ServerError> {
        let statement = format!(
            "UPDATE fanout_v1_runs SET holder_pid = pg_backend_pid(), lease_until = {}
             WHERE id = $1 AND epoch = $2 RETURNING stop_requested",
            lease_end()
        );
        let row = self.on_run(&statement, id, &[(&epoch, Type::INT8)]).await?;
        Ok(row.map(|row| Renewal { stop_requested: row.get(0) }))
    }

    async fn release(&mut self, id: &RunId, epoch: Epoch) -> Result<(), ServerError> {
        let statement =
            "UPDATE fanout_v1_runs SET lease_until = '-infinity' WHERE id = $1 AND epoch = $2";
        self.on_run(statement, id, &[(&epoch, Type::INT8)]).await.map(drop)
    }

    async fn write(
        &mut self,
        to: Target<'_>,
        start: u64,
        lines: &str,
    ) -> Result<bool, ServerError> {
        // Only the journal waits for the server's disk.
        let statement = "
            WITH held AS (SELECT id FROM fanout_v1_runs WHERE id = $1 AND epoch = $2 FOR SHARE),
                 replaced AS (DELETE FROM fanout_v1_logs USING held
                              WHERE run = id AND log = $3 AND start > $4)
            INSERT INTO fanout_v1_logs SELECT id, $3, $4, $5 FROM held
            ON CONFLICT (run, log, start) DO UPDATE SET lines = excluded.lines
            RETURNING CASE WHEN log <> 'journal' THEN set_config('synchronous_commit', 'off', true) END";
        let (log, start, lines) = (to.log.to_string(), start as i64, lines.as_bytes());
        let values = [
            (&to.epoch as _, Type::INT8),
            (&log as _, Type::TEXT),
            (&start as _, Type::INT8),
            (&lines as _, Type::BYTEA),
        ];
        Ok(self.on_run(statement, to.id, &values).await?.is_some())
    }

    async fn lengths(&mut self, id: &RunId) -> Result<HashMap<String, u64>, ServerError> {
        let statement = "SELECT log, max(start + length(lines)) FROM fanout_v1_logs WHERE run = $1 GROUP BY log";
        let rows = self.0.query_typed(statement, &[(&id.as_str(), Type::TEXT)]).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get::<_, i64>(1) as u64)).collect())
    }

    async fn read(
        &mut self,
        id: &RunId,
        log: Log,
        bytes: Range<u64>,
    ) -> Result<Option<Vec<u8>>, ServerError> {
        let statement = "
            SELECT (SELECT string_agg(substr(lines, greatest($3 - start, 0)::int + 1,
                                             ($4 - greatest($3, start))::int), '' ORDER BY start)
                    FROM fanout_v1_logs
                    WHERE run = $1 AND log = $2 AND start < $4 AND start + length(lines) > $3)
            FROM fanout_v1_runs WHERE id = $1";
        let (log, from, to) = (log.to_string(), bytes.start as i64, bytes.end as i64);
        let values = [(&log as _, Type::TEXT), (&from as _, Type::INT8), (&to as _, Type::INT8)];
        let row = self.on_run(statement, id, &values).await?;
        Ok(row.map(|row| row.get::<_, Option<_>>(0).unwrap_or_default()))
    }

    async fn list(&mut self) -> Result<Vec<(String, bool, Vec<u8>)>, ServerError> {
        let statement = format!(
            "SELECT id, {HELD}, (SELECT coalesce(string_agg(lines, '' ORDER BY start), '')
                                 FROM fanout_v1_logs logs WHERE logs.run = id AND log = $1)
             FROM fanout_v1_runs run"
        );
        let summary = Log::Summary.to_string();
        let rows = self.0.query_typed(&statement, &[(&summary, Type::TEXT)]).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1), row.get(2))).collect())
    }

    async fn remove(&mut self, id: &RunId) -> Result<Option<bool>, ServerError> {
        let statement = format!(
            "WITH removed AS (DELETE FROM fanout_v1_runs run
                              WHERE id = $1 AND NOT {HELD} RETURNING id)
             SELECT EXISTS (SELECT FROM removed) FROM fanout_v1_runs WHERE id = $1"
        );
        Ok(self.on_run(&statement, id, &[]).await?.map(|row| row.get(0)))
    }

    async fn request_stop(&mut self, id: &RunId) -> Result<bool, ServerError> {
        let statement =
            "UPDATE fanout_v1_runs SET stop_requested = true WHERE id = $1 RETURNING id";
        Ok(self.on_run(statement, id, &[]).await?.is_some())
    }
}

impl From<tokio_postgres::Error> for ServerError {
    fn from(error: tokio_postgres::Error) -> Self {
        let is_transient = match error.code() {
            // Class 08 is a broken connection; class 57, a server that is stopping or starting.
            Some(state) => {
                matches!(&state.code()[..2], "08" | "57")
                    || *state == SqlState::TOO_MANY_CONNECTIONS
            }
            None => error.is_closed() || error.source().is_some_and(|e| e.is::<std::io::Error>()),
        };
        if is_transient { Self::Unavailable(cause(&error)) } else { Self::Refused(cause(&error)) }
    }
}

fn cause(error: &tokio_postgres::Error) -> String {
    error.source().map_or_else(|| error.to_string(), ToString::to_string)
}
