//! Reads a [`Node`] into any serde type, and pins each failure on the value that caused it.

use std::{fmt, ops::Range, slice};

use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Unexpected, Visitor};

use super::node::{Entry, Node, Value};
use super::suggest::{folded, quoted, suggest};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Error {
    pub message: String,
    pub help: Option<String>,
    pub blame: Blame,
}

#[derive(Debug)]
pub(super) enum Blame {
    /// No value has been found at fault yet.
    Open,
    /// The value here is at fault, and is now rejected.
    At(Range<usize>),
    /// A value failed only because a part of it had been rejected, which is already reported.
    Echo,
}

impl Error {
    fn new(message: String, help: Option<String>) -> Self {
        Self { message, help, blame: Blame::Open }
    }

    /// Rejects `node`, unless something inside it has already taken the blame.
    pub fn blaming(mut self, node: &Node, span: &Range<usize>) -> Self {
        if matches!(self.blame, Blame::Open) {
            node.rejected.set(true);
            self.blame =
                if node.has_rejected_child() { Blame::Echo } else { Blame::At(span.clone()) };
        }
        self
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message.to_string(), None)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        let expected = expected.to_string();
        let expected = match expected.as_str() {
            "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number from 0, within range",
            "i32" | "i64" => "a whole number",
            "f32" | "f64" => "a number",
            "a boolean" => "true or false",
            "a sequence" => "a list",
            other if other.starts_with("a nonzero u") => "a whole number from 1",
            other if other == "a map" || other.starts_with("struct ") => {
                "a table of keys and values"
            }
            other => other,
        };
        let help = (expected == "a list").then_some(match found {
            Unexpected::Map => "put it in [ ], or in TOML give its heading [[double brackets]]",
            _ => "put it in [ ]",
        });
        let found = match found {
            Unexpected::Str(text) => format!("the text {}", quoted(text)),
            Unexpected::Unit => "null".to_owned(),
            Unexpected::Seq => "a list".to_owned(),
            Unexpected::Map => "a table".to_owned(),
            other => other.to_string(),
        };
        Self::new(format!("expected {expected}, found {found}"), help.map(str::to_owned))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(name: &str, expected: &'static [&'static str]) -> Self {
        let help = suggest(name, expected.iter().copied());
        Self::new(format!("unknown value {}", quoted(name)), help)
    }

    fn unknown_field(name: &str, expected: &'static [&'static str]) -> Self {
        Self::new(format!("unknown key {}", quoted(name)), suggest(name, expected.iter().copied()))
    }

    fn missing_field(name: &'static str) -> Self {
        Self::new(format!("`{name}` is missing"), Some(format!("add `{name}` here")))
    }
}

/// The choice that `name` spells, in any letter case and with any separators.
fn spelt(name: &str, choices: &'static [&'static str]) -> Option<&'static str> {
    let choices = choices.iter().copied();
    let exact = choices.clone().find(|choice| *choice == name);
    exact.or_else(|| choices.clone().find(|choice| folded(choice).eq(folded(name))))
}

/// Whole numbers may be written `1e6`, `200.0` or `"200"`.
macro_rules! numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let number = match &self.value {
                Value::Float(number) => Some(*number),
                Value::Text(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
                _ => None,
            };
            match number {
                Some(number) if number.fract() == 0.0 && number.abs() < 9e15 => visitor.visit_i64(number as i64),
                Some(number) if number.is_finite() => visitor.visit_f64(number),
                _ => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Integer(number) => match (u64::try_from(*number), i64::try_from(*number)) {
                (Ok(number), _) => visitor.visit_u64(number),
                (_, Ok(number)) => visitor.visit_i64(number),
                _ => visitor.visit_f64(*number as f64),
            },
            Value::Float(number) if number.is_finite() => visitor.visit_f64(*number),
            Value::Float(number) => {
                Err(de::Error::invalid_value(Unexpected::Float(*number), &"a finite number"))
            }
            Value::Text(text) => visitor.visit_str(text),
            Value::List(items) => visitor.visit_seq(Items(items.iter())),
            Value::Table(entries) => visitor.visit_map(Entries::new(entries, None)),
        }
    }

    numbers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    numbers!(deserialize_i32 deserialize_i64 deserialize_f32 deserialize_f64);

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            // People and models number their ids.
            Value::Integer(number) => visitor.visit_string(number.to_string()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match &self.value {
            Value::Table(entries) => visitor.visit_map(Entries::new(entries, Some(keys))),
            Value::List(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match &self.value {
            Value::Text(name) => {
                visitor.visit_enum(spelt(name, variants).unwrap_or(name).into_deserializer())
            }
            _ => {
                Err(Error::new("expected a name".to_owned(), suggest("", variants.iter().copied())))
            }
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i128 u128 char str bytes byte_buf unit unit_struct seq tuple tuple_struct map
        identifier ignored_any
    }
}

struct Items<'a>(slice::Iter<'a, Node>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        let item = self.0.find(|item| !item.rejected.get());
        item.map(|item| seed.deserialize(item).map_err(|error| error.blaming(item, &item.span)))
            .transpose()
    }
}

struct Entries<'a> {
    rest: slice::Iter<'a, Entry>,
    current: Option<&'a Entry>,
    /// A struct's keys, or `None` for a map, which takes any.
    keys: Option<&'static [&'static str]>,
    seen: Vec<&'static str>,
}

impl<'a> Entries<'a> {
    fn new(entries: &'a [Entry], keys: Option<&'static [&'static str]>) -> Self {
        Self { rest: entries.iter(), current: None, keys, seen: Vec::new() }
    }

    fn key_of(&mut self, entry: &'a Entry) -> Result<&'a str, Error> {
        let Some(keys) = self.keys else { return Ok(&entry.key) };
        let key = spelt(&entry.key, keys)
            .ok_or_else(|| <Error as de::Error>::unknown_field(&entry.key, keys))?;
        if self.seen.contains(&key) {
            let help = "keep one of them".to_owned();
            return Err(Error::new(format!("`{key}` is given twice"), Some(help)));
        }
        self.seen.push(key);
        Ok(key)
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        // In a struct, `null` is the same as leaving the key out.
        let is_struct = self.keys.is_some();
        let is_absent =
            |node: &Node| node.rejected.get() || (is_struct && matches!(node.value, Value::Null));
        self.current = self.rest.find(|entry| !is_absent(&entry.node));
        let Some(entry) = self.current else { return Ok(None) };
        let key = self.key_of(entry).and_then(|key| seed.deserialize(key.into_deserializer()));
        key.map(Some).map_err(|error| error.blaming(&entry.node, &entry.key_span))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let node = &self.current.expect("serde asks for a key before its value").node;
        seed.deserialize(node).map_err(|error| error.blaming(node, &node.span))
    }
}
