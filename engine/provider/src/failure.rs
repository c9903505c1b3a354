//! Tells a passing limit from a spent account, an oversize request and a bad key.
//!
//! The status alone cannot: a 429 may be any of the first three, and a stream's error has none.

use fanout_core::{CallError, ErrorKind, Micros};
use serde_json::Value;

use crate::Secrets;
use crate::headers::{self, Headers};

/// The most of a server's message that is passed on, in characters.
const DETAIL_CHARS: usize = 400;

/// A daily or monthly limit that asks for a wait shorter than this is only passing.
const SHORT_WAIT: Micros = Micros::secs(3600);

// Each list is searched for in the lower-case text of the whole error, codes included.
const SPENT: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_not_active",
    "billing_error",
    "spend_limit_",
    "usage_limit_",
    "billing_hard_limit",
    "budget_exceeded",
    "perday",
    "credit balance is too low",
    "specified api usage limits",
    "specified workspace api usage limits",
];
const PROBABLY_SPENT: &[&str] = &[
    "exceeded your current quota",
    "per day",
    "per-day",
    "daily",
    "tomorrow",
    "monthly",
    "usage limit",
    "spend limit",
    "spending limit",
    "insufficient balance",
    "insufficient credit",
];
const TOO_LONG: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "contextwindowexceeded",
    "prompt is too long",
    "input is too long",
    "context length",
    "context size",
    "context window",
    "context limit",
    "maximum prompt length",
    "exceeds the maximum number of tokens",
];
const NO_ROOM: &[&str] = &["kv cache", "memory slot", "no slot available"];
const FILTERED: &[&str] = &[
    "content_filter",
    "content_policy",
    "contentpolicy",
    "content management policy",
    "content filtering",
    "was flagged",
    "invalid_prompt",
];
const UNUSABLE: &[&str] = &[
    "model_not_found",
    "invalid model",
    "not a valid model",
    "unknown model",
    "no such model",
    "model not found",
    "model not exist",
    "invalid_api_key",
    "api_key_invalid",
    "api key not valid",
    "incorrect api key",
    "invalid api key",
];

/// Words after which servers give a model's context window.
const BEFORE_WINDOW: &[&str] = &[
    "\"n_ctx\":",
    "tokens > ",
    "maximum context length is ",
    "available context size (",
    "maximum prompt length is ",
    "tokens allowed (",
    "context window of ",
    "context length of ",
];

/// An error that a server sent.
pub(crate) struct Complaint {
    /// The HTTP status; 0 inside a stream.
    status: u16,
    /// The status that it stands for.
    meaning: u16,
    message: String,
    lower_case: String,
    retry_after: Option<Micros>,
}

impl Complaint {
    /// A response with an error status.
    pub fn in_response(status: u16, headers: &Headers<'_>, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
        let mut complaint = Self::new(status, &json);
        complaint.meaning = match (status, headers.get("x-should-retry")) {
            // Its own page with this status is how nginx's limits refuse by default.
            (503, _) if complaint.says(&["<center>nginx"]) => 429,
            (408 | 409 | 500.., Some("false")) => 400,
            (400..429, Some("true")) => 500,
            _ => status,
        };
        // LiteLLM always asks for its whole window, even for a place that frees in a moment.
        let is_boilerplate =
            complaint.says(&["max_parallel_requests", "model rate limit exceeded"]);
        let told = headers.retry_after("").or_else(|| headers.retry_after("llm_provider-"));
        complaint.retry_after = told.filter(|_| !is_boilerplate).or(complaint.retry_after);
        complaint
    }

    /// An error event inside a successful response.
    pub fn in_stream(event: &Value) -> Self {
        let mut complaint = Self::new(0, event);
        let error = if event["error"].is_object() { &event["error"] } else { event };
        let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        let meanings: [(&[&str], u16); 6] = [
            (&["overloaded", "unavailable"], 503),
            (&["rate_limit", "slow_down", "too_many_requests", "resource_exhausted"], 429),
            (&["authentication_error", "permission_error"], 401),
            (&["not_found_error"], 404),
            (&["request_too_large"], 413),
            (&["invalid_request"], 400),
        ];
        let by_type = meanings.into_iter().find(|(words, _)| complaint.says(words));
        complaint.meaning = match code {
            Some(code @ 400..600) => code as u16,
            _ => by_type.map_or(500, |(_, status)| status),
        };
        complaint
    }

    fn new(status: u16, error: &Value) -> Self {
        let whole = error.as_str().map_or_else(|| error.to_string(), str::to_owned);
        let lower_case = whole.to_ascii_lowercase();
        let message = message_in(error).unwrap_or(&whole);
        let message = page_title(message).unwrap_or(message).to_owned();
        let retry_after = wait_in(&lower_case);
        Self { status, meaning: status, message, lower_case, retry_after }
    }

