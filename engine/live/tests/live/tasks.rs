//! The driver's half of acceptance. The policies themselves are tested with the scheduler.

use fanout_core::{ErrorKind, StopReason};
use serde_json::json;

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn a_graphs_output_is_that_of_the_tasks_that_nothing_depends_on() {
    let plan = json!({"tasks": [
        {"id": "b", "goal": "B", "dependsOn": ["a"]}, {"id": "a", "goal": "A"}, {"id": "c", "goal": "C"}]});
    assert_eq!(Bench::new().run(&plan).await.final_output, "c says hi\n\nb says hi");
}

#[tokio::test(start_paused = true)]
async fn a_retry_carries_the_critics_reason() {
    let mut bench = Bench::new();
    bench.script(|seen| match (&*seen.agent, seen.earlier) {
        ("a", n) => say(format!("draft {n}")),
        (_, 0) => say("**No** - it cites no source."),
        _ => say("YES"),
    });
    let acceptance = json!({"type": "llm-judge", "rubric": "Cites a source"});
    let report = bench
        .run(&json!({"tasks": [{"id": "a", "goal": "Write", "acceptance": acceptance}]}))
        .await;

    assert_eq!(report.final_output, "draft 1");
    assert!(bench.last_call_of("a").prompt.contains("it cites no source."));
    assert!(bench.last_call_of("a").prompt.contains("draft 0"));
    let question = bench.last_call_of("a#critic").prompt;
    assert!(question.contains("draft 1") && question.contains("Cites a source"));
}

#[tokio::test(start_paused = true)]
async fn an_errors_words_never_reach_acceptance() {
    let mut bench = Bench::new();
    bench
        .script(|it| if it.agent == "a" { say("no error here") } else { error(ErrorKind::Server) });
    let task = |id| json!({"id": id, "goal": "Go", "acceptance": {"type": "contains", "anyOf": ["error"]}});
    let report = bench.run(&json!({"tasks": [task("a"), task("b")]})).await;
    assert_eq!(["a", "b"].map(|id| report.result(id).unwrap().ok), [true, false]);
}

#[tokio::test(start_paused = true)]
async fn the_final_review_checks_the_combined_output() {
    for (wanted, ending) in
        [("a says hi\n\nb says", StopReason::Done), ("PASS", StopReason::Failed)]
    {
        let plan = json!({"acceptance": {"type": "contains", "anyOf": [wanted]},
                          "tasks": [{"id": "a", "goal": "A"}, {"id": "b", "goal": "B"}]});
        assert_eq!(Bench::new().run(&plan).await.summary.stop_reason, ending);
    }
}

#[tokio::test(start_paused = true)]
async fn work_that_awaits_a_person_is_not_done_again() {
    let plan = json!({"tasks": [{"id": "a", "goal": "A", "acceptance": {"type": "manual"}},
                                {"id": "b", "goal": "B", "dependsOn": ["a"]}]});
    let mut bench = Bench::new();
    for calls in [1, 0] {
        let report = bench.run(&plan).await;
        assert_eq!(report.summary.stop_reason, StopReason::Escalated);
        assert_eq!(bench.calls().len(), calls);
        assert!(report.result("a").unwrap().awaiting_review);
    }
}
