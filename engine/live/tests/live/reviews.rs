//! Work that waits for a person.

use fanout_core::{RunState, StopReason};
use fanout_live::RunError;
use fanout_live::review::{self, Decision, Waiting};
use serde_json::{Value, json};

use crate::harness::*;

/// `first`, then `a` with these keys, then `last`.
fn chain(keys: Value) -> Value {
    let mut task = json!({"id": "a", "goal": "A", "dependsOn": ["first"]});
    task.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    json!({"tasks": [{"id": "first", "goal": "F", "onFail": "degrade"}, task,
                     {"id": "last", "goal": "L", "dependsOn": ["a"]}]})
}

fn manual(on_fail: &str) -> Value {
    chain(json!({"acceptance": {"type": "manual"}, "onFail": on_fail}))
}

async fn waiting(bench: &Bench) -> Vec<Waiting> {
    review::waiting(&*bench.store, &id()).await.unwrap()
}

async fn decide(bench: &Bench, decision: Decision) {
    let work = waiting(bench).await;
    assert_eq!(work.len(), 1);
    review::decide(&*bench.store, &id(), &work, &decision).await.unwrap();
    assert_eq!(waiting(bench).await, []);
}

fn rejection() -> Decision {
    Decision::Reject("too short".into())
}

#[tokio::test(start_paused = true)]
async fn a_rejection_is_reworked_and_an_approval_goes_on() {
    let (mut bench, plan) = (Bench::new(), manual("retry"));
    bench.run(&plan).await;
    let shown = waiting(&bench).await;
    assert_eq!((&*shown[0].task, &*shown[0].text), ("a", "a says hi"));
    decide(&bench, rejection()).await;

    bench.script(|_| say("longer"));
    assert_eq!(bench.run(&plan).await.summary.state, RunState::Escalated);
    assert_eq!(bench.callers(), ["a"]);
    let rework = bench.last_call_of("a").prompt;
    assert!(rework.contains("a says hi") && rework.contains("too short"));
    let stale = review::decide(&*bench.store, &id(), &shown, &Decision::Approve).await;
    assert!(matches!(stale, Err(RunError::NotWaiting(_))));

    decide(&bench, Decision::Approve).await;
    assert_eq!(bench.run(&plan).await.summary.state, RunState::Done);
    assert_eq!(bench.callers(), ["last"]);
    assert!(bench.last_call_of("last").prompt.contains("longer"));
}

#[tokio::test(start_paused = true)]
async fn a_persons_rejection_goes_to_the_failure_policy() {
    for (policy, state, callers) in
        [("degrade", RunState::Done, &["last"][..]), ("compensate", RunState::Compensated, &[])]
    {
        let mut bench = Bench::new();
        assert_eq!(bench.run(&manual(policy)).await.summary.state, RunState::Escalated);
        decide(&bench, rejection()).await;
        assert_eq!(bench.run(&manual(policy)).await.summary.state, state);
        assert_eq!(bench.callers(), callers);
        assert!(bench.calls().iter().all(|call| call.prompt.contains("gave no output: too short")));
    }
}

#[tokio::test(start_paused = true)]
async fn a_person_may_overrule_a_check() {
    let plan =
        chain(json!({"acceptance": {"type": "contains", "anyOf": ["PASS"]}, "onFail": "escalate"}));
    let mut bench = Bench::new();
    bench.run(&plan).await;
    assert!(waiting(&bench).await[0].cause.as_ref().unwrap().message.contains("PASS"));
    decide(&bench, Decision::Approve).await;
    assert_eq!(bench.run(&plan).await.summary.state, RunState::Done);
    assert_eq!(bench.callers(), ["last"]);
}

#[tokio::test(start_paused = true)]
async fn a_failure_without_an_answer_can_only_try_again() {
    for decision in [None, Some(Decision::Approve), Some(rejection())] {
        let (mut bench, plan) = (Bench::new(), chain(json!({"onFail": "escalate"})));
        bench.fail("a");
        assert_eq!(bench.run(&plan).await.summary.stop_reason, StopReason::Escalated);
        if let Some(decision) = decision {
            decide(&bench, decision).await;
        }
        bench.script(answer);
        assert_eq!(bench.run(&plan).await.summary.state, RunState::Done);
        assert_eq!(bench.callers(), ["a", "last"]);
        assert_eq!(waiting(&bench).await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn approved_work_that_was_built_on_a_placeholder_is_kept() {
    let mut bench = Bench::new();
    bench.fail("first");
    bench.run(&manual("retry")).await;
    decide(&bench, Decision::Approve).await;
    let report = bench.run(&manual("retry")).await;
    assert_eq!((report.summary.state, report.summary.agents.failed), (RunState::Done, 1));
    assert_eq!(bench.callers(), ["last"]);
}

#[tokio::test(start_paused = true)]
async fn an_approval_does_not_cover_changed_work() {
    let (mut bench, mut plan) = (Bench::new(), manual("retry"));
    bench.run(&plan).await;
    decide(&bench, Decision::Approve).await;
    plan["tasks"][0]["goal"] = json!("Another");
    bench.script(|_| say("other work"));
    assert_eq!(bench.run(&plan).await.summary.state, RunState::Escalated);
}

#[tokio::test(start_paused = true)]
async fn the_final_review_can_be_a_persons() {
    for (decision, state) in [(Decision::Approve, RunState::Done), (rejection(), RunState::Failed)]
    {
        let (mut bench, mut plan) = (Bench::new(), chain(json!({})));
        plan["acceptance"] = json!({"type": "manual"});
        bench.run(&plan).await;
        assert_eq!(bench.states(), [RunState::Executing, RunState::Reviewing, RunState::Escalated]);
        assert_eq!(&*waiting(&bench).await[0].text, "last says hi");
        decide(&bench, decision).await;
        assert_eq!((bench.run(&plan).await.summary.state, bench.calls().len()), (state, 0));

        plan["tasks"][2]["goal"] = json!("At length");
        bench.script(|_| say("other work"));
        assert_eq!(bench.run(&plan).await.summary.state, RunState::Escalated);
    }
}
