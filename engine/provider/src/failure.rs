//! Tells a passing limit from a spent account, an oversize request and a bad key.
//!
//! The status alone cannot: a 429 may be any of the first three, and a stream's error has none.

use fanout_core::{CallError, Doubt, ErrorKind, Micros};
use serde_json::Value;

use crate::headers::{self, Headers};
use crate::quotation::Quotable;
use crate::{Request, Secrets};

/// The most of a server's message that is passed on, in characters.
const DETAIL_CHARS: usize = 400;

/// A daily or monthly limit that asks for a wait shorter than this is only passing.
const SHORT_WAIT: Micros = Micros::secs(3600);

// Each list is searched for in the lower-case text of the whole error, codes included. What the
// error quotes from the request is passed over.
/// Codes and phrases of a payment that is due, or of a quota by the day.
const SPENT: &[&str] = &[
    "credit_balance_exhausted",
    "billing_not_active",
    "billing_error",
    "billing_hard_limit",
    "perday",
    "credit balance is too low",
    "regain access on",
];
/// Codes and phrases that some servers also give a limit by the minute.
const MAYBE_SPENT: &[&str] = &[
    "insufficient_quota",
    "spend_limit_",
    "usage_limit_",
    "budget_exceeded",
    "specified api usage limits",
    "specified workspace api usage limits",
];
/// The same in words that only count with a 403 or a 429.
const QUOTA_WORDS: &[&str] =
    &["exceeded your current quota", "usage limit", "spend limit", "spending limit"];
/// What tells a refusal that lasts from one that may pass. "Billing" does not: limits by the minute
/// tell users to check it too.
const DAY_MONTH_OR_PAYMENT: &[&str] = &[
    "per day",
    "per-day",
    "per_day",
    "daily",
    "today's",
    "for today",
    "tomorrow",
    "weekly",
    "month",
    "payment",
    "insufficient balance",
    "insufficient credit",
    "insufficient funds",
    "out of credit",
    "top up",
    "recharge",
];
const ALLOWANCES: &[&str] = &["quota", "limit", "allowance", "credit", "balance", "funds"];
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
pub(crate) struct Complaint<'a> {
    /// The HTTP status; 0 inside a stream.
    status: u16,
    /// The status that it stands for.
    meaning: u16,
    message: String,
    lower_case: String,
    /// The error's own code and type, which quote nothing.
    codes: String,
    request: Quotable<'a>,
    retry_after: Option<Micros>,
    /// Whether it came so long after the request that a model may have been at work.
    pub is_late: bool,
}

