//! Compensation hooks.

use std::sync::{Arc, Mutex};

use fanout_core::plan::Plan;
use fanout_core::{EventKind, RunState, StopReason};
use fanout_live::{CancellationToken, Report, Run, RunError};
use serde_json::json;

use crate::harness::*;

fn chain(goal: &str) -> Plan {
    let task = |id, after: &[&str]| json!({"id": id, "goal": goal, "dependsOn": after});
    let plan = json!({"onFail": "compensate",
                      "tasks": [task("a", &[]), task("b", &["a"]), task("c", &["b"]), task("d", &["c"])]});
    serde_json::from_value(plan).unwrap()
}

/// Runs the chain, of which `d` fails, and gives the answers that hooks were handed.
async fn undo(
    bench: &mut Bench,
    goal: &str,
    broken: &'static str,
) -> (Result<Report, RunError>, Vec<String>) {
    let undone = Arc::new(Mutex::new(Vec::new()));
    bench.fail("d");
    let work = bench.attempt(async |run| {
        let run = ["a", "b", "c", "d"].into_iter().fold(run, |run: Run<'_>, task| {
            let undone = undone.clone();
            run.compensation(task, move |answer| {
                undone.lock().unwrap().push(answer.replace(" says hi", ""));
                async move { if task == broken { Err("no access".into()) } else { Ok(()) } }
            })
        });
        run.execute(chain(goal)).await
    });
    let result = work.await;
    (result, std::mem::take(&mut undone.lock().unwrap()))
}

#[tokio::test(start_paused = true)]
async fn finished_tasks_are_undone_in_reverse_and_for_good() {
    let mut bench = Bench::new();
    let (report, undone) = undo(&mut bench, "Go", "").await;
    assert_eq!(report.unwrap().summary.state, RunState::Compensated);
    assert_eq!(undone, ["c", "b", "a"]);
    assert!(matches!(undo(&mut bench, "Go", "").await.0, Err(RunError::Compensated(_))));
}

#[tokio::test(start_paused = true)]
async fn work_that_waits_for_review_is_undone_too() {
    let plan = json!({"onFail": "compensate", "tasks": [
        {"id": "a", "goal": "A", "acceptance": {"type": "manual"}}, {"id": "b", "goal": "B"}]});
    let (mut bench, plan) = (Bench::new(), serde_json::from_value(plan).unwrap());
    bench.fail("b");
    let work =
        bench.attempt(async |run| run.compensation("a", async |_| Ok(())).execute(plan).await);
    assert_eq!(work.await.unwrap().summary.state, RunState::Compensated);
    let undone = EventKind::Compensated { agent: "a".into(), ok: true };
    assert!(bench.events.iter().any(|event| event.kind == undone));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_run_ends_the_compensation_under_way_and_leaves_the_rest() {
    let (mut bench, cancel) = (Bench::new(), CancellationToken::new());
    bench.cancel = cancel.clone();
    bench.fail("d");
    let slow = move |_| {
        cancel.cancel();
        async {
            tokio::time::sleep(CALL_TIME).await;
            Ok(())
        }
    };
    let work = bench.attempt(async |run| run.compensation("c", slow).execute(chain("Go")).await);
    assert_eq!(work.await.unwrap().summary.stop_reason, StopReason::Cancelled);
    assert_eq!(undo(&mut bench, "Go", "").await.1, ["b", "a"]);
    assert!(bench.warnings().is_empty());
}

#[tokio::test(start_paused = true)]
async fn only_a_compensation_that_failed_runs_again_whatever_was_edited() {
    let mut bench = Bench::new();
    let (report, undone) = undo(&mut bench, "Go", "b").await;
    assert_eq!((report.unwrap().summary.state, undone.len()), (RunState::Failed, 3));
    assert!(bench.warnings()[0].contains("no access"));

    let (report, undone) = undo(&mut bench, "Edited", "").await;
    assert_eq!(report.unwrap().summary.state, RunState::Compensated);
    assert_eq!((undone, bench.calls().len()), (vec!["b".to_owned()], 0));
}

#[tokio::test(start_paused = true)]
async fn a_crash_after_any_record_begins_each_compensation_once() {
    let mut whole = Bench::new();
    undo(&mut whole, "Go", "").await.0.unwrap();
    let journal = whole.journal().await;
    for (end, _) in journal.trim_end().match_indices('\n') {
        let kept = &journal[..=end];
        let mut bench = Bench::after(kept).await;
        let (mut report, undone) = undo(&mut bench, "Go", "").await;
        assert_eq!(undone, ["c", "b", "a"][kept.matches("\"begun\"").count()..], "{kept}");
        if kept.ends_with("\"begun\"}\n") {
            assert_eq!(report.unwrap().summary.state, RunState::Failed);
            assert_eq!(bench.warnings().len(), 1);
            let again;
            (report, again) = undo(&mut bench, "Go", "").await;
            assert!(again.is_empty());
        }
        assert_eq!(report.unwrap().summary.state, RunState::Compensated);
        assert!(bench.warnings().is_empty());
    }
}
