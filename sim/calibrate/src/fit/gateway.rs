//! The `[gateway]` table of one model.

use fanout_lab::words::{counted, grouped};
use fanout_lab::{Load, Seen};
use serde_json::json;

use super::limits::Limits;
use super::sample::{Sample, Unit};
use super::speed;
use super::timeline::{TimedCall, busiest, timeline};
use crate::evidence::{CallOutcome, LoggedCall};
use crate::writer::{ScenarioWriter, percent, rounded, seconds};

/// A refusal that takes fewer seconds has crossed no network to speak of: it is the gateway's work.
const NEARBY: f64 = 0.02;

/// Writes the table's keys, and returns a warning if refusals remain unexplained.
pub(super) fn write(
    writer: &mut ScenarioWriter,
    calls: &[&LoggedCall],
    inherits: bool,
) -> Option<String> {
    let timeline = timeline(calls);
    // A limit shows only where every request that the gateway saw is listed.
    let complete: Vec<_> =
        timeline.iter().filter(|sent| !calls[sent.index].hides_retries).copied().collect();
    let limits = Limits::of(busiest(&complete));
    let waits =
        limits.queue.map_or_else(|| vec![0.0; timeline.len()], |queue| queue.waits(&timeline));
    let wait_error = limits.queue.map_or(0.0, |queue| queue.wait_error(busiest(&complete)));
    speed::write(writer, calls, &timeline, &waits, wait_error, inherits);
    write_faults(writer, calls);
    write_cache(writer, calls, inherits);
    limits.write(writer, inherits);
    let refused: Vec<_> =
        calls.iter().filter(|call| call.outcome == CallOutcome::Refused).collect();
    if !refused.is_empty() {
        let basis = counted(grouped(refused.len() as u64), "refusal");
        writer.set("retry_after", refused.iter().any(|call| call.retry_after.is_some()), basis);
    }
    let single_refusals = refused.iter().filter(|call| !call.hides_retries);
    if let Some(times) = Sample::of(Unit::Seconds, single_refusals.filter_map(|call| call.duration))
    {
        times.write(writer, "reject_time", "refusal");
        if let own_work @ ..NEARBY = times.percentile(0.5) {
            let range = json!({"min": seconds(0.0), "max": seconds(2.0 * own_work)});
            writer.set("handling_time", range, "assumed: about as long as a refusal takes");
        }
    }
    let unexplained = (!refused.is_empty() && !limits.explain_refusals())
        .then(|| refused.len() as f64 / calls.len() as f64);
    write_seen(writer, calls, &timeline, unexplained);

    let warning = unexplained.map(|share| {
        let why = match complete.iter().any(|call| !call.is_admitted) {
            true => "no limit accounts for them; other clients may share it",
            false if refused.iter().any(|call| call.hides_retries) => {
                "the log hides its client's retries, so the limit is unknown"
            }
            false => "the log does not say when, so the limit is unknown",
        };
        let share = percent(share);
        format!("{} of {} calls ({share}) were refused with 429, but {why}. Forecasts are too hopeful until you set it.", refused.len(), calls.len())
    });
    warning.iter().for_each(|warning| writer.comment(warning));
    warning
}

fn write_faults(writer: &mut ScenarioWriter, calls: &[&LoggedCall]) {
    let admitted =
        calls.iter().filter(|call| call.outcome.was_admitted() && !call.hides_faults).count();
    if admitted == 0 {
        return writer.set("error_rate", 0, "assumed: the log does not list failures");
    }
    for (key, outcome) in [
        ("error_rate", CallOutcome::ServerError),
        ("cut_rate", CallOutcome::Cut),
        ("hang_rate", CallOutcome::Hung),
    ] {
        let faults = calls.iter().filter(|call| call.outcome == outcome).count();
        // Rounded down, so that the three never add up to more than 1.
        let rate = (faults as f64 / admitted as f64 * 1e4).floor() / 1e4;
        writer.set(
            key,
            rounded(rate),
            format_args!("{faults} of {}", counted(grouped(admitted as u64), "admitted call")),
        );
    }
}

fn write_cache(writer: &mut ScenarioWriter, calls: &[&LoggedCall], inherits: bool) {
    let hits = calls.iter().filter(|call| call.usage.cached > 0).count();
    let basis =
        format!("{hits} of {} logged a cache hit", counted(grouped(calls.len() as u64), "call"));
    match hits {
        0 if inherits => writer.set("cache_ttl", "none", basis),
        0 => writer.comment(format_args!("cache_ttl: none is assumed; {basis}")),
        _ => writer.set("cache_ttl", "5m", format_args!("assumed; {basis}")),
    }
}

fn write_seen(
    writer: &mut ScenarioWriter,
    calls: &[&LoggedCall],
    timeline: &[TimedCall],
    refused: Option<f64>,
) {
    let answered = timeline.iter().filter(|call| calls[call.index].is_answered());
    let load = |&TimedCall { index, start, end, usage, .. }| Load {
        start,
        end: calls[index].duration.map_or(start, |_| end),
        usage,
    };
    let loads: Vec<_> = answered.map(load).collect();
    let basis = match loads.len() {
        0 => "assumed: no call has a place in time".to_owned(),
        count => format!("the peaks of {}", counted(grouped(count as u64), "call")),
    };
    let Seen { rpm, input_tpm, output_tpm, in_flight, .. } = Seen::of(loads);
    let mut seen = json!({"rpm": rpm, "input_tpm": input_tpm, "output_tpm": output_tpm, "in_flight": in_flight});
    if let Some(share) = refused {
        seen["refused"] = rounded(share);
    }
    writer.set("seen", seen, format_args!("{basis}; a forecast that asks more says so"));
}
