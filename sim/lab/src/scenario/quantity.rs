//! Values as a scenario writes them.

use std::borrow::Cow;

use fanout_core::source::{Count, scalar};
use fanout_gateway::Quantity;
use fanout_job::config::{Distribution, Shape};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer};

/// What draws from `written`.
pub(super) fn quantity<U>(written: &Distribution<U>) -> Quantity {
    scaled_quantity(written, 1.0)
}

/// The same with every value multiplied by `factor`.
pub(super) fn scaled_quantity<U>(written: &Distribution<U>, factor: f64) -> Quantity {
    let scale = |value: f64| value * factor;
    let quantity = match written.shape {
        Shape::Uniform { min, max } => Quantity::uniform(scale(min), scale(max)),
        Shape::LogNormal { p50, p99, min, max } => {
            Quantity::log_normal(scale(p50), scale(p99), scale(min), max.map(scale))
        }
        Shape::Samples(ref all) => Quantity::samples(all.iter().copied().map(scale).collect()),
    };
    match written.samples {
        Some(Count(samples)) => quantity.measured_from(samples),
        None => quantity,
    }
}

/// A value, or `"none"`, which takes away the one that a preset has.
#[derive(Clone, Copy, Debug)]
pub(super) struct OrNone<T>(pub Option<T>);

impl<T: JsonSchema> JsonSchema for OrNone<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}OrNone", T::schema_name()).into()
    }

    fn json_schema(schemas: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [schemas.subschema_for::<T>(), {"const": "none"}]})
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for OrNone<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match scalar(deserializer, "a single value, or \"none\"")? {
            text if text.eq_ignore_ascii_case("none") => Ok(Self(None)),
            text => T::deserialize(text.into_deserializer()).map(|value| Self(Some(value))),
        }
    }
}
