//! Time and money as integers, so that sums are exact and the same on every machine.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul, Sub, SubAssign};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A length of time, or an instant counted from the start of the run, in microseconds.
///
/// Arithmetic saturates. In JSON it is a number of milliseconds with its fraction.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(from = "f64", into = "f64")]
pub struct Micros(pub u64);

impl Micros {
    /// No time, or the start of the run.
    pub const ZERO: Self = Self(0);
    /// Later than any run ends.
    pub const NEVER: Self = Self(u64::MAX);

    /// Whole milliseconds.
    #[inline]
    pub const fn millis(millis: u64) -> Self {
        Self(millis.saturating_mul(1_000))
    }

    /// Whole seconds.
    #[inline]
    pub const fn secs(secs: u64) -> Self {
        Self(secs.saturating_mul(1_000_000))
    }

    /// Seconds with a fraction, to the nearest microsecond. Negative values and NaN give zero.
    #[inline]
    pub fn from_secs_f64(secs: f64) -> Self {
        Self((secs * 1e6 + 0.5) as u64)
    }

    /// This time in seconds.
    #[inline]
    pub fn as_secs_f64(self) -> f64 {
        self.0 as f64 * 1e-6
    }

    /// This time in milliseconds.
    pub fn as_millis_f64(self) -> f64 {
        self.0 as f64 / 1e3
    }

    /// This time multiplied by `factor`.
    pub fn scaled(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor + 0.5) as u64)
    }
}

impl From<f64> for Micros {
    fn from(millis: f64) -> Self {
        Self((millis * 1e3 + 0.5) as u64)
    }
}

impl From<Micros> for f64 {
    fn from(time: Micros) -> Self {
        time.as_millis_f64()
    }
}

impl From<Duration> for Micros {
    fn from(duration: Duration) -> Self {
        Self(u64::try_from(duration.as_micros()).unwrap_or(u64::MAX))
    }
}

impl From<Micros> for Duration {
    fn from(time: Micros) -> Self {
        Self::from_micros(time.0)
    }
}

/// As people say it: `250ms`, `12.3s`, `4m 05s`, `1h 02m`.
impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let secs = self.0.saturating_add(500_000) / 1_000_000;
        f.pad(&match self.0 {
            ..999_500 => format!("{:.0}ms", self.as_millis_f64()),
            999_500..59_950_000 => format!("{:.1}s", self.as_secs_f64()),
            _ if secs < 3600 => format!("{}m {:02}s", secs / 60, secs % 60),
            _ => format!("{}h {:02}m", secs / 3600, secs % 3600 / 60),
        })
    }
}

/// An amount of US dollars, in units of 10⁻¹²: any price per million tokens with up to six
/// decimals is a whole number of them per token.
///
/// Subtraction stops at zero. In JSON it is a number of dollars.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(from = "f64", into = "f64")]
pub struct Usd(pub u128);

impl Usd {
    /// Nothing.
    pub const ZERO: Self = Self(0);

    /// The price of one token, from a price in dollars per million.
    pub const fn per_million(dollars: f64) -> Self {
        Self((dollars * 1e6 + 0.5) as u128)
    }

    /// This amount in dollars.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e12
    }
}

impl From<f64> for Usd {
    fn from(dollars: f64) -> Self {
        Self((dollars * 1e12 + 0.5) as u128)
    }
}

impl From<Usd> for f64 {
    fn from(amount: Usd) -> Self {
        amount.dollars()
    }
}

/// Cents, or four decimals for an amount under ten cents.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = if self.0 > 0 && self.dollars() < 0.1 { 4 } else { 2 };
        f.pad(&format!("${:.decimals$}", self.dollars()))
    }
}

macro_rules! saturating_arithmetic {
    ($($unit:ident),*) => {$(
        impl Add for $unit {
            type Output = Self;
            #[inline]
            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl Sub for $unit {
            type Output = Self;
            #[inline]
            fn sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl Mul<u64> for $unit {
            type Output = Self;
            #[inline]
            fn mul(self, times: u64) -> Self {
                Self(self.0.saturating_mul(times.into()))
            }
        }

        impl AddAssign for $unit {
            #[inline]
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl SubAssign for $unit {
            #[inline]
            fn sub_assign(&mut self, other: Self) {
                *self = *self - other;
            }
        }

        impl Sum for $unit {
            fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
                items.fold(Self::ZERO, Add::add)
            }
        }
    )*};
}

saturating_arithmetic!(Micros, Usd);
