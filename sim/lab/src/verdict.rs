//! Which setting to use, and why.

use fanout_core::source::printable;
use fanout_core::{Concurrency, Policy};

use crate::words::{counted, grouped, losses, outlook};
use crate::{Bottleneck, DEFAULT_MODEL, Environment, Forecaster, Remedy, Row, SweepSetting};
use crate::{advice_to_finish, early_stops};

/// A difference in time below this share is not worth more concurrency, however sure it is.
const NEGLIGIBLE: f64 = 0.01;

/// The best of `rows`. Losing agents shortens a run, so the fewest lost come first and time
/// second. Of those that none beats beyond noise, it is `paced` at the lowest concurrency.
pub fn best<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Option<&'a Row> {
    let mut rows: Vec<&Row> = rows.into_iter().collect();
    let fewest_lost = rows.iter().map(|row| row.agents_lost).min_by(f64::total_cmp)?;
    rows.retain(|row| row.agents_lost == fewest_lost);
    rows.sort_by_key(|row| row.setting);
    // Against every row, or an erratic fastest one would make all the rest look equal.
    rows.iter().copied().find(|row| rows.iter().all(|other| is_within_noise(row, other)))
}

/// Whether `row` is no slower than `other`, but for noise. It goes seed by seed, since both rows met the same workloads.
fn is_within_noise(row: &Row, other: &Row) -> bool {
    let pairs = row.times.iter().zip(&other.times);
    let gaps: Vec<f64> = pairs.map(|(a, b)| a.1.as_secs_f64() - b.1.as_secs_f64()).collect();
    let count = gaps.len() as f64;
    let mean = gaps.iter().sum::<f64>() / count;
    let variance =
        gaps.iter().map(|gap| (gap - mean) * (gap - mean)).sum::<f64>() / (count - 1.0).max(1.0);
    let standard_error = (variance / count).sqrt();
    mean <= (2.0 * standard_error).max(NEGLIGIBLE * other.elapsed.mean.as_secs_f64())
}

/// The outcome of a sweep, in rows and in plain words.
#[derive(Clone, Debug)]
pub struct Verdict<'a> {
    /// The row of the setting to use or, if the job does not finish, one that shows why.
    pub recommended: &'a Row,
    /// The best setting with a fixed concurrency, if any was tried.
    pub best_fixed: Option<&'a Row>,
    /// Each policy at its own best setting.
    pub by_policy: Vec<&'a Row>,
    /// What keeps the recommended setting from being faster, as a noun phrase.
    pub bottleneck: String,
    /// Whether runs get to their end. If not, the rows differ only in where they were cut off.
    pub finishes: bool,
    /// What finishing then takes, if a flag can bring it about.
    pub remedy: Option<Remedy>,
    /// What the assumed sizes leave in doubt, in words, if the caller has worked that out.
    pub doubt: Option<String>,
    rows: &'a [Row],
}

impl<'a> Verdict<'a> {
    /// Judges the rows of a sweep, of which there must be at least one. If they stop at a
    /// guardrail, it simulates the job again to find what finishing takes.
    pub fn new(rows: &'a [Row], job: &dyn Forecaster, environment: &Environment) -> Self {
        let safest_policy = rows.iter().map(|row| row.setting.policy).min();
        let safest = || rows.iter().filter(|row| Some(row.setting.policy) == safest_policy);
        let best_safest = best(safest()).expect("the policy has a row");
        // A baseline is then faster only because it passes the limit that the user set.
        let is_held = matches!(best_safest.bottleneck, Bottleneck::Stated(..));
        let leader = best(rows).filter(|_| !is_held).unwrap_or(best_safest);
        // A baseline can get to the end in time by giving agents up, which is not finishing.
        let finishes =
            !leader.is_cut_off() && (leader.agents_lost == 0.0 || !best_safest.is_cut_off());
        if !finishes {
            let stopped = if best_safest.is_cut_off() { best_safest } else { leader };
            return Self::unfinished(rows, stopped, job, environment);
        }
        // Wherever the recommended setting competes, it is the best.
        let best_where = |competes: &dyn Fn(SweepSetting) -> bool| match competes(leader.setting) {
            true => Some(leader),
            false => best(rows.iter().filter(|row| competes(row.setting))),
        };
        let of_policy = |policy| best_where(&|setting| setting.policy == policy);
        Self {
            recommended: leader,
            best_fixed: best_where(&|setting| {
                setting.concurrency != Concurrency::Auto
                    && (!is_held || setting.policy == leader.setting.policy)
            }),
            by_policy: Policy::ALL.into_iter().filter_map(of_policy).collect(),
            bottleneck: bottleneck_in_words(leader.bottleneck, job, environment),
            finishes,
            remedy: None,
            doubt: None,
            rows,
        }
    }

