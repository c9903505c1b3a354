//! Random limits and faults, sized so that they matter to a given job.

use fanout_core::{Dimension, EventKind, Micros, Settings, Usage};
use fanout_gateway::{
    GatewayConfig, HeaderStyle, Incident, IncidentKind, Limiter, MaxTokensCharge, Overflow,
    WindowStart,
};
use fanout_lab::Experiment;

use super::dice::Dice;

/// Gives each gateway limits that are from a little looser to five times tighter than what the job
/// uses when nothing holds it back, but never too small for its largest call.
pub(super) fn limit(dice: &mut Dice, experiment: &mut Experiment, settings: &Settings, seed: u64) {
    let (unhindered, events) = experiment.record(settings, seed);
    let calls: Vec<Usage> = events
        .iter()
        .filter_map(|event| {
            if let EventKind::CallEnd { usage, .. } = event.kind { Some(usage) } else { None }
        })
        .collect();
    let max_tokens =
        experiment.graph.agents().iter().map(|agent| agent.max_tokens).max().unwrap_or(0);
    let minutes = unhindered.summary.elapsed.as_secs_f64().max(1.0) / 60.0;
    for gateway in &mut experiment.gateways {
        draw_manners(dice, gateway);
        let binding =
            dice.maybe(0.85, |dice| dice.pick(&[0, 0, 1, 2, 3].map(|index| Dimension::ALL[index])));
        let mut stretch: f64 = 1.0;
        for dimension in Dimension::ALL {
            let tightness = if binding == Some(dimension) {
                Some(dice.spread(0.8, 5.0))
            } else {
                dice.maybe(0.25, |dice| dice.spread(0.1, 1.5))
            };
            gateway.per_minute[dimension] = tightness.map(|tightness| {
                stretch = stretch.max(tightness);
                let total: u64 = calls
                    .iter()
                    .map(|&call| net_charge(gateway, dimension, call, max_tokens))
                    .sum();
                let largest = calls
                    .iter()
                    .map(|call| gateway.charge_on_arrival(dimension, call.input, max_tokens))
                    .max();
                let least =
                    largest.unwrap_or(1).max(1) as f64 * 1.2 * 60.0 / gateway.period.as_secs_f64();
                round_up((total as f64 / minutes / tightness).max(least))
            });
        }
        gateway.max_in_flight = dice.maybe(if binding.is_some() { 0.15 } else { 0.8 }, |dice| {
            dice.spread(2.0, 40.0) as u32
        });
        let span = minutes * 60.0 * stretch;
        gateway.incidents.extend(dice.maybe(0.3, |dice| passing_incident(dice, span)));
    }
}

/// Adds faults that cost agents, and limits that some calls can never fit.
pub(super) fn worsen(dice: &mut Dice, gateway: &mut GatewayConfig) {
    gateway.error_rate = dice.pick(&[0.0, 0.0, 0.05, 0.5]);
    gateway.cut_rate = dice.pick(&[0.0, 0.0, 0.1]);
    gateway.hang_rate = dice.pick(&[0.0, 0.0, 0.0, 0.05]);
    gateway.error_finish_rate = dice.pick(&[0.0, 0.0, 0.1]);
    gateway.bad_prompt_rate = dice.pick(&[0.0, 0.0, 0.0, 0.1, 0.5, 1.0]);
    gateway.bad_prompt_status = dice.pick(&[400, 403, 404, 500, 500, 502, 503, 504]);
    gateway.bills_abandoned = dice.chance(0.5);
    gateway.cost_factor = dice.maybe(0.1, |dice| dice.spread(0.5, 2.0));
    gateway.context_window = dice.maybe(0.1, |dice| dice.spread(2000.0, 20_000.0) as u64);
    if dice.chance(0.1) {
        gateway.per_minute.tokens = Some(dice.spread(2000.0, 20_000.0) as u64);
    }
    let lasting = dice.maybe(0.1, |dice| {
        let status = dice.pick(&[400, 401, 403, 502, 503]);
        dice.pick(&[IncidentKind::Quota, IncidentKind::Credit, IncidentKind::Outage { status }])
    });
    gateway.incidents.extend(lasting.map(|kind| Incident {
        at: dice.time(0.1, 60.0),
        lasts: Micros::NEVER,
        kind,
    }));
}

fn draw_manners(dice: &mut Dice, gateway: &mut GatewayConfig) {
    use MaxTokensCharge::{Kept, Refunded};
    gateway.limiter = dice.pick(&[Limiter::Bucket, Limiter::Bucket, Limiter::Window]);
    gateway.period = Micros::secs(dice.pick(&[1, 5, 10, 10, 30, 60, 60, 60]));
    gateway.headers = dice.pick(&[HeaderStyle::Anthropic, HeaderStyle::Openai, HeaderStyle::None]);
    gateway.retry_after = dice.chance(if gateway.headers == HeaderStyle::None { 0.4 } else { 0.8 });
    gateway.max_tokens_charge =
        dice.pick(&[MaxTokensCharge::None, MaxTokensCharge::None, Refunded, Kept]);
    gateway.rejections_count = dice.chance(0.25);
    gateway.window_start =
        dice.pick(&[WindowStart::Run, WindowStart::Clock, WindowStart::FirstCall]);
    gateway.overflow = dice.pick(&[Overflow::Reject, Overflow::Reject, Overflow::Queue]);
    gateway.error_rate = dice.pick(&[0.0, 0.005, 0.02]);
    gateway.cut_rate = dice.pick(&[0.0, 0.0, 0.005]);
}

fn passing_incident(dice: &mut Dice, span: f64) -> Incident {
    let at = dice.time(span * 0.05, span * 0.6);
    match dice.whole(0, 3) {
        0 => {
            let lasts = dice.time(5.0, 120.0);
            let [unavailable, bad_gateway, other] = [503, 502, dice.pick(&[500, 504, 520, 529])]
                .map(|status| IncidentKind::Outage { status });
            match dice.pick(&[
                unavailable,
                bad_gateway,
                other,
                IncidentKind::Disconnect,
                IncidentKind::Quota,
            ]) {
                // A quota that stays spent for a minute suspends the run.
                kind @ IncidentKind::Quota => Incident { at, lasts: lasts.scaled(0.45), kind },
                kind => Incident { at, lasts, kind },
            }
        }
        1 => Incident {
            at,
            lasts: dice.time(10.0, 120.0),
            kind: IncidentKind::Slow { factor: dice.spread(1.5, 4.0) },
        },
        _ => Incident {
            at,
            lasts: dice.time(span * 0.1, span),
            kind: IncidentKind::Neighbour { share: dice.spread(0.2, 0.7) },
        },
    }
}

/// What a call takes from a limit in the end.
fn net_charge(gateway: &GatewayConfig, dimension: Dimension, call: Usage, max_tokens: u64) -> u64 {
    let input = call.input - if gateway.cached_input_counts { 0 } else { call.cached };
    gateway.net_charge(dimension, input, max_tokens, call.output)
}

/// Up to two significant digits, as real limits are.
fn round_up(limit: f64) -> u64 {
    let limit = (limit as u64).max(1);
    limit.next_multiple_of(10_u64.pow(limit.ilog10().saturating_sub(1)))
}
