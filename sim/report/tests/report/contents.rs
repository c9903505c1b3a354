use fanout_report::{Block, Chart, Layer, Trace};

use crate::{awkward_scenario, report, scenario};

/// Three calls of three seconds, under a limit that admits two each minute.
const THREE_CALLS: &str = r#"
    phase = [{ agents = 3 }]
    role.worker = { turns = 1, prompt_tokens = 1000, output_tokens = 100 }
    gateway = { first_token = "1s", tokens_per_s = 50, rpm = 2, limiter = "window" }
    price = { input = 10, output = 100 }
"#;

fn trace(text: &str) -> Trace {
    let scenario = scenario(text);
    Trace::of(&scenario.forecaster().unwrap().record(&scenario.settings, 1).1)
}

fn layer<'a>(chart: &'a Chart, name: &str) -> &'a Layer {
    chart.layers.iter().find(|layer| layer.name == name).unwrap()
}

#[test]
fn the_timeline_tells_working_from_throttled() {
    let timeline = trace(THREE_CALLS).timeline();
    let seconds = |name| {
        layer(&timeline, name).shapes.iter().map(|corners| corners[1].0 - corners[0].0).sum::<f64>()
    };
    assert!((seconds("working: model") - 9.0).abs() < 1e-6);
    assert!(seconds("throttled") >= 60.0);
    assert_eq!(seconds("working: tools"), 0.0);
}

#[test]
fn a_limit_that_is_reached_shows_as_full() {
    let charts =
        trace(THREE_CALLS).limit_charts(|model| scenario(THREE_CALLS).environment.gateway(model));
    assert_eq!(Layer::peak(std::slice::from_ref(layer(&charts[0], "2 requests"))), 100.0);
}

#[test]
fn tables_hold_the_runs_figures() {
    let trace = trace(&THREE_CALLS.replace("rpm = 2,", ""));
    assert_eq!(trace.phase_table().rows, [["Phase 1", "3", "3", "3k", "0", "300", "$0.0600"]]);
    let Block::Table(latency) = &trace.latency()[1] else { panic!("no table") };
    assert_eq!(latency.rows[2][..3], ["p50", "1.0s", "3.0s"]);
    assert!(trace.loss_table().is_none());
}

#[test]
fn a_run_in_which_nothing_succeeds_still_has_a_report() {
    let html = report(&THREE_CALLS.replace("rpm = 2", "context_window = 10")).to_string();
    assert!(
        html.contains("longer than the context window") && html.contains("loses 3 of its 3 agents")
    );
    assert!(!html.contains("NaN") && !html.contains("inf%"));
}

#[test]
fn names_stay_text_and_nothing_is_fetched() {
    let html = report(&awkward_scenario()).to_string();
    assert!(html.contains("審査") && html.contains("مراجعة"));
    for forbidden in ["<img", "<script", "<link", "http:", "https:", "url("] {
        assert!(!html.contains(forbidden), "{forbidden}");
    }
}
