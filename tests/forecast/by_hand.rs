//! Forecasts whose right answer can be worked out on paper.

use crate::{Folder, STEADY, event, number, steady};

#[test]
fn calls_of_three_seconds_take_three_seconds_a_round() {
    let folder = Folder::scenario(&steady(200, ""));
    let result = folder.json("sim s.toml --policy classic --concurrency 7");
    let figures = ["elapsedMs", "peakConcurrency", "totalCostUsd"].map(|key| number(&result[key]));
    assert_eq!(figures, [29.0 * 3000.0, 7.0, 4.0]);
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
