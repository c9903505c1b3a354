//! What it takes to finish a job whose runs stop at a guardrail, found by simulating it again.

use std::ops::Range;

use fanout_core::source::printable;
use fanout_core::{Settings, StopReason};
use schemars::JsonSchema;
use serde::Serialize;

use crate::guardrail::Guardrail;
use crate::words::outlook;
use crate::{Forecaster, Row, Simulation, SweepSetting, best, simulate, sweep};

/// The search simulates the job several times over, so it takes no more seeds than this.
const MAX_SEEDS: u64 = 200;

/// Higher guardrails, under which every simulated run of a job finishes.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Remedy {
    /// The arguments to add to the command, such as `["--timeout", "50m"]`.
    pub flags: Vec<String>,
    /// How the job fares with them.
    #[serde(flatten)]
    pub row: Row,
}

impl Remedy {
    /// The remedy for the runs of `stopped`, at its own setting or the best of `candidates`.
    /// There is none if no guardrail stopped them, or if raising it does not help.
    pub fn find(job: &dyn Forecaster, stopped: &Row, candidates: &[SweepSetting]) -> Option<Self> {
        if !stopped.is_cut_off() {
            return None;
        }
        let (first, count) = (stopped.times[0].0, stopped.times.len() as u64);
        let seeds = first..first + count.min(MAX_SEEDS);
        let base = &stopped.settings;
        // One seed shows cheaply whether the job ends at all.
        let (ample, _) = raise_until_finished(job, base.clone(), first..first + 1, 4.0)?;
        let (mut ample, mut runs) = raise_until_finished(job, ample, seeds.clone(), 2.0)?;
        if candidates.len() > 1 {
            ample =
                best(&sweep(job, &ample, candidates, seeds.clone(), &|| {}))?.setting.over(&ample);
            runs = simulate(job, &ample, seeds.clone(), &|| {});
        }
        let (settings, runs) = raise_until_finished(job, trim(base, &ample, &runs), seeds, 1.1)?;
        let flags = raised(base, &settings).flat_map(|(guardrail, value)| guardrail.flag(value));
        let row = Row::of(SweepSetting::from(&settings), &runs);
        Some(Self { flags: flags.collect(), row })
    }

    /// What to pass, and what to expect then.
    pub fn advice(&self) -> String {
        let SweepSetting { policy, concurrency } = self.row.setting;
        let setting = format!("concurrency {concurrency} with the {policy} policy");
        let outlook = outlook(&self.row);
        match self.flags.join(" ").as_str() {
            "" => format!("To finish, use {setting}. The job then {outlook}."),
            flags => format!("To finish, pass {flags}, at {setting}. The job then {outlook}."),
        }
    }
}

/// Multiplies each guardrail that stops a run by `factor`, until none does.
fn raise_until_finished(
    job: &dyn Forecaster,
    mut settings: Settings,
    seeds: Range<u64>,
    factor: f64,
) -> Option<(Settings, Vec<Simulation>)> {
    loop {
        let runs = simulate(job, &settings, seeds.clone(), &|| {});
        let row = Row::of(SweepSetting::from(&settings), &runs);
        if !row.is_cut_off() {
            let has_result = runs.iter().any(|run| run.script_error.is_none());
            return has_result.then_some((settings, runs));
        }
        let mut met = row.guardrails_met();
        met.retain(|&(guardrail, value)| value < guardrail.ceiling());
        if met.is_empty() {
            return None;
        }
        for (guardrail, value) in met {
            guardrail.raise(&mut settings, (value * factor).min(guardrail.ceiling()));
        }
    }
}

/// `base` at the setting of `ample`, raised only as far as its finished `runs` need.
fn trim(base: &Settings, ample: &Settings, runs: &[Simulation]) -> Settings {
    let mut settings = SweepSetting::from(ample).over(base);
    for (guardrail, value) in raised(base, ample) {
        let needs = runs.iter().filter_map(|run| guardrail.needed_by(&run.summary));
        let needed = needs.reduce(f64::max).unwrap_or(value);
        if Some(needed) > guardrail.get(base) {
            guardrail.raise(&mut settings, needed);
        }
    }
    settings
}

/// The guardrails that are higher in `settings` than in `base`, each with its value.
fn raised(base: &Settings, settings: &Settings) -> impl Iterator<Item = (Guardrail, f64)> {
    let values = Guardrail::ALL.into_iter().filter_map(|it| Some((it, it.get(settings)?)));
    values.filter(|&(guardrail, value)| Some(value) > guardrail.get(base))
}

/// Says that a row's runs stop early, and why, if any does.
pub fn early_stops(row: &Row) -> Option<String> {
    let (total, met) = (row.times.len(), row.guardrails_met());
    let in_words = |(reason, count): (StopReason, usize)| {
        let guardrails = met.iter().filter(|(guardrail, _)| guardrail.may_cause(reason));
        let names: Vec<_> =
            guardrails.map(|&(guardrail, value)| guardrail.in_words(value)).collect();
        let how = match row.suspension.as_ref().filter(|_| reason == StopReason::Suspended) {
            Some(why) => format!("with `{reason}` ({})", printable(why)),
            None if names.is_empty() => format!("with `{reason}`"),
            None => format!("at {}", names.join(" or ")),
        };
        match count {
            _ if count == total => format!("it stops {how}"),
            1 => format!("1 of {total} runs stops {how}"),
            _ => format!("{count} of {total} runs stop {how}"),
        }
    };
    let stops: Vec<String> = row.early_stops().map(in_words).collect();
    let always = if row.stop_reasons.contains_key(&StopReason::Done) { " always" } else { "" };
    (!stops.is_empty())
        .then(|| format!("The job does not{always} finish: {}.", stops.join(", and ")))
}

/// What finishing takes, for a row that a guardrail stops.
pub fn advice_to_finish(row: &Row, remedy: Option<&Remedy>) -> Option<String> {
    let no_remedy = "It does not finish under far higher limits either. \
        Look for a loop without an end, a phase's own budget, or a gateway that stays down.";
    remedy.map(Remedy::advice).or_else(|| row.is_cut_off().then(|| no_remedy.to_owned()))
}
