//! Limits that the user states, that headers show, and that refusals name.

use fanout_limits::Dimension::{Requests, Tokens};
use fanout_limits::{CallError, LimitReading, LimitReport};

use crate::job::{Job, Outcome, served, throttled_for};
use crate::servers::{bucket, window, without_headers};

/// Every call is done, with few refusals, within a tenth of the `ideal` time.
#[track_caller]
pub fn assert_paced(outcome: &Outcome, ideal: f64, most_refusals: usize) {
    let Outcome { seconds, errors, .. } = *outcome;
    assert_eq!((&outcome.failed, &outcome.stop), (&vec![], &None));
    assert!(seconds <= ideal * 1.1 && errors <= most_refusals, "{seconds} s, {errors} refusals");
}

#[test]
fn a_stated_limit_is_kept_with_no_refusal() {
    let mut job = Job::of(150, 10);
    job.config.limits.per_minute.requests = Some(30);
    assert_paced(&job.run(without_headers(bucket(Requests, 30, 30.0, 1.0))), 241.0, 0);
}

#[test]
fn a_stated_cap_on_calls_in_flight_is_kept() {
    let mut job = Job::of(12, 10);
    job.config.limits.max_in_flight = Some(3);
    let outcome = job.run(|_| served());
    assert_eq!(outcome.requests.iter().map(|it| it.in_flight + 1).max(), Some(3));
    assert_eq!(outcome.seconds, 4.0);
}

#[test]
fn headers_show_a_bucket_and_its_size() {
    assert_paced(&Job::of(200, 5).run(bucket(Requests, 60, 60.0, 1.0)), 141.0, 2);
    assert_paced(&Job::of(200, 5).run(bucket(Requests, 60, 10.0, 1.0)), 191.0, 3);
}

#[test]
fn headers_show_a_window() {
    assert_paced(&Job::of(100, 5).run(window(20, 60.0)), 244.0, 3);
}

#[test]
fn headers_show_whether_the_output_cap_is_charged() {
    for (charge, ideal) in [(1000.0, 141.0), (3000.0, 541.0)] {
        assert_paced(&Job::of(200, 5).run(bucket(Tokens, 60_000, 60_000.0, charge)), ideal, 4);
    }
}

#[test]
fn a_neighbours_share_of_the_refill_is_left_to_it() {
    // Each call finds that as much again has gone.
    assert_paced(&Job::of(200, 5).run(bucket(Requests, 60, 60.0, 2.0)), 341.0, 20);
}

#[test]
fn headers_that_always_show_nothing_left_are_ignored() {
    let reset = Some(fanout_limits::Micros::secs(60));
    let requests = Some(LimitReading { limit: 60, remaining: 0, reset });
    let outcome = Job::of(200, 10).run(|_| Ok(LimitReport { requests, ..LimitReport::default() }));
    // Obeying them would take over 200 s.
    assert!(outcome.seconds < 60.0, "{} s", outcome.seconds);
}

#[test]
fn a_limit_that_refusals_name_is_met_only_once() {
    let requests = Some(LimitReading { limit: 20, remaining: 0, reset: None });
    let limits = LimitReport { requests, ..LimitReport::default() };
    let mut server = without_headers(window(20, 60.0));
    let outcome = Job::of(100, 1)
        .run(|request| server(request).map_err(|_| CallError { limits, ..throttled_for(60) }));
    assert_paced(&outcome, 280.0, 1);
}