    /// Ranks only the concurrencies of the `stopped` row's policy, and those with room to finish.
    fn unfinished(
        rows: &'a [Row],
        stopped: &'a Row,
        job: &dyn Forecaster,
        environment: &Environment,
    ) -> Self {
        let settings = rows.iter().map(|row| row.setting);
        let candidates: Vec<_> =
            settings.filter(|it| it.policy == stopped.setting.policy).collect();
        let remedy = Remedy::find(job, stopped, &candidates);
        let finished = remedy.as_ref().map_or(stopped, |remedy| &remedy.row);
        let is_recommended = |row: &&Row| row.setting == finished.setting && row.is_cut_off();
        Self {
            recommended: rows.iter().find(is_recommended).unwrap_or(stopped),
            best_fixed: None,
            by_policy: Vec::new(),
            bottleneck: bottleneck_in_words(finished.bottleneck, job, environment),
            finishes: false,
            remedy,
            doubt: None,
            rows,
        }
    }

    /// The setting to use, with the remedy's flags if there is one. `None` if nothing finishes.
    pub fn setting(&self) -> Option<SweepSetting> {
        let finishing = self.remedy.as_ref().map(|remedy| remedy.row.setting);
        finishing.or(self.finishes.then_some(self.recommended.setting))
    }

    /// The advice in one sentence.
    pub fn headline(&self) -> String {
        let SweepSetting { policy, concurrency } = self.recommended.setting;
        match early_stops(self.recommended).filter(|_| !self.finishes) {
            Some(stops) => stops,
            None if self.is_hopeless() => "No setting finishes any agent.".to_owned(),
            None => format!("Use concurrency {concurrency} with the {policy} policy."),
        }
    }

    /// What to expect of it, and the reasons for it, a sentence or two each.
    pub fn explanation(&self) -> Vec<String> {
        let bottleneck = format!("The bottleneck is {}.", self.bottleneck);
        let failure = self.recommended.usual_failure.as_ref();
        let failure =
            failure.map(|cause| format!("Why agents fail: {}.", printable(&cause.message)));
        let outlook = outlook(self.recommended);
        let sentences = match self.finishes {
            true => vec![
                Some(format!("The job {outlook}.")),
                failure,
                early_stops(self.recommended),
                (!self.is_hopeless())
                    .then(|| format!("{bottleneck} {}", self.headroom()).trim_end().to_owned()),
                self.fixed_alternative(),
                self.against_classic(),
                self.default_alternative(),
            ],
            false => vec![
                Some(format!("As it stands, a run {outlook}.")),
                failure,
                advice_to_finish(self.recommended, self.remedy.as_ref()),
                self.remedy.as_ref().map(|_| bottleneck),
            ],
        };
        sentences.into_iter().flatten().chain(self.doubt.clone()).collect()
    }

    fn is_hopeless(&self) -> bool {
        self.recommended.agents_lost > 0.0 && self.recommended.finishes_no_agent()
    }

