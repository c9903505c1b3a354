//! A call's arguments, as models and imperfect servers really send them.

use serde_json::{Map, Value};

use crate::ToolError;

/// Other spellings of each argument, mostly Claude Code's.
const ALIASES: &[(&str, &[&str])] = &[
    ("path", &["file_path", "filePath", "file", "filename"]),
    ("content", &["contents", "text"]),
    (
        "oldText",
        &["old_string", "oldString", "old_text", "old_str"],
    ),
    (
        "newText",
        &["new_string", "newString", "new_text", "new_str"],
    ),
    ("replaceAll", &["replace_all"]),
    ("command", &["cmd"]),
    ("glob", &["include"]),
    ("ignoreCase", &["ignore_case", "-i"]),
    ("context", &["-C"]),
    ("limit", &["head_limit"]),
];

/// Reads the arguments of a tool call, forgiving whatever leaves their meaning clear: nothing at
/// all, a code fence, JSON encoded twice or sent twice, raw line breaks and trailing commas.
/// Text that stops early is never completed.
pub fn parse_arguments(text: &str) -> Result<Map<String, Value>, ToolError> {
    let bad = |cause: &dyn std::fmt::Display| {
        ToolError::BadCall(format!(
            "the arguments are not one whole JSON object ({cause}); nothing ran: send the call again"
        ))
    };
    let json = tidy(unfenced(text.trim()));
    let mut found = Map::new();
    for value in serde_json::Deserializer::from_str(&json).into_iter() {
        let object = match value.map_err(|error| bad(&error))? {
            Value::Object(object) => object,
            Value::String(inner) => parse_arguments(&inner)?,
            Value::Null => continue,
            _ => return Err(bad(&"it is another kind of value")),
        };
        if found.is_empty() {
            found = object;
        } else if !object.is_empty() && object != found {
            return Err(bad(&"there are several"));
        }
    }
    Ok(found)
}

fn unfenced(text: &str) -> &str {
    (text.strip_prefix("```"))
        .and_then(|rest| rest.strip_suffix("```"))
        .map_or(text, |inner| inner.trim_start_matches("json"))
}

/// Escapes control characters inside strings, and drops commas before a closing bracket.
fn tidy(json: &str) -> String {
    let mut tidied = String::with_capacity(json.len());
    let (mut in_string, mut escaped) = (false, false);
    for (at, letter) in json.char_indices() {
        match letter {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_string = !in_string,
            '\0'..='\x1f' if in_string => {
                tidied += &format!("\\u{:04x}", u32::from(letter));
                continue;
            }
            ',' if !in_string && json[at + 1..].trim_start().starts_with(['}', ']']) => continue,
            _ => {}
        }
        tidied.push(letter);
    }
    tidied
}

/// Typed access to arguments. A `null` counts as absent, and numbers and flags may be quoted.
pub(crate) struct Arguments(pub Map<String, Value>);

impl Arguments {
    pub fn get(&self, name: &str) -> Option<&Value> {
        let aliases = ALIASES.iter().find(|(known, _)| *known == name);
        let spellings = [name]
            .into_iter()
            .chain(aliases.into_iter().flat_map(|(_, all)| all.iter().copied()));
        spellings
            .filter_map(|spelling| self.0.get(spelling))
            .find(|value| !value.is_null())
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
        (self.get(name))
            .map(|value| convert(value).ok_or_else(wrong))
            .transpose()
    }
}
