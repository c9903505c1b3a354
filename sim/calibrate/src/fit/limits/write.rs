//! Limits as keys of a scenario.

use fanout_core::Dimension;
use fanout_gateway::{HeaderStyle, MaxTokensCharge};
use fanout_lab::words::{counted, grouped};

use super::meter::Recovery;
use super::{Basis, Limits, Rate};
use crate::fit::waiting::Queue;
use crate::sheet::{Sheet, figure, seconds};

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
    pub fn write(&self, sheet: &mut Sheet, inherits: bool) {
        let mut unknown = Vec::new();
        for dimension in Dimension::ALL {
            match self.rates.iter().find(|rate| rate.tariff.dimension == dimension) {
                Some(rate) => sheet.set(dimension.key(), rate.per_minute(), self.basis(rate)),
                None => unknown.push(dimension.key()),
            }
        }
        self.write_design(sheet);
        match (self.cap, self.queue) {
            (Some((cap, refusals)), _) => {
                write_cap(sheet, cap as usize, "reject", &counted(refusals, "refusal"))
            }
            (_, Some(Queue::Places(places))) => write_cap(
                sheet,
                places,
                "queue",
                &format!("{} that waited", counted(self.waited, "call")),
            ),
            _ => unknown.push("max_in_flight"),
        }
        if inherits {
            unknown
                .iter()
                .for_each(|key| sheet.set(key, "\"none\"", "unknown: not reached, and not stated"));
        } else if !unknown.is_empty() {
            sheet.comment(format_args!("Unknown, which is not to say absent: {}. No header stated such a limit, and none was seen to be reached.", unknown.join(", ")));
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
        sheet.set("headers", format_args!("\"{style}\""), basis);
        match self.fixed_wait {
            Some(wait) => {
                sheet.set("fixed_retry_after", seconds(wait), counted(self.refusals, "refusal"))
            }
            None if inherits => {
                sheet.set("fixed_retry_after", "\"none\"", counted(self.refusals, "refusal"))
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
    fn write_design(&self, sheet: &mut Sheet) {
        let window =
            self.rates.iter().find(|rate| matches!(rate.recovery, Recovery::Window { .. }));
        let Some(rate) = window.or(self.rates.first()) else {
            return;
        };
        let basis = self.basis(rate);
        match rate.recovery {
            Recovery::Bucket { .. } => {
                sheet.set("limiter", "\"bucket\"", &basis);
                // Rounding must not take a whole call from it.
                let period = rate.size * 60.0 / rate.per_minute() as f64;
                let period =
                    if rate.size > 1.0 && rate.error > 0.0 { period * 1.001 } else { period };
                match period.is_finite() {
                    true => sheet.set(
                        "period",
                        seconds(period),
                        format_args!("{basis}: it holds {}", figure(rate.size)),
                    ),
                    false => {
                        sheet.set("period", seconds(60.0), "assumed: its burst was never used up")
                    }
                }
            }
            Recovery::Window { period, lead } => {
                sheet.set("limiter", "\"window\"", &basis);
                sheet.set("period", seconds(period), &basis);
                sheet.set(
                    "window_start",
                    if lead.is_some() { "\"clock\"" } else { "\"first_call\"" },
                    &basis,
                );
            }
        }
        sheet.set("spacing", matches!(rate.basis, Basis::Spacing), &basis);
        sheet.set("limit_error", figure(rate.error.min(1.0)), &basis);
        if let Some(rate) = self.rates.iter().find(|rate| rate.tariff.dimension.counts_output()) {
            let charge = match rate.tariff.max_tokens_charge {
                MaxTokensCharge::None => "none",
                MaxTokensCharge::Refunded => "refunded",
                MaxTokensCharge::Kept => "kept",
            };
            sheet.set("max_tokens_charge", format_args!("\"{charge}\""), self.basis(rate));
        }
        if let Some(rate) = self.rates.iter().find(|rate| !rate.tariff.cached_input_counts) {
            sheet.set("cached_input_counts", false, self.basis(rate));
        }
    }
}

fn write_cap(sheet: &mut Sheet, calls: usize, overflow: &str, evidence: &str) {
    let basis = format!("inferred from {evidence}");
    sheet.set("max_in_flight", calls, &basis);
    sheet.set("overflow", format_args!("\"{overflow}\""), &basis);
}
