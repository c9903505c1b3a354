//! Random quantities, such as a latency or a token count.

use std::sync::{Arc, LazyLock};

use fanout_core::Micros;

/// The standard normal's 99th percentile.
const NORMAL_P99: f64 = 2.326_347_874_040_841;
/// Steps in a table of quantiles.
const STEPS: usize = 2048;
/// Steps at each end where the curve bends too fast for straight lines between them.
const EXACT_STEPS: usize = 4;
/// Equally likely values that stand for a distribution in its moments.
const SLICES: usize = 512;

/// A distribution of non-negative numbers. Times are in seconds. Cloning is cheap.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantity {
    shape: Shape,
    /// The standard deviation of the logarithm of `tilt` between runs; 0 if the level is certain.
    doubt: f64,
    /// Multiplies the odds of every share, which moves the level and keeps the range of values.
    tilt: f64,
}

impl From<Shape> for Quantity {
    fn from(shape: Shape) -> Self {
        Self { shape, doubt: 0.0, tilt: 1.0 }
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Shape {
    Uniform { min: f64, max: f64 },
    LogNormal(LogNormal, Arc<[f64]>),
    Samples(Arc<[f64]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct LogNormal {
    floor: f64,
    median_above_floor: f64,
    sigma: f64,
    max: f64,
}

impl LogNormal {
    fn at(self, deviations: f64) -> f64 {
        (self.floor + self.median_above_floor * libm::exp(self.sigma * deviations)).min(self.max)
    }
}

impl Quantity {
    /// Always `value`.
    pub fn constant(value: f64) -> Self {
        Self::uniform(value, value)
    }

    /// Anywhere from `min` to `max`, evenly.
    pub fn uniform(min: f64, max: f64) -> Self {
        Self::from(Shape::Uniform { min, max })
    }

    /// A log-normal above `floor`, with the whole having this median and 99th percentile before
    /// it is clipped at `max`. Needs `floor <= p50 <= p99`.
    pub fn log_normal(p50: f64, p99: f64, floor: f64, max: Option<f64>) -> Self {
        static DEVIATIONS: LazyLock<Vec<f64>> = LazyLock::new(|| {
            (0..=STEPS).map(|step| normal_quantile(step as f64 / STEPS as f64)).collect()
        });
        let median_above_floor = p50 - floor;
        let sigma = if median_above_floor > 0.0 {
            libm::log((p99 - floor) / median_above_floor) / NORMAL_P99
        } else {
            0.0
        };
        let curve =
            LogNormal { floor, median_above_floor, sigma, max: max.unwrap_or(f64::INFINITY) };
        Self::from(Shape::LogNormal(
            curve,
            DEVIATIONS.iter().map(|&deviations| curve.at(deviations)).collect(),
        ))
    }

    /// One of `samples`, each as likely. Needs at least one.
    pub fn samples(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        Self::from(Shape::Samples(samples.into()))
    }

    /// The same, as measured from `samples` independent samples: its mean has their standard error.
    pub fn measured_from(self, samples: u64) -> Self {
        let shares = (0..SLICES).map(|slice| (slice as f64 + 0.5) / SLICES as f64);
        let average = |of: &dyn Fn(f64, f64) -> f64| {
            let terms = shares.clone().map(|share| of(share, self.untilted(share)));
            terms.sum::<f64>() / SLICES as f64
        };
        let mean = average(&|_, value| value);
        let variance = average(&|_, value| (value - mean) * (value - mean));
        // How fast the mean moves with the logarithm of the tilt.
        let leverage = average(&|share, value| (2.0 * share - 1.0) * (value - mean));
        // Few samples leave their own scatter in doubt too, as in Student's t.
        let doubt = libm::sqrt(variance / samples.saturating_sub(3).max(1) as f64) / leverage;
        let varies = self.untilted(0.001) < self.untilted(0.999) && doubt.is_finite();
        Self { doubt: if varies { doubt } else { 0.0 }, ..self }
    }

    /// Settles the level of a measured quantity for one run, from a uniform `draw`.
    #[inline]
    pub fn draw_level(&mut self, draw: f64) {
        if self.doubt > 0.0 {
            self.tilt = libm::exp(self.doubt * normal_quantile(draw));
        }
    }

    /// The value that this share of draws falls below. With a uniform `share`, that is a draw.
    #[inline]
    pub fn quantile(&self, share: f64) -> f64 {
        if self.tilt == 1.0 {
            return self.untilted(share);
        }
        self.untilted(share * self.tilt / (1.0 - share + share * self.tilt))
    }

    #[inline]
    fn untilted(&self, share: f64) -> f64 {
        match &self.shape {
            Shape::Uniform { min, max } => min + (max - min) * share,
            Shape::Samples(samples) => {
                samples[((share * samples.len() as f64) as usize).min(samples.len() - 1)]
            }
            Shape::LogNormal(curve, table) => {
                let position = share * STEPS as f64;
                let step = position as u32;
                let index = step as usize;
                if (EXACT_STEPS..STEPS - EXACT_STEPS).contains(&index) {
                    table[index] + (table[index + 1] - table[index]) * (position - f64::from(step))
                } else {
                    curve.at(normal_quantile(share))
                }
            }
        }
    }

    /// A quantile as a count: the nearest whole number.
    #[inline]
    pub fn count(&self, share: f64) -> u64 {
        (self.quantile(share) + 0.5) as u64
    }

    /// A quantile as a time.
    #[inline]
    pub fn time(&self, share: f64) -> Micros {
        Micros::from_secs_f64(self.quantile(share))
    }

    /// The median as written, whatever level a run has drawn.
    pub fn median(&self) -> f64 {
        self.untilted(0.5)
    }
}

/// How many deviations above its mean a normal has this share below it.
pub(crate) fn normal_quantile(share: f64) -> f64 {
    let tail = share.min(1.0 - share).max(1e-12);
    // Newton's method on the tail's logarithm, which is concave, so it closes in from above.
    let mut deviations = libm::sqrt(-2.0 * libm::log(tail));
    for _ in 0..6 {
        let beyond = 0.5 * libm::erfc(deviations / std::f64::consts::SQRT_2);
        let density = libm::exp(-0.5 * deviations * deviations) / libm::sqrt(std::f64::consts::TAU);
        deviations += libm::log(beyond / tail) * beyond / density;
    }
    if share < 0.5 { -deviations } else { deviations }
}
