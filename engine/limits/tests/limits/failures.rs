//! What follows each kind of failure, once it is known whose it is.

use fanout_limits::ErrorKind::*;
use fanout_limits::{CallError, Micros, Recovery};

use crate::job::{Job, failed, gaps, served};

#[test]
fn a_failure_that_would_repeat_is_not_retried() {
    let too_large = TooLarge { limit: 1, requested: 2 };
    for kind in [too_large, ContextOverflow, Truncated, Declined, Overrun] {
        let outcome = Job::of(1, 1).run(|_| failed(kind, 0));
        assert_eq!((outcome.failed, outcome.errors), (vec![0], 1), "{kind}");
    }
}

#[test]
fn a_spent_quota_suspends_at_once() {
    let outcome = Job::of(5, 1).run(|_| failed(QuotaSpent, 402));
    let suspension = Recovery::Suspend("the quota is spent (402)".into());
    assert_eq!((outcome.stop, outcome.errors), (Some(suspension), 1));
}

#[test]
fn a_calls_own_retries_back_off_and_obey_its_hint() {
    let waits = |retry_after| {
        let error = CallError { retry_after, ..CallError::new(Server, 500) };
        let job = Job { patience: Micros::ZERO, ..Job::of(1, 1) };
        gaps(&job.run(|_| Err(error.clone())).times_of(Some(0)))
    };
    assert_eq!(waits(None), [150, 250, 450]);
    assert_eq!(waits(Some(Micros::millis(300))), [350, 350, 450]);
}

#[test]
fn a_limit_met_in_mid_stream_is_retried_a_bounded_number_of_times() {
    let job = Job { fails_mid_stream: true, ..Job::of(1, 1) };
    let outcome = job.run(|_| failed(Throttled, 0));
    assert_eq!((outcome.failed, outcome.errors), (vec![0], 25));
    assert!(matches!(job.run(|_| failed(QuotaMaybeSpent, 0)).stop, Some(Recovery::Suspend(_))));
}

#[test]
fn a_server_that_runs_out_of_room_gets_fewer_calls_at_once() {
    let outcome =
        Job::of(100, 20).run(|it| if it.in_flight < 5 { served() } else { failed(Crowded, 500) });
    assert_eq!(outcome.done, 100);
    assert!(outcome.errors < 25, "{} errors", outcome.errors);
    assert_eq!(Job::of(1, 1).run(|_| failed(Crowded, 500)).failed, [0], "it had all the room");
}

#[test]
fn a_proxy_that_limits_by_503_is_paced_as_a_limit() {
    let bucket = crate::servers::bucket(fanout_limits::Dimension::Requests, 60, 5.0, 1.0);
    let mut server = crate::servers::without_headers(bucket);
    let outcome = Job::of(200, 5).run(|it| server(it).or(failed(Unavailable, 503)));
    crate::headers::assert_paced(&outcome, 196.0, 30);
}
