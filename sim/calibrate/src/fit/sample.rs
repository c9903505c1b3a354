//! Measurements of one thing, and the quantity that stands for them.

use fanout_gateway::Quantity;
use fanout_lab::words::{counted, grouped};
use serde_json::{Value, json};

use crate::writer::{ScenarioWriter, figure, rounded, seconds};

/// Fewer values than this are listed as they are, and show no trend.
pub(super) const FEW: usize = 12;
/// The most values in a list.
const SLICES: usize = 40;
/// The floors that are tried for a log-normal.
const FLOORS: u32 = 50;
/// A curve whose mean is this near the measured one is as good as a list.
const TOLERANCE: f64 = 0.003;
/// It must also be this near at the 10th and the 90th percentile.
const SHAPE_TOLERANCE: f64 = 0.15;

/// What the values are, which decides how they are written and what average they must keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Count,
    Seconds,
    /// Tokens a second. What adds up over a run is its inverse.
    Speed,
}

impl Unit {
    /// What a value adds to a run's totals.
    fn burden(self, value: f64) -> f64 {
        match self {
            Self::Count => value.round(),
            Self::Seconds => value,
            Self::Speed => 1.0 / value,
        }
    }

    fn written(self, value: f64) -> Value {
        if self == Self::Seconds { seconds(value) } else { rounded(value) }
    }
}

/// Values, each with a weight.
#[derive(Clone, Debug)]
pub(super) struct Sample {
    unit: Unit,
    /// Sorted by value.
    points: Vec<(f64, f64)>,
    /// How many independent values they are worth.
    independent: usize,
}

impl Sample {
    /// The values in the order in which they came, if there is any.
    pub fn of(unit: Unit, values: impl IntoIterator<Item = f64>) -> Option<Self> {
        Self::weighted(unit, values.into_iter().map(|value| (value, 1.0)).collect())
    }

    pub fn weighted(unit: Unit, mut points: Vec<(f64, f64)>) -> Option<Self> {
        // Neighbours that resemble each other, as one agent's turns do, tell less than strangers.
        let pairs: Vec<_> = points
            .windows(2)
            .map(|pair| (unit.burden(pair[0].0), unit.burden(pair[1].0)))
            .collect();
        let likeness = Line::through(&pairs).map_or(0.0, |line| line.slope.clamp(0.0, 0.9));
        let independent =
            (points.len() as f64 * (1.0 - likeness) / (1.0 + likeness)).ceil() as usize;
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        (!points.is_empty()).then_some(Self { unit, points, independent })
    }

    /// The same, worth fewer values, as its mean has this further standard error.
    pub fn doubted(self, error: f64) -> Self {
        let variance = self.moments().1;
        let fewer = variance / (variance / self.independent as f64 + error * error);
        Self { independent: (fewer.round() as usize).clamp(1, self.independent), ..self }
    }

    /// The mean and the variance of what the values add to a run.
    fn moments(&self) -> (f64, f64) {
        let burdens =
            || self.points.iter().map(|&(value, weight)| (self.unit.burden(value), weight));
        let mean = weighted_mean(burdens());
        (mean, weighted_mean(burdens().map(|(burden, weight)| ((burden - mean).powi(2), weight))))
    }

    /// Interpolated between neighbours.
    pub fn percentile(&self, share: f64) -> f64 {
        let rank = share * (self.points.len() - 1) as f64;
        let (below, above) =
            (self.points[rank.floor() as usize].0, self.points[rank.ceil() as usize].0);
        below + (above - below) * rank.fract()
    }

    /// Such as `150 calls; p50/p90/p99 0.213/0.321/0.475`.
    pub fn described(&self, noun: &str) -> String {
        let count = counted(grouped(self.points.len() as u64), noun);
        if self.is_constant() {
            return count;
        }
        let triple = [0.5, 0.9, 0.99].map(|share| figure(self.percentile(share)));
        format!("{count}; p50/p90/p99 {}", triple.join("/"))
    }

    pub fn write(&self, writer: &mut ScenarioWriter, key: &str, noun: &str) {
        writer.set(key, self.quantity(), self.described(noun));
    }

    /// A constant, a log-normal with the same median, p99 and mean, or else a list.
    pub fn quantity(&self) -> Value {
        let written = |value| self.unit.written(value);
        let [p50, p99, max] = [0.5, 0.99, 1.0].map(|share| written(self.percentile(share)));
        if self.is_constant() {
            return p50;
        }
        let n = self.independent;
        match self.floor() {
            Some(floor) => {
                json!({"min": written(floor), "p50": p50, "p99": p99, "max": max, "n": n})
            }
            None => {
                let values: Vec<_> = self.slices().into_iter().map(written).collect();
                json!({"samples": values, "n": n})
            }
        }
    }

