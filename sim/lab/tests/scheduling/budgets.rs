use fanout_core::{EventKind, StopReason};

use crate::job::{Job, Run};

fn last_agent_succeeded(run: &Run) -> bool {
    let mut ends = run.events.iter().rev().filter_map(|event| match event.kind {
        EventKind::AgentEnd { ok, .. } => Some(ok),
        EventKind::AgentSkipped { .. } => Some(false),
        _ => None,
    });
    ends.next().unwrap()
}

#[test]
fn large_reservations_are_waited_out() {
    // Each reserves $0.90 of $2, and costs $0.02.
    let job = Job::workers(10)
        .with("role.worker = { prompt_tokens = 5000, output_tokens = 1000, max_tokens = 89_000 }");
    let run = job.engine("budget_usd = 2").run();
    assert_eq!(
        (run.summary.stop_reason, run.agents(), run.dollars()),
        (StopReason::Done, (10, 0, 0), 0.2)
    );
    let holds_two = |kind: &EventKind| matches!(kind, EventKind::Spending { held_usd, .. } if held_usd.dollars() == 1.8);
    assert!(!run.times(holds_two).is_empty());
}

#[test]
fn a_budget_buys_finished_work_and_a_summary_of_it() {
    for concurrency in ["10", "'auto'"] {
        for seed in 1..=5 {
            let run = Job::shipped("roomy")
                .engine(&format!("budget_usd = 6, concurrency = {concurrency}"))
                .run_seed(seed);
            let figures = (run.summary.agents.done, run.dollars(), run.causes().len());
            assert!(
                matches!(figures, (90.., 5.5..=6.0, ..=1)),
                "seed {seed} at {concurrency}: {figures:?}"
            );
            assert!(last_agent_succeeded(&run) && run.summary.stop_reason == StopReason::Budget);
        }
    }
}

#[test]
fn a_budget_with_room_to_spare_changes_nothing() {
    let free = Job::shipped("roomy").run();
    assert_eq!(Job::shipped("roomy").engine("budget_usd = 100").run().summary, free.summary);
}

#[test]
fn a_budget_that_just_covers_the_job_finishes_it() {
    let cost = Job::shipped("roomy").run().dollars();
    let run = Job::shipped("roomy").engine(&format!("budget_usd = {}", cost * 1.03)).run();
    assert_eq!(run.agents(), (200, 0, 0));
}
