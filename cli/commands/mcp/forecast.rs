//! The `forecast` tool: simulates a script as `fanout sim` does.

use fanout_lab::{Environment, Overrides, Remedy, Row, Scenario, SweepSetting, simulate};
use fanout_live::CancellationToken;
use tokio::task::spawn_blocking;

use super::tools::JobInput;
use super::{Server, until};
use crate::setup::scenario::run_command;
use crate::setup::script;
use crate::{Error, views::forecast};

const SEEDS: u64 = 5 * BATCH;
/// How many seeds are simulated between two looks for a cancellation.
const BATCH: u64 = 4;

impl Server {
    pub(super) async fn forecast(&self, input: JobInput) -> Result<String, Error> {
        let job = self.job(&input).await?;
        let gateway = input.gateway.as_deref().map(Environment::named).transpose()?;
        let stop = self.closing.child_token();
        let _stops_on_return = stop.clone().drop_guard();
        let simulating = spawn_blocking(move || {
            describe(&Scenario::parse(&job.source, &Overrides { gateway, ..job.overrides })?, &stop)
        });
        until(&self.closing, async { simulating.await.map_err(Error::failed)? }).await
    }
}

fn describe(scenario: &Scenario, stop: &CancellationToken) -> Result<String, Error> {
    script::require_work(scenario)?;
    let job = scenario.forecaster();
    let mut runs = Vec::new();
    for first in
        (1..=SEEDS).step_by(BATCH as usize).take_while(|&first| first == 1 || !stop.is_cancelled())
    {
        runs.extend(simulate(&*job, &scenario.settings, first..first + BATCH, &|| {}));
    }
    let row = Row::of(SweepSetting::from(&scenario.settings), &runs);

    let figures = forecast::figures(scenario, &*job, &row, &runs);
    let risks = script::dry_run(scenario).into_iter().flat_map(|it| it.warnings());
    let mut lines = vec![forecast::heading(scenario, &row)];
    lines.extend(figures.iter().map(|(name, text)| format!("{name}: {text}")));
    let remedy = (!stop.is_cancelled()).then(|| Remedy::find(&*job, &row, &[])).flatten();
    lines.extend(forecast::unfinished(&row, remedy.as_ref()));
    let range = (!stop.is_cancelled()).then(|| scenario.size_range(&scenario.settings)).flatten();
    lines.extend(range.map(|range| range.in_words(&run_command("SCRIPT", scenario))));
    lines.extend(risks.map(|risk| format!("warning: {risk}")));
    lines.extend((scenario.assumptions().iter()).map(|line| format!("assumed {line}")));
    Ok(super::text::unstyled(&lines))
}
