use fanout_core::{EventKind, StopReason};
use fanout_testkit::trial::MEASURED;

use crate::job::Job;

#[test]
fn it_learns_every_kind_of_limiter_with_headers_or_without() {
    let limiters = [
        "rpm = 60",
        "rpm = 90, period = '10s'",
        "rpm = 60, rejections_count = true",
        "rpm = 90, limiter = 'window'",
        "rpm = 90, limiter = 'window', period = '10s'",
        "input_tpm = 70_000",
        "input_tpm = 50_000, cache_ttl = '5m', cached_input_counts = false",
        "tpm = 300_000, max_tokens_charge = 'kept'",
        "max_in_flight = 6",
        "rpm = 60, incident = [{ kind = 'neighbour', at = '40s', lasts = '100s', share = 0.5 }]",
    ];
    let manners = [
        "headers = 'anthropic'",
        "headers = 'openai', retry_after = false",
        "headers = 'none'",
        "headers = 'none', retry_after = false",
    ];
    let mut ratios = Vec::new();
    for (limiter, manners) in
        limiters.iter().flat_map(|limiter| manners.map(|manners| (limiter, manners)))
    {
        let run = Job::workers(200)
            .with("role.worker.turns = 2")
            .auto()
            .gateway(limiter)
            .gateway(manners)
            .run();
        let figures = (run.summary.agents.lost(), run.over_bound(), run.summary.calls.throttled);
        assert!(matches!(figures, (0, ..1.15, ..=80)), "{limiter}, {manners}: {figures:?}");
        ratios.push(run.over_bound());
    }
    assert!(ratios.iter().sum::<f64>() < 1.015 * ratios.len() as f64, "{ratios:?}");
}

#[test]
fn it_meets_its_targets_on_the_shipped_scenarios() {
    let (mut product, mut refusals) = (1.0, [0, 0]);
    // An outage is time that the bound does not allow for.
    for name in MEASURED.split(' ').filter(|&name| name != "outage") {
        let runs = |policy| {
            let job = Job::shipped(name).auto().engine(&format!("policy = '{policy}'"));
            [1, 2, 3].map(|seed| job.run_seed(seed))
        };
        let both = ["paced", "aimd"].map(runs);
        let [paced, aimd] =
            both.each_ref().map(|runs| runs.iter().map(|run| run.over_bound()).sum::<f64>() / 3.0);
        assert!(paced <= 1.25 && paced <= aimd * 1.03, "{name}: {paced} against {aimd}");
        assert!(both[0].iter().all(|run| run.summary.agents.lost() == 0), "{name}");
        product *= paced;
        refusals = [0, 1].map(|policy| {
            refusals[policy]
                + both[policy].iter().map(|run| run.summary.calls.throttled).sum::<u64>()
        });
    }
    assert!(product <= 1.1_f64.powi(8), "{product}");
    assert!(refusals[0] * 2 <= refusals[1], "{refusals:?}");
}

#[test]
fn it_learns_a_window_that_a_call_opens_from_a_hint_that_never_varies() {
    let window = "rpm = 150, limiter = 'window', period = '10s', window_start = 'first_call'";
    let run = Job::workers(200)
        .auto()
        .gateway(window)
        .gateway("headers = 'none', fixed_retry_after = '10s'")
        .run();
    assert!(
        run.over_bound() < 1.15 && run.summary.calls.throttled < 10,
        "{} {:?}",
        run.over_bound(),
        run.summary.calls
    );
}

#[test]
fn a_window_that_refusals_name_is_kept_from_the_first_refusal_on() {
    let limits = ["rpm = 120", "tpm = 150_000", "tpm = 150_000, max_tokens_charge = 'refunded'"];
    for (limit, start) in limits.iter().flat_map(|limit| [(limit, "first_call"), (limit, "clock")])
    {
        let run = Job::workers(180)
            .with("role.worker.max_tokens = 300")
            .auto()
            .gateway("limiter = 'window', period = '10s', headers = 'refusals'")
            .gateway(&format!("fixed_retry_after = '10s', window_start = '{start}', {limit}"))
            .run();
        let refused = run.times(|kind| matches!(kind, EventKind::CallEnd { status: 429, .. }));
        assert!(matches!(refused.last(), Some(..12_000)), "{limit}, {start}: {refused:?}");
        assert!(run.seconds() < 100.0, "{limit}, {start}: {}", run.seconds());
    }
}

