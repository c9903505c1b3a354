//! A call's arguments, as models really write them.

use fanout_toolspec::arguments::lookup;
use serde_json::Value;

use crate::ToolError;

/// Typed access to arguments. A `null` counts as absent, and numbers and flags may be quoted.
pub(crate) struct Arguments(pub Value);

impl Arguments {
    pub fn get(&self, name: &str) -> Option<&Value> {
        lookup(&self.0, name)
    }

    pub fn text(&self, name: &str) -> Result<&str, ToolError> {
        self.optional_text(name)?
            .ok_or_else(|| ToolError::BadCall(format!("the argument `{name}` is missing")))
    }

    pub fn optional_text(&self, name: &str) -> Result<Option<&str>, ToolError> {
        self.typed(name, "a string", Value::as_str)
    }

    /// The `path` of a tool that defaults to the working folder.
    pub fn place(&self) -> Result<&str, ToolError> {
        Ok(self.optional_text("path")?.unwrap_or("."))
    }

    pub fn number(&self, name: &str) -> Result<Option<f64>, ToolError> {
        let number = self.typed(name, "a number, zero or more", |value| {
            let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
            (number >= 0.0).then_some(number)
        })?;
        // Models that fill in every field write 0 for "no preference".
        Ok(number.filter(|&number| number > 0.0))
    }

    pub fn count(&self, name: &str) -> Result<Option<usize>, ToolError> {
        Ok(self.number(name)?.map(|number| number.ceil() as usize))
    }

    pub fn flag(&self, name: &str) -> Result<bool, ToolError> {
        let flag = self.typed(name, "true or false", |value| {
            (value.as_bool()).or_else(|| value.as_str()?.to_ascii_lowercase().parse().ok())
        })?;
        Ok(flag.unwrap_or(false))
    }

    fn typed<'a, T>(
        &'a self,
        name: &str,
        kind: &str,
        convert: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, ToolError> {
        let wrong = || ToolError::BadCall(format!("the argument `{name}` must be {kind}"));
        (self.get(name)).map(|value| convert(value).ok_or_else(wrong)).transpose()
    }
}
