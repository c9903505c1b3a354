//! Values as people write them, the same in a file and on the command line.

use std::{borrow::Cow, str::FromStr};

use jiff::{SignedDuration, Span, SpanRelativeTo};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use super::quoted;
use crate::{Micros, Usd};

/// Whole numbers up to this are exact as floats.
const LARGEST: f64 = 1e15;

/// Text that is not the kind of value that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}, found {}", quoted(.found))]
pub struct BadValue {
    expected: &'static str,
    found: String,
}

impl BadValue {
    pub(crate) fn new(expected: &'static str, found: &str) -> Self {
        let is_huge = found.parse().is_ok_and(|number: f64| number > LARGEST);
        let expected = if is_huge { "a smaller number, at most 1e15" } else { expected };
        Self { expected, found: found.to_owned() }
    }
}

/// A length of time: `"1.5s"`, `"250ms"`, `"1h 30m"`, `"2 days"`, or a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time(pub Micros);

/// A whole number from 1: `500000`, `"500,000"`, `"500k"` or `"1.5M"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count(pub u64);

/// An amount from zero: `6`, `0.25` or `"$6.50"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dollars(pub f64);

/// A part of a whole: `0.02` or `"2%"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share(pub f64);

/// A number from zero, written as a [`Count`] is, but with any fraction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Amount(pub f64);

impl Time {
    const EXPECTED: &str = "a time such as \"1.5s\", \"250ms\" or \"4h\"";

    fn parse(text: &str) -> Option<Self> {
        if let Some(seconds) = number(text) {
            return Some(Self(Micros::from_secs_f64(seconds)));
        }
        let span: Span = text.to_lowercase().parse().ok()?;
        let time: SignedDuration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        u64::try_from(time.as_micros()).ok().map(|micros| Self(Micros(micros)))
    }
}

impl Count {
    const EXPECTED: &str = "a whole number from 1";

    fn parse(text: &str) -> Option<Self> {
        let Amount(count) = Amount::parse(text)?;
        (count >= 1.0 && (count - count.round()).abs() < 1e-6).then(|| Self(count.round() as u64))
    }

    /// The count, or the largest that 32 bits hold.
    pub fn as_u32(self) -> u32 {
        u32::try_from(self.0).unwrap_or(u32::MAX)
    }
}

impl Amount {
    const EXPECTED: &str = "a number from 0";

    fn parse(text: &str) -> Option<Self> {
        let scaled =
            |suffix: [char; 2], scale: f64| Some(number(text.strip_suffix(suffix)?)? * scale);
        let suffixed = || scaled(['k', 'K'], 1e3).or_else(|| scaled(['m', 'M'], 1e6));
        number(text).or_else(suffixed).map(Self)
    }
}

impl Dollars {
    const EXPECTED: &str = "an amount of dollars from 0";

    fn parse(text: &str) -> Option<Self> {
        number(text.strip_prefix('$').unwrap_or(text)).map(Self)
    }
}

impl From<Dollars> for Usd {
    fn from(dollars: Dollars) -> Self {
        dollars.0.into()
    }
}

impl Share {
    const EXPECTED: &str = "a share from 0 to 1, such as 0.02 or \"2%\"";

    fn parse(text: &str) -> Option<Self> {
        let share = number(text).or_else(|| Some(number(text.strip_suffix('%')?)? / 100.0));
        share.filter(|share| *share <= 1.0).map(Self)
    }
}

/// A number from zero. Commas must set off thousands, so that `1,5` is never read as 15.
fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    let whole = text.split('.').next()?;
    let mut groups = whole.split(',');
    let leads = groups.next().is_some_and(|first| !first.starts_with('0') && first.len() <= 3);
    if text.contains(',') && !(whole.contains(',') && leads && groups.all(|group| group.len() == 3))
    {
        return None;
    }
    text.replace([',', '_'], "").parse().ok().filter(|number| (0.0..=LARGEST).contains(number))
}

/// A file's number or text as text, so that it can be parsed as a flag is. `expected` describes
/// the value, for the mistake of giving a list or a table.
pub fn scalar<'de, D: Deserializer<'de>>(
    from: D,
    expected: &'static str,
) -> Result<String, D::Error> {
    from.deserialize_any(ScalarVisitor(expected))
}

struct ScalarVisitor(&'static str);

impl de::Visitor<'_> for ScalarVisitor {
    type Value = String;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_u64<E>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E>(self, number: f64) -> Result<String, E> {
        Ok(number.to_string())
    }
}

macro_rules! written {
    ($($value:ident $number:tt),*) => {$(
        impl FromStr for $value {
            type Err = BadValue;

            fn from_str(text: &str) -> Result<Self, BadValue> {
                Self::parse(text.trim()).ok_or_else(|| BadValue::new(Self::EXPECTED, text))
            }
        }

        impl JsonSchema for $value {
            fn schema_name() -> Cow<'static, str> {
                stringify!($value).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                let text = json_schema!({"type": "string", "pattern": r"^\s*(\$?[0-9.]|[Pp][0-9Tt])"});
                json_schema!({"description": Self::EXPECTED, "anyOf": [$number, text]})
            }
        }

        impl<'de> Deserialize<'de> for $value {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                scalar(deserializer, Self::EXPECTED)?.parse().map_err(de::Error::custom)
            }
        }
    )*};
}

written!(
    Time {"type": "number", "minimum": 0},
    Count {"type": "integer", "minimum": 1},
    Dollars {"type": "number", "minimum": 0},
    Share {"type": "number", "minimum": 0, "maximum": 1},
    Amount {"type": "number", "minimum": 0}
);