    /// What the default policy would give, when a baseline has beaten it.
    fn default_alternative(&self) -> Option<String> {
        let chosen = self.recommended.setting.policy;
        let paced = self.by_policy.iter().find(|row| row.setting.policy == Policy::Paced)?;
        let caution = match chosen {
            Policy::Paced => return None,
            Policy::Classic | Policy::Sdk => {
                format!(" It is the safer choice, as {chosen} gives an agent up after a few 429s.")
            }
            Policy::Backoff | Policy::Aimd => String::new(),
        };
        let (time, slots, losses) = (paced.elapsed.p50, paced.setting.concurrency, losses(paced));
        Some(format!(
            "The default policy, paced, takes {time} at concurrency {slots} and {losses}.{caution}"
        ))
    }

    fn headroom(&self) -> String {
        let own = self.recommended;
        let is_higher =
            |row: &&Row| row.setting.policy == own.setting.policy && row.setting > own.setting;
        let mut higher = self.rows.iter().filter(is_higher).peekable();
        match (own.bottleneck, higher.peek().is_some(), own.setting.concurrency) {
            (Bottleneck::Budget, ..) => "Starts slow down as it runs out.",
            (Bottleneck::Stated(..), ..) => "The gateway would allow more.",
            (_, true, _) if higher.all(|row| row.agents_lost > own.agents_lost) => {
                "More concurrency loses more agents."
            }
            (_, true, _) => "More concurrency is no faster, beyond noise.",
            (Bottleneck::Concurrency, _, Concurrency::Auto) => {
                "A higher --max-concurrency may be faster still."
            }
            (Bottleneck::Concurrency, ..) => {
                "This was the highest tried, and more may be faster still."
            }
            _ => {
                let slack =
                    |times| format!("The run takes {times:.2} times the least that this allows.");
                return own.over_bound.map(slack).unwrap_or_default();
            }
        }
        .to_owned()
    }

    fn fixed_alternative(&self) -> Option<String> {
        let fixed = self.best_fixed.filter(|fixed| fixed.setting != self.recommended.setting)?;
        let SweepSetting { policy, concurrency } = fixed.setting;
        let (time, losses) = (fixed.elapsed.p50, losses(fixed));
        Some(format!(
            "The best fixed concurrency is {concurrency} ({policy}), which takes {time} and {losses}."
        ))
    }

    fn against_classic(&self) -> Option<String> {
        let setting = SweepSetting { policy: Policy::Classic, ..self.recommended.setting };
        let classic = self.rows.iter().find(|row| row.setting == setting)?;
        let is_worse = classic.agents_lost >= self.recommended.agents_lost + 0.5;
        let client = "a client with three quick retries (classic)";
        is_worse.then(|| format!("At the same concurrency, {client} {}.", losses(classic)))
    }
}

/// A bottleneck as a noun phrase: `the limit of 50 requests a minute`.
pub fn bottleneck_in_words(
    bottleneck: Bottleneck,
    job: &dyn Forecaster,
    environment: &Environment,
) -> String {
    let (model, dimension, stated) = match bottleneck {
        Bottleneck::Chain => {
            return "the longest chain of agents that wait for each other".to_owned();
        }
        Bottleneck::Budget => return "the budget".to_owned(),
        Bottleneck::Concurrency => return "the concurrency itself".to_owned(),
        Bottleneck::Limit(model, dimension) => (model, Some(dimension), None),
        Bottleneck::InFlight(model) => (model, None, None),
        Bottleneck::Stated(model, dimension, limit) => (model, dimension, Some(limit)),
    };
    let model = job.model_name(model);
    let gateway = environment.gateway(&model);
    let given = dimension.map_or(gateway.max_in_flight.map(u64::from), |it| gateway.per_minute[it]);
    let amount = stated.or(given).unwrap_or(0);
    let limit = match dimension {
        Some(unit) => format!("{} {unit} a minute", grouped(amount)),
        None => format!("{} at once", counted(amount, "call")),
    };
    let kind = if stated.is_some() { "stated limit" } else { "limit" };
    match &*model {
        DEFAULT_MODEL => format!("the {kind} of {limit}"),
        model => format!("{}'s {kind} of {limit}", printable(model)),
    }
}
