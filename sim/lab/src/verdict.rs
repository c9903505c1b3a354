//! Which setting to use, and why.

use fanout_core::source::printable;
use fanout_core::{Concurrency, Policy, StopReason};

use crate::words::{cost, counted, grouped, mean_count};
use crate::{Bottleneck, DEFAULT_MODEL, Environment, Forecaster, Row, Setting, Spread};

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
    /// The setting to use.
    pub recommended: &'a Row,
    /// The best setting with a fixed concurrency, if any was tried.
    pub best_fixed: Option<&'a Row>,
    /// Each policy at its own best setting.
    pub by_policy: Vec<&'a Row>,
    /// What keeps the recommended setting from being faster, as a noun phrase.
    pub bottleneck: String,
    rows: &'a [Row],
}

impl<'a> Verdict<'a> {
    /// Judges the rows of a sweep, of which there must be at least one.
    pub fn new(rows: &'a [Row], job: &dyn Forecaster, environment: &Environment) -> Self {
        let recommended = best(rows).expect("a sweep has a row");
        // Wherever the recommended setting competes, it is the best.
        let best_where = |competes: &dyn Fn(Setting) -> bool| match competes(recommended.setting) {
            true => Some(recommended),
            false => best(rows.iter().filter(|row| competes(row.setting))),
        };
        let of_policy = |policy| best_where(&|setting| setting.policy == policy);
        Self {
            recommended,
            best_fixed: best_where(&|setting| setting.concurrency != Concurrency::Auto),
            by_policy: Policy::ALL.into_iter().filter_map(of_policy).collect(),
            bottleneck: bottleneck_in_words(recommended.bottleneck, job, environment),
            rows,
        }
    }

    /// The advice in one sentence.
    pub fn headline(&self) -> String {
        if self.is_hopeless() {
            return "No setting finishes any agent.".to_owned();
        }
        let Setting { policy, concurrency } = self.recommended.setting;
        format!("Use concurrency {concurrency} with the {policy} policy.")
    }

    /// What to expect of it, and the reasons for it, a sentence or two each.
    pub fn explanation(&self) -> Vec<String> {
        let bottleneck = format!("The bottleneck is {}. {}", self.bottleneck, self.headroom());
        let failure = self.recommended.usual_failure.as_ref();
        let sentences = [
            Some(outlook(self.recommended)),
            failure.map(|cause| format!("Why agents fail: {}.", printable(&cause.message))),
            early_stops(self.recommended),
            (!self.is_hopeless()).then(|| bottleneck.trim_end().to_owned()),
            self.fixed_alternative(),
            self.against_classic(),
            self.default_alternative(),
        ];
        sentences.into_iter().flatten().collect()
    }

    fn is_hopeless(&self) -> bool {
        self.recommended.agents_lost > 0.0
            && self.recommended.agents_lost == self.recommended.agents.mean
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
        let Setting { policy, concurrency } = fixed.setting;
        let (time, losses) = (fixed.elapsed.p50, losses(fixed));
        Some(format!(
            "The best fixed concurrency is {concurrency} ({policy}), which takes {time} and {losses}."
        ))
    }

    fn against_classic(&self) -> Option<String> {
        let setting = Setting { policy: Policy::Classic, ..self.recommended.setting };
        let classic = self.rows.iter().find(|row| row.setting == setting)?;
        let is_worse = classic.agents_lost >= self.recommended.agents_lost + 0.5;
        let client = "a client with three quick retries (classic)";
        is_worse.then(|| format!("At the same concurrency, {client} {}.", losses(classic)))
    }
}

/// A row's time, cost and losses.
fn outlook(row: &Row) -> String {
    let Spread { p50, p95, .. } = row.elapsed;
    let (cost, losses) = (cost(row.cost_usd), losses(row));
    format!("The job takes {p50} (median; {p95} at p95), costs {cost} and {losses}.")
}

fn losses(row: &Row) -> String {
    let total = counted(mean_count(row.agents.mean), "agent");
    match row.agents_lost {
        0.0 => format!("loses none of its {total}"),
        lost => format!("loses {} of its {total}", mean_count(lost)),
    }
}

/// A warning if any of a row's runs stopped before its work was done.
pub fn early_stops(row: &Row) -> Option<String> {
    let early = row.stop_reasons.iter().filter(|(reason, _)| **reason != StopReason::Done);
    let counts: Vec<String> = early
        .map(|(reason, count)| format!("{count} of {} with `{reason}`", row.times.len()))
        .collect();
    (!counts.is_empty()).then(|| format!("Runs stop early: {}.", counts.join(", ")))
}

/// A bottleneck as a noun phrase: `the limit of 50 requests a minute`.
pub fn bottleneck_in_words(
    bottleneck: Bottleneck,
    job: &dyn Forecaster,
    environment: &Environment,
) -> String {
    let (model, dimension) = match bottleneck {
        Bottleneck::Chain => {
            return "the longest chain of agents that wait for each other".to_owned();
        }
        Bottleneck::Budget => return "the budget".to_owned(),
        Bottleneck::Concurrency => return "the concurrency itself".to_owned(),
        Bottleneck::Limit(model, dimension) => (job.model_name(model), Some(dimension)),
        Bottleneck::InFlight(model) => (job.model_name(model), None),
    };
    let gateway = environment.gateway(&model);
    let limit = match dimension {
        Some(unit) => format!("{} {unit} a minute", grouped(gateway.per_minute[unit].unwrap_or(0))),
        None => format!("{} at once", counted(gateway.max_in_flight.unwrap_or_default(), "call")),
    };
    match &*model {
        DEFAULT_MODEL => format!("the limit of {limit}"),
        model => format!("{}'s limit of {limit}", printable(model)),
    }
}
