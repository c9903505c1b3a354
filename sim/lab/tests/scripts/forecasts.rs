use std::path::Path;

use fanout_core::{Concurrency, Micros, StopReason};
use fanout_lab::{Overrides, Scenario};
use fanout_script::ErrorKind;

use crate::*;

fn warnings(body: &str) -> Vec<(usize, String)> {
    let found = scenario(body, "").script().unwrap().dry_run().warnings();
    found
        .iter()
        .map(|warning| (warning.position().unwrap().0, warning.message().to_owned()))
        .collect()
}

#[test]
fn the_examples_run_to_their_end_and_survive_failures() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/scripts");
    let paths: Vec<_> = examples.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(paths.len(), 5);
    for path in paths {
        let scenario = Scenario::load(&path, &Overrides::default()).unwrap();
        assert_eq!(scenario.script().unwrap().dry_run().warnings(), []);
        assert_eq!(record(&scenario, 1).0.summary.stop_reason, StopReason::Done, "{path:?}");
    }
}

#[test]
fn agents_and_timers_share_the_virtual_clock() {
    let body = "await parallel(Array.from({ length: 20 }, (_, i) => () => agent(`${i}`)))
        await new Promise((resolve) => setTimeout(resolve, 60_000)); await agent('last')";
    let mut scenario = scenario(body, "");
    scenario.settings.policy = fanout_core::Policy::Backoff;
    let summary = record(&scenario, 1).0.summary;
    assert_eq!((summary.elapsed, summary.peak_concurrency), (Micros::secs(66), 10));
}

#[test]
fn every_setting_meets_the_same_answers() {
    let body = "const schema = { type: 'array', items: { type: 'string' } }
        log(await pipeline([1, 2, 3, 4], (n) => agent(`${n}`, { schema }), (all) => pipeline(all, (one) => agent(one))))";
    let mut scenario = scenario(
        body,
        "[role.other]\noutput_tokens = { min = 9, max = 900 }\n[stand_in]\nrole = 'other'",
    );
    let wide = record(&scenario, 7).1;
    scenario.settings.concurrency = Concurrency::Fixed(1);
    assert_eq!(record(&scenario, 7).1, wide);
    assert_ne!(record(&scenario, 8).1, wide);
}

#[test]
fn answers_count_in_the_prompts_that_quote_them() {
    let summary = record(&scenario("await agent(await agent(''))", ""), 1).0.summary;
    assert!((95..=105).contains(&summary.total_tokens_in), "{}", summary.total_tokens_in);
}

#[test]
fn the_budget_is_never_passed_and_the_script_keeps_what_it_got() {
    let body =
        "const all = await parallel(Array.from({ length: 50 }, (_, i) => () => agent(`${i}`)))
        log(all.filter(Boolean).length, budget.total)";
    let mut scenario = scenario(body, "max_tokens = 100");
    scenario.settings.budget.tokens = Some(1050);
    let (run, logs) = record(&scenario, 1);
    assert_eq!(run.summary.stop_reason, StopReason::Budget);
    assert!((900..=1050).contains(&run.summary.total_tokens_out));
    assert_eq!(logs, [format!("{} 1050", run.summary.agents.done)]);
}

#[test]
fn the_limit_on_agents_shows_even_if_the_script_swallows_it() {
    let mut scenario = scenario("await parallel([1, 2, 3].map((n) => () => agent(`${n}`)))", "");
    scenario.settings.max_agents = Some(2);
    let summary = record(&scenario, 1).0.summary;
    assert_eq!((summary.stop_reason, summary.agents.done), (StopReason::MaxAgents, 2));
}

#[test]
fn a_model_is_matched_to_its_table() {
    let tables = "[model.claude-haiku-9.price]\ninput = 0\noutput = 1000";
    let summary =
        record(&scenario("await agent('a', { model: 'Haiku:low' })", tables), 1).0.summary;
    assert_eq!(summary.total_cost_usd.unwrap().dollars(), 0.1);
}

#[test]
fn each_crash_on_null_is_reported_with_its_line() {
    let found = warnings(
        "const safe = await agent('a'); log(safe?.length)
         const one = await agent('b', { label: 'b' })
         log(one.length)
         const many = await parallel([1, 2].map((n) => () => agent(`${n}`)))
         log(many.filter(Boolean)[0].length)
         if (!await agent('c')) throw new Error('on purpose')",
    );
    assert_eq!(found.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [4, 6]);
    assert!(found[0].1.contains("on null if agent `b` failed"), "{found:?}");
}

#[test]
fn a_real_failure_crashes_the_forecast_too() {
    let mut scenario = scenario(
        "log((await agent('a')).length)",
        "[model.bad.gateway]\nerror_rate = 1\n[role.bad]\nmodel = 'bad'\n[stand_in]\nrole = 'bad'",
    );
    scenario.settings.policy = fanout_core::Policy::Classic;
    let run = record(&scenario, 1).0;
    assert_eq!((run.summary.stop_reason, run.summary.agents.failed), (StopReason::Failed, 1));
    assert!(run.script_error.unwrap().to_string().starts_with("test.js:2:"));
}

#[test]
fn answers_that_a_script_throws_on_are_drawn_again_and_mentioned() {
    let body =
        "const { go } = await agent('a', { schema: { properties: { go: { enum: [0, 1] } } } })
        if (!go) throw new Error('no go'); await agent('b')";
    assert_eq!(agent_counts(body, ""), [2; 20]);
    assert!(warnings(body).iter().any(|(line, message)| *line == 3 && message.contains("no go")));
}

#[test]
fn a_script_that_always_fails_is_known_before_any_forecast() {
    for (body, kind) in [
        ("await agent('a'); args.x", ErrorKind::Threw),
        ("await new Promise(() => {})", ErrorKind::Stuck),
    ] {
        let scenario = scenario(body, "");
        assert_eq!(scenario.script().unwrap().dry_run().failure.as_ref().unwrap().kind, kind);
        assert_eq!(record(&scenario, 1).0.summary.stop_reason, StopReason::Failed);
    }
}

#[test]
fn a_script_that_refuses_every_answer_is_shown_its_usual_error() {
    for rare in 0..4 {
        let body = format!(
            "const n = await agent('a', {{ schema: {{ enum: [0, 1, 2, 3] }} }})
            if (n === {rare}) throw new Error('rare')
            throw new Error('usual')"
        );
        let scenario = scenario(&body, "");
        let failure = scenario.script().unwrap().dry_run().failure.clone();
        assert!(failure.unwrap().to_string().contains("usual"));
    }
}

#[test]
fn a_calls_role_and_turns_are_forecast() {
    for (options, calls) in
        [("role: 'long'", 6), ("role: 'long', maxTurns: 2", 2), ("role: 'x'", 1)]
    {
        let scenario =
            scenario(&format!("await agent('a', {{ {options} }})"), "[role.long]\nturns = 6");
        assert_eq!(record(&scenario, 1).0.summary.calls.sent, calls, "{options}");
    }
}
