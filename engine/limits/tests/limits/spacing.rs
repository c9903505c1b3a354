//! The ramp, which spaces calls out where a burst might be refused.

use crate::job::{Job, gaps, served, throttled_for};

#[test]
fn calls_that_raise_the_peak_are_spaced_only_on_request() {
    for (ramps_up, gap) in [(false, 0), (true, 25)] {
        let mut job = Job::of(7, 7);
        job.config.ramps_up = ramps_up;
        let times: Vec<_> = job.run(|_| served()).requests.iter().map(|it| it.at).collect();
        assert_eq!(gaps(&times), [0, 0, 0, gap, gap, gap]);
    }
}

#[test]
fn after_a_wait_calls_leave_a_refusals_time_apart() {
    let outcome = Job::of(5, 5).run(|it| {
        let outage = fanout_limits::ErrorKind::Unavailable;
        let error = fanout_limits::CallError { kind: outage, ..throttled_for(2) };
        if it.at < 1.0 { Err(error) } else { served() }
    });
    let times: Vec<_> = outcome.requests[5..].iter().map(|it| it.at).collect();
    // The first is a probe, whose first token the others await. Refusals take 50 ms.
    assert_eq!(gaps(&times), [100, 55, 55, 55]);
}