    /// Names the URL that was called, for an error that a wrong base URL would explain.
    pub fn add_place(&mut self, place: &str) {
        self.message = format!("{place}: {}", self.message);
    }

    pub fn to_error(&self, secrets: &Secrets) -> CallError {
        CallError {
            status: self.status,
            retry_after: self.retry_after,
            ..plain(self.kind(), &self.message, secrets)
        }
    }

    /// The context window that an overflow's message names.
    pub fn context_window(&self) -> Option<u64> {
        BEFORE_WINDOW.iter().find_map(|words| self.number_after(words)).filter(|&window| window > 0)
    }

    fn kind(&self) -> ErrorKind {
        let waits_briefly = self.retry_after.is_some_and(|wait| wait < SHORT_WAIT);
        match self.meaning {
            401 => ErrorKind::Fatal,
            _ if self.says(SPENT) => ErrorKind::QuotaSpent,
            402 if self.says(&["in_flight_budget"]) => ErrorKind::Throttled,
            402 if self.says(&["weight_exceeds_budget"]) => self.too_large(),
            402 => ErrorKind::QuotaSpent,
            429 if self.is_beyond_whole_limit() => self.too_large(),
            403 | 429 if self.says(PROBABLY_SPENT) && !waits_briefly => ErrorKind::QuotaSpent,
            429 => ErrorKind::Throttled,
            _ if self.says(NO_ROOM) => ErrorKind::Crowded,
            _ if self.says(TOO_LONG) => ErrorKind::ContextOverflow,
            _ if self.says(FILTERED) => ErrorKind::Declined,
            413 => self.too_large(),
            300..=399 | 403..=405 | 407 | 501 => ErrorKind::Fatal,
            _ if self.says(UNUSABLE) => ErrorKind::Fatal,
            503 | 529 => ErrorKind::Unavailable,
            408 | 409 | 425 | 499.. => ErrorKind::Server,
            _ => ErrorKind::BadRequest,
        }
    }

    fn is_beyond_whole_limit(&self) -> bool {
        // LiteLLM does not say so, but shows it by refusing with nothing used.
        let limit = self.number_after("limit type: tokens. current limit: ");
        let refused_when_whole = limit.is_some() && limit == self.number_after("remaining: ");
        refused_when_whole || self.says(&["request too large"])
    }

    fn too_large(&self) -> ErrorKind {
        let limit =
            ["limit ", "current limit: "].into_iter().find_map(|words| self.number_after(words));
        ErrorKind::TooLarge {
            limit: limit.unwrap_or(0),
            requested: self.number_after("requested ").unwrap_or(0),
        }
    }

    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.lower_case.contains(phrase))
    }

    /// The first number that directly follows `words`. It may be written `30,000`.
    fn number_after(&self, words: &str) -> Option<u64> {
        self.lower_case.split(words).skip(1).find_map(|rest| {
            let digits = rest.split(|c: char| !c.is_ascii_digit() && c != ',').next()?;
            digits.replace(',', "").parse().ok()
        })
    }
}

/// An error with `cause` as its detail: masked, on one line and of bounded length.
pub(crate) fn plain(kind: ErrorKind, cause: &str, secrets: &Secrets) -> CallError {
    let masked = secrets.mask(cause);
    let words =
        masked.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut detail = words.collect::<Vec<_>>().join(" ");
    if let Some((cut, _)) = detail.char_indices().nth(DETAIL_CHARS) {
        detail.replace_range(cut.., "…");
    }
    CallError { detail: (!detail.is_empty()).then(|| detail.into()), ..CallError::new(kind, 0) }
}

fn message_in(error: &Value) -> Option<&str> {
    match error {
        Value::String(text) => Some(text),
        Value::Array(errors) => message_in(errors.first()?),
        _ => ["error", "message", "detail"]
            .into_iter()
            .find_map(|field| message_in(error.get(field)?)),
    }
}

fn page_title(page: &str) -> Option<&str> {
    Some(page.split_once("<title>")?.1.split_once("</title>")?.0)
}

/// A wait given only in the body: Gemini's `retryDelay`, or "try again in 644ms".
fn wait_in(text: &str) -> Option<Micros> {
    let leads = ["\"retrydelay\":\"", "try again in ", "retry in ", "retry after "];
    let rest = leads.into_iter().find_map(|lead| Some(text.split_once(lead)?.1))?;
    let mut words = rest.split([' ', '"', ',', '\\']).map(|word| word.trim_end_matches('.'));
    let first = words.next()?;
    let wait = headers::duration(first)
        .or_else(|| headers::duration(&format!("{first} {}", words.next()?)));
    wait.filter(|&wait| wait > Micros::ZERO)
}
