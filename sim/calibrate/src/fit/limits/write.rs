//! Limits as keys of a scenario.

use fanout_core::Dimension;
use fanout_gateway::{HeaderStyle, MaxTokensCharge};
use fanout_lab::words::{counted, grouped};

use super::meter::Recovery;
use super::{Basis, Limits, Rate};
use crate::fit::waiting::Queue;
use crate::writer::{ScenarioWriter, figure, rounded, seconds};

impl Rate {
    fn per_minute(&self) -> u64 {
        let per_second = match self.recovery {
            Recovery::Bucket { rate } => rate,
            Recovery::Window { period, .. } => self.size / period,
        };
        ((per_second * 60.0).round() as u64).max(1)
    }
}

impl Limits {
    /// Writes every limit. One that is unknown is taken away if the table `inherits` another's.
    pub fn write(&self, writer: &mut ScenarioWriter, inherits: bool) {
        let mut unknown = Vec::new();
        for dimension in Dimension::ALL {
            match self.rates.iter().find(|rate| rate.rule.dimension == dimension) {
                Some(rate) => writer.set(dimension.key(), rate.per_minute(), self.basis(rate)),
                None => unknown.push(dimension.key()),
            }
        }
        self.write_design(writer);
        match (self.cap, self.queue) {
            (Some((cap, refusals)), _) => {
                write_cap(writer, cap as usize, "reject", &counted(refusals, "refusal"))
            }
            (_, Some(Queue::Places(places))) => write_cap(
                writer,
                places,
                "queue",
                &format!("{} that waited", counted(self.waited, "call")),
            ),
            _ => unknown.push("max_in_flight"),
        }
        if inherits {
            unknown
                .iter()
                .for_each(|key| writer.set(key, "none", "unknown: not reached, and not stated"));
        } else if !unknown.is_empty() {
            writer.comment(format_args!("Unknown, which is not to say absent: {}. No header stated such a limit, and none was seen to be reached.", unknown.join(", ")));
        }
        let style = match self.headers {
            HeaderStyle::Anthropic => "anthropic",
            HeaderStyle::Openai => "openai",
            HeaderStyle::Litellm => "litellm",
            HeaderStyle::Refusals => "refusals",
            HeaderStyle::None => "none",
        };
        let basis = match self.rates.first() {
            Some(rate @ Rate { basis: Basis::Headers(_), .. }) => self.basis(rate),
            _ if self.headers == HeaderStyle::Refusals => counted(self.refusals, "refusal"),
            _ => "assumed: none is on record".to_owned(),
        };
        writer.set("headers", style, basis);
        match self.fixed_wait {
            Some(wait) => {
                writer.set("fixed_retry_after", seconds(wait), counted(self.refusals, "refusal"))
            }
            None if inherits => {
                writer.set("fixed_retry_after", "none", counted(self.refusals, "refusal"))
            }
            None => {}
        }
    }

    /// Whether the limits found account for most refusals.
    pub fn explain_refusals(&self) -> bool {
        self.explained * 2 > self.refusals
    }

    fn basis(&self, rate: &Rate) -> String {
        match rate.basis {
            Basis::Headers(replies) => {
                format!("the headers of {}", counted(grouped(replies as u64), "call"))
            }
            Basis::Refusals(refusals) => format!("inferred from {}", counted(refusals, "refusal")),
            Basis::Spacing => format!("inferred from {} that waited", counted(self.waited, "call")),
        }
    }

    /// A gateway's limits share one design. A window shows more plainly than a bucket does.
    fn write_design(&self, writer: &mut ScenarioWriter) {
        let window =
            self.rates.iter().find(|rate| matches!(rate.recovery, Recovery::Window { .. }));
        let Some(rate) = window.or(self.rates.first()) else {
            return;
        };
        let basis = self.basis(rate);
        match rate.recovery {
            Recovery::Bucket { .. } => {
                writer.set("limiter", "bucket", &basis);
                // Rounding must not take a whole call from it.
                let period = rate.size * 60.0 / rate.per_minute() as f64;
                let period =
                    if rate.size > 1.0 && rate.error > 0.0 { period * 1.001 } else { period };
                match period.is_finite() {
                    true => writer.set(
                        "period",
                        seconds(period),
                        format_args!("{basis}: it holds {}", figure(rate.size)),
                    ),
                    false => {
                        writer.set("period", seconds(60.0), "assumed: its burst was never used up")
                    }
                }
            }
            Recovery::Window { period, lead } => {
                writer.set("limiter", "window", &basis);
                writer.set("period", seconds(period), &basis);
                writer.set(
                    "window_start",
                    if lead.is_some() { "clock" } else { "first_call" },
                    &basis,
                );
            }
        }
        writer.set("spacing", matches!(rate.basis, Basis::Spacing), &basis);
        writer.set("limit_error", rounded(rate.error.min(1.0)), &basis);
        if let Some(rate) = self.rates.iter().find(|rate| rate.rule.dimension.counts_output()) {
            let charge = match rate.rule.max_tokens_charge {
                MaxTokensCharge::None => "none",
                MaxTokensCharge::Refunded => "refunded",
                MaxTokensCharge::Kept => "kept",
            };
            writer.set("max_tokens_charge", charge, self.basis(rate));
        }
        if let Some(rate) = self.rates.iter().find(|rate| !rate.rule.cached_input_counts) {
            writer.set("cached_input_counts", false, self.basis(rate));
        }
    }
}

fn write_cap(writer: &mut ScenarioWriter, calls: usize, overflow: &str, evidence: &str) {
    let basis = format!("inferred from {evidence}");
    writer.set("max_in_flight", calls, &basis);
    writer.set("overflow", overflow, &basis);
}
