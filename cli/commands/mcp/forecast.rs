//! The `forecast` tool: simulates a script as `fanout sim` does.

use fanout_lab::{Overrides, Row, Scenario, Setting, early_stops, simulate};
use fanout_live::CancellationToken;
use tokio::task::spawn_blocking;

use super::Server;
use super::job::Job;
use super::tools::JobInput;
use crate::setup::{scenario::for_forecast, script};
use crate::{Error, views::forecast};

const SEEDS: u64 = 5 * BATCH;
/// How many seeds are simulated between two looks for a cancellation.
const BATCH: u64 = 4;

impl Server {
    pub(super) async fn forecast(
        &self,
        input: JobInput,
        cancelled: &CancellationToken,
    ) -> Result<String, Error> {
        let job = self.job(&input).await?;
        let stop = self.closing.child_token();
        let _stops_on_return = stop.clone().drop_guard();
        let simulating =
            spawn_blocking(move || describe(&scenario(job, input.gateway.as_deref())?, &stop));
        let simulating = self.closing.run_until_cancelled(simulating);
        let ended = cancelled.run_until_cancelled(simulating).await.flatten();
        ended.ok_or_else(cancellation)?.map_err(Error::failed)?
    }
}

fn cancellation() -> Error {
    Error::failed("the forecast was cancelled")
}

fn scenario(job: Job, gateway: Option<&str>) -> Result<Scenario, Error> {
    let Overrides { args, surroundings, .. } = job.overrides;
    let overrides = Overrides { args, surroundings, ..for_forecast(job.config, gateway)? };
    let scenario = Scenario::parse(&job.source, &overrides)?;
    script::failure(&scenario).map_or(Ok(scenario), |failure| Err(failure.into()))
}

fn describe(scenario: &Scenario, stop: &CancellationToken) -> Result<String, Error> {
    let job = scenario.forecaster()?;
    let mut runs = Vec::new();
    for first in (1..=SEEDS).step_by(BATCH as usize) {
        if stop.is_cancelled() {
            return Err(cancellation());
        }
        runs.extend(simulate(&*job, &scenario.settings, first..first + BATCH, &|| {}));
    }
    let row = Row::of(Setting::from(&scenario.settings), &runs);

    let figures = forecast::figures(scenario, &*job, &row, &runs);
    let risks = script::rehearsal(scenario).into_iter().flat_map(|it| it.warnings());
    let mut lines = vec![forecast::heading(scenario, &row)];
    lines.extend(figures.iter().map(|(name, text)| format!("{name}: {text}")));
    lines.extend(early_stops(&row));
    lines.extend(risks.map(|risk| format!("warning: {risk}")));
    lines.extend((scenario.assumptions().iter()).map(|line| format!("assumed {line}")));
    Ok(super::text::unstyled(&lines))
}
