//! Several runs on one pacer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::task::Wake;
use std::time::{Duration, Instant};

use fanout_limits::*;

use crate::job::{DEMAND, USAGE, throttled_for};

#[derive(Default)]
struct Wakes(AtomicU32);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

/// A member. Its times are milliseconds since it began.
struct Run(Member, Arc<Wakes>);

impl Run {
    fn join(pacer: &SharedPacer, limits: StatedLimits, began: Instant) -> Self {
        let (config, wakes) =
            (PacerConfig { limits, ..Default::default() }, Arc::<Wakes>::default());
        Self(pacer.join(config, began, wakes.clone().into()), wakes)
    }

    fn send(&mut self, now: u64) -> Result<SentCall, Wait> {
        self.0.try_send(Micros::millis(now), DEMAND, &Retries::default())
    }

    fn reply(&mut self, now: u64, call: SentCall) {
        self.0.on_replied(Micros::millis(now), &call, USAGE, None, &Retries::default());
    }

    fn fail(&mut self, now: u64, call: SentCall, error: &CallError) {
        let (now, never) = (Micros::millis(now), Micros::NEVER);
        let failure = Failure {
            now,
            call: &call,
            error,
            deadline: never,
            patience: never,
            is_charged: false,
            jitter: &|| 1.0,
        };
        self.0.on_failed(failure, &mut Retries::default());
    }

    fn wakes(&self) -> u32 {
        self.1.0.load(Ordering::SeqCst)
    }
}

fn runs<const N: usize>(limits: StatedLimits) -> [Run; N] {
    let (pacer, began) = (SharedPacer::default(), Instant::now());
    std::array::from_fn(|_| Run::join(&pacer, limits, began))
}

fn at_once(calls: u32) -> StatedLimits {
    StatedLimits { max_in_flight: Some(calls), ..StatedLimits::default() }
}

fn per_minute(requests: u64) -> StatedLimits {
    let per_minute = PerDimension { requests: Some(requests), ..PerDimension::default() };
    StatedLimits { per_minute, ..StatedLimits::default() }
}

#[test]
fn room_that_comes_free_wakes_the_run_that_has_waited_longest() {
    let [mut a, mut b] = runs(at_once(1));
    let call = a.send(0).unwrap();
    assert_eq!(b.send(0).unwrap_err(), Wait { until: Micros::NEVER, reason: WaitReason::InFlight });
    assert!(!b.0.is_woken());
    a.reply(500, call);
    assert!(b.0.is_woken() && b.wakes() == 1);
    assert!(a.send(500).is_err(), "it is the other's turn");
    let call = b.send(500).unwrap();
    b.reply(900, call);
    assert!(a.0.is_woken() && a.send(900).is_ok());
}

#[test]
fn a_dropped_run_leaves_nothing_in_flight() {
    let [mut a, mut b] = runs(at_once(2));
    assert!(a.send(0).is_ok() && a.send(0).is_ok() && a.send(0).is_err() && b.send(0).is_err());
    drop(a);
    assert_eq!(b.wakes(), 1);
    assert!(b.send(0).is_ok() && b.send(0).is_ok() && b.send(0).is_err());
}

#[test]
fn a_run_that_withdraws_or_stalls_loses_its_turn() {
    for withdraws in [true, false] {
        let [mut a, mut b] = runs(at_once(1));
        let call = a.send(0).unwrap();
        b.send(0).unwrap_err();
        a.reply(500, call);
        assert_eq!(a.send(500).unwrap_err().until, Micros::millis(1500));
        if withdraws {
            b.0.withdraw(Micros::millis(600));
        }
        assert_eq!((a.0.is_woken(), a.send(1499).is_ok()), (withdraws, withdraws));
        assert_eq!(a.send(1500).is_ok(), !withdraws);
    }
}

#[test]
fn a_cancelled_probe_neither_ends_an_outage_nor_blocks_the_next() {
    for is_dropped in [true, false] {
        let [mut a, mut b] = runs(StatedLimits::default());
        let call = a.send(0).unwrap();
        a.fail(50, call, &CallError::new(ErrorKind::Unavailable, 503));
        let probe = a.send(1000).unwrap();
        let probing = Wait { until: Micros::NEVER, reason: WaitReason::Outage };
        assert_eq!(b.send(1000).unwrap_err(), probing);
        match is_dropped {
            true => drop(a),
            false => a.fail(1100, probe, &CallError::new(ErrorKind::Aborted, 0)),
        }
        assert!(b.send(2000).is_ok());
        assert_eq!(b.send(3000).unwrap_err(), probing);
    }
}

#[test]
fn a_hint_reaches_each_run_in_its_own_time() {
    let (pacer, began) = (SharedPacer::default(), Instant::now());
    let join =
        |after| Run::join(&pacer, StatedLimits::default(), began + Duration::from_secs(after));
    let (mut first, later, earlier) = (join(10), join(15), join(0));
    let call = first.send(6000).unwrap();
    first.fail(6000, call, &throttled_for(30));
    for (mut run, now, until) in [(later, 1000, 31), (earlier, 16_000, 46)] {
        assert_eq!(run.send(now).unwrap_err().until, Micros::secs(until));
        let suspends =
            |deadline| run.0.suspension(Micros::millis(now), Micros::secs(deadline)).is_some();
        assert!(suspends(until) && !suspends(until + 1));
    }
}

#[test]
fn the_strictest_stated_limit_applies_while_its_run_lasts() {
    let (pacer, began) = (SharedPacer::default(), Instant::now());
    let mut loose = Run::join(&pacer, per_minute(100), began);
    (0..3).for_each(|_| _ = loose.send(0).unwrap());
    let strict = Run::join(&pacer, per_minute(3), began);
    assert_eq!(loose.send(0).unwrap_err().reason, WaitReason::Limit(Dimension::Requests));
    drop(strict);
    assert!(loose.0.is_woken() && loose.send(1000).is_ok());
}

#[test]
fn a_later_run_inherits_used_quota_but_not_an_outage() {
    let (pacer, began) = (SharedPacer::default(), Instant::now());
    let mut first = Run::join(&pacer, per_minute(4), began);
    let [a, b, refused] = [0; 3].map(|now| first.send(now).unwrap());
    first.fail(50, refused, &CallError { kind: ErrorKind::Unavailable, ..throttled_for(3600) });
    [a, b].into_iter().for_each(|call| first.reply(1000, call));
    drop(first);
    let mut second = Run::join(&pacer, per_minute(4), began + Duration::from_secs(2));
    assert!(second.send(0).is_ok() && second.send(0).is_ok());
    assert_eq!(second.send(0).unwrap_err().reason, WaitReason::Limit(Dimension::Requests));
}

#[test]
fn a_registry_shares_by_identity_and_forgets_what_is_unused() {
    let (registry, began) = (PacerRegistry::default(), Instant::now());
    // Under one request a minute, only the first call on a pacer can go.
    let is_unused = |key: &str, model: &str, asked_after| {
        let pacer = registry.get((key, model), began + Duration::from_secs(asked_after));
        assert!(!format!("{pacer:?}").contains(key));
        Run::join(&pacer, per_minute(1), began).send(0).is_ok()
    };
    assert!(is_unused("key-1", "small", 0) && !is_unused("key-1", "small", 599));
    assert!(is_unused("key-2", "small", 0) && is_unused("key-1", "large", 0));
    let _in_use = registry.get(("key-2", "small"), began);
    assert!(is_unused("key-1", "small", 600) && !is_unused("key-2", "small", 600));
}
