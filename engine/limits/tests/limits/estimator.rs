//! Limits that only bare refusals show.

use fanout_limits::Dimension::Requests;
use fanout_limits::ErrorKind::Throttled;

use crate::headers::assert_paced;
use crate::job::{Job, failed, served};
use crate::servers::{bucket, window, without_headers};

#[test]
fn a_hidden_bucket_is_learnt() {
    let outcome = Job::of(200, 5).run(without_headers(bucket(Requests, 60, 10.0, 1.0)));
    assert_paced(&outcome, 191.0, 15);
}

#[test]
fn a_hidden_window_is_learnt() {
    assert_paced(&Job::of(200, 5).run(without_headers(window(20, 10.0))), 94.0, 20);
}

#[test]
fn a_hidden_cap_on_calls_in_flight_is_learnt() {
    let outcome =
        Job::of(200, 10).run(|it| if it.in_flight < 4 { served() } else { failed(Throttled, 429) });
    assert_paced(&outcome, 50.0, 12);
}

#[test]
fn exploration_finds_that_a_limit_has_been_lifted() {
    let mut limited = without_headers(bucket(Requests, 30, 5.0, 1.0));
    let outcome = Job::of(400, 10).run(|it| if it.at < 60.0 { limited(it) } else { served() });
    // At the old limit it would take 790 s.
    assert!(outcome.seconds < 250.0, "{} s", outcome.seconds);
}

#[test]
fn a_limit_that_tightens_is_learnt_again() {
    let [mut loose, mut tight] =
        [120, 30].map(|it| without_headers(bucket(Requests, it, 5.0, 1.0)));
    let outcome = Job::of(250, 5).run(|it| if it.at < 60.0 { loose(it) } else { tight(it) });
    assert_paced(&outcome, 301.0, 35);
}

#[test]
fn a_pilot_spends_a_bounded_number_of_refusals_on_measuring() {
    let refusals = |pilot| {
        let mut job = Job::of(40, 5);
        job.config.pilot = pilot;
        job.run(without_headers(bucket(Requests, 30, 5.0, 1.0))).errors
    };
    let (plain, pilot) = (refusals(None), refusals(Some(20)));
    assert!(plain < 30 && (60..60 + 30).contains(&pilot), "{plain} and {pilot}");
}
