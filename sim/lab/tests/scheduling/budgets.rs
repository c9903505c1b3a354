use fanout_core::{Budget, EventKind, Settings, StopReason, Usd};
use fanout_testkit::trial::Trial;
use rayon::prelude::*;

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

#[test]
fn calls_that_are_abandoned_and_still_billed_stay_within_the_budget() {
    let job = Job::workers(30).with("role.worker.output_tokens = 3000");
    let job = job.gateway("first_token = '0.8s', bills_abandoned = true");
    let run = job.engine("budget_usd = 1, stall_timeout = '0.4s'").run();
    let billed = (run.billed.input * 2 + run.billed.output * 10) as f64 / 1e6;
    assert!((0.5..=1.0).contains(&billed), "{billed}");
    assert!(run.dollars() == 0.0 && run.summary.doubtful_cost_usd.dollars() >= billed);
}

#[test]
fn a_routers_own_cost_is_reported_and_kept_within_the_budget() {
    let routed =
        || Job::workers(100).with("role.worker.output_tokens = 4000").gateway("cost_factor = 2");
    assert_eq!(routed().run().dollars(), 8.4);
    let spent = routed().engine("budget_usd = 0.6").run().dollars();
    assert!((0.5..=0.6).contains(&spent), "{spent}");
}

/// Each trial is run with no budget, with one that it fills to 80%, and with one of half its cost.
#[test]
fn a_job_that_fits_finishes_and_one_that_does_not_spends_most_of_its_budget() {
    (0..60).into_par_iter().map(Trial::realistic).for_each(|mut trial| {
        for gateway in &mut trial.experiment.gateways {
            // What broken calls may have cost counts against a budget, but is no part of the cost.
            (gateway.per_minute, gateway.cut_rate, gateway.incidents) = Default::default();
        }
        let under = |usd: Option<f64>| {
            let budget = Budget { usd: usd.map(Usd::from), tokens: None };
            let settings = Settings { budget, ..trial.settings.clone() };
            let summary = trial.experiment.run(&settings, trial.seed).summary;
            (summary.total_cost_usd.unwrap().dollars(), summary)
        };
        let (seed, (cost, _)) = (trial.seed, under(None));
        assert_eq!(under(Some(cost / 0.8)).1.agents.lost(), 0, "seed {seed}: {trial}");
        let (spent, summary) = under(Some(cost / 2.0));
        assert!((0.85..=1.0).contains(&(spent / cost * 2.0)), "seed {seed}: {spent} of {cost}");
        // Few finished agents say little about the rest.
        let is_telling = summary.agents.done * 3 >= summary.agents.total;
        let in_all = spent + summary.cost_to_finish_usd.unwrap().dollars();
        let is_close = (0.8..1.25).contains(&(in_all / cost));
        assert!(is_close || !is_telling, "seed {seed}: {in_all} for {cost}");
    });
}

#[test]
fn an_outage_whose_calls_may_be_billed_is_probed_cheaply() {
    let job = Job::workers(100).gateway("incident = [{ kind = 'disconnect', at = 5, lasts = 60 }]");
    let run = job.engine("budget_usd = 1").run();
    // The ten calls that met it count at $0.043 each.
    assert!(run.agents() == (100, 0, 0) && run.summary.doubtful_cost_usd.dollars() < 0.6);
}

#[test]
fn a_reply_that_the_budget_cut_short_is_no_answer() {
    let job = Job::workers(1).with("role.worker.output_tokens = 4000");
    let run = job.engine("budget_usd = 0.02").run();
    assert_eq!((run.summary.stop_reason, run.agents()), (StopReason::Budget, (0, 0, 1)));
}
