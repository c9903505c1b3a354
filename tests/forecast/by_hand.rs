//! Forecasts whose right answer can be worked out on paper.

use crate::{Folder, STEADY, event, number, steady};

#[test]
fn calls_of_three_seconds_take_three_seconds_a_round() {
    let folder = Folder::scenario(&steady(200, ""));
    for policy in ["paced", "classic"] {
        for slots in [1, 5, 7, 10, 15] {
            let result =
                folder.json(&format!("sim s.toml --policy {policy} --concurrency {slots}"));
            assert_eq!(
                result["elapsedMs"],
                f64::from(200_u32.div_ceil(slots)) * 3000.0,
                "{policy} at {slots}"
            );
            assert_eq!(result["peakConcurrency"], slots);
            assert_eq!(result["totalCostUsd"], 4.0);
        }
    }
}

#[test]
fn a_cached_conversation_pays_full_price_only_for_what_is_new() {
    let scenario = r#"
        phase = [{ agents = 1 }]
        role.worker = { turns = 3, prompt_tokens = 1000, output_tokens = 100, tool_tokens = 400, tool_time = "2s" }
        gateway = { first_token = "1s", tokens_per_s = 50, cache_ttl = "5m" }
        price = { input = 2, cached = 0.2, cache_write = 2.5, output = 10 }
    "#;
    // The calls carry 1,000, 1,500 and 2,000 tokens, of which 0, 1,000 and 1,500 are cached.
    let result = Folder::scenario(scenario).json("sim s.toml");
    assert_eq!(
        (number(&result["totalTokensIn"]), number(&result["totalTokensOut"])),
        (4500.0, 300.0)
    );
    assert_eq!(result["totalCostUsd"], (2000.0 * 2.5 + 2500.0 * 0.2 + 300.0 * 10.0) / 1e6);
    assert_eq!(result["elapsedMs"], 13_000.0);

    let expired = Folder::scenario(&scenario.replace("5m", "1s")).json("sim s.toml");
    assert_eq!(expired["totalTokensCached"], 0);
}

#[test]
fn classic_gives_up_after_three_doubling_waits() {
    let folder = Folder::scenario(&steady(1, "[[gateway.incident]]\nkind = 'outage'"));
    let events = folder.events("s.toml --policy classic");
    let starts: Vec<f64> = events
        .iter()
        .filter(|event| event["type"] == "call_start")
        .map(|event| number(&event["atMs"]))
        .collect();
    assert_eq!(starts, [0.0, 150.0, 400.0, 850.0]);
    assert_eq!(event(&events, "agent_end", "worker-1")["ok"], false);
}

#[test]
fn a_first_call_carries_the_prompts_text_and_its_inputs() {
    let plan = r#"{"phases": [{"agents": [{"id": "a", "prompt": "12345678"}, {"id": "b", "prompt": "p"}]},
        {"agents": [{"id": "j", "role": "judge", "prompt": "1234", "inputsFrom": ["a", "b"]}]}]}"#;
    let folder =
        Folder::with(&[("in/s.toml", &format!("plan = 'p.json'\n{STEADY}")), ("in/p.json", plan)]);
    let events = folder.events("in/s.toml");
    assert_eq!(event(&events, "call_end", "a")["tokensIn"], 1002);
    assert_eq!(event(&events, "call_end", "j")["tokensIn"], 211);
}

#[test]
fn ready_lets_a_judge_pass_the_barrier_but_not_a_worker() {
    let second_phase = |role| format!("[[phase]]\nrole = '{role}'\nagents = 1\ninputs = 'paired'");
    let time = |role, flags| {
        Folder::scenario(&steady(3, &second_phase(role))).json(&format!("sim s.toml -c 2 {flags}"))
            ["elapsedMs"]
            .clone()
    };
    assert_eq!(time("judge", ""), 6000.0);
    assert_eq!(time("judge", "--dispatch phases"), 9000.0);
    assert_eq!(time("worker", ""), 9000.0);
}

#[test]
fn rejected_work_is_redone_at_the_scenarios_rates() {
    let plan = r#"{"tasks": [{"id": "a", "goal": "g", "acceptance": {"type": "llm-judge", "rubric": "r"}},
        {"id": "b", "goal": "g", "dependsOn": ["a"], "acceptance": {"type": "contains", "anyOf": ["OK"]}}]}"#;
    let result = |rates: &str| {
        let scenario = format!("plan = 'p.json'\n{STEADY}[review]\n{rates}");
        let result = Folder::with(&[("s.toml", &scenario), ("p.json", plan)]).json("sim s.toml");
        (number(&result["calls"]["ok"]), number(&result["agents"]["done"]))
    };
    assert_eq!(result("rejection_rate = 0"), (3.0, 2.0));
    assert_eq!(result("rejection_rate = 1\nrework_rejection_rate = 0"), (6.0, 2.0));
    assert_eq!(result("rejection_rate = 1"), (6.0, 0.0));
}

#[test]
fn the_bound_knows_that_a_window_gives_whole_requests() {
    // Each window holds one request and two thirds, so the last of 200 goes at 199 s.
    let limit = "rpm = 100\nlimiter = 'window'\nperiod = '1s'";
    let result = Folder::scenario(&steady(200, limit)).json("sim s.toml");
    assert_eq!(result["lowerBoundMs"], 202_000.0);
}

#[test]
fn a_wait_of_zero_does_not_stop_the_clock() {
    let limit = "rpm = 60\nperiod = '1s'\nreject_time = 0\nfixed_retry_after = 0";
    let result = Folder::scenario(&steady(2, limit)).json("sim s.toml --policy aimd");
    // The refusals bring the window down to one, so the second call follows the first.
    assert_eq!(result["elapsedMs"], 6000.0);
}
