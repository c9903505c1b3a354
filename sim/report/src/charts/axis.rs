//! Axes, with ticks at round values.

use std::ops::Range;

use fanout_lab::words::compact;

const MAX_TICKS: f64 = 5.0;
const MAX_CATEGORY_LABELS: usize = 12;
const ROUND_SECONDS: [f64; 13] =
    [1.0, 2.0, 5.0, 10.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 900.0, 1800.0, 3600.0];

/// The range of a chart's side, and the values that are labelled on it.
pub struct Axis {
    pub(super) range: Range<f64>,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// From zero to a round number at or above `max`.
    pub fn count(max: f64) -> Self {
        Self::rounded_up(max, round_step(max), |value| {
            if value < 1000.0 { plain(value) } else { compact(value as u64) }
        })
    }

    /// The same in dollars.
    pub fn dollars(max: f64) -> Self {
        Self::rounded_up(max, round_step(max), |value| match plain(value) {
            tenths if tenths.rfind('.').is_some_and(|dot| dot + 2 == tenths.len()) => {
                format!("${tenths}0")
            }
            amount => format!("${amount}"),
        })
    }

    /// The same in percent.
    pub fn percent(max: f64) -> Self {
        Self::rounded_up(max, round_step(max), |value| format!("{}%", plain(value)))
    }

    /// From zero to a round time at or above `max`, in seconds.
    pub fn seconds(max: f64) -> Self {
        let (step, unit, suffix) = time_step(max);
        Self::rounded_up(max, step, |value| match value {
            0.0 => "0".to_owned(),
            _ => format!("{}{suffix}", plain(value / unit)),
        })
    }

    /// From zero to exactly `end`, in seconds: the course of a run.
    pub fn clock(end: f64) -> Self {
        let mut axis = Self::seconds(end);
        if end > 0.0 {
            axis.ticks.retain(|(value, _)| *value <= end);
            axis.range.end = end;
        }
        axis
    }

    /// One place for each name, at 0, 1, 2 and so on.
    pub fn categories(names: Vec<String>) -> Self {
        let (count, stride) = (names.len(), names.len().div_ceil(MAX_CATEGORY_LABELS));
        let labelled =
            names.into_iter().enumerate().filter(|(index, _)| (count - 1 - index) % stride == 0);
        Self {
            range: -0.5..count as f64 - 0.5,
            ticks: labelled.map(|(index, name)| (index as f64, name)).collect(),
        }
    }

    /// A range with no labels.
    pub fn bare(range: Range<f64>) -> Self {
        Self { range, ticks: Vec::new() }
    }

    fn rounded_up(max: f64, step: f64, label: impl Fn(f64) -> String) -> Self {
        let steps = (max / step).ceil().max(1.0);
        let ticks = (0..=steps as u32)
            .map(|index| f64::from(index) * step)
            .map(|value| (value, label(value)));
        Self { range: 0.0..steps * step, ticks: ticks.collect() }
    }

    /// How far along the axis `value` lies, from 0 to 1.
    pub(super) fn share(&self, value: f64) -> f64 {
        (value - self.range.start) / (self.range.end - self.range.start)
    }

    /// The same as CSS writes it.
    pub(super) fn position(&self, value: f64) -> String {
        format!("{:.2}%", 100.0 * self.share(value))
    }

    /// Each label with its position.
    pub(super) fn labels(&self) -> impl Iterator<Item = (String, &str)> {
        self.ticks.iter().map(|(value, label)| (self.position(*value), label.as_str()))
    }
}

/// The smallest 1, 2 or 5 times a power of ten that reaches `max` in few enough steps.
fn round_step(max: f64) -> f64 {
    let decades = std::iter::successors(Some(1e-6), |decade| Some(decade * 10.0)).take(30);
    let mut steps = decades.flat_map(|decade| [decade, 2.0 * decade, 5.0 * decade]);
    steps.find(|step| max > 0.0 && max / step <= MAX_TICKS + 1e-9).unwrap_or(1.0)
}

/// A round step in seconds, and the unit to label it in.
fn time_step(max: f64) -> (f64, f64, &'static str) {
    match ROUND_SECONDS.into_iter().find(|step| max / step <= MAX_TICKS) {
        _ if max < 2.5 => (round_step(max), 1.0, "s"),
        Some(step @ ..60.0) => (step, 1.0, "s"),
        Some(step @ ..3600.0) => (step, 60.0, "m"),
        _ => (round_step(max / 3600.0).max(1.0) * 3600.0, 3600.0, "h"),
    }
}

/// A number without the zeros that end its fraction.
fn plain(value: f64) -> String {
    format!("{value:.6}").trim_end_matches('0').trim_end_matches('.').to_owned()
}
