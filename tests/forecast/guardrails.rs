//! Early stops, failures, and the order of events.

use crate::{Folder, event, number, steady};

const JUDGES: &str = "[[phase]]\nrole = 'judge'\nagents = 2\ninputs = 'paired'";

#[test]
fn a_budget_stops_the_run_within_it_and_keeps_what_finished() {
    let folder = Folder::scenario(&steady(200, ""));
    for (flag, total, limit) in
        [("--budget-usd 1", "totalCostUsd", 1.0), ("--budget-tokens 5k", "totalTokensOut", 5000.0)]
    {
        let result = folder.json(&format!("sim s.toml {flag}"));
        assert_eq!(result["stopReason"], "budget");
        assert!(
            number(&result[total]) <= limit && number(&result["agents"]["done"]) > 0.0,
            "{result}"
        );
    }
}

#[test]
fn a_timeout_keeps_the_rounds_that_ended() {
    let result = Folder::scenario(&steady(200, "[engine]\ntimeout = '10s'")).json("sim s.toml");
    assert_eq!(
        (&result["stopReason"], number(&result["elapsedMs"])),
        (&"timeout".into(), 10_000.0)
    );
    assert_eq!(result["agents"]["done"], 30);
}

#[test]
fn a_chain_longer_than_max_rounds_is_stopped() {
    let result = Folder::scenario(&steady(2, JUDGES)).json("sim s.toml --max-rounds 1");
    assert_eq!(
        (&result["stopReason"], number(&result["agents"]["done"])),
        (&"max_rounds".into(), 2.0)
    );
}

#[test]
fn too_many_agents_are_refused_before_any_call() {
    let folder = Folder::scenario(&steady(201, ""));
    let refused = folder.fanout("sim s.toml --json");
    assert_eq!((refused.code, refused.stdout.as_str()), (2, ""));
    assert!(
        refused.stderr.contains("has 201 agents, and `max_agents` is 200"),
        "{}",
        refused.stderr
    );
    assert_eq!(folder.json("sim s.toml --max-agents 201")["agents"]["done"], 201);
}

#[test]
fn readers_of_a_failed_agent_still_run() {
    let events =
        Folder::scenario(&steady(2, &format!("context_window = 500\n{JUDGES}"))).events("s.toml");
    let failed = event(&events, "agent_end", "worker-1");
    assert_eq!(failed["ok"], false);
    assert!(failed["cause"]["message"].as_str().unwrap().contains("context window"));
    assert_eq!(event(&events, "agent_end", "judge-1")["ok"], true);
    assert_eq!(events.last().unwrap()["stopReason"], "done");
}

#[test]
fn events_come_in_the_order_of_the_work() {
    let scenario = steady(1, "[[phase]]\nrole = 'judge'\nagents = 1\ninputs = 'all'").replacen(
        "turns = 1",
        "turns = 2",
        1,
    );
    let events = Folder::scenario(&scenario).events("s.toml");
    let expected = "run_start phase_start agent_queued agent_start call_start call_end tool_start tool_end call_start \
        call_end agent_end phase_end phase_start agent_queued agent_start call_start call_end agent_end phase_end run_end";
    let kinds = events.iter().map(|event| event["type"].as_str().unwrap());
    let kinds: Vec<&str> = kinds.filter(|kind| expected.contains(kind)).collect();
    assert_eq!(kinds.join(" "), expected);
    assert!(events.is_sorted_by_key(|event| number(&event["atMs"])));
    assert_eq!(event(&events, "agent_queued", "judge-1")["inputs"][0], "worker-1");
}

#[test]
fn a_budget_that_holds_work_back_is_named_as_the_bottleneck() {
    // The job costs $4, and each call holds $0.42 while it is in flight.
    let folder = Folder::scenario(&steady(200, ""));
    for (budget, bottleneck) in
        [(1.0, "the budget"), (4.5, "the budget"), (50.0, "the concurrency itself")]
    {
        let verdict = folder
            .json(&format!("tune s.toml --policy paced -c 10 --seeds 1 --budget-usd {budget}"));
        assert_eq!(verdict["bottleneck"], bottleneck, "${budget}");
    }
}

#[test]
fn a_request_that_can_never_fit_is_explained_and_has_no_bound() {
    let folder = Folder::scenario(&steady(3, "input_tpm = 800"));
    for command in ["sim s.toml", "tune s.toml --policy paced -c 5 --seeds 1"] {
        let said = folder.fanout(command).stdout;
        assert!(said.contains("needs 1000 tokens, but the whole limit is 800"), "{said}");
        assert!(!said.contains("times the") && !said.contains("bottleneck"), "{said}");
    }
    assert!(folder.json("tune s.toml --seeds 1")["rows"][0]["overBound"].is_null());
}

#[test]
fn every_unknown_tool_is_reported_at_its_line() {
    let plan = r#"{"phases": [{"agents": [
        {"id": "a", "prompt": "p", "tools": ["raed"]},
        {"id": "b", "prompt": "p", "tools": ["bsah"]}]}]}"#;
    let refused = Folder::with(&[("p.json", plan)]).fanout("validate p.json");
    assert_eq!(refused.code, 2);
    for part in ["p.json:2:", "did you mean `read`?", "p.json:3:", "did you mean `bash`?"] {
        assert!(refused.stderr.contains(part), "{}", refused.stderr);
    }
}