#[test]
fn a_named_limit_is_not_thought_to_keep_output_caps_for_want_of_a_cache() {
    let job = Job::workers(100)
        .with("role.worker = { turns = 3, max_tokens = 200, prompt_tokens = { min = 300, max = 700 }, tool_time = '1ms' }")
        .with("role.worker.output_tokens = { p50 = 30, p99 = 150 }")
        .gateway("first_token = '0.3s', tokens_per_s = 130, headers = 'refusals', tpm = 130_000")
        .gateway("limiter = 'window', period = '6s', window_start = 'first_call', fixed_retry_after = '6s'");
    for seed in 1..=10 {
        let over = job.run_seed(seed).over_bound();
        assert!(over < 1.25, "seed {seed}: {over}");
    }
}

#[test]
fn naming_a_limit_does_not_slow_a_run() {
    let window = "limiter = 'window', period = '10s', fixed_retry_after = '10s'";
    let neighbour =
        |at, share| format!("{{ kind = 'neighbour', at = {at}, lasts = 20, share = {share} }}");
    let growing = [(0, 0.1), (20, 0.2), (40, 0.3), (60, 0.4)].map(|(at, it)| neighbour(at, it));
    let gateways = [
        "rpm = 30",
        "rpm = 40, limiter = 'window', window_start = 'clock'",
        "rpm = 30, period = '2s', fixed_retry_after = '8s'",
        &format!("{window}, tpm = 100_000, cache_ttl = '5m', cached_input_counts = false"),
        &format!("{window}, tpm = 100_000, cache_ttl = '5m'"),
        &format!("{window}, tpm = 400_000, incident = [{}]", growing.join(", ")),
    ];
    for gateway in gateways {
        let workers = || Job::workers(200).with("role.worker.turns = 3").auto().gateway(gateway);
        let job = |headers| workers().with("role.worker.max_tokens = 300").gateway(headers).run();
        let [named, blind] = ["headers = 'refusals'", "headers = 'none'"].map(job);
        assert!(
            named.seconds() < blind.seconds() * 1.2,
            "{gateway}: {} {}",
            named.seconds(),
            blind.seconds()
        );
    }
}

#[test]
fn a_limit_with_no_burst_is_followed_closely_through_hiccups_pauses_and_visits() {
    let visit = |at, lasts, share| {
        format!("{{ kind = 'neighbour', at = '{at}s', lasts = '{lasts}', share = {share} }}")
    };
    for (incidents, most) in [
        ((4..36).map(|at| visit(f64::from(at), "20ms", 1.0)).collect(), 1.1),
        ([8.0, 8.2, 8.4, 8.65].map(|at| visit(at, "90ms", 1.0)).to_vec(), 1.25),
        (vec![visit(5.0, "4s", 0.55)], 1.25),
    ] {
        let job = Job::workers(200)
            .with("role.worker.turns = 2")
            .auto()
            .gateway("rpm = 600, period = '0.1s', headers = 'none', retry_after = false")
            .gateway("first_token = '0.3s', tokens_per_s = 300, reject_time = '1ms'");
        let run = job.gateway(&format!("incident = [{}]", incidents.join(", "))).run();
        assert!(run.over_bound() < most, "{incidents:?}: {}", run.over_bound());
    }
}

#[test]
fn a_limit_with_no_burst_is_not_taken_for_a_cap_on_calls_in_flight() {
    let job = Job::workers(60)
        .with("role.worker.output_tokens = { p50 = 30, p99 = 150 }")
        .gateway("rpm = 600, period = '0.1s', headers = 'none', retry_after = false")
        .gateway("first_token = '0.3s', tokens_per_s = 130, reject_time = '1ms'");
    for seed in 1..=30 {
        let run = job.run_seed(seed);
        let lost = run.seconds() - run.lower_bound.as_secs_f64();
        assert!(lost < 4.0, "seed {seed}: {lost} s");
    }
}

