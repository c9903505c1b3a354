//! Rate limits and waits, in each server's spelling.

use fanout_core::{Dimension, LimitReading, LimitReport, Micros};
use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;

/// No real wait is longer than a year; a larger number is a fault, or a time since 1970.
const LONGEST_WAIT_SECS: f64 = 366.0 * 86_400.0;

/// A `Date` header has whole seconds and may be cached, so only a larger gap shows a wrong clock.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_secs(3);

/// The headers of one response.
pub(crate) struct Headers<'a> {
    map: &'a HeaderMap,
    /// When the request left and the response came, by the server's clock.
    sent: Timestamp,
    received: Timestamp,
}

impl<'a> Headers<'a> {
    pub fn new(map: &'a HeaderMap, sent: Timestamp, received: Timestamp) -> Self {
        let date = map.get("date").and_then(|date| instant(date.to_str().ok()?));
        let stamped_at = date.map(|date| (date, date.clamp(sent, received.max(sent))));
        let skew = stamped_at.map(|(theirs, ours)| theirs.duration_since(ours));
        let skew = skew.filter(|skew| skew.abs() > CLOCK_TOLERANCE).unwrap_or_default();
        let shifted = |time: Timestamp| time.checked_add(skew).unwrap_or(time);
        Self { map, sent: shifted(sent), received: shifted(received) }
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        Some(self.map.get(name)?.to_str().ok()?.trim())
    }

    /// How long the server asks the client to wait, if it gives a usable time.
    pub fn retry_after(&self, prefix: &str) -> Option<Micros> {
        let millis = self.get(&format!("{prefix}retry-after-ms")).and_then(|ms| ms.parse().ok());
        let wait = millis.and_then(|millis: f64| seconds(millis / 1e3));
        let wait =
            wait.or_else(|| time_until(self.get(&format!("{prefix}retry-after"))?, self.received));
        wait.filter(|&wait| wait > Micros::ZERO)
    }

    /// Every limit reported. Where several count the same thing, the one with least left.
    pub fn limits(&self) -> LimitReport {
        let mut report = LimitReport::default();
        for name in self.map.keys() {
            let Some((dimension, reading)) = self.reading(name.as_str()) else {
                continue;
            };
            if report[dimension].is_none_or(|other| reading.remaining < other.remaining) {
                report[dimension] = Some(reading);
            }
        }
        if self.map.contains_key("anthropic-ratelimit-input-tokens-limit") {
            report.tokens = report.tokens.filter(|total| is_own_limit(total, &report));
        }
        if let Some((dimension, reading)) = self.spent_key_limit() {
            report[dimension].get_or_insert(reading);
        }
        report
    }

    /// A date is only good to the second. Its distance from now keeps that rounding, by which the
    /// pacer knows not to read more into it.
    fn reset(&self, text: &str) -> Option<Micros> {
        let wait = time_until(text, self.sent)?;
        let rounded = Micros::secs((wait + Micros::millis(500)).0 / 1_000_000);
        Some(if instant(text).is_some() { rounded } else { wait })
    }

    /// The limit that LiteLLM names when one of a key's own refuses a call.
    fn spent_key_limit(&self) -> Option<(Dimension, LimitReading)> {
        let (dimension, name) = match self.get("rate_limit_type")? {
            "requests" => (Dimension::Requests, "x-litellm-key-rpm-limit"),
            "tokens" => (Dimension::Tokens, "x-litellm-key-tpm-limit"),
            _ => return None,
        };
        let limit = amount(self.get(name)?).filter(|&limit| limit > 0)?;
        Some((dimension, LimitReading { limit, remaining: 0, reset: None }))
    }

    /// The limit whose "remaining" header is `name`. Its siblings differ only in that word.
    fn reading(&self, name: &str) -> Option<(Dimension, LimitReading)> {
        let (before, after) =
            name.split_once("remaining").filter(|_| name.contains("ratelimit"))?;
        let dimension = dimension(before, after)?;
        let sibling = |word: &str| self.get(&format!("{before}{word}{after}"));
        let limit = amount(sibling("limit")?).filter(|&limit| limit > 0)?;
        let remaining = amount(self.get(name)?)?.min(limit);
        let reset = sibling("reset").and_then(|reset| self.reset(reset));
        Some((dimension, LimitReading { limit, remaining, reset }))
    }
}

/// What a header counts, from the words around "remaining"; `None` for other kinds of limit.
fn dimension(before: &str, after: &str) -> Option<Dimension> {
    let subject = before.split_once("anthropic-ratelimit-").map_or(after, |(_, subject)| subject);
    match subject.trim_matches('-').trim_end_matches("-minute") {
        "" | "requests" | "req" => Some(Dimension::Requests),
        "input-tokens" => Some(Dimension::InputTokens),
        "output-tokens" => Some(Dimension::OutputTokens),
        "tokens" | "project-tokens" => Some(Dimension::Tokens),
        _ => None,
    }
}

/// Anthropic's `tokens` headers mostly restate the input limit, the output limit or their sum.
fn is_own_limit(total: &LimitReading, report: &LimitReport) -> bool {
    let [input, output] =
        [report.input_tokens, report.output_tokens].map(|r| r.map_or(0, |r| r.limit));
    ![input, output, input + output].contains(&total.limit)
}

/// A count; an overdrawn one is zero. Proxies may repeat it or add a policy: `100, 100;w=60`.
fn amount(text: &str) -> Option<u64> {
    let number: f64 = text.split([',', ';']).next()?.trim().parse().ok()?;
    (number.abs() < 1e15).then_some(number as u64)
}

/// The time from `now` that `text` names: seconds, `6m0s`, a date, or a time since 1970.
fn time_until(text: &str, now: Timestamp) -> Option<Micros> {
    let since_1970 = now.as_duration().as_secs_f64();
    match text.parse::<f64>() {
        Ok(millis) if millis > 1e12 => seconds(millis / 1e3 - since_1970),
        Ok(secs) if secs > 1e9 => seconds(secs - since_1970),
        Ok(secs) => seconds(secs),
        Err(_) => {
            duration(text).or_else(|| seconds(instant(text)?.duration_since(now).as_secs_f64()))
        }
    }
}

/// A duration with units, such as `644ms`, `1m30.5s` or `20 seconds`.
pub(crate) fn duration(text: &str) -> Option<Micros> {
    seconds(text.parse::<SignedDuration>().ok()?.as_secs_f64())
}

fn seconds(secs: f64) -> Option<Micros> {
    (0.0..LONGEST_WAIT_SECS).contains(&secs).then(|| Micros::from_secs_f64(secs))
}

/// A time in RFC 3339 or as an HTTP date.
fn instant(text: &str) -> Option<Timestamp> {
    let http_date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    http_date().or_else(|| text.parse().ok())
}
