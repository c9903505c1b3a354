//! The end of a pilot: the forecast for the rest of the run.

use std::fmt::Display;
use std::io;

use fanout_calibrate::{Forecast, SettingForecast};
use fanout_core::Event;
use fanout_lab::words::{cost, counted};
use fanout_lab::{Scenario, Spread, SweepSetting};
use fanout_live::Report;
use schemars::JsonSchema;
use serde::Serialize;

use super::table::Table;
use crate::output::{self, BOLD, GOOD, PLAIN, note, print};
use crate::{Error, Exit, Outcome, hint};

#[derive(Serialize, JsonSchema)]
pub struct RunResult<'a> {
    #[serde(flatten)]
    report: &'a Report,
    /// What a pilot expects of the rest of the run.
    #[schemars(skip_serializing_if = "Option::is_none")]
    forecast: Option<&'a Forecast>,
}

/// `is_kept` says whether the store outlives this process.
pub fn present(
    report: &Report,
    scenario: &Scenario,
    events: &[Event],
    json: bool,
    is_kept: bool,
) -> Outcome {
    super::ending::tool_notes(report).iter().for_each(note);
    let forecast = Forecast::of_rest(scenario, events);
    if json {
        output::print_json(&RunResult { report, forecast: forecast.as_ref().ok() })?;
    }
    let forecast = forecast
        .map_err(|error| Error::failed(format_args!("the pilot gives no forecast: {error}")))?;
    if !json {
        print_forecast(report, &forecast, scenario.script().is_some())?;
    }
    if is_kept {
        let id = &report.id;
        let calibrate = hint::on_store(&["calibrate", id, "--out", &format!("{id}.toml")]);
        note(format_args!(
            "\nTo run the rest, repeat the command without --pilot and with --id {id}"
        ));
        note(format_args!("To keep what was measured, run {calibrate}"));
    }
    let is_whole = report.summary.agents.failed == 0 && report.store_error.is_none();
    Ok(if is_whole { Exit::Success } else { Exit::Failed })
}

fn print_forecast(report: &Report, forecast: &Forecast, is_script: bool) -> io::Result<()> {
    let (summary, setting) = (&report.summary, forecast.outlook.setting);
    let ran =
        counted(summary.agents.done + summary.agents.failed - summary.agents.replayed, "agent");
    let (took, spent) = (summary.elapsed, cost(summary.total_cost_usd));
    print(format_args!("The pilot ran {ran} in {took}; cost {spent}.\n"))?;
    let scope = if is_script { "whole script, about" } else { "other" };
    let (agents, SweepSetting { policy, concurrency }) =
        (counted(forecast.agents, "agent"), setting);
    print(format_args!(
        "{BOLD}The {scope} {agents}{BOLD:#}, at concurrency {concurrency} under {policy}:"
    ))?;
    print(table(&forecast.outlook))?;
    let SettingForecast { setting, elapsed, .. } = forecast.recommended;
    let as_good = match forecast.as_good {
        [least, most] if least != most => {
            format!(" From {least} to {most}, any is within 5% of that.")
        }
        _ => String::new(),
    };
    let (best, time) = (setting.concurrency, format!("{} ({})", elapsed.p50, range(elapsed)));
    print(format_args!("{GOOD}Use concurrency {best}{GOOD:#}: {time}.{as_good}"))?;
    super::forecast::print_assumptions(&forecast.assumptions)?;
    forecast.warnings.iter().try_for_each(print)
}

fn table(outlook: &SettingForecast) -> Table {
    let mut table = Table::new(["", "median", "90% range"]).with_text_columns(1);
    let mut row = |name: &str, spread: Spread<String>| {
        table.row(PLAIN, [name.to_owned(), spread.p50.clone(), range(spread)]);
    };
    let whole = |count: f64| format!("{count:.0}");
    row("time", outlook.elapsed.map(|time| time.to_string()));
    if let Some(cost) = outlook.cost_usd {
        row("cost", cost.map(|cost| cost.to_string()));
    }
    row("agents lost", outlook.agents_lost.map(whole));
    row("429s", outlook.throttled.map(whole));
    row("agents at once", outlook.peak_concurrency.map(whole));
    table
}

fn range(spread: Spread<impl Display>) -> String {
    format!("{} to {}", spread.p5, spread.p95)
}
