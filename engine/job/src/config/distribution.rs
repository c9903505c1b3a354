//! Random quantities, as settings and scenarios write them.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use fanout_core::source::{Amount, Count, Time};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, DeserializeOwned, IntoDeserializer, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer};

/// What a quantity's numbers measure.
pub trait Unit: DeserializeOwned {
    /// The number, in seconds if it is a time.
    fn value(self) -> f64;
}

impl Unit for Amount {
    fn value(self) -> f64 {
        self.0
    }
}

impl Unit for Time {
    fn value(self) -> f64 {
        self.0.as_secs_f64()
    }
}

/// A checked distribution of `U`s.
#[derive(Clone, Debug)]
pub struct Distribution<U> {
    /// Its values.
    pub shape: Shape,
    /// How many independent samples it was measured from, if it was.
    pub samples: Option<Count>,
    unit: PhantomData<U>,
}

/// The forms of a distribution. Times are in seconds.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the fields are the keys of a quantity")]
pub enum Shape {
    Uniform { min: f64, max: f64 },
    LogNormal { p50: f64, p99: f64, min: f64, max: Option<f64> },
    Samples(Vec<f64>),
}

impl Shape {
    /// A value that at most one draw in a hundred passes.
    pub fn high(&self) -> f64 {
        match *self {
            Self::Uniform { max, .. } => max,
            Self::LogNormal { p99, max, .. } => max.map_or(p99, |max| max.min(p99)),
            Self::Samples(ref samples) => samples.iter().copied().fold(0.0, f64::max),
        }
    }

    /// Whether every draw is above zero.
    pub fn is_positive(&self) -> bool {
        match *self {
            Self::Uniform { min, .. } => min > 0.0,
            Self::LogNormal { p50, .. } => p50 > 0.0,
            Self::Samples(ref samples) => samples.iter().all(|&sample| sample > 0.0),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "{U}Distribution")]
struct Keys<U> {
    min: Option<U>,
    max: Option<U>,
    p50: Option<U>,
    p99: Option<U>,
    samples: Option<Vec<U>>,
    n: Option<Count>,
}

impl<U: Unit> Keys<U> {
    fn shape(self) -> Result<Shape, &'static str> {
        let [min, max, p50, p99] =
            [self.min, self.max, self.p50, self.p99].map(|key| key.map(U::value));
        match (min, max, p50, p99, self.samples) {
            (Some(min), Some(max), ..) if min > max => Err("`min` is above `max`"),
            (Some(min), Some(max), None, None, None) => Ok(Shape::Uniform { min, max }),
            (min, max, Some(p50), Some(p99), None) => match min.unwrap_or(0.0) {
                _ if p50 > p99 => Err("`p50` is above `p99`"),
                min if min > p50 || (min == p50 && p50 < p99) => {
                    Err("`p50` must be above `min`, which is 0 if left out")
                }
                _ if max.is_some_and(|max| max < p50) => Err("`max` is below `p50`"),
                min => Ok(Shape::LogNormal { p50, p99, min, max }),
            },
            (None, None, None, None, Some(samples)) if samples.is_empty() => {
                Err("`samples` is empty")
            }
            (None, None, None, None, Some(samples)) => {
                Ok(Shape::Samples(samples.into_iter().map(U::value).collect()))
            }
            _ => Err("a quantity needs `min` and `max`, or `p50` and `p99`, or only `samples`"),
        }
    }
}

impl<'de, U: Unit> Deserialize<'de> for Distribution<U> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor(PhantomData))
    }
}

impl<U: JsonSchema> JsonSchema for Distribution<U> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}Quantity", U::schema_name()).into()
    }

    fn json_schema(schemas: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [schemas.subschema_for::<U>(), schemas.subschema_for::<Keys<U>>()]})
    }
}

struct ShapeVisitor<U>(PhantomData<U>);

impl<'de, U: Unit> de::Visitor<'de> for ShapeVisitor<U> {
    type Value = Distribution<U>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a constant, {min, max}, {p50, p99} or {samples = [...]}")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        let value = U::deserialize(text.into_deserializer())?.value();
        let shape = Shape::Uniform { min: value, max: value };
        Ok(Distribution { shape, samples: None, unit: PhantomData })
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self::Value, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        self.visit_f64(number as f64)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, keys: A) -> Result<Self::Value, A::Error> {
        let keys = Keys::<U>::deserialize(MapAccessDeserializer::new(keys))?;
        let (samples, shape) = (keys.n, keys.shape().map_err(de::Error::custom)?);
        Ok(Distribution { shape, samples, unit: PhantomData })
    }
}
