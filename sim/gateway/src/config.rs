//! What a simulated gateway is like: the `[gateway]` table.

use fanout_core::random::{key_of, stream};
use fanout_core::{Micros, PerDimension, Price, Usage, Usd};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Quantity;
use crate::quantity::normal_quantile;

/// The limits, speed and faults of one model behind a gateway.
#[derive(Clone, Debug, PartialEq)]
pub struct GatewayConfig {
    /// Limits per minute, each at least 1.
    pub per_minute: PerDimension<u64>,
    /// How the limits recover.
    pub limiter: Limiter,
    /// How much quota a limit holds at once, as a time. A request limit holds at least one.
    pub period: Micros,
    /// When windows begin.
    pub window_start: WindowStart,
    /// Whether calls that the request limit admits together are let through one by one, at its rate.
    pub spacing: bool,
    /// The standard error of the limits per minute, as a share of them, if they were estimated.
    pub limit_error: f64,
    /// Whether a call's output cap is charged on arrival.
    pub max_tokens_charge: MaxTokensCharge,
    /// How long a conversation's input stays cached after a call ends, if there is a cache.
    pub cache_ttl: Option<Micros>,
    /// Whether cached input counts against the limits.
    pub cached_input_counts: bool,
    /// Whether a refused call uses a request.
    pub rejections_count: bool,
    /// The most calls served at once.
    pub max_in_flight: Option<u32>,
    /// What happens to calls beyond `max_in_flight`.
    pub overflow: Overflow,
    /// Which rate-limit headers replies carry.
    pub headers: HeaderStyle,
    /// Whether a refusal by a rate limit says when to return.
    pub retry_after: bool,
    /// The wait that every 429 names instead, however soon there will be room.
    pub fixed_retry_after: Option<Micros>,
    /// Seconds until a reply's first token.
    pub first_token: Quantity,
    /// Output tokens per second after that.
    pub tokens_per_s: Quantity,
    /// What each 1,000 tokens of uncached input add to the time until the first token.
    pub input_delay: Micros,
    /// What each other call being served adds to the time until the first token.
    pub load_delay: Micros,
    /// What each other call being served adds to the time of a token, as a share of it.
    pub load_slowdown: f64,
    /// Seconds that it takes to look at a call, which it does one at a time. Drawn once for a run.
    pub handling_time: Quantity,
    /// Seconds that a refusal takes.
    pub reject_time: Quantity,
    /// The share of admitted calls that get a 500.
    pub error_rate: f64,
    /// The share of admitted calls that break mid-stream.
    pub cut_rate: f64,
    /// The share of admitted calls that go silent mid-stream.
    pub hang_rate: f64,
    /// The share of admitted calls that stop part-way, with an error as their finish reason.
    pub error_finish_rate: f64,
    /// The share of prompts that fail every time.
    pub bad_prompt_rate: f64,
    /// The status that those prompts get.
    pub bad_prompt_status: u16,
    /// Whether a call that the client leaves is billed as if it had run to its end.
    pub bills_abandoned: bool,
    /// If replies name their cost, as a router's do: its multiple of the list price.
    pub cost_factor: Option<f64>,
    /// The longest input, in tokens.
    pub context_window: Option<u64>,
    /// Spells of trouble.
    pub incidents: Vec<Incident>,
}

impl Default for GatewayConfig {
    fn default() -> Self {
        Self {
            per_minute: PerDimension::default(),
            limiter: Limiter::Bucket,
            period: Micros::secs(60),
            window_start: WindowStart::Run,
            spacing: false,
            limit_error: 0.0,
            max_tokens_charge: MaxTokensCharge::None,
            cache_ttl: None,
            cached_input_counts: true,
            rejections_count: false,
            max_in_flight: None,
            overflow: Overflow::Reject,
            headers: HeaderStyle::Anthropic,
            retry_after: true,
            fixed_retry_after: None,
            first_token: Quantity::constant(1.0),
            tokens_per_s: Quantity::constant(60.0),
            input_delay: Micros::ZERO,
            load_delay: Micros::ZERO,
            load_slowdown: 0.0,
            handling_time: Quantity::constant(0.0),
            reject_time: Quantity::constant(0.05),
            error_rate: 0.0,
            cut_rate: 0.0,
            hang_rate: 0.0,
            error_finish_rate: 0.0,
            bad_prompt_rate: 0.0,
            bad_prompt_status: 500,
            bills_abandoned: false,
            cost_factor: None,
            context_window: None,
            incidents: Vec::new(),
        }
    }
}

