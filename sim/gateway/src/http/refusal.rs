//! Error responses, with the types, codes and key phrases by which clients tell them apart.

use fanout_core::{CallError, Dimension, ErrorKind};
use hyper::StatusCode;
use hyper::header::RETRY_AFTER;
use serde_json::{Value, json};

use super::Format;
use super::prompt::Prompt;
use super::routes::{Response, json_response};
use crate::GatewayConfig;

/// The answer to a request that never reached the gateway.
pub(super) fn invalid(format: Format, status: StatusCode, message: &str) -> Response {
    let body = match format {
        Format::Anthropic if status == StatusCode::PAYLOAD_TOO_LARGE => {
            anthropic_body("request_too_large", message)
        }
        Format::Anthropic => anthropic_body("invalid_request_error", message),
        Format::Chat | Format::Responses => openai_body("invalid_request_error", None, message),
    };
    let mut response = json_response(&body);
    *response.status_mut() = status;
    response
}

/// The answer to a call that the gateway refused or failed. `limit` is the rate limit that refused it.
pub(super) fn refuse(
    prompt: &Prompt,
    config: &GatewayConfig,
    error: &CallError,
    limit: Option<Dimension>,
) -> Response {
    let message = message(prompt, config, error.kind, limit);
    let body = match prompt.format {
        Format::Anthropic => anthropic_error(error, &message),
        Format::Chat | Format::Responses => openai_error(error.kind, limit, &message),
    };
    let mut response = json_response(&body);
    *response.status_mut() =
        StatusCode::from_u16(error.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    if let Some(wait) = error.retry_after {
        response.headers_mut().insert(RETRY_AFTER, wait.0.div_ceil(1_000_000).into());
    }
    response
}

fn message(
    prompt: &Prompt,
    config: &GatewayConfig,
    kind: ErrorKind,
    limit: Option<Dimension>,
) -> String {
    let (input, window) = (prompt.input_tokens, config.context_window.unwrap_or_default());
    match (kind, limit) {
        (ErrorKind::TooLarge { limit, requested }, dimension) => {
            let dimension = dimension.unwrap_or(Dimension::Tokens);
            format!(
                "Request too large on {dimension} per minute: Limit {limit}, Requested {requested}."
            )
        }
        (ErrorKind::Throttled, Some(dimension)) => {
            format!("Rate limit reached on {dimension} per minute.")
        }
        (ErrorKind::Throttled, None) => "Too many requests.".into(),
        (ErrorKind::ContextOverflow, _) if prompt.format == Format::Anthropic => {
            format!("prompt is too long: {input} tokens > {window} maximum")
        }
        (ErrorKind::ContextOverflow, _) => {
            format!(
                "This model's maximum context length is {window} tokens, and the request has {input}."
            )
        }
        (ErrorKind::QuotaMaybeSpent, _) => "You exceeded your current quota.".into(),
        (other, _) => other.to_string(),
    }
}

fn anthropic_error(error: &CallError, message: &str) -> Value {
    let kind = match error.status {
        400 => "invalid_request_error",
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        503 => "overloaded_error",
        _ => "api_error",
    };
    let mut body = anthropic_body(kind, message);
    if error.kind == ErrorKind::QuotaMaybeSpent {
        body["error"]["details"] = json!({"error_code": "enforced_spend_limit_reached"});
    }
    body
}

fn openai_error(kind: ErrorKind, limit: Option<Dimension>, message: &str) -> Value {
    let counted =
        if limit.is_none_or(|limit| limit == Dimension::Requests) { "requests" } else { "tokens" };
    let (kind, code) = match kind {
        ErrorKind::Throttled | ErrorKind::TooLarge { .. } => (counted, Some("rate_limit_exceeded")),
        ErrorKind::QuotaMaybeSpent => ("insufficient_quota", Some("insufficient_quota")),
        ErrorKind::QuotaSpent => ("insufficient_quota", Some("credit_balance_exhausted")),
        ErrorKind::BadRequest | ErrorKind::Forbidden | ErrorKind::Fatal => {
            ("invalid_request_error", None)
        }
        ErrorKind::ContextOverflow => ("invalid_request_error", Some("context_length_exceeded")),
        ErrorKind::Unavailable => ("server_error", Some("server_is_overloaded")),
        _ => ("server_error", None),
    };
    openai_body(kind, code, message)
}

fn anthropic_body(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": message}, "request_id": null})
}

fn openai_body(kind: &str, code: Option<&str>, message: &str) -> Value {
    json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
}
