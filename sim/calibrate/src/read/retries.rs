//! Recognises a log with one row for each call to a client that retries by itself.
//!
//! Such a log lacks most of the requests that the gateway saw, so no limit can be read from it.

use fanout_lab::words::counted;

use super::Log;
use crate::evidence::CallOutcome;

/// A gateway refuses at once. Two retries, with the usual pauses, take at least this many seconds.
const SLOW_REFUSAL: f64 = 0.8;
/// One refusal in this many may be slow for some other reason.
const STRAY_REFUSALS: usize = 10;

/// Marks the calls of `log`, and says why, if its retries seem hidden.
pub(super) fn mark_hidden(log: &mut Log) {
    let Some(sign) = counted_retries(log).or_else(|| slow_refusals(log)) else { return };
    log.calls.iter_mut().for_each(|call| call.hides_retries = true);
    log.reading.notes.push(format!(
        "the client's retries seem hidden: {sign}. No limit is fitted from this log, and its \
         latencies may include waits. Log each HTTP request, or turn the client's retries off"
    ));
}

/// Were each retry a row, the failure before it would be one too.
fn counted_retries(log: &Log) -> Option<String> {
    let answered = log.calls.iter().filter(|call| call.is_answered());
    let retries: u64 = answered.clone().map(|call| call.retries).sum();
    let failures = (log.calls.len() - answered.count()) as u64;
    (retries > failures)
        .then(|| format!("it counts {retries} of them, but lists {}", counted(failures, "failure")))
}

fn slow_refusals(log: &Log) -> Option<String> {
    let refused = log.calls.iter().filter(|call| call.outcome == CallOutcome::Refused);
    let times: Vec<f64> = refused.filter_map(|call| call.duration).collect();
    let slow = times.iter().filter(|&&time| time >= SLOW_REFUSAL).count();
    let longest = times.iter().copied().fold(0.0, f64::max);
    (slow * STRAY_REFUSALS > times.len()).then(|| {
        let refusals = counted(times.len(), "refusal");
        format!(
            "{slow} of {refusals} took long, up to {longest:.1}s, though a gateway refuses at once"
        )
    })
}
