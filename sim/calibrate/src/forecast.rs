//! What is left of a run, forecast from what it has done so far.

use std::collections::HashMap;
use std::ops::Range;

use fanout_core::plan::Plan;
use fanout_core::source::Diagnostics;
use fanout_core::{Concurrency, Event, EventKind, Micros, Replay, Settings, Usd};
use fanout_gateway::Quantity;
use fanout_lab::{
    Experiment, Forecaster, Remedy, Row, Scenario, Simulation, Spread, SweepSetting, Workload,
    advice_to_finish, best, beyond_seen, early_stops, simulate,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Evidence;

/// The concurrencies that are compared, beside the run's own and `auto`.
const CONCURRENCIES: [u32; 7] = [1, 2, 5, 10, 15, 25, 40];
/// A concurrency that is this near the best is as good.
const AS_GOOD: f64 = 1.05;
/// The agents that are simulated for one setting, over all its seeds.
const EFFORT: usize = 40_000;

/// Why there is no forecast.
#[derive(Debug, thiserror::Error)]
pub enum ForecastError {
    /// There is nothing to calibrate from.
    #[error("no call has been answered")]
    NoAnswers,
    /// The job cannot be simulated.
    #[error(transparent)]
    Job(#[from] Diagnostics),
}

/// What to expect under one setting. From `p5` to `p95` is the 90% range.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SettingForecast {
    /// The setting.
    #[serde(flatten)]
    pub setting: SweepSetting,
    /// The time.
    #[serde(rename = "elapsedMs")]
    pub elapsed: Spread<Micros>,
    /// The cost, if the calls so far had a price.
    pub cost_usd: Option<Spread<Usd>>,
    /// The agents without an accepted answer.
    pub agents_lost: Spread<f64>,
    /// The calls that a limit refuses.
    pub throttled: Spread<f64>,
    /// The most agents at once.
    pub peak_concurrency: Spread<f64>,
}

/// The forecast that ends a pilot.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    /// The agents that it covers.
    pub agents: u32,
    /// Under the run's own setting.
    #[serde(flatten)]
    pub outlook: SettingForecast,
    /// Under the best concurrency.
    pub recommended: SettingForecast,
    /// The least and the most concurrency that are within 5% of that, and lose no more.
    pub as_good: [Concurrency; 2],
    /// What was not measured.
    pub assumptions: Vec<String>,
    /// What may make it wrong.
    pub warnings: Vec<String>,
}

impl Forecast {
    /// Forecasts the agents of `scenario` that `events`, a run's tries so far, have not finished.
    /// A script is forecast whole, since its answers decide what is left of it.
    pub fn of_rest(scenario: &Scenario, events: &[Event]) -> Result<Self, ForecastError> {
        let rest = Rest::new(scenario, events, events)?;
        let own = SweepSetting::from(&rest.settings);
        let fixed = CONCURRENCIES.into_iter().map(Concurrency::Fixed);
        let mut concurrencies: Vec<_> = fixed.chain([own.concurrency, Concurrency::Auto]).collect();
        concurrencies.sort();
        concurrencies.dedup();
        let own_runs = rest.simulate(own);
        let own_row = &Row::of(own, &own_runs);
        let grid = SweepSetting::grid(&[own.policy], &concurrencies);
        // Runs that are cut off cannot be ranked, so settings are compared with room to finish.
        let remedy = Remedy::find(&*rest.job, own_row, &grid);
        let base = remedy.as_ref().map_or(&rest.settings, |remedy| &remedy.row.settings);
        let tried = grid.into_iter().map(|setting| {
            let runs = match setting.over(base) {
                settings if settings == own_row.settings => own_runs.clone(),
                settings => simulate(&*rest.job, &settings, rest.seeds.clone(), &|| {}),
            };
            (Row::of(setting, &runs), rest.outlook(setting, &runs))
        });
        let (rows, outlooks): (Vec<_>, Vec<_>) = tried.unzip();
        let best = best(&rows).expect("there are rows");
        let as_good = rows.iter().filter(|row| {
            row.agents_lost <= best.agents_lost
                && row.elapsed.mean <= best.elapsed.mean.scaled(AS_GOOD)
        });
        let as_good = as_good.map(|row| row.setting.concurrency);

        let recommended = outlooks.into_iter().find(|outlook| outlook.setting == best.setting);
        let outlook = rest.outlook(own, &own_runs);
        let (typical, events) = rest.job.record(&rest.settings, own_row.typical_seed());
        let mut warnings = rest.warnings;
        warnings.extend(beyond_seen(&events, &rest.scenario.environment));
        warnings.extend(early_stops(own_row));
        warnings.extend(advice_to_finish(own_row, remedy.as_ref()));
        Ok(Self {
            agents: typical.summary.agents.total - typical.summary.agents.replayed,
            outlook,
            recommended: recommended.expect("it was tried"),
            as_good: [as_good.clone().min(), as_good.max()]
                .map(|end| end.unwrap_or(best.setting.concurrency)),
            assumptions: rest.scenario.assumptions(),
            warnings,
        })
    }
}