#[test]
fn a_storm_of_bare_refusals_costs_no_agent_and_does_not_repeat() {
    let run = Job::workers(8)
        .with("role.worker.turns = 3")
        .gateway("max_in_flight = 2, headers = 'none'")
        .run();
    assert_eq!((run.agents(), run.summary.calls.ok), ((8, 0, 0), 24));
    assert!(run.summary.calls.throttled <= 6 + 4, "{:?}", run.summary.calls);
}

#[test]
fn a_request_that_can_never_fit_fails_at_once_and_holds_no_one_up() {
    for headers in ["anthropic", "none"] {
        let job = Job::of("{ agents = 1 }, { role = 'judge', agents = 10 }")
            .with("role.worker.prompt_tokens = 9000");
        let run = job
            .gateway(&format!("input_tpm = 8000, headers = '{headers}'"))
            .engine("concurrency = 1")
            .run();
        assert_eq!((run.agents(), run.summary.calls.throttled), ((10, 1, 0), 1));
        assert!(
            run.causes()[0].contains("needs 9000 tokens, but the whole limit is 8000"),
            "{:?}",
            run.causes()
        );
        assert_eq!(run.seconds(), 30.05);
    }
}

#[test]
fn it_does_not_wait_for_room_that_a_known_limit_can_never_have() {
    let job = Job::of("{ role = 'judge', agents = 10 }, { agents = 1 }")
        .with("role.worker.prompt_tokens = 9000");
    assert_eq!(job.gateway("input_tpm = 8000").run().seconds(), 3.05);
}

#[test]
fn stated_limits_are_kept_without_a_single_refusal() {
    let job = || Job::workers(100).auto().gateway("headers = 'none', retry_after = false");
    let by_rate = job().gateway("rpm = 30").engine("limits.rpm = 30").run();
    let by_cap = job().gateway("max_in_flight = 4").engine("limits.max_in_flight = 4").run();
    for run in [by_rate, by_cap] {
        assert_eq!(run.summary.calls.throttled, 0);
        assert!(run.over_bound() < 1.01, "{}", run.over_bound());
    }
}

#[test]
fn no_call_goes_before_a_wait_hint_has_passed() {
    let run = Job::shipped("blind").auto().gateway("retry_after = true").run();
    let mut quiet_until = fanout_core::Micros::ZERO;
    for event in &run.events {
        match event.kind {
            EventKind::CallEnd { retry_after_ms: Some(hint), .. } => {
                quiet_until = quiet_until.max(event.at + hint)
            }
            EventKind::CallStart { .. } => assert!(event.at >= quiet_until),
            _ => {}
        }
    }
    assert!(quiet_until.0 > 0 && run.summary.stop_reason == StopReason::Done);
}

#[test]
fn auto_starts_no_more_conversations_than_it_can_keep_cached() {
    let job = Job::workers(100).with("role.worker.turns = 6").gateway("rpm = 6, cache_ttl = '5m'");
    let run = job.auto().run();
    let all_hits =
        Job::workers(100).with("role.worker.turns = 6").gateway("cache_ttl = '5m'").run();
    assert!(run.summary.total_tokens_cached * 100 >= all_hits.summary.total_tokens_cached * 99);
    assert!(run.summary.peak_concurrency < 40 && run.over_bound() < 1.02, "{:?}", run.summary);
}

#[test]
fn a_large_call_is_not_starved_by_small_ones() {
    let job = Job::of("{ agents = 1 }, { role = 'judge', agents = 150 }");
    let run = job
        .with("role.worker = { turns = 2, prompt_tokens = 8000 }")
        .gateway("input_tpm = 10_000")
        .auto()
        .run();
    let worker_ends =
        run.times(|kind| matches!(kind, EventKind::AgentEnd { tally, .. } if tally.turns == 2));
    assert!(worker_ends[0] < 70_000 && run.seconds() > 400.0, "{worker_ends:?}");
}

#[test]
fn calls_that_time_out_in_a_servers_queue_cost_no_agent() {
    let job = Job::workers(100)
        .gateway("max_in_flight = 1, overflow = 'queue'")
        .engine("stall_timeout = '20s'");
    let run = job.auto().run();
    assert_eq!(run.agents(), (100, 0, 0));
    assert!(run.over_bound() < 1.1, "{}", run.over_bound());
}
