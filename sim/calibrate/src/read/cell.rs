//! Single values of a log, as programs and spreadsheets write them.

use fanout_core::source::{Amount, Time};
use serde_json::Value;

use crate::evidence::CallOutcome;

/// More tokens than any call has. It keeps sums from overflowing.
const MAX_TOKENS: f64 = 1e9;
const MAX_NAME_BYTES: usize = 80;

/// Whether a cell holds nothing.
pub(super) fn is_blank(value: &Value) -> bool {
    let blanks = ["", "null", "none", "nan", "n/a", "na", "-"];
    match value {
        Value::String(text) => blanks.iter().any(|blank| text.trim().eq_ignore_ascii_case(blank)),
        value => value.is_null(),
    }
}

/// A number from zero.
pub(super) fn number(value: &Value) -> Option<f64> {
    match value {
        Value::String(text) => {
            let text: String = text.chars().filter(|&c| !c.is_whitespace() && c != '$').collect();
            text.parse().ok().or_else(|| text.parse().ok().map(|Amount(number)| number))
        }
        value => value.as_f64(),
    }
    .filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

pub(super) fn tokens(value: &Value) -> Option<u64> {
    // `2.000` is two, or two thousand.
    let decimals = value.as_str().and_then(|text| text.trim().split_once('.'));
    let is_ambiguous = decimals.is_some_and(|(_, decimals)| decimals.len() == 3);
    number(value)
        .filter(|_| !is_ambiguous)
        .filter(|&count| count.fract() == 0.0 && count <= MAX_TOKENS)
        .map(|count| count as u64)
}

/// The seconds in a time that has its unit with it, such as `250 ms`.
pub(super) fn time_with_unit(value: &Value) -> Option<f64> {
    let text = value.as_str().filter(|text| text.trim_end().ends_with('s'))?;
    text.parse().ok().map(|Time(time)| time.as_secs_f64())
}

/// An id, which is compared and never shown.
pub(super) fn id(value: &Value) -> Option<String> {
    (!is_blank(value))
        .then(|| value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned()))
}

/// The name of a role or a model, if it can only be that: these go into the scenario.
pub(super) fn name(text: &str) -> Option<String> {
    let text = text.trim();
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "-_./:@".contains(c));
    let is_key = text.starts_with("sk-") || text.contains("://");
    (is_plain && !is_key && (1..=MAX_NAME_BYTES).contains(&text.len())).then(|| text.to_owned())
}

/// What an error's code, class or message says became of a call.
pub(super) fn failure(text: &str) -> CallOutcome {
    let text = text.to_lowercase();
    let mut numbers =
        text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    let letters: String = text.chars().filter(char::is_ascii_alphabetic).collect();
    let says = |words: &[&str]| words.iter().any(|word| letters.contains(word));
    match numbers.find(|status| (400..600).contains(status)) {
        _ if says(&["ratelimit", "throttl", "toomanyrequests"]) => CallOutcome::Refused,
        Some(status) => CallOutcome::of_status(status),
        None if says(&["timeout", "timedout"]) => CallOutcome::Hung,
        None if says(&["badrequest", "invalid", "auth", "cancel", "toolong"]) => CallOutcome::Other,
        None => CallOutcome::ServerError,
    }
}
