//! Forecast the time, cost and losses of a many-agent LLM job, then run it as forecast.
//!
//! This crate is all of [`fanout_live`], which runs jobs, with [`Scenario`], which forecasts them.
//!
#![doc = include_str!("../docs/library.md")]

pub use fanout_lab::{self as lab, Row, Scenario};
pub use fanout_live::*;

/// Runs a scenario's job on real APIs, under the settings that its forecast had.
pub async fn run(scenario: &Scenario) -> Result<Report, RunError> {
    execute(Run::on_providers(config::Layer::default())?.config(scenario.config()), scenario).await
}

/// Runs a scenario's job in a `run` that you have set up, usually with [`Scenario::config`].
pub async fn execute(run: Run<'_>, scenario: &Scenario) -> Result<Report, RunError> {
    // Whatever keeps an agent from being measured also stops the run, which reports it.
    let job = scenario.job(|agent| run.preamble_tokens(agent).unwrap_or_default());
    run.execute_job(job).await
}
