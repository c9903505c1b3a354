//! Rate-limit headers, as Anthropic and OpenAI write them.

use std::time::Duration;

use fanout_core::{LimitReport, Micros};
use hyper::HeaderMap;
use hyper::header::{HeaderName, HeaderValue};
use jiff::Timestamp;

use crate::HeaderStyle;

/// The names of limit, remaining and reset, for each dimension in order.
macro_rules! names {
    ($name:ident) => {
        [
            names!($name, "requests"),
            names!($name, "input-tokens"),
            names!($name, "output-tokens"),
            names!($name, "tokens"),
        ]
    };
    ($name:ident, $what:literal) => {
        [$name!($what, "limit"), $name!($what, "remaining"), $name!($what, "reset")]
    };
}
macro_rules! anthropic {
    ($what:literal, $part:literal) => {
        HeaderName::from_static(concat!("anthropic-ratelimit-", $what, "-", $part))
    };
}
macro_rules! openai {
    ($what:literal, $part:literal) => {
        HeaderName::from_static(concat!("x-ratelimit-", $part, "-", $what))
    };
}
static ANTHROPIC: [[HeaderName; 3]; 4] = names!(anthropic);
static OPENAI: [[HeaderName; 3]; 4] = names!(openai);

/// Adds the limits as they stood when the call `arrived`.
pub(super) fn write(
    headers: &mut HeaderMap,
    style: HeaderStyle,
    report: &LimitReport,
    arrived: Timestamp,
) {
    for (dimension, reading) in report.iter() {
        let wait = reading.reset.unwrap_or_default();
        let (names, reset) = match style {
            HeaderStyle::Anthropic => {
                let time = arrived.checked_add(Duration::from(wait)).unwrap_or(Timestamp::MAX);
                (&ANTHROPIC, format!("{time:.3}"))
            }
            _ => (&OPENAI, duration(wait)),
        };
        let [limit_name, remaining_name, reset_name] = &names[dimension as usize];
        headers.insert(limit_name, reading.limit.into());
        headers.insert(remaining_name, reading.remaining.into());
        let reset = reading.reset.and(HeaderValue::try_from(reset).ok());
        headers.extend(reset.map(|reset| (reset_name.clone(), reset)));
    }
}

/// `644ms`, `1.5s` or `6m0s`.
fn duration(time: Micros) -> String {
    let millis = time.0 / 1000;
    let seconds = (millis % 60_000) as f64 / 1000.0;
    match millis {
        ..1000 => format!("{millis}ms"),
        1000..60_000 => format!("{seconds}s"),
        _ => format!("{}m{seconds}s", millis / 60_000),
    }
}
