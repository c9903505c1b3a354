//! The ways in which a call can fail.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Billing, Doubt, LimitReport, Micros, Usage};

/// Why a call gave no usable reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub enum ErrorKind {
    /// Refused by a limit that passes: an ordinary 429.
    Throttled,
    /// Refused because it is larger than a whole limit, so it can never be admitted.
    TooLarge {
        /// The limit in tokens, or 0 if the gateway did not say.
        limit: u64,
        /// What the call needed, or 0 if the gateway did not say.
        requested: u64,
    },
    /// The account's quota or credit is spent.
    QuotaSpent,
    /// Refused in words that fit a spent account, and also a limit that passes in a minute.
    QuotaMaybeSpent,
    /// The service is down or overloaded: 503, 529.
    Unavailable,
    /// No connection could be made.
    Unreachable,
    /// Another server error, before or inside the stream.
    Server,
    /// The stream broke before its end marker, or ended with nothing in it.
    Cut,
    /// The call went quiet for longer than the stall timeout.
    Silent,
    /// The server ran out of room that calls share, so the call may pass with fewer beside it.
    Crowded,
    /// The request is longer than the model's context window.
    ContextOverflow,
    /// The reply hit its output cap before it held an answer.
    Truncated,
    /// The model or a content filter declined to answer.
    Declined,
    /// The server rejects this request, and would again.
    BadRequest,
    /// The server or a firewall forbids this request, and perhaps every other: 403.
    Forbidden,
    /// The server ignored the output cap, and the stream was cut off.
    Overrun,
    /// No call of this run can succeed: a bad key, an unknown model.
    Fatal,
    /// The driver stopped the call because the scheduler asked.
    Aborted,
}

impl ErrorKind {
    /// Whether this is a refusal by a limit or a quota, which results count as `throttled`.
    #[inline]
    pub fn is_refusal(self) -> bool {
        use ErrorKind::*;
        matches!(self, Throttled | TooLarge { .. } | QuotaSpent | QuotaMaybeSpent)
    }

    /// Whether sending the same request again would fail in the same way.
    pub fn would_repeat(self) -> bool {
        use ErrorKind::*;
        matches!(
            self,
            TooLarge { .. }
                | ContextOverflow
                | Truncated
                | Declined
                | BadRequest
                | Forbidden
                | Overrun
                | Fatal
        )
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::TooLarge { limit: limit @ 1.., requested: requested @ 1.. } => {
                return write!(
                    f,
                    "the request needs {requested} tokens, but the whole limit is {limit}"
                );
            }
            Self::TooLarge { .. } => "the request is larger than a whole limit",
            Self::Throttled => "refused by a rate limit",
            Self::QuotaSpent => "the quota is spent",
            Self::QuotaMaybeSpent => "the quota may be spent",
            Self::Unavailable => "the service is unavailable",
            Self::Unreachable => "the server cannot be reached",
            Self::Server => "server error",
            Self::Cut => "the reply broke off",
            Self::Silent => "the reply went silent",
            Self::Crowded => "the server ran out of room",
            Self::ContextOverflow => "the request is longer than the context window",
            Self::Truncated => "truncated at the output cap",
            Self::Declined => "the model declined to answer",
            Self::BadRequest => "the request was rejected",
            Self::Forbidden => "the request was forbidden",
            Self::Overrun => "the server ignored the output cap",
            Self::Fatal => "the model cannot be used",
            Self::Aborted => "the call was stopped",
        })
    }
}

/// A call that gave no usable reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallError {
    /// What went wrong.
    pub kind: ErrorKind,
    /// The HTTP error status, or 0 if there was none (as when a 200 stream breaks).
    pub status: u16,
    /// What the call is billed for, estimated if the stream broke.
    pub usage: Usage,
    /// What else is known of its bill.
    pub billing: Billing,
    /// How long the gateway said to wait.
    pub retry_after: Option<Micros>,
    /// The limits in a refusal's headers.
    pub limits: LimitReport,
    /// The server's own words, with keys masked. They are only passed on.
    pub detail: Option<Arc<str>>,
}

impl CallError {
    /// An error that came with no usage and no hints. If the server may have gone on with the
    /// call, its bill is in doubt.
    pub fn new(kind: ErrorKind, status: u16) -> Self {
        use ErrorKind::*;
        // These statuses say that a proxy gave up waiting for the server behind it.
        let is_timeout = kind == Server && matches!(status, 408 | 499 | 504 | 524 | 598);
        let may_be_served = is_timeout || matches!(kind, Cut | Silent | Overrun | Aborted);
        let billing = if may_be_served { Doubt::WorstCase } else { Doubt::None }.into();
        let (usage, retry_after, limits, detail) = Default::default();
        Self { kind, status, usage, billing, retry_after, limits, detail }
    }

    /// Whether its status is one that a proxy gives when the server behind it fails.
    pub fn is_from_proxy(&self) -> bool {
        matches!(self.status, 502 | 504 | 520..=527)
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(f)?;
        if self.status != 0 {
            write!(f, " ({})", self.status)?;
        }
        self.detail.iter().try_for_each(|detail| write!(f, ": {detail}"))
    }
}

impl std::error::Error for CallError {}
