//! Runs in one process that share a pacer.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use fanout_core::{Concurrency, Micros, StatedLimits, Summary, random};
use fanout_live::config::{Environment, Layer, Place};
use fanout_live::*;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use crate::harness::{CALL_TIME, error, say, workers};

/// A server that takes two calls at once, as its user has stated, and refuses more.
struct Narrow {
    places: Semaphore,
    refused: AtomicU32,
    pacer: Option<SharedPacer>,
}

impl Narrow {
    fn new(pacer: Option<SharedPacer>) -> Arc<Self> {
        Arc::new(Self { places: Semaphore::new(2), refused: AtomicU32::new(0), pacer })
    }
}

#[async_trait]
impl Executor for Narrow {
    fn model(&self, _: Option<&str>) -> Result<ModelProfile, AnyError> {
        let mut profile = ModelProfile::named("narrow");
        profile.spec.limits = StatedLimits { max_in_flight: Some(2), ..Default::default() };
        Ok(profile)
    }

    fn pacer(&self, _: &str) -> Option<SharedPacer> {
        self.pacer.clone()
    }

    async fn call(&self, call: Call<'_>, progress: &Progress) -> Reply {
        if call.prompt().contains("come back tomorrow") {
            let retry_after = Some(Micros::secs(86_400));
            return Reply::failed(CallError {
                retry_after,
                ..CallError::new(ErrorKind::Throttled, 429)
            });
        }
        let Ok(_place) = self.places.try_acquire() else {
            self.refused.fetch_add(1, SeqCst);
            return error(ErrorKind::Throttled);
        };
        tokio::select! {
            () = sleep(CALL_TIME) => say("done"),
            () = progress.aborted() => error(ErrorKind::Aborted),
        }
    }
}

async fn work(run: Run<'_>, agents: usize) -> Summary {
    run.execute(serde_json::from_value(workers(agents)).unwrap()).await.unwrap().summary
}

#[tokio::test(start_paused = true)]
async fn two_runs_keep_to_one_limit_and_take_turns() {
    let server = Narrow::new(Some(SharedPacer::default()));
    let late = async {
        sleep(Duration::from_millis(2500)).await;
        work(Run::new(server.clone()), 10).await
    };
    let (long, short) = tokio::join!(work(Run::new(server.clone()), 50), late);
    assert_eq!((long.agents.done, short.agents.done, server.refused.load(SeqCst)), (50, 10, 0));
    // No place is ever idle, and the short run has one of the two.
    assert_eq!((long.elapsed, short.elapsed), (Micros::secs(30), Micros::millis(10_500)));
}