    fn is_constant(&self) -> bool {
        figure(self.percentile(0.0)) == figure(self.percentile(1.0))
    }

    /// The floor above which a log-normal has the measured mean, if there is one.
    fn floor(&self) -> Option<f64> {
        let [p10, p50, p99, max] = [0.1, 0.5, 0.99, 1.0].map(|share| self.percentile(share));
        if self.points.len() < FEW || p50 <= 1e-5 {
            return None;
        }
        let (target, variance) = self.moments();
        let tolerance = (TOLERANCE * target).max((variance / self.independent as f64).sqrt() / 4.0);
        let miss = |floor: f64| {
            let curve = Quantity::log_normal(p50, p99, floor, Some(max));
            let draws = (0..1000).map(|step| curve.quantile((f64::from(step) + 0.5) / 1000.0));
            (weighted_mean(draws.map(|draw| (self.unit.burden(draw), 1.0))) - target).abs()
        };
        let floors = (0..FLOORS).map(|step| p10 * f64::from(step) / f64::from(FLOORS));
        let (floor, miss) =
            floors.map(|floor| (floor, miss(floor))).min_by(|a, b| a.1.total_cmp(&b.1))?;
        let curve = Quantity::log_normal(p50, p99, floor, Some(max));
        let has_shape = [0.1, 0.9].into_iter().all(|share| {
            (curve.quantile(share) - self.percentile(share)).abs()
                <= SHAPE_TOLERANCE * self.percentile(share)
        });
        (miss <= tolerance && has_shape).then_some(floor)
    }

    /// The average of each of a few slices of equal weight.
    fn slices(&self) -> Vec<f64> {
        let count = self.points.len().min(SLICES);
        let width = self.points.iter().map(|(_, weight)| weight).sum::<f64>() / count as f64;
        let (mut sums, mut passed) = (vec![0.0; count], 0.0);
        for &(value, weight) in &self.points {
            let (from, to) = (passed / width, (passed + weight) / width);
            for (slice, sum) in
                sums.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize)
            {
                *sum +=
                    self.unit.burden(value) * (to.min(slice as f64 + 1.0) - from.max(slice as f64));
            }
            passed += weight;
        }
        sums.into_iter().map(|mean| self.unit.burden(mean)).collect()
    }
}

fn weighted_mean(points: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (sum, weights) = points.fold((0.0, 0.0), |(sum, weights), (value, weight)| {
        (sum + value * weight, weights + weight)
    });
    sum / weights
}

pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    weighted_mean(values.into_iter().map(|value| (value, 1.0)))
}

/// The middle value, or 0 of none.
pub(super) fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    match values.len() {
        0 => 0.0,
        count => *values.select_nth_unstable_by(count / 2, f64::total_cmp).1,
    }
}

/// The mean distance of values from their median.
pub(super) fn scatter(values: &[f64]) -> f64 {
    let middle = median(values.iter().copied());
    mean(values.iter().map(|value| (value - middle).abs()))
}

/// A straight line, fitted by least squares.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    pub intercept: f64,
    pub slope: f64,
    pub slope_error: f64,
}

impl Line {
    /// The line through points `(x, y)`, if `x` varies.
    pub fn through(points: &[(f64, f64)]) -> Option<Self> {
        let (x_mean, y_mean) =
            (mean(points.iter().map(|point| point.0)), mean(points.iter().map(|point| point.1)));
        let sum = |term: &dyn Fn(f64, f64) -> f64| {
            points.iter().map(|(x, y)| term(x - x_mean, y - y_mean)).sum::<f64>()
        };
        let spread = Some(sum(&|x, _| x * x))
            .filter(|&spread| spread > 1e-12 * x_mean * x_mean && spread > 0.0)?;
        let slope = sum(&|x, y| x * y) / spread;
        let residue = sum(&|x, y| (y - slope * x).powi(2));
        Some(Self {
            intercept: y_mean - slope * x_mean,
            slope,
            slope_error: (residue / spread / (points.len() as f64 - 2.0).max(0.0)).sqrt(),
        })
    }

    /// Its slope, in standard errors.
    pub fn clarity(self) -> f64 {
        self.slope / self.slope_error
    }

    /// Whether its slope is above `level` by more than chance would give.
    pub fn is_steeper_than(self, level: f64) -> bool {
        self.slope - level > 3.0 * self.slope_error
    }

    /// Whether its slope is below `level` by more than chance would give.
    pub fn is_flatter_than(self, level: f64) -> bool {
        level - self.slope > 3.0 * self.slope_error
    }
}
