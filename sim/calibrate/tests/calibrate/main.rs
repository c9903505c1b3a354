//! Calibration, from logs and from simulated runs whose truth is known.

mod logs;
mod midway;
mod misleading;
mod pilot;
mod published;
mod round_trip;

use fanout_calibrate::Evidence;
use fanout_core::Event;
use fanout_core::source::Source;
use fanout_lab::{DEFAULT_MODEL, Environment, Overrides, Scenario};

fn scenario(text: &str) -> Scenario {
    Scenario::parse(&Source::new("test.toml", text), &Overrides::default())
        .unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn events(scenario: &Scenario, seed: u64) -> Vec<Event> {
    scenario.forecaster().record(&scenario.settings, seed).1
}

/// The fitted scenario, as it is read back.
fn fitted(evidence: &Evidence) -> Scenario {
    let calibration = evidence.fit(|_| None).unwrap();
    let (written, direct) = (scenario(&calibration.scenario), calibration.environment().unwrap());
    // A pilot forecasts from the values, and a user from the text.
    let figures =
        |it: &Environment| (it.gateway(DEFAULT_MODEL), it.price(DEFAULT_MODEL), it.sizes("worker"));
    assert_eq!(figures(&written.environment), figures(&direct));
    written
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!(
        (found - expected).abs() <= share * expected,
        "{found} is not within {share} of {expected}"
    );
}