#[tokio::test(start_paused = true)]
async fn runs_on_an_executor_that_names_no_pacer_do_not_share() {
    let server = Narrow::new(None);
    let (a, b) = tokio::join!(work(Run::new(server.clone()), 4), work(Run::new(server.clone()), 4));
    assert_eq!((a.agents.done, b.agents.done), (4, 4));
    assert!(server.refused.load(SeqCst) > 0);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_dropped_or_cancelled_leaves_its_places_to_the_other() {
    for is_dropped in [true, false] {
        let (server, cancel) =
            (Narrow::new(Some(SharedPacer::default())), CancellationToken::new());
        let first = work(Run::new(server.clone()).cancel_on(cancel.clone()), 50);
        let first = timeout(if is_dropped { CALL_TIME / 2 } else { CALL_TIME * 100 }, first);
        let second = async {
            sleep(CALL_TIME / 4).await;
            work(Run::new(server.clone()), 10).await
        };
        let cancelling = async {
            sleep(CALL_TIME * 3 / 4).await;
            cancel.cancel();
        };
        let (first, second, ()) = tokio::join!(first, second, cancelling);
        let ending = first.ok().map(|summary| summary.stop_reason);
        assert_eq!(ending, (!is_dropped).then_some(StopReason::Cancelled));
        assert_eq!(second.agents.done, 10);
        assert!(second.elapsed < Micros::secs(6), "{}", second.elapsed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_past_the_timeout_suspends_every_run_on_the_key() {
    let server = Narrow::new(Some(SharedPacer::default()));
    let plan = json!({"tasks": [{"id": "a", "goal": "come back tomorrow"}]});
    let refused = Run::new(server.clone()).execute(serde_json::from_value(plan).unwrap());
    let (other, refused) = tokio::join!(work(Run::new(server.clone()), 50), refused);
    for summary in [other, refused.unwrap().summary] {
        assert_eq!((summary.stop_reason, summary.agents.failed), (StopReason::Suspended, 0));
        assert!(summary.elapsed < Micros::secs(5));
    }
}

/// A server with a hidden cap on calls in flight, and an outage.
struct Unsteady {
    places: Semaphore,
    outage: Range<Instant>,
    status: u16,
    pacer: SharedPacer,
}

#[async_trait]
impl Executor for Unsteady {
    fn pacer(&self, _: &str) -> Option<SharedPacer> {
        Some(self.pacer.clone())
    }

    async fn call(&self, _: Call<'_>, _: &Progress) -> Reply {
        let place = self.places.try_acquire();
        let (time, reply) = match (self.outage.contains(&Instant::now()), self.status, &place) {
            (true, 503, _) => (CALL_TIME / 20, error(ErrorKind::Unavailable)),
            (true, ..) => (CALL_TIME / 20, error(ErrorKind::Server)),
            (false, _, Err(_)) => (CALL_TIME / 20, error(ErrorKind::Throttled)),
            (false, _, Ok(_)) => (CALL_TIME, say("done")),
        };
        sleep(time).await;
        reply
    }
}

#[tokio::test(start_paused = true)]
async fn whatever_other_runs_do_a_run_that_is_left_alone_finishes() {
    for seed in 0..40 {
        let mut draws = random::stream(seed, 0, 0, 0);
        let mut time = || CALL_TIME.mul_f64(20.0 * draws.unit());
        let outage = Instant::now() + CALL_TIME * 2 + time();
        let server = Arc::new(Unsteady {
            places: Semaphore::new(1 + seed as usize % 5),
            outage: outage..outage + time(),
            status: if seed % 2 == 0 { 500 } else { 503 },
            pacer: SharedPacer::default(),
        });
        let run = async |starts, concurrency, tokens, is_dropped_after| {
            sleep(starts).await;
            let mut config = Config::default();
            (config.engine.concurrency, config.engine.budget.tokens) = (concurrency, tokens);
            timeout(is_dropped_after, work(Run::new(server.clone()).config(config), 20)).await
        };
        let long_enough = CALL_TIME * 300;
        let (plain, on_a_budget, _) = tokio::join!(
            run(Duration::ZERO, Concurrency::Auto, None, long_enough),
            run(time(), Concurrency::Fixed(4), Some(10_000), long_enough),
            run(time(), Concurrency::Fixed(10), None, time()),
        );
        let done = [plain, on_a_budget].map(|summary| summary.map(|it| it.agents.done).ok());
        assert_eq!(done, [Some(20); 2], "seed {seed}");
    }
}

#[test]
fn providers_share_a_pacer_for_one_server_key_and_model() {
    let pacer = |url: &str, key: &str, model: &str| {
        let variables = [("OPENAI_API_KEY".into(), key.into())].into();
        let environment = Environment { variables, ..Environment::default() };
        let flags = Layer { base_url: Some(Place(url.into())), ..Layer::default() };
        let providers =
            Providers::new(&Config::default().load(&environment, flags).unwrap(), &environment);
        providers.pacer(&providers.model(Some(model)).unwrap().spec.name).unwrap()
    };
    let first = pacer("http://127.0.0.1:1", "key-1", "small");
    assert_eq!(first, pacer("http://127.0.0.1:1/v1/", "key-1", "small:high"));
    assert_ne!(first, pacer("http://127.0.0.1:1", "key-2", "small"));
    assert_ne!(first, pacer("http://127.0.0.1:1", "key-1", "large"));
    assert_ne!(first, pacer("http://127.0.0.1:2", "key-1", "small"));
    assert_ne!(first, pacer("http://127.0.0.1:1/team/v1", "key-1", "small"));
}
