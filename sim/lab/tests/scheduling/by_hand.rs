use fanout_core::EventKind;
use serde_json::json;

use crate::job::Job;

/// Each case is a scenario's keys over [`Job::workers`], and a last line of the figures to show.
#[test]
fn forecasts_come_out_as_on_paper() {
    crate::cases::check("on_paper", |case| {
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
        for concurrency in [1, 5, 7, 10, 15, 200, 1000] {
            let run = Job::workers(200)
                .engine(&format!("policy = '{policy}', concurrency = {concurrency}"))
                .run();
            assert_eq!(
                run.seconds(),
                f64::from(200_u32.div_ceil(concurrency) * 3),
                "{policy} at {concurrency}"
            );
            assert_eq!(run.summary.peak_concurrency, concurrency.min(200));
            assert_eq!(run.agents(), (200, 0, 0));
        }
    }
}

#[test]
fn events_survive_json() {
    for event in Job::shipped("roomy").engine("budget_usd = 2").gateway("rpm = 20").run().events {
        assert_eq!(
            serde_json::from_str::<fanout_core::Event>(&serde_json::to_string(&event).unwrap())
                .unwrap(),
            event
        );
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
    let waits = |seed| {
        job.run_seed(seed)
            .call_starts()
            .windows(2)
            .map(|pair| pair[1] - pair[0] - 1000)
            .collect::<Vec<_>>()
    };
    let longest = (1..60)
        .map(waits)
        .fold([0; 3], |longest, waits| [0, 1, 2].map(|retry| waits[retry].max(longest[retry])));
    assert!(
        longest.iter().zip([100, 200, 400]).all(|(&wait, cap)| wait <= cap && wait > cap * 8 / 10),
        "{longest:?}"
    );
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
