use fanout_core::{EventKind, StopReason};

use crate::job::Job;

fn with_incident(keys: &str) -> Job {
    Job::workers(100).gateway(&format!("incident = [{{ {keys} }}]"))
}

const OUTAGES: [&str; 5] = [
    "kind = 'outage'",
    "kind = 'outage', status = 500",
    "kind = 'outage', status = 502",
    "kind = 'outage', status = 504",
    "kind = 'disconnect'",
];

#[test]
fn an_outage_is_probed_by_one_call_at_a_time_and_costs_no_agent() {
    for outage in OUTAGES {
        let run = with_incident(&format!("{outage}, at = '10s', lasts = '2m'")).run();
        assert_eq!(run.agents(), (100, 0, 0), "{outage}");
        let probes: Vec<_> =
            run.call_starts().into_iter().filter(|at| (12_001..130_000).contains(at)).collect();
        assert!(probes.windows(2).all(|pair| pair[1] - pair[0] >= 500), "{outage}: {probes:?}");
        assert!((10..60).contains(&probes.len()), "{outage}: {probes:?}");
        assert!(run.seconds() < 30.0 + 120.0 + 10.0, "{outage}: {}", run.seconds());
    }
}

#[test]
fn an_outage_costs_no_agent_wherever_it_falls() {
    let job = || Job::of("{ agents = 12 }, { role = 'synth', agents = 1, inputs = 'all' }");
    for outage in OUTAGES {
        for (at, lasts) in [(0.0, 20.0), (2.0, 0.3), (2.0, 4.0), (5.0, 300.0), (5.9, 90.0)] {
            for slots in [1, 2, 10] {
                let incident = format!("incident = [{{ {outage}, at = {at}, lasts = {lasts} }}]");
                let run = job().gateway(&incident).engine(&format!("concurrency = {slots}")).run();
                assert_eq!(run.agents(), (13, 0, 0), "{incident} at {slots}");
            }
        }
    }
}

#[test]
fn a_proxy_whose_server_is_down_from_the_start_costs_no_agent() {
    for (agents, lasts) in [(1, "20s"), (8, "5m")] {
        for outage in ["kind = 'outage', status = 502", "kind = 'disconnect'"] {
            let incident = format!("incident = [{{ {outage}, lasts = '{lasts}' }}]");
            assert_eq!(Job::workers(agents).gateway(&incident).run().agents(), (agents, 0, 0));
        }
    }
}

#[test]
fn a_burst_of_rejections_that_soon_passes_does_not_stop_the_run() {
    let run = with_incident("kind = 'outage', status = 400, at = 10, lasts = 4").run();
    assert!(
        run.summary.stop_reason == StopReason::Done && run.agents().1 <= 14,
        "{:?}",
        run.summary
    );
}

#[test]
fn outages_that_come_and_go_cost_no_agent() {
    let outage = |n| format!("{{ kind = 'outage', status = 502, at = {}, lasts = 5 }}", 4 + n * 7);
    let incidents = (0..40).map(outage).collect::<Vec<_>>().join(", ");
    for limit in ["rpm = 'none'", "rpm = 60, period = '1s'"] {
        let run = Job::workers(150).gateway(&format!("{limit}, incident = [{incidents}]")).run();
        assert_eq!(run.agents(), (150, 0, 0), "{limit}");
    }
}

#[test]
fn a_server_that_fails_half_of_its_calls_costs_no_agent() {
    for fault in ["error_rate", "cut_rate", "error_finish_rate"] {
        for seed in 1..=3 {
            let run = Job::workers(200).gateway(&format!("{fault} = 0.5")).run_seed(seed);
            assert_eq!(run.agents(), (200, 0, 0), "{fault}, seed {seed}");
        }
    }
}

#[test]
fn prompts_that_always_fail_do_so_alone_and_soon() {
    for share in [0.03, 0.3, 0.9] {
        let with = |status| {
            let keys = format!("bad_prompt_rate = {share}, bad_prompt_status = {status}");
            Job::workers(100).gateway(&keys).run()
        };
        let (good, bad, _) = with(400).agents();
        assert!(bad > 0 && good > 0);
        for status in [400, 403, 404, 500, 502, 503] {
            let run = with(status);
            assert_eq!(run.summary.stop_reason, StopReason::Done, "{status} for {share}");
            assert_eq!(run.agents(), (good, bad, 0), "{status} for {share}");
            let (seconds, calls) = (run.seconds(), run.summary.calls.sent);
            // A 503 is believed for a while.
            let (most_seconds, tries) = if status == 503 { (150.0, 20) } else { (75.0, 6) };
            assert!(seconds < most_seconds, "{status} for {share}: {seconds} s");
            assert!(calls <= u64::from(good + tries * bad), "{status} for {share}: {calls} calls");
        }
    }
}

#[test]
fn they_do_even_when_they_are_all_that_is_left() {
    for (agents, status) in
        [(1, 500), (3, 500), (10, 500), (10, 502), (1, 403), (10, 403), (1, 503), (10, 529)]
    {
        let keys = format!("bad_prompt_rate = 1, bad_prompt_status = {status}");
        let run = Job::workers(agents).gateway(&keys).run();
        assert_eq!((run.summary.stop_reason, run.agents()), (StopReason::Done, (0, agents, 0)));
        assert!(run.seconds() < 25.0, "{agents} with {status}: {} s", run.seconds());
    }
}

#[test]
fn a_rejection_that_every_call_gets_stops_the_run_after_a_few() {
    for (status, at) in [(400, 0), (401, 0), (403, 0), (404, 0), (400, 10), (401, 10)] {
        let incident = format!("incident = [{{ kind = 'outage', status = {status}, at = {at} }}]");
        let run = Job::workers(200).gateway(&incident).run();
        assert_eq!(run.summary.stop_reason, StopReason::Failed, "{incident}");
        assert!(run.summary.calls.failed <= 20, "{incident}: {:?}", run.summary.calls);
        assert!(run.summary.stop_detail.unwrap().contains(&status.to_string()));
    }
}

#[test]
fn a_denial_of_every_call_that_soon_passes_costs_no_agent() {
    for status in [401, 403, 404] {
        let run = with_incident(&format!("kind = 'outage', status = {status}, at = 10, lasts = 8"));
        assert_eq!(run.run().agents(), (100, 0, 0), "{status}");
    }
}

#[test]
fn a_quota_that_may_be_spent_is_probed_for_a_minute() {
    for lasts in ["1s", "30s", "58s"] {
        let run = with_incident(&format!("kind = 'quota', at = '11.5s', lasts = '{lasts}'")).run();
        assert_eq!(run.agents(), (100, 0, 0), "{lasts}");
        assert_eq!(run.times(|kind| matches!(kind, EventKind::Warning { .. })), [12_050]);
    }
    let run = with_incident("kind = 'quota', at = '10s'").run();
    assert_eq!((run.summary.stop_reason, run.agents()), (StopReason::Suspended, (40, 0, 60)));
    let probes = run.call_starts().into_iter().filter(|&at| at > 12_000).count();
    assert!(probes <= 8 && (72.0..80.0).contains(&run.seconds()), "{:?}", run.summary);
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
fn spent_credit_suspends_the_run_once_calls_in_flight_have_ended() {
    let job = with_incident("kind = 'credit', at = '10s', lasts = '24h'")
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
