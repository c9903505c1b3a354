//! Compensation hooks.

use std::sync::{Arc, Mutex};

use fanout_core::RunState;
use fanout_live::{Report, Run, RunError};
use fanout_store::Log;
use serde_json::json;

use crate::harness::*;

/// Runs `a`, `b`, `c` and a failing `d` in a chain, and gives the answers that hooks were handed.
async fn undo(
    bench: &mut Bench,
    goal: &str,
    broken: &'static str,
) -> (Result<Report, RunError>, Vec<String>) {
    let task = |id, after: &[&str]| json!({"id": id, "goal": goal, "dependsOn": after});
    let plan = json!({"onFail": "compensate",
                      "tasks": [task("a", &[]), task("b", &["a"]), task("c", &["b"]), task("d", &["c"])]});
    let undone = Arc::new(Mutex::new(Vec::new()));
    bench.fail("d");
    let work = bench.attempt(async |run| {
        let run = ["a", "b", "c", "d"]
            .into_iter()
            .fold(run, |run: Run<'_>, task| {
                let undone = undone.clone();
                run.compensation(task, move |answer| {
                    undone.lock().unwrap().push(answer.replace(" says hi", ""));
                    async move {
                        if task == broken {
                            Err("no access".into())
                        } else {
                            Ok(())
                        }
                    }
                })
            });
        run.execute(serde_json::from_value(plan).unwrap()).await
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
    assert!(matches!(
        undo(&mut bench, "Go", "").await.0,
        Err(RunError::Compensated(_))
    ));
}

#[tokio::test(start_paused = true)]
async fn only_a_compensation_that_failed_runs_again_whatever_was_edited() {
    let mut bench = Bench::new();
    let (report, undone) = undo(&mut bench, "Go", "b").await;
    assert_eq!(
        (report.unwrap().summary.state, undone.len()),
        (RunState::Failed, 3)
    );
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
        let (mut bench, kept) = (Bench::new(), &journal[..=end]);
        let mut hold = bench.store.hold(&id()).await.unwrap();
        hold.append(Log::Journal, kept).await.unwrap();
        hold.release().await.unwrap();

        let (report, undone) = undo(&mut bench, "Go", "").await;
        assert_eq!(report.unwrap().summary.state, RunState::Compensated);
        assert_eq!(
            undone,
            ["c", "b", "a"][kept.matches("\"begun\"").count()..],
            "{kept}"
        );
        assert_eq!(
            bench.warnings().len(),
            usize::from(kept.ends_with("\"begun\"}\n"))
        );
    }
}
