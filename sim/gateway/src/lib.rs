//! A deterministic model of a rate-limited LLM gateway.
//!
//! A [`Gateway`] has no clock and draws nothing itself, so it runs in virtual or real time alike.

mod call;
mod config;
mod headers;
#[cfg(feature = "http")]
pub mod http;
mod model;
mod quantity;
mod quota;
mod supply;

pub use call::{Admission, Ending, Luck, PreviousCall, Request};
pub use config::{
    GatewayConfig, HeaderStyle, Incident, IncidentKind, Limiter, MaxTokensCharge, Overflow,
    WindowStart,
};
pub use model::{Gateway, Ledger, Refusal};
pub use quantity::Quantity;
pub use supply::Supply;
