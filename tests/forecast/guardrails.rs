//! Early stops and failures.

use crate::{Folder, number, steady};

const JUDGES: &str = "[[phase]]\nrole = 'judge'\nagents = 2\ninputs = 'paired'";

#[test]
fn a_budget_stops_the_run_within_it_and_keeps_what_finished() {
    let folder = Folder::scenario(&steady(200, ""));
    for (flag, total, limit) in
        [("--budget-usd 1", "totalCostUsd", 1.0), ("--budget-tokens 5k", "totalTokensOut", 5000.0)]
    {
        let result = folder.json(&format!("sim s.toml {flag}"));
        assert_eq!(result["stopReason"], "budget");
        assert!(number(&result[total]) <= limit && result["agents"]["done"] != 0, "{result}");
    }
}

#[test]
fn a_chain_longer_than_max_rounds_is_stopped() {
    let result = Folder::scenario(&steady(2, JUDGES)).json("sim s.toml --max-rounds 1");
    assert!(result["stopReason"] == "max_rounds" && result["agents"]["done"] == 2, "{result}");
}

#[test]
fn too_many_agents_are_refused_before_any_call() {
    let folder = Folder::scenario(&steady(201, ""));
    let refused = folder.fanout("sim s.toml --json");
    assert_eq!((refused.code, refused.stdout.as_str()), (2, ""));
    assert!(refused.stderr.contains("201 agents, and `max_agents` is 200"), "{}", refused.stderr);
    assert_eq!(folder.json("sim s.toml --max-agents 201")["agents"]["done"], 201);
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
fn every_unknown_tool_is_reported_at_its_line_with_the_other_mistakes() {
    let plan = r#"{"phases": [{"agents": [
        {"id": "a", "prompt": "p", "tools": ["raed"]},
        {"id": "b", "prompt": "p", "tools": ["bsah"], "role": "wroker"}]}]}"#;
    let refused = Folder::with(&[("p.json", plan)]).fanout("validate p.json");
    assert_eq!(refused.code, 2);
    for part in ["p.json:2:", "did you mean `read`?", "p.json:3:", "`bash`?", "`worker`?"] {
        assert!(refused.stderr.contains(part), "{}", refused.stderr);
    }
}