impl<'a> Complaint<'a> {
    /// A response with an error status.
    pub fn in_response(
        status: u16,
        headers: &Headers<'_>,
        body: &str,
        request: Request<'a>,
    ) -> Self {
        let json = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
        let mut complaint = Self::new(status, &json, request);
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
    pub fn in_stream(event: &Value, request: Request<'a>) -> Self {
        let mut complaint = Self::new(0, event, request);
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

    fn new(status: u16, error: &Value, request: Request<'a>) -> Self {
        let whole = error.as_str().map_or_else(|| error.to_string(), str::to_owned);
        let lower_case = whole.to_ascii_lowercase();
        let message = message_in(error).unwrap_or(&whole);
        let message = page_title(message).unwrap_or(message).to_owned();
        let codes = ["/error/code", "/error/type", "/code", "/type"];
        let codes = codes.map(|at| error.pointer(at).and_then(Value::as_str).unwrap_or_default());
        let (codes, request) = (codes.join(" ").to_ascii_lowercase(), Quotable::new(request));
        let complaint = Self {
            status,
            meaning: status,
            message,
            lower_case,
            codes,
            request,
            retry_after: None,
            is_late: status == 0,
        };
        Self { retry_after: complaint.wait(), ..complaint }
    }

    /// Names the URL that was called, for an error that a wrong base URL would explain.
    pub fn add_place(&mut self, place: &str) {
        self.message = format!("{place}: {}", self.message);
    }

    pub fn to_error(&self, secrets: &Secrets) -> CallError {
        let kind = self.kind();
        let mut billing = CallError::new(kind, self.meaning).billing;
        let (status, retry_after) = (self.status, self.retry_after);
        let error = CallError { status, retry_after, ..plain(kind, &self.message, secrets) };
        // A proxy that fails after a while may have lost a reply that the server still bills.
        let has_lost_reply =
            error.is_from_proxy() || self.says(&["timeout", "timed out", "time-out"]);
        if kind == ErrorKind::Server && self.is_late && has_lost_reply {
            billing.doubt = Doubt::WorstCase;
        }
        CallError { billing, ..error }
    }

    /// The context window that an overflow's message names.
    pub fn context_window(&self) -> Option<u64> {
        BEFORE_WINDOW.iter().find_map(|words| self.number_after(words)).filter(|&window| window > 0)
    }

    fn kind(&self) -> ErrorKind {
        let waits_briefly = self.retry_after.is_some_and(|wait| wait < SHORT_WAIT);
        let names_long_wait = || {
            self.says(DAY_MONTH_OR_PAYMENT) && !waits_briefly && !self.says(&["per min", "per-min"])
        };
        let quota = || match names_long_wait() || self.retry_after >= Some(SHORT_WAIT) {
            true => ErrorKind::QuotaSpent,
            false => ErrorKind::QuotaMaybeSpent,
        };
        match self.meaning {
            401 => ErrorKind::Fatal,
            _ if self.says(SPENT) => ErrorKind::QuotaSpent,
            402 if self.says(&["in_flight_budget"]) => ErrorKind::Throttled,
            402 if self.says(&["weight_exceeds_budget"]) => self.too_large(),
            402 => ErrorKind::QuotaSpent,
            _ if self.says(MAYBE_SPENT) => quota(),
            429 if self.is_beyond_whole_limit() => self.too_large(),
            403 | 429 if self.says(QUOTA_WORDS) && !waits_briefly => quota(),
            429 if names_long_wait() => quota(),
            // A firewall's page may mention a month or a payment too.
            403 if !self.says(&["<html"]) && self.says(ALLOWANCES) && names_long_wait() => quota(),
            429 => ErrorKind::Throttled,
            _ if self.says(NO_ROOM) => ErrorKind::Crowded,
            _ if self.says(TOO_LONG) => ErrorKind::ContextOverflow,
            _ if self.says(FILTERED) => ErrorKind::Declined,
            413 => self.too_large(),
            300..=399 | 404 | 405 | 407 | 501 => ErrorKind::Fatal,
            _ if self.says(UNUSABLE) => ErrorKind::Fatal,
            403 => ErrorKind::Forbidden,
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
        phrases.iter().any(|it| self.codes.contains(it) || self.text_after(it).next().is_some())
    }

    /// What follows each place where the server says `phrase` in its own words.
    fn text_after(&self, phrase: &str) -> impl Iterator<Item = &str> {
        let places = self.lower_case.match_indices(phrase).map(|(at, it)| at..at + it.len());
        let own = places.filter(|place| !self.request.is_quoted(&self.lower_case, place.clone()));
        own.map(|place| &self.lower_case[place.end..])
    }

    /// The first number that directly follows `words`. It may be written `30,000`.
    fn number_after(&self, words: &str) -> Option<u64> {
        self.text_after(words).find_map(|rest| {
            let digits = rest.split(|c: char| !c.is_ascii_digit() && c != ',').next()?;
            digits.replace(',', "").parse().ok()
        })
    }

    /// A wait given only in the body: Gemini's `retryDelay`, or "try again in 644ms".
    fn wait(&self) -> Option<Micros> {
        let leads = ["\"retrydelay\":\"", "try again in ", "retry in ", "retry after "];
        let rest = leads.into_iter().find_map(|lead| self.text_after(lead).next())?;
        let mut words = rest.split([' ', '"', ',', '\\']).map(|word| word.trim_end_matches('.'));
        let first = words.next()?;
        let wait = headers::duration(first)
            .or_else(|| headers::duration(&format!("{first} {}", words.next()?)));
        wait.filter(|&wait| wait > Micros::ZERO)
    }
}

/// An error with `cause` as its detail.
pub(crate) fn plain(kind: ErrorKind, cause: &str, secrets: &Secrets) -> CallError {
    let detail = one_line(cause, secrets);
    CallError { detail: (!detail.is_empty()).then(|| detail.into()), ..CallError::new(kind, 0) }
}

/// A server's words, fit to pass on: masked, on one line and of bounded length.
pub(crate) fn one_line(text: &str, secrets: &Secrets) -> String {
    let masked = secrets.mask(text);
    let words =
        masked.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut line = words.collect::<Vec<_>>().join(" ");
    if let Some((cut, _)) = line.char_indices().nth(DETAIL_CHARS) {
        line.replace_range(cut.., "…");
    }
    line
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
