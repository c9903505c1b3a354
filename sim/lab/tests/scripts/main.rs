//! Forecasts of workflow scripts.

mod forecasts;
mod stand_ins;

use fanout_core::source::Source;
use fanout_core::{EventKind, StopReason};
use fanout_lab::{Environment, Overrides, Scenario, Simulation};

/// One line, so that a body's first line is line 2.
const META: &str = "export const meta = { name: 'test', description: 'a test' }\n";
/// Every agent makes one call of two seconds and 100 tokens.
const PLAIN: &str = "
    gateway = { first_token = '1s', tokens_per_s = 100 }
    [role.worker]
    turns = 1
    prompt_tokens = 0
    output_tokens = 100
";

fn scenario(body: &str, tables: &str) -> Scenario {
    let gateway =
        Environment::parse(&Source::new("test.toml", format!("{PLAIN}{tables}"))).unwrap();
    let overrides = Overrides { gateway: Some(gateway), ..Overrides::default() };
    Scenario::parse(&Source::new("test.js", format!("{META}{body}")), &overrides).unwrap()
}

/// A run, and the lines that its script logged.
fn record(scenario: &Scenario, seed: u64) -> (Simulation, Vec<String>) {
    let (run, events) = scenario.forecaster().record(&scenario.settings, seed);
    assert!(matches!(events.last().unwrap().kind, EventKind::RunEnd(_)));
    let logs = events.iter().filter_map(|event| match &event.kind {
        EventKind::ScriptLog { text } => Some(text.to_string()),
        _ => None,
    });
    (run, logs.collect())
}

/// The number of agents under each of 20 seeds, none of which may stop early.
fn agent_counts(body: &str, tables: &str) -> Vec<u32> {
    let scenario = scenario(body, tables);
    let job = scenario.forecaster();
    let count = |seed| {
        let summary = job.run(&scenario.settings, seed).summary;
        assert_eq!(summary.stop_reason, StopReason::Done, "{body}: {:?}", summary.stop_detail);
        summary.agents.total
    };
    (1..=20).map(count).collect()
}
