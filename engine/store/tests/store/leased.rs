//! Leases, restarts and TLS, on real servers.

use std::sync::Arc;
use std::time::Duration;

use fanout_store::{Listing, Log, Store, StoreError, open};
use fanout_testkit::store_server::{Kind, PASSWORD, Server};

use crate::conformance::{id, journal};

macro_rules! on_server {
    ($module:ident, $kind:expr, $needs:meta) => {
        mod $module {
            use super::*;

            conformance!(place($kind).await, $needs);
            on_server!($kind, $needs:
                a_holder_carries_on_after_a_restart,
                a_holder_that_was_replaced_while_away_cannot_write,
                a_silent_holder_loses_its_lease_and_cannot_write,
                of_many_claims_at_once_one_wins,
                a_wrong_password_is_final_and_not_shown,
                an_unknown_certificate_is_refused,
                a_run_in_the_first_layout_is_read_and_continued
            );
        }
    };
    ($kind:expr, $needs:meta: $($case:ident),*) => {$(
        #[tokio::test]
        #[$needs]
        async fn $case() {
            super::$case($kind).await;
        }
    )*};
}

on_server!(postgres, Kind::Postgres, ignore = "needs PostgreSQL, which .ci/run installs");
on_server!(redis, Kind::Redis, ignore = "needs Redis, which .ci/run installs");

async fn place(kind: Kind) -> (Server, Arc<dyn Store>) {
    let server = Server::start(kind).await;
    let store = open(&server.url()).unwrap();
    (server, store)
}

/// The scripts hold what the first release stored. They must never change.
async fn a_run_in_the_first_layout_is_read_and_continued(kind: Kind) {
    let (server, store) = place(kind).await;
    server.load(match kind {
        Kind::Postgres => include_str!("layout-1.sql"),
        Kind::Redis => include_str!("layout-1.redis"),
    });
    let listing = Listing { id: id("old"), held: false, summary: "done\n".into() };
    assert_eq!(store.list().await.unwrap(), [listing]);
    assert_eq!(store.read(&id("old"), Log::Transcript(7), 0).await.unwrap(), "said\n");
    store.hold(&id("old")).await.unwrap().append(Log::Journal, "three\n").await.unwrap();
    assert_eq!(journal(&*store, "old").await, "one\ntwo\nthree\n");
}

async fn a_holder_carries_on_after_a_restart(kind: Kind) {
    let (mut server, store) = place(kind).await;
    let mut hold = store.hold(&id("a")).await.unwrap();
    hold.append(Log::Journal, "before\n").await.unwrap();

    server.crash();
    for _ in 0..2 {
        assert!(hold.append(Log::Journal, "after\n").await.unwrap_err().is_passing());
    }
    server.restart().await;
    hold.append(Log::Journal, "after\n").await.unwrap();

    assert_eq!(journal(&*store, "a").await, "before\nafter\n");
    assert!(matches!(store.hold(&id("a")).await, Err(StoreError::Held(_))));
}

async fn a_holder_that_was_replaced_while_away_cannot_write(kind: Kind) {
    let (mut server, store) = place(kind).await;
    let mut old = store.hold(&id("a")).await.unwrap();
    server.restart().await;
    let mut new = store.hold(&id("a")).await.unwrap();
    new.append(Log::Journal, "new\n").await.unwrap();
    new.release().await.unwrap();

    assert!(old.append(Log::Journal, "old\n").await.is_err());
    assert!(matches!(old.append(Log::Journal, "old\n").await, Err(StoreError::HoldLost(_))));
    assert_eq!(journal(&*store, "a").await, "new\n");
}

async fn a_silent_holder_loses_its_lease_and_cannot_write(kind: Kind) {
    let (_server, store) = place(kind).await;
    let mut silent = store.hold(&id("silent")).await.unwrap();
    let mut renewing = store.hold(&id("renewing")).await.unwrap();
    for _ in 0..11 {
        tokio::time::sleep(Duration::from_secs(1)).await;
        renewing.renew().await.unwrap();
    }

    assert!(matches!(store.hold(&id("renewing")).await, Err(StoreError::Held(_))));
    let _new = store.hold(&id("silent")).await.unwrap();
    assert!(matches!(silent.append(Log::Journal, "old\n").await, Err(StoreError::HoldLost(_))));
    assert!(matches!(silent.renew().await, Err(StoreError::HoldLost(_))));
    assert_eq!(journal(&*store, "silent").await, "");
}

async fn of_many_claims_at_once_one_wins(kind: Kind) {
    let (_server, store) = place(kind).await;
    let claim = |store: Arc<dyn Store>| async move { store.hold(&id("a")).await };
    let claims = tokio::task::JoinSet::from_iter((0..8).map(|_| claim(store.clone())));
    assert_eq!(claims.join_all().await.iter().filter(|claim| claim.is_ok()).count(), 1);
}

async fn a_wrong_password_is_final_and_not_shown(kind: Kind) {
    let server = Server::start(kind).await;
    let store = open(&server.url().replace(PASSWORD, "FAKE-wrong")).unwrap();
    let error = store.list().await.unwrap_err();
    assert!(!error.is_passing(), "{error}");
    assert!(!format!("{error} {error:?}").contains("FAKE"), "{error}");
}

async fn an_unknown_certificate_is_refused(kind: Kind) {
    let server = Server::start(kind).await;
    let error = open(&server.tls_url()).unwrap().list().await.unwrap_err();
    assert!(error.to_string().contains("certificate"), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL, which .ci/run installs"]
async fn postgres_speaks_tls_as_libpq_does() {
    let server = Server::start(Kind::Postgres).await;
    let trusting = format!("{}&sslrootcert={}", server.tls_url(), server.certificate().display());
    for url in [trusting, format!("{}?sslmode=require", server.url())] {
        assert_eq!(open(&url).unwrap().list().await.unwrap(), []);
    }
}

#[test]
fn a_password_that_breaks_the_url_is_not_shown() {
    for url in ["redis://:FAKE/1@host", "postgres://user:12/FAKE@host", "redis://u:12#FAKE@host"] {
        let message = open(url).err().unwrap().to_string();
        assert!(message.contains("percent-encoded") && !message.contains("FAKE"), "{message}");
    }
}
