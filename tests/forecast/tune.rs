use fanout_core::source::Source;
use fanout_core::{Concurrency, Micros, Policy};
use fanout_lab::{Overrides, Row, Scenario, SweepSetting, best};
use serde_json::json;

use crate::{Folder, number, steady};

#[test]
fn with_no_input_it_prints_a_verdict_and_writes_a_report() {
    let folder = Folder::with(&[]);
    let output = folder.fanout("tune --seeds 2");
    assert_eq!((output.code, output.stderr.as_str()), (0, ""));
    let verdict = output.stdout.lines().find(|line| line.starts_with("Use concurrency ")).unwrap();
    assert!(
        output.stdout.contains("loses none of its 200 agents")
            && output.stdout.contains("limit of 60 requests a minute")
    );
    assert!(folder.read("reports/code-review.html").contains(&format!("<h1>{verdict}</h1>")));
}

#[test]
fn the_lowest_of_equally_fast_settings_wins() {
    // Twenty calls take two rounds at any concurrency from 10 to 19.
    let result =
        Folder::scenario(&steady(20, "")).json("tune s.toml --concurrency 5..15 --seeds 2");
    assert_eq!(result["recommended"], json!({"policy": "paced", "concurrency": 10}));
    assert_eq!(result["rows"].as_array().unwrap().len(), 5 * 11);
    assert_eq!(result["rows"][0]["elapsedMs"]["p95"], 12_000.0);
}

#[test]
fn a_run_that_is_short_because_it_lost_agents_does_not_win() {
    let result = Folder::scenario(&steady(60, "max_in_flight = 6"))
        .json("tune s.toml --policy classic --seeds 2");
    assert_eq!(result["recommended"]["concurrency"], 6);
    let (chosen, lossy) = (&result["rows"][1], &result["rows"][10]);
    assert!(number(&lossy["elapsedMs"]["mean"]) < number(&chosen["elapsedMs"]["mean"]));
    assert!(number(&lossy["agentsLost"]) > 0.0);
}

#[test]
fn when_auto_wins_the_best_fixed_setting_is_still_named() {
    let result = Folder::scenario(&steady(195, "")).json("tune s.toml --policy paced --seeds 1");
    assert_eq!(result["recommended"]["concurrency"], "auto");
    assert_eq!(result["bestFixed"]["concurrency"], 15);
    assert_eq!(result["bottleneck"], "the concurrency itself");
}

#[test]
fn the_report_is_the_same_on_any_threads_and_its_command_repeats_it() {
    let folder = Folder::with(&[]);
    folder.fanout_on_threads("tune --out one.html --concurrency 9,12-13,auto --seeds 3 --json", 1);
    let command = "tune --concurrency 9,12-13,auto --seeds 3";
    folder.fanout_on_threads(command, 4);
    assert!(folder.read("one.html") == folder.read("reports/code-review.html"));
    assert!(folder.read("one.html").replace("&#39;", "").contains(&format!(">fanout {command}<")));
}

#[test]
fn a_scenarios_name_cannot_lead_the_report_out_of_its_folder() {
    let folder = Folder::scenario(&format!("name = '../../a b'\n{}", steady(1, "")));
    assert_eq!(folder.json("tune s.toml --seeds 1")["report"], "reports/a-b.html");
}

#[test]
fn a_senseless_list_of_concurrencies_is_refused() {
    for list in ["0", "15..5", "5..auto", "1..99999999", "five", "5,,6"] {
        assert_eq!(Folder::with(&[]).fanout(&format!("tune -c {list}")).code, 2, "{list}");
    }
}

#[test]
fn nothing_is_recommended_when_every_agent_is_lost() {
    let output =
        Folder::scenario(&steady(3, "context_window = 10")).fanout("tune s.toml --seeds 1");
    assert!(
        output.stdout.contains("No setting finishes any agent.")
            && !output.stdout.contains("Use concurrency")
    );
}

#[test]
fn an_erratic_fastest_setting_does_not_make_the_rest_look_equal() {
    let scenario =
        Scenario::parse(&Source::new("s.toml", steady(1, "")), &Overrides::default()).unwrap();
    let run = scenario.forecaster().run(&scenario.settings, 1);
    let row = |slots, seconds: [u64; 3]| {
        let runs = seconds.map(|seconds| {
            let mut run = run.clone();
            run.summary.elapsed = Micros::secs(seconds);
            run
        });
        Row::of(
            SweepSetting { policy: Policy::Paced, concurrency: Concurrency::Fixed(slots) },
            &runs,
        )
    };
    let rows = [row(5, [110; 3]), row(6, [100; 3]), row(7, [60, 90, 140])];
    assert_eq!(best(&rows).unwrap().setting.concurrency, Concurrency::Fixed(6));
}
