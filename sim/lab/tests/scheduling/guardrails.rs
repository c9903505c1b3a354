use fanout_core::{EventKind, RunState, StopReason};

use crate::job::Job;

#[test]
fn a_timeout_keeps_what_is_done_and_bills_what_was_streamed() {
    let run = Job::workers(30).engine("timeout = '5s'").run();
    assert_eq!(
        (run.summary.stop_reason, run.summary.state, run.seconds()),
        (StopReason::Timeout, RunState::Failed, 5.0)
    );
    assert_eq!(run.agents(), (10, 0, 20));
    assert_eq!(run.summary.total_tokens_out, 10 * 100 + 10 * 50);
}

#[test]
fn max_rounds_stops_before_the_chain_grows_too_long() {
    let run = Job::review(3).engine("max_rounds = 2").run();
    assert_eq!((run.summary.stop_reason, run.agents()), (StopReason::MaxRounds, (6, 0, 1)));
    assert_eq!(Job::review(3).engine("max_rounds = 3").run().summary.stop_reason, StopReason::Done);
}

#[test]
fn a_failed_agent_stops_no_one_and_its_readers_run() {
    let run = Job::review(3).gateway("context_window = 900").run();
    assert_eq!((run.summary.stop_reason, run.agents()), (StopReason::Done, (4, 3, 0)));
    assert!(run.causes()[0].contains("1000 tokens > 900"), "{:?}", run.causes());
    assert_eq!(run.summary.calls.failed, 3, "a request that is too long is not sent again");
}

#[test]
fn a_calls_own_failures_get_three_retries() {
    for (fault, cause) in [
        ("error_rate", "server error (500)"),
        ("cut_rate", "broke off"),
        ("hang_rate", "went silent"),
    ] {
        let run = Job::workers(2).gateway(&format!("{fault} = 1.0")).run();
        assert_eq!((run.agents(), run.summary.calls.failed), ((0, 2, 0), 8), "{fault}");
        assert!(run.causes()[0].contains(cause), "{:?}", run.causes());
        assert_eq!(
            run.summary.total_tokens_in,
            if fault == "error_rate" { 0 } else { 8000 },
            "only a 500 is free"
        );
    }
}

#[test]
fn those_retries_wait_up_to_a_doubling_time() {
    let job = Job::workers(1).gateway("error_rate = 1.0");
    let waits = |seed| {
        job.run_seed(seed)
            .call_starts()
            .windows(2)
            .map(|pair| pair[1] - pair[0] - 1000)
            .collect::<Vec<_>>()
    };
    let longest = (1..60)
        .map(waits)
        .fold([0; 3], |longest, waits| [0, 1, 2].map(|retry| waits[retry].max(longest[retry])));
    assert!(
        longest.iter().zip([100, 200, 400]).all(|(&wait, cap)| wait <= cap && wait > cap * 8 / 10),
        "{longest:?}"
    );
}

#[test]
fn an_alias_finds_a_models_table_but_a_shorter_name_does_not() {
    for (model, dollars) in [("mini", 0.0), ("gpt-5", 0.003)] {
        let job = Job::of(&format!("{{ agents = 1, model = '{model}' }}"));
        assert_eq!(
            job.with("model.gpt-5-mini.price = { input = 0, output = 0 }").run().dollars(),
            dollars
        );
    }
}

#[test]
fn each_model_has_limits_of_its_own() {
    let job =
        Job::of("{ role = 'judge', agents = 4, model = 'tight' }, { role = 'judge', agents = 20 }");
    let run = job.with("model.tight.gateway.rpm = 1").auto().run();
    let ends = run.times(|kind| matches!(kind, EventKind::AgentEnd { .. }));
    assert_eq!(ends.iter().filter(|&&at| at < 5000).count(), 21);
    assert!((183.0..190.0).contains(&run.seconds()), "{}", run.seconds());
}
