//! The `[gateway]` table.

use fanout_core::source::{Amount, Count, PathSegment, Problem, Share, Time};
use fanout_core::{Dimension, Micros, path, set};
use fanout_gateway::{GatewayConfig, HeaderStyle, Limiter, MaxTokensCharge, Overflow, WindowStart};
use fanout_job::config::Distribution;
use schemars::JsonSchema;
use serde::Deserialize;

use super::incident::{IncidentTable, Status};
use super::presets::Preset;
use super::quantity::{OrNone, quantity};
use crate::Seen;

/// One layer of a [`GatewayConfig`], whose fields describe the keys.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct GatewayTable {
    #[schemars(with = "String", extend("enum" = Vec::from_iter(Preset::all().iter().map(|it| it.name))))]
    pub preset: Option<&'static Preset>,
    rpm: Option<OrNone<Count>>,
    input_tpm: Option<OrNone<Count>>,
    output_tpm: Option<OrNone<Count>>,
    tpm: Option<OrNone<Count>>,
    limiter: Option<Limiter>,
    period: Option<Time>,
    window_start: Option<WindowStart>,
    spacing: Option<bool>,
    limit_error: Option<Share>,
    max_tokens_charge: Option<MaxTokensCharge>,
    cache_ttl: Option<OrNone<Time>>,
    cached_input_counts: Option<bool>,
    rejections_count: Option<bool>,
    max_in_flight: Option<OrNone<Count>>,
    overflow: Option<Overflow>,
    headers: Option<HeaderStyle>,
    retry_after: Option<bool>,
    fixed_retry_after: Option<OrNone<Time>>,
    first_token: Option<Distribution<Time>>,
    tokens_per_s: Option<Distribution<Amount>>,
    input_delay: Option<Time>,
    load_delay: Option<Time>,
    load_slowdown: Option<Amount>,
    handling_time: Option<Distribution<Time>>,
    reject_time: Option<Distribution<Time>>,
    error_rate: Option<Share>,
    cut_rate: Option<Share>,
    hang_rate: Option<Share>,
    error_finish_rate: Option<Share>,
    bad_prompt_rate: Option<Share>,
    bad_prompt_status: Option<Status>,
    bills_abandoned: Option<bool>,
    cost_factor: Option<OrNone<Amount>>,
    context_window: Option<OrNone<Count>>,
    incident: Option<Vec<IncidentTable>>,
    pub seen: Option<Seen>,
}

impl GatewayTable {
    pub fn of_preset(preset: &'static Preset) -> Self {
        Self { preset: Some(preset), ..Self::default() }
    }

    /// Overwrites what this layer gives, beginning with its preset.
    pub fn apply(&self, config: &mut GatewayConfig) {
        if let Some(preset) = self.preset {
            *config = GatewayConfig {
                incidents: std::mem::take(&mut config.incidents),
                ..preset.gateway()
            };
        }
        let count = |key: Option<OrNone<Count>>| key.map(|count| count.0.map(|count| count.0));
        for (dimension, limit) in
            Dimension::ALL.into_iter().zip([self.rpm, self.input_tpm, self.output_tpm, self.tpm])
        {
            set(&mut config.per_minute[dimension], count(limit));
        }
        set(&mut config.limiter, self.limiter);
        set(&mut config.period, self.period.map(|period| period.0));
        set(&mut config.window_start, self.window_start);
        set(&mut config.spacing, self.spacing);
        set(&mut config.limit_error, self.limit_error.map(|error| error.0));
        set(&mut config.max_tokens_charge, self.max_tokens_charge);
        set(&mut config.cache_ttl, self.cache_ttl.map(|ttl| ttl.0.map(|ttl| ttl.0)));
        set(&mut config.cached_input_counts, self.cached_input_counts);
        set(&mut config.rejections_count, self.rejections_count);
        set(&mut config.max_in_flight, self.max_in_flight.map(|calls| calls.0.map(Count::as_u32)));
        set(&mut config.overflow, self.overflow);
        set(&mut config.headers, self.headers);
        set(&mut config.retry_after, self.retry_after);
        set(
            &mut config.fixed_retry_after,
            self.fixed_retry_after.map(|wait| wait.0.map(|wait| wait.0)),
        );
        set(&mut config.input_delay, self.input_delay.map(|delay| delay.0));
        set(&mut config.load_delay, self.load_delay.map(|delay| delay.0));
        set(&mut config.load_slowdown, self.load_slowdown.map(|share| share.0));
        set(&mut config.first_token, self.first_token.as_ref().map(quantity));
        set(&mut config.tokens_per_s, self.tokens_per_s.as_ref().map(quantity));
        set(&mut config.handling_time, self.handling_time.as_ref().map(quantity));
        set(&mut config.reject_time, self.reject_time.as_ref().map(quantity));
        set(&mut config.error_rate, self.error_rate.map(|rate| rate.0));
        set(&mut config.cut_rate, self.cut_rate.map(|rate| rate.0));
        set(&mut config.hang_rate, self.hang_rate.map(|rate| rate.0));
        set(&mut config.error_finish_rate, self.error_finish_rate.map(|rate| rate.0));
        set(&mut config.bad_prompt_rate, self.bad_prompt_rate.map(|rate| rate.0));
        set(&mut config.bad_prompt_status, self.bad_prompt_status.map(|status| status.0));
        set(&mut config.bills_abandoned, self.bills_abandoned);
        set(&mut config.cost_factor, self.cost_factor.map(|factor| factor.0.map(|it| it.0)));
        set(&mut config.context_window, count(self.context_window));
        let incidents = |tables: &Vec<IncidentTable>| tables.iter().map(|table| table.0).collect();
        set(&mut config.incidents, self.incident.as_ref().map(incidents));
    }

    /// Whether the speed of calls is stated, here or by a preset.
    pub fn gives_speed(&self) -> bool {
        self.preset.is_some() || (self.first_token.is_some() && self.tokens_per_s.is_some())
    }

    /// What is wrong with this table, which stands at `table` in its file.
    pub fn problems(&self, table: &[PathSegment]) -> Vec<Problem> {
        let faults: f64 = [self.error_rate, self.cut_rate, self.hang_rate, self.error_finish_rate]
            .iter()
            .flatten()
            .map(|rate| rate.0)
            .sum();
        let checks = [
            (
                self.period.is_some_and(|period| period.0 < Micros::millis(1)),
                "period",
                "the period is under 1ms",
                "most gateways use \"60s\"",
            ),
            (
                self.tokens_per_s.as_ref().is_some_and(|speed| !speed.shape.is_positive()),
                "tokens_per_s",
                "at a speed of zero, no call would end",
                "give speeds above zero",
            ),
            (
                faults > 1.0 + 1e-9,
                "error_rate",
                "`error_rate`, `cut_rate`, `hang_rate` and `error_finish_rate` add up to more than 1",
                "each is a share of all calls",
            ),
        ];
        let failed = checks.into_iter().filter(|(is_wrong, ..)| *is_wrong);
        failed
            .map(|(_, key, message, help)| {
                Problem::new([table, &path![key]].concat(), message, help)
            })
            .collect()
    }
}