impl GatewayConfig {
    /// The gateway that one run meets: whatever is only known roughly is drawn for it.
    pub fn drawn(&self, seed: u64, model: u64) -> Self {
        let mut draws = stream(seed, model, const { key_of("gateway") }, 0);
        let mut drawn = self.clone();
        drawn.first_token.draw_level(draws.unit());
        drawn.tokens_per_s.draw_level(draws.unit());
        let (phase, level) = (draws.unit(), draws.unit());
        drawn.handling_time = Quantity::constant(self.handling_time.quantile(draws.unit()));
        if self.window_start == WindowStart::Clock {
            drawn.window_start = WindowStart::Before(self.period.scaled(phase));
        }
        if self.limit_error > 0.0 {
            let factor = libm::exp(self.limit_error * normal_quantile(level));
            for (dimension, &limit) in self.per_minute.iter() {
                drawn.per_minute[dimension] = Some(((limit as f64 * factor + 0.5) as u64).max(1));
            }
            if self.limiter == Limiter::Bucket {
                // It holds as much as before: only its rate is in doubt.
                drawn.period = self.period.scaled(1.0 / factor);
            }
        }
        drawn
    }

    /// The cost that a reply names, if replies do.
    pub fn reported_cost(&self, price: &Price, usage: Usage) -> Option<Usd> {
        self.cost_factor.map(|factor| Usd::from(price.cost(usage).dollars() * factor))
    }

    /// The period of one limit: a period too short to hold a whole unit is stretched until it does.
    pub(crate) fn period_at(&self, per_minute: u64) -> Micros {
        let one_unit = Micros::secs(60).0.div_ceil(per_minute.max(1));
        self.period.max(Micros(one_unit))
    }

    /// How much of the first window has passed when the run begins.
    pub(crate) fn window_lead(&self) -> Micros {
        match (self.limiter, self.window_start) {
            (Limiter::Window, WindowStart::Before(lead)) => Micros(lead.0 % self.period.0.max(1)),
            _ => Micros::ZERO,
        }
    }
}

/// When windows begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WindowStart {
    /// The first with the run, and each as the last ends.
    Run,
    /// On a clock of their own, so that [each run](GatewayConfig::drawn) begins somewhere in one.
    Clock,
    /// Each with the first call after the last has ended.
    FirstCall,
    /// The first this long before the run.
    #[serde(skip)]
    Before(Micros),
}

/// How a limit recovers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Limiter {
    /// It starts full and refills continuously.
    Bucket,
    /// It is whole again each period.
    Window,
}

/// Whether a call's output cap is charged on arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MaxTokensCharge {
    /// No: the real output is charged when the call ends, and may overdraw.
    None,
    /// Yes, and the unused part is returned when the call ends.
    Refunded,
    /// Yes, and it is never returned.
    Kept,
}

/// What happens to a call that finds every place taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Overflow {
    /// It gets a 429 with no headers.
    Reject,
    /// It waits for a place, first come first served.
    Queue,
}

/// Which rate-limit headers replies carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HeaderStyle {
    /// Each limit, with remaining tokens to the nearest thousand and resets in whole seconds.
    Anthropic,
    /// Requests and one token limit (the one with least left), with resets in milliseconds.
    Openai,
    /// Each limit and what is left of it, with no reset, and none on a refusal.
    Litellm,
    /// Only a refusal has any: the size of the limit that is used up, with no reset.
    Refusals,
    /// None.
    None,
}

/// A spell of trouble.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Incident {
    /// When it begins.
    pub at: Micros,
    /// How long it lasts; [`Micros::NEVER`] for good.
    pub lasts: Micros,
    /// What it does.
    pub kind: IncidentKind,
}

impl Incident {
    /// When it ends.
    pub fn end(&self) -> Micros {
        self.at + self.lasts
    }

    /// Whether it is under way at `now`.
    pub fn covers(&self, now: Micros) -> bool {
        (self.at..self.end()).contains(&now)
    }
}

/// What an incident does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IncidentKind {
    /// New calls fail.
    Outage {
        /// The status that they get.
        status: u16,
    },
    /// New calls have their connection dropped.
    Disconnect,
    /// New calls take longer.
    Slow {
        /// How many times as long.
        factor: f64,
    },
    /// Another client uses part of each rate limit.
    Neighbour {
        /// Which part, from 0 to 1.
        share: f64,
    },
    /// New calls are told that the quota is spent, but not for how long.
    Quota,
    /// New calls are told that a payment is due.
    Credit,
}

impl IncidentKind {
    /// Whether no new call is served while it lasts.
    pub fn stops_calls(self) -> bool {
        !matches!(self, Self::Slow { .. } | Self::Neighbour { .. })
    }
}
