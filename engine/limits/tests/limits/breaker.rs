//! The circuit breaker: cooldowns, probes, and when waiting is given up.

use fanout_limits::ErrorKind::{QuotaMaybeSpent, Unavailable, Unreachable};
use fanout_limits::{CallError, Micros, Recovery};

use crate::job::{Job, failed, gaps, served, throttled_for};

#[test]
fn every_call_obeys_one_calls_hint() {
    let outcome = Job::of(20, 5).run(|it| {
        if it.prompt == Some(0) && it.at == 0.0 { Err(throttled_for(30)) } else { served() }
    });
    assert_eq!((outcome.done, outcome.sent_between(0.01, 30.04)), (20, 0));
}

#[test]
fn a_hint_that_was_not_enough_is_lengthened() {
    let error = CallError { kind: Unavailable, ..throttled_for(2) };
    let outcome = Job::of(1, 1).run(|it| if it.at < 9.0 { Err(error.clone()) } else { served() });
    assert_eq!(gaps(&outcome.times_of(Some(0))), [2050, 2300, 2550, 3050]);
}

#[test]
fn a_hint_past_the_deadline_suspends() {
    let job = Job { deadline: Micros::secs(600), ..Job::of(5, 1) };
    let outcome = job.run(|_| Err(throttled_for(600)));
    let why = "the gateway says to wait 10m 00s, which is past the run's timeout";
    assert_eq!((outcome.stop, outcome.errors), (Some(Recovery::Suspend(why.into())), 1));
}

#[test]
fn an_outage_is_probed_one_call_at_a_time_and_loses_nothing() {
    let outcome = Job::of(40, 10)
        .run(|it| if (1.0..200.0).contains(&it.at) { failed(Unavailable, 503) } else { served() });
    assert_eq!(outcome.done, 40);
    let probes = outcome.requests.iter().map(|it| it.at).filter(|at| (1.5..200.0).contains(at));
    let gaps = gaps(&probes.collect::<Vec<_>>());
    assert_eq!((gaps.iter().min(), gaps.iter().max()), (Some(&550), Some(&10_050)));
}

#[test]
fn ten_minutes_of_outage_suspend() {
    let outcome = Job::of(5, 5).run(|_| failed(Unavailable, 503));
    assert!(matches!(outcome.stop, Some(Recovery::Suspend(_))), "{outcome:?}");
    assert!((600.0..611.0).contains(&outcome.seconds) && outcome.failed.is_empty());
}

#[test]
fn a_server_that_was_never_reached_is_abandoned_after_four_tries() {
    let outcome = Job::of(5, 1).run(|_| failed(Unreachable, 0));
    assert!(matches!(outcome.stop, Some(Recovery::Abandon(_))), "{outcome:?}");
    assert_eq!(outcome.errors, 4);
}

#[test]
fn a_quota_that_may_be_spent_gets_a_minute_to_pass() {
    let spent_until = |end: f64| {
        Job::of(5, 1).run(|it| if it.at < end { failed(QuotaMaybeSpent, 429) } else { served() })
    };
    assert_eq!(spent_until(50.0).done, 5);
    let outcome = spent_until(f64::INFINITY);
    assert_eq!(outcome.stop, Some(Recovery::Suspend("the quota is spent (429)".into())));
    assert_eq!((outcome.errors, outcome.warnings.len()), (8, 1));
}
