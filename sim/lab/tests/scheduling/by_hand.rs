use fanout_core::{EventKind, Micros};

use crate::job::Job;

#[test]
fn equal_calls_go_in_waves() {
    for policy in ["paced", "classic", "sdk", "backoff"] {
        for concurrency in [1, 5, 7, 10, 15, 200, 1000] {
            let run = Job::workers(200)
                .engine(&format!("policy = '{policy}', concurrency = {concurrency}"))
                .run();
            assert_eq!(
                run.seconds(),
                f64::from(200_u32.div_ceil(concurrency) * 3),
                "{policy} at {concurrency}"
            );
            assert_eq!(run.summary.peak_concurrency, concurrency.min(200));
            assert_eq!(run.agents(), (200, 0, 0));
        }
    }
}

#[test]
fn a_conversation_pays_the_cached_price_for_what_it_sent_before() {
    let job =
        Job::workers(1).with("role.worker.turns = 3\nprice = { cached = 0.2, cache_write = 2.5 }");
    // Inputs are 1,000, 1,150 and 1,300 tokens; the last two find 1,000 and 1,150 cached.
    let run = job.gateway("cache_ttl = '5m'").run();
    assert_eq!(
        (
            run.summary.total_tokens_in,
            run.summary.total_tokens_cached,
            run.summary.total_tokens_out
        ),
        (3450, 2150, 300)
    );
    assert_eq!(run.dollars(), (1300.0 * 2.5 + 2150.0 * 0.2 + 300.0 * 10.0) / 1e6);
    assert_eq!(run.seconds(), 11.0);
}

#[test]
fn a_cache_that_expires_during_the_tools_saves_nothing() {
    let run = Job::workers(1).with("role.worker.turns = 3").gateway("cache_ttl = '0.5s'").run();
    assert_eq!(run.summary.total_tokens_cached, 0);
}

#[test]
fn roles_cap_turns_and_output() {
    let run = Job::workers(1).with("role.worker = { turns = 99, max_tokens = 40 }").run();
    assert_eq!((run.summary.calls.ok, run.summary.total_tokens_out), (16, 640));
}

#[test]
fn a_reader_gets_its_inputs_answers() {
    // Three workers, three judges that each add an answer, and a synth that adds three.
    assert_eq!(Job::review(3).run().summary.total_tokens_in, 3 * 1000 + 3 * 600 + 800);
}

#[test]
fn judges_take_spare_slots_only_under_ready() {
    let starts = |dispatch| {
        Job::review(3)
            .engine(&format!("concurrency = 2, dispatch = '{dispatch}'"))
            .run()
            .call_starts()
    };
    assert_eq!(starts("ready"), [0, 0, 3000, 3000, 6000, 6000, 9000]);
    assert_eq!(starts("phases"), [0, 0, 3000, 6000, 6000, 9000, 12_000]);
}

#[test]
fn agents_with_tools_wait_for_the_barrier() {
    let run = Job::of("{ agents = 3 }, { agents = 1 }").engine("concurrency = 2").run();
    assert_eq!(run.call_starts(), [0, 0, 3000, 6000]);
}

#[test]
fn agents_beyond_the_queue_wait_their_turn() {
    let run = Job::workers(200).run();
    let queued = run.times(|kind| matches!(kind, EventKind::AgentQueued { .. }));
    assert_eq!((queued.len(), queued.iter().filter(|&&at| at == 0).count()), (200, 110));
}

#[test]
fn events_come_in_order() {
    let run = Job::workers(1).with("role.worker.turns = 2").run();
    let types: Vec<_> = run
        .events
        .iter()
        .map(|event| serde_json::to_value(event).unwrap()["type"].take())
        .collect();
    let call = "call_start first_token call_end";
    let expected = format!(
        "run_start phase_added agent_added state_changed phase_start agent_queued agent_start \
         {call} tool_start tool_end {call} agent_end phase_end state_changed run_end"
    );
    assert_eq!(types, expected.split(' ').collect::<Vec<_>>());
}

#[test]
fn events_survive_json() {
    for event in Job::shipped("roomy").engine("budget_usd = 2").gateway("rpm = 20").run().events {
        assert_eq!(
            serde_json::from_str::<fanout_core::Event>(&serde_json::to_string(&event).unwrap())
                .unwrap(),
            event
        );
    }
}

#[test]
fn the_lower_bound_is_the_largest_of_its_parts() {
    let bound = |job: Job| job.run().lower_bound;
    assert_eq!(bound(Job::review(3)), Micros::secs(9), "the chain");
    assert_eq!(bound(Job::workers(25)), Micros::millis(7500), "slot time");
    assert_eq!(
        bound(Job::workers(100).gateway("rpm = 60")),
        Micros::secs(43),
        "40 calls past the burst, and the last one"
    );
    assert_eq!(
        bound(Job::workers(100).gateway("rpm = 40, limiter = 'window'")),
        Micros::secs(123),
        "a third window"
    );
    assert_eq!(
        bound(Job::workers(20).gateway("max_in_flight = 2")),
        Micros::secs(30),
        "two at a time"
    );
    let kept = "tpm = 60_000, max_tokens_charge = 'kept'";
    assert_eq!(
        bound(Job::workers(50).with("role.worker.max_tokens = 1000").gateway(kept)),
        Micros::secs(43),
        "reservations"
    );
}

#[test]
fn a_seed_means_the_same_workload_on_every_machine() {
    let summary = Job::shipped("roomy").run_seed(7).summary;
    assert_eq!((summary.total_tokens_in, summary.total_tokens_out), (15_784_173, 307_653));
}
