//! The limits as each style of headers shows them.

use fanout_core::{Dimension, LimitReading, LimitReport, Micros};

use crate::HeaderStyle;
use crate::quota::Quota;

#[inline]
pub(crate) fn report(style: HeaderStyle, quotas: &[Quota]) -> LimitReport {
    let mut report = LimitReport::default();
    for quota in quotas {
        let (limit, remaining, reset) =
            (quota.per_minute, quota.remaining(), quota.time_until_full());
        let counts_tokens = quota.dimension != Dimension::Requests;
        match style {
            HeaderStyle::Anthropic => {
                let remaining = if counts_tokens {
                    remaining.saturating_add(500) / 1000 * 1000
                } else {
                    remaining
                };
                report[quota.dimension] =
                    Some(LimitReading { limit, remaining, reset: Some(whole_seconds(reset)) });
            }
            HeaderStyle::Openai => {
                let shown = &mut report
                    [if counts_tokens { Dimension::Tokens } else { Dimension::Requests }];
                if shown.is_none_or(|other| remaining < other.remaining) {
                    *shown = Some(LimitReading {
                        limit,
                        remaining,
                        reset: Some(Micros::millis(reset.0.div_ceil(1000))),
                    });
                }
            }
            HeaderStyle::Litellm => {
                report[quota.dimension] =
                    Some(LimitReading { limit: quota.capacity(), remaining, reset: None });
            }
            HeaderStyle::Refusals | HeaderStyle::None => {}
        }
    }
    report
}

#[inline]
pub(crate) fn whole_seconds(time: Micros) -> Micros {
    Micros::secs(time.0.div_ceil(1_000_000))
}
