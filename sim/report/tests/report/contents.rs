use fanout_calibrate::Comparison;
use fanout_report::run_page;

use crate::{awkward_scenario, between, record, report, run_report, table};

/// Three calls of three seconds, under a limit that admits two each minute.
const THREE_CALLS: &str = r#"
    phase = [{ agents = 3 }]
    role.worker = { turns = 1, prompt_tokens = 1000, output_tokens = 100 }
    gateway = { first_token = "1s", tokens_per_s = 50, rpm = 2, limiter = "window" }
    price = { input = 10, output = 100 }
"#;

#[test]
fn working_is_told_from_throttled() {
    let html = run_report(THREE_CALLS);
    let times = table(&html, "time, added up");
    assert_eq!(
        [&times[0][..2], &times[1][..2]],
        [["working: model", "9.0s"], ["working: tools", "0ms"]]
    );
    assert!(times[2][0] == "throttled" && times[2][1].starts_with("1m"), "{times:?}");
}

#[test]
fn a_limit_that_is_reached_shows_as_full() {
    let html = report(THREE_CALLS);
    let chart = between(&html, "Use of each limit", "</svg>");
    let top = |class: &str| {
        let points = between(chart, &format!(r#"{class}"><polyline points=""#), " \"").split(' ');
        points.map(|point| point.split_once(',').unwrap().1.parse::<i32>().unwrap()).min()
    };
    assert_eq!(top("blue line"), top("red dashed"));
}

#[test]
fn tables_hold_the_runs_figures() {
    let html = report(&THREE_CALLS.replace("rpm = 2,", ""));
    assert_eq!(table(&html, "By phase"), [["Phase 1", "3", "3", "3k", "0", "300", "$0.0600"]]);
    assert_eq!(table(&html, "Latency percentiles")[2][..3], ["p50", "1.0s", "3.0s"]);
    assert!(!html.contains("Lost agents, by cause"));
}

#[test]
fn each_table_of_costs_adds_up_to_the_total() {
    let html = run_report(&awkward_scenario());
    let total: f64 = between(between(&html, ">Cost<", "</div>"), "$", "<").parse().unwrap();
    for title in ["By phase", "By model"] {
        let sum: f64 =
            table(&html, title).iter().map(|row| row[6][1..].parse::<f64>().unwrap()).sum();
        assert!(sum > 0.1 && (sum - total).abs() < 0.02, "{sum} for {total}");
    }
}

#[test]
fn a_script_is_held_against_a_forecast_of_the_agents_that_it_had() {
    let script = r#"export const meta = { name: "s", description: "s" };
        await pipeline([...Array(8).keys()], (n) => agent(`Find ${n}`), (_, n) => agent(`Check ${n}`));
        await agent("Sum up");"#;
    let record = record("s.js", script);
    let mut forecast = Comparison::of_script(&record.events, &record.events).unwrap();
    assert!(run_page(&record, Some(&forecast)).contains("time is inside the forecast"));

    // Had the last agent been late, the run would part from it at the chart's right edge.
    forecast.actual.elapsed = forecast.actual.elapsed * 10;
    forecast.progress.last_mut().unwrap().actual = forecast.actual.elapsed;
    forecast.progress.drain(..forecast.progress.len() - 1);
    assert!(run_page(&record, Some(&forecast)).contains(r#"red dashed"><polyline points="4000,"#));
}

#[test]
fn a_run_in_which_nothing_succeeds_still_has_a_report() {
    let html = report(&THREE_CALLS.replace("rpm = 2", "context_window = 10"));
    assert!(
        html.contains("longer than the context window") && html.contains("loses 3 of its 3 agents")
    );
    assert!(!html.contains("NaN") && !html.contains("inf%"));
}

#[test]
fn names_stay_text_and_nothing_is_fetched() {
    let html = report(&awkward_scenario());
    assert!(html.contains("審査") && html.contains("مراجعة"));
    for forbidden in ["<img", "<script", "<link", "http:", "https:", "url("] {
        assert!(!html.contains(forbidden), "{forbidden}");
    }
}
