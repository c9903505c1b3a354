//! A real run beside its forecast.

use fanout_core::plan::Plan;
use fanout_core::{Event, EventKind, Micros, StopReason, Summary};
use fanout_lab::{Scenario, Spread, SweepSetting};

use crate::evidence::{Evidence, LoggedCall};
use crate::forecast::{Rest, SettingForecast, settings_of};

/// The simulated runs whose events are kept.
const RECORDED: usize = 40;
/// The most points on the way.
const MILESTONES: usize = 100;
/// A mean that is within this share of its forecast explains nothing, however narrow its range.
const TRIFLE: f64 = 0.005;

/// The latest try of a run, and what was to be expected of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// Whether the forecast is from the try's own calls, as no earlier try made any. It then shows
    /// how well the model explains the run, and not how well it was foreseen.
    pub is_hindsight: bool,
    /// The forecast.
    pub forecast: SettingForecast,
    /// What happened.
    pub actual: Summary,
    /// When each number of agents had ended.
    pub progress: Vec<Milestone>,
    /// What a run's time and cost are made of.
    pub causes: Vec<Factor>,
    /// What the forecast had no measurement of.
    pub assumptions: Vec<String>,
}

/// When a number of agents had ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Milestone {
    /// How many.
    pub agents: usize,
    /// When it was expected.
    pub forecast: Spread<Micros>,
    /// When it was.
    pub actual: Micros,
}

/// One mean over a run's calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Factor {
    /// What it is, with its unit.
    pub name: &'static str,
    /// What was expected.
    pub forecast: Spread<f64>,
    /// What it was.
    pub actual: f64,
}

impl Factor {
    /// Whether it is outside its range, by enough to matter.
    pub fn is_off(&self) -> bool {
        let Spread { p5, p50, p95, .. } = self.forecast;
        !(p5..=p95).contains(&self.actual) && (self.actual - p50).abs() > TRIFLE * p50
    }
}

impl Comparison {
    /// Compares the last try in `events` with the forecast from those before it, such as a pilot.
    /// `None` unless that try ran agents to the end of the job.
    pub fn of(events: &[Event], plan: &Plan) -> Option<Self> {
        let begins =
            events.iter().rposition(|event| matches!(event.kind, EventKind::RunStart { .. }))?;
        let (earlier, latest) = events.split_at(begins);
        let actual = latest.iter().find_map(|event| match &event.kind {
            EventKind::RunEnd(summary)
                if summary.stop_reason == StopReason::Done && summary.calls.ok > 0 =>
            {
                Some((**summary).clone())
            }
            _ => None,
        })?;
        let scenario = Scenario::of_plan(plan.clone(), settings_of(latest)?);
        let replays: Vec<_> = latest
            .iter()
            .filter(|event| matches!(event.kind, EventKind::AgentReplayed { .. }))
            .cloned()
            .collect();
        let foreseen = Rest::new(&scenario, earlier, &replays).ok();
        let is_hindsight = foreseen.is_none();
        let rest = foreseen.or_else(|| Rest::new(&scenario, latest, &replays).ok())?;
        let setting = SweepSetting::from(&rest.settings);
        let recorded = rest
            .seeds
            .clone()
            .take(RECORDED)
            .map(|seed| Course::of(&rest.job.record(&rest.settings, seed).1));
        let (expected, real): (Vec<_>, _) = (recorded.collect(), Course::of(latest));
        Some(Self {
            is_hindsight,
            forecast: rest.outlook(setting, &rest.simulate(setting)),
            actual,
            progress: real.milestones(&expected),
            causes: real.factors(&expected),
            assumptions: rest.scenario.assumptions(),
        })
    }

    /// The point from which the run stayed outside the forecast's range, if it ended outside.
    pub fn parting(&self) -> Option<Milestone> {
        let is_outside =
            |point: &&Milestone| !(point.forecast.p5..=point.forecast.p95).contains(&point.actual);
        let has_parted =
            !(self.forecast.elapsed.p5..=self.forecast.elapsed.p95).contains(&self.actual.elapsed);
        let last = self.progress.last().filter(|_| has_parted)?;
        Some(*self.progress.iter().rev().take_while(is_outside).last().unwrap_or(last))
    }
}

/// How one run, real or simulated, went.
struct Course {
    endings: Vec<Micros>,
    means: Vec<(&'static str, Option<f64>)>,
}

impl Course {
    fn of(events: &[Event]) -> Self {
        let ended = events.iter().filter(|event| matches!(event.kind, EventKind::AgentEnd { .. }));
        let endings: Vec<_> = ended.map(|event| event.at).collect();
        let mut evidence = Evidence::default();
        evidence.add_run("", events, None);
        let answered: Vec<_> = evidence.calls.iter().filter(|call| call.is_answered()).collect();
        let mean = |of: fn(&LoggedCall) -> Option<f64>| {
            let values: Vec<f64> = answered.iter().copied().filter_map(of).collect();
            (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
        };
        let output = mean(|call| Some(call.usage.output as f64));
        let streaming =
            mean(|call| Some(call.duration? - call.first_token?)).filter(|&time| time > 0.0);
        let means = vec![
            ("Calls per agent", Some(answered.len() as f64 / endings.len().max(1) as f64)),
            ("Input tokens per call", mean(|call| Some(call.usage.input as f64))),
            ("Output tokens per call", output),
            ("Seconds to the first token", mean(|call| call.first_token)),
            ("Tokens a second", output.zip(streaming).map(|(tokens, time)| tokens / time)),
            ("Seconds per tool run", mean(|call| call.tool_time)),
            ("Calls refused or failed", Some((evidence.calls.len() - answered.len()) as f64)),
        ];
        Self { endings, means }
    }

    fn milestones(&self, expected: &[Self]) -> Vec<Milestone> {
        let milestone = |(index, &actual): (usize, &Micros)| {
            let times: Vec<_> = expected
                .iter()
                .filter_map(|run| Some(run.endings.get(index)?.as_millis_f64()))
                .collect();
            (!times.is_empty()).then(|| Milestone {
                agents: index + 1,
                forecast: Spread::of(times).map(Micros::from),
                actual,
            })
        };
        let step = self.endings.len().div_ceil(MILESTONES).max(1);
        self.endings.iter().enumerate().rev().step_by(step).rev().filter_map(milestone).collect()
    }

    fn factors(&self, expected: &[Self]) -> Vec<Factor> {
        let factor = |(index, &(name, actual)): (usize, &(&'static str, Option<f64>))| {
            let values: Vec<_> = expected.iter().filter_map(|run| run.means[index].1).collect();
            let actual = actual.filter(|_| !values.is_empty())?;
            Some(Factor { name, forecast: Spread::of(values), actual })
        };
        self.means.iter().enumerate().filter_map(factor).collect()
    }
}
