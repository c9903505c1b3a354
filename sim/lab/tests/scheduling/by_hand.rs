use fanout_core::{Event, EventKind};
use serde_json::json;

use crate::job::Job;

/// Each case is a scenario's keys over [`Job::workers`], and a last line of the figures to show.
#[test]
fn forecasts_come_out_as_on_paper() {
    fanout_testkit::cases::check("scheduling", "on_paper", |case| {
        let (keys, fields) = case.rsplit_once("\nshow ").unwrap();
        let run = Job::workers(1).with(keys).run();
        let mut result = json!(run.summary);
        (result["lowerBoundMs"], result["cause"]) =
            (json!(run.lower_bound), json!(run.causes().first()));
        fields.split(' ').map(|field| format!("{field} {}\n", result[field])).collect()
    });
}

#[test]
fn equal_calls_go_in_waves() {
    for policy in ["paced", "classic", "sdk", "backoff"] {
        for slots in [1, 5, 7, 10, 15, 200, 1000] {
            let engine = format!("policy = '{policy}', concurrency = {slots}");
            let run = Job::workers(200).engine(&engine).run();
            assert_eq!(run.seconds(), f64::from(200_u32.div_ceil(slots) * 3), "{engine}");
            assert_eq!((run.summary.peak_concurrency, run.agents()), (slots.min(200), (200, 0, 0)));
        }
    }
}

#[test]
fn events_survive_json() {
    for event in Job::shipped("roomy").engine("budget_usd = 2").gateway("rpm = 20").run().events {
        assert_eq!(serde_json::from_str::<Event>(&json!(event).to_string()).unwrap(), event);
    }
}

#[test]
fn a_seed_means_the_same_workload_on_every_machine() {
    let summary = Job::shipped("roomy").run_seed(7).summary;
    assert_eq!((summary.total_tokens_in, summary.total_tokens_out), (15_784_173, 307_653));
}

#[test]
fn those_retries_wait_up_to_a_doubling_time() {
    let job = Job::workers(1).gateway("error_rate = 1.0");
    let starts: Vec<_> = (1..60).map(|seed| job.run_seed(seed).call_starts()).collect();
    for (retry, cap) in [100, 200, 400].into_iter().enumerate() {
        let longest = starts.iter().map(|at| at[retry + 1] - at[retry] - 1000).max().unwrap();
        assert!(longest <= cap && longest > cap * 8 / 10, "{longest} of {cap}");
    }
}

#[test]
fn each_model_has_limits_of_its_own() {
    let job =
        Job::of("{ role = 'judge', agents = 4, model = 'tight' }, { role = 'judge', agents = 20 }");
    let run = job.with("model.tight.gateway.rpm = 1").auto().run();
    let ends = run.times(|kind| matches!(kind, EventKind::AgentEnd { .. }));
    assert_eq!(ends.iter().filter(|&&at| at < 5000).count(), 21);
    assert!((183.0..190.0).contains(&run.seconds()), "{}", run.seconds());
}
