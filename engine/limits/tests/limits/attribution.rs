//! Whether a failure is the call's own or the server's.

use fanout_limits::ErrorKind::{BadRequest, Cut, Fatal, Forbidden, Server, Unavailable};
use fanout_limits::{Micros, Recovery};

use crate::job::{Job, failed, served};

#[test]
fn a_prompt_that_always_fails_fails_alone() {
    // A 503 is free until other calls have been served beside it.
    let cases =
        [(Server, 500, 4), (Unavailable, 503, 7), (Forbidden, 403, 2), (BadRequest, 400, 1)];
    for (kind, status, tries) in cases {
        let outcome = Job::of(60, 5)
            .run(|it| if it.prompt == Some(7) { failed(kind, status) } else { served() });
        assert_eq!((outcome.done, &outcome.failed[..]), (59, &[7][..]), "{kind}");
        assert_eq!(outcome.times_of(Some(7)).len(), tries, "{kind}");
    }
}

#[test]
fn with_no_other_call_a_canary_shows_that_the_server_works() {
    let outcome =
        Job::of(1, 1).run(|it| if it.prompt.is_some() { failed(Server, 500) } else { served() });
    let prompts: Vec<_> = outcome.requests.iter().map(|it| it.prompt).collect();
    assert_eq!(prompts, [Some(0), Some(0), Some(0), None, Some(0)]);
    assert_eq!(outcome.failed, [0]);
}

#[test]
fn an_outage_of_any_kind_fails_no_call() {
    for (kind, status, fails_mid_stream) in [(Server, 500, false), (Cut, 0, false), (Cut, 0, true)]
    {
        for concurrency in [1, 3, 10] {
            let outcome = Job { fails_mid_stream, ..Job::of(40, concurrency) }.run(|it| {
                if (2.0..90.0).contains(&it.at) { failed(kind, status) } else { served() }
            });
            assert_eq!((outcome.done, outcome.warnings.len()), (40, 1), "{kind} at {concurrency}");
            assert!(outcome.errors < 70, "{} errors", outcome.errors);
        }
    }
}

#[test]
fn a_batch_of_bad_prompts_is_not_taken_for_an_outage_for_long() {
    let is_bad = |prompt: Option<usize>| prompt.is_some_and(|prompt| (10..30).contains(&prompt));
    let outcome =
        Job::of(40, 5).run(|it| if is_bad(it.prompt) { failed(Server, 500) } else { served() });
    assert_eq!((outcome.done, outcome.failed.len(), outcome.warnings.len()), (20, 20, 0));
    assert!(outcome.seconds < 40.0, "{} s", outcome.seconds);
}

#[test]
fn a_server_that_others_needed_retries_on_earns_a_call_more() {
    let mut failures_left = 2;
    let outcome = Job::of(30, 3).run(|it| match it.prompt {
        Some(0) if failures_left > 0 => {
            failures_left -= 1;
            failed(Server, 500)
        }
        Some(15) => failed(Server, 500),
        _ => served(),
    });
    assert_eq!((&outcome.failed[..], outcome.times_of(Some(15)).len()), (&[15][..], 8));
}

#[test]
fn a_server_that_rejects_every_call_is_abandoned_after_a_few() {
    for (kind, status, errors) in
        [(BadRequest, 400, 5), (Forbidden, 403, 2), (Fatal, 404, 2), (Fatal, 401, 1), (Fatal, 0, 1)]
    {
        let outcome = Job::of(100, 1).run(|_| failed(kind, status));
        assert!(matches!(outcome.stop, Some(Recovery::Abandon(_))), "{outcome:?}");
        assert_eq!(outcome.errors, errors, "{kind}");
    }
}

#[test]
fn a_server_that_has_worked_may_deny_every_call_for_a_moment() {
    let denied_until = |end: f64| {
        Job::of(30, 5)
            .run(|it| if (2.0..end).contains(&it.at) { failed(Forbidden, 403) } else { served() })
    };
    assert_eq!(denied_until(12.0).done, 30);
    let outcome = denied_until(f64::INFINITY);
    assert!(matches!(outcome.stop, Some(Recovery::Abandon(_))), "{outcome:?}");
    assert!(outcome.failed.is_empty() && (17.0..40.0).contains(&outcome.seconds));
}

#[test]
fn calls_to_a_model_that_never_works_fail_when_patience_runs_out() {
    let outcome = Job { patience: Micros::secs(30), ..Job::of(5, 5) }.run(|_| failed(Server, 500));
    assert_eq!((outcome.failed.len(), outcome.stop), (5, None));
    assert!((30.0..40.0).contains(&outcome.seconds), "{} s", outcome.seconds);
}