/// The settings of the latest try, as far as events tell them.
pub(crate) fn settings_of(events: &[Event]) -> Option<Settings> {
    events.iter().rev().find_map(|event| match event.kind {
        EventKind::RunStart { policy, concurrency, ceiling, dispatch, budget } => Some(Settings {
            policy,
            concurrency,
            max_concurrency: ceiling,
            dispatch,
            budget,
            max_agents: Some(u32::MAX),
            ..Settings::default()
        }),
        _ => None,
    })
}

/// The rest of a job, on a gateway that is calibrated from its own calls.
pub(crate) struct Rest {
    pub job: Box<dyn Forecaster>,
    pub settings: Settings,
    pub seeds: Range<u64>,
    pub scenario: Scenario,
    is_priced: bool,
    warnings: Vec<String>,
}

impl Rest {
    /// Calibrates from `measured`, and leaves out the agents that `done` finishes or replays.
    pub fn new(
        scenario: &Scenario,
        measured: &[Event],
        done: &[Event],
    ) -> Result<Self, ForecastError> {
        let plan = match &scenario.workload {
            Workload::Plan(plan) => Some(plan),
            Workload::Script(_) => None,
        };
        let mut evidence = Evidence::default();
        evidence.add_run("the run", measured, plan);
        let calibration = evidence.fit(|_| None).ok_or(ForecastError::NoAnswers)?;
        let scenario = scenario.clone().against(calibration.environment()?);
        let job: Box<dyn Forecaster> = match plan.filter(|plan| !plan.needs_planning()) {
            Some(plan) => Box::new(doubting(without_finished(&scenario, plan, done), &evidence)),
            None => scenario.forecaster(),
        };
        let agents = plan.map_or(EFFORT / 40, |plan| plan.agents().count().max(1));
        Ok(Self {
            job,
            settings: Settings { pilot: None, ..scenario.settings.clone() },
            seeds: 1..1 + (EFFORT / agents).clamp(20, 200) as u64,
            scenario,
            is_priced: evidence.calls.iter().any(|call| call.is_answered() && call.cost.is_some()),
            warnings: calibration.warnings,
        })
    }

    /// What `job` simulates, if it is a plan.
    pub fn experiment(&self, plan: &Plan, done: &[Event]) -> Experiment {
        without_finished(&self.scenario, plan, done)
    }

    pub fn simulate(&self, setting: SweepSetting) -> Vec<Simulation> {
        simulate(&*self.job, &setting.over(&self.settings), self.seeds.clone(), &|| {})
    }

    pub fn outlook(&self, setting: SweepSetting, runs: &[Simulation]) -> SettingForecast {
        let spread = |figure: fn(&Simulation) -> f64| Spread::of(runs.iter().map(figure).collect());
        let cost = spread(|run| run.summary.total_cost_usd.map_or(0.0, Usd::dollars));
        SettingForecast {
            setting,
            elapsed: spread(|run| run.summary.elapsed.as_millis_f64()).map(Micros::from),
            cost_usd: self.is_priced.then(|| cost.map(Usd::from)),
            agents_lost: spread(|run| run.summary.agents.lost().into()),
            throttled: spread(|run| run.summary.calls.throttled as f64),
            peak_concurrency: spread(|run| run.summary.peak_concurrency.into()),
        }
    }
}

fn without_finished(scenario: &Scenario, plan: &Plan, done: &[Event]) -> Experiment {
    let mut experiment = scenario.experiment(plan);
    let (tallies, graph) = (finished(done), &experiment.graph);
    let replay = |agent| {
        Some(Replay { agent, tally: *tallies.get(&*graph[agent].key)?, awaiting_review: false })
    };
    experiment.finished = graph.ids().filter_map(replay).collect();
    experiment
}

/// A role that has not run is known no better than from one sample, and the ranges must show it.
fn doubting(mut experiment: Experiment, evidence: &Evidence) -> Experiment {
    let answered = || evidence.calls.iter().filter(|call| call.is_answered());
    let roles = experiment.graph.roles().iter().zip(&mut experiment.roles);
    for (_, sizes) in
        roles.filter(|(role, _)| answered().all(|it| it.role.as_deref() != Some(role)))
    {
        for size in [&mut sizes.prompt_tokens, &mut sizes.output_tokens] {
            if size.quantile(0.1) == size.quantile(0.9) {
                *size = Quantity::uniform(0.0, 2.0 * size.median());
            }
            *size = size.clone().measured_from(1);
        }
    }
    experiment
}

fn finished(events: &[Event]) -> HashMap<&str, fanout_core::Tally> {
    let tallies = events.iter().filter_map(|event| match &event.kind {
        EventKind::AgentEnd { agent, ok: true, tally, .. }
        | EventKind::AgentReplayed { agent, tally } => Some((&**agent, *tally)),
        _ => None,
    });
    tallies.collect()
}
