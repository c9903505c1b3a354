use fanout_core::{EventKind, StopReason};

use crate::job::Job;

fn with_incident(keys: &str) -> Job {
    Job::workers(100).gateway(&format!("incident = [{{ {keys} }}]"))
}

#[test]
fn an_outage_is_probed_by_one_call_at_a_time_and_costs_no_agent() {
    let run = with_incident("kind = 'outage', at = '10s', lasts = '2m'").run();
    assert_eq!(run.agents(), (100, 0, 0));
    let probes: Vec<_> =
        run.call_starts().into_iter().filter(|at| (12_001..130_000).contains(at)).collect();
    assert!(probes.windows(2).all(|pair| pair[1] - pair[0] >= 500), "{probes:?}");
    assert!(
        (10..60).contains(&probes.len()) && run.seconds() < 30.0 + 120.0 + 10.0,
        "{}",
        run.seconds()
    );
}

#[test]
fn a_second_outage_soon_after_the_first_is_ridden_out_too() {
    let twice = "incident = [{ kind = 'outage', at = '5s', lasts = '20s' }, { kind = 'outage', at = '32s', lasts = '60s' }]";
    let run = Job::workers(200).gateway(twice).run();
    assert_eq!(run.agents(), (200, 0, 0));
    assert!(run.seconds() < 60.0 + 80.0 + 25.0, "{}", run.seconds());
}

#[test]
fn ten_minutes_of_refusals_suspend_the_run_and_fail_no_one() {
    let run = with_incident("kind = 'outage', at = '10s', lasts = '3h'").run();
    assert_eq!((run.summary.stop_reason, run.agents()), (StopReason::Suspended, (40, 0, 60)));
    assert!((612.0..623.0).contains(&run.seconds()), "{}", run.seconds());
}

#[test]
fn hints_that_keep_proving_wrong_are_no_word_of_an_end() {
    let run = with_incident("kind = 'neighbour', at = '0s', lasts = '9h', share = 1")
        .gateway("rpm = 30")
        .run();
    assert_eq!((run.summary.stop_reason, run.agents()), (StopReason::Suspended, (30, 0, 70)));
    assert!(run.seconds() < 800.0, "{}", run.seconds());
}

#[test]
fn a_spent_quota_suspends_the_run_once_calls_in_flight_have_ended() {
    let job = with_incident("kind = 'quota', at = '10s', lasts = '24h'")
        .gateway("first_token = { min = '0.5s', max = '1.5s' }");
    let run = job.run();
    assert_eq!((run.summary.stop_reason, run.summary.agents.failed), (StopReason::Suspended, 0));
    assert_eq!(
        u64::from(run.summary.agents.done),
        run.summary.calls.sent - run.summary.calls.throttled
    );
    assert!(run.summary.calls.throttled <= 2 && run.seconds() < 15.0, "{:?}", run.summary);
}

#[test]
fn a_wait_past_the_deadline_suspends_at_once() {
    let run =
        Job::workers(10).gateway("rpm = 4, limiter = 'window'").engine("timeout = '30s'").run();
    assert_eq!(
        (run.summary.stop_reason, run.agents(), run.seconds()),
        (StopReason::Suspended, (4, 0, 6), 3.0)
    );
    assert!(run.summary.stop_detail.unwrap().contains("1m 00s"));
}

#[test]
fn a_slow_spell_stretches_the_calls_that_begin_in_it() {
    let run = with_incident("kind = 'slow', at = '0s', lasts = '1s', factor = 3").run();
    assert_eq!(run.times(|kind| matches!(kind, EventKind::FirstToken { .. }))[0], 3000);
    assert_eq!(run.seconds(), 36.0);
}
