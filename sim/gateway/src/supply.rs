//! How fast a limit can give out its quota at best, which bounds any schedule.

use fanout_core::{Dimension, Micros};

use crate::{GatewayConfig, Incident, IncidentKind, Limiter, WindowStart};

/// One limit's quota over time, for a client that never lets any go to waste.
#[derive(Clone, Debug)]
pub struct Supply {
    limiter: Limiter,
    period: f64,
    /// Units a second.
    rate: f64,
    burst: f64,
    /// How long before the run its first window began. Times in `shares` count from then.
    lead: f64,
    /// From each of these times on, neighbours leave this part of the quota.
    shares: Vec<(f64, f64)>,
}

impl GatewayConfig {
    /// The supply of one of its limits, if it has that limit.
    pub fn supply(&self, dimension: Dimension) -> Option<Supply> {
        let per_minute = self.per_minute[dimension]?;
        let (rate, period) = (per_minute as f64 / 60.0, self.period_at(per_minute).as_secs_f64());
        // A client that opens the windows itself can put one off until a neighbour has left.
        let opens_on_call =
            self.limiter == Limiter::Window && self.window_start == WindowStart::FirstCall;
        let dodged = if opens_on_call { self.period_at(per_minute) } else { Micros::ZERO };
        let neighbours: Vec<_> = self
            .incidents
            .iter()
            .filter(|incident| matches!(incident.kind, IncidentKind::Neighbour { .. }))
            .map(|incident| Incident { lasts: incident.lasts - dodged, ..*incident })
            .collect();
        let mut edges: Vec<_> = neighbours
            .iter()
            .flat_map(|incident| [incident.at, incident.end()])
            .chain([Micros::ZERO])
            .collect();
        edges.sort();
        let lead = self.window_lead().as_secs_f64();
        let shares = edges
            .iter()
            .map(|&edge| {
                (
                    if edge == Micros::ZERO { 0.0 } else { edge.as_secs_f64() + lead },
                    1.0 - neighbours_share(&neighbours, edge),
                )
            })
            .collect();
        Some(Supply {
            limiter: self.limiter,
            period,
            rate,
            burst: (rate * period).max(1.0),
            lead,
            shares,
        })
    }
}

impl Supply {
    /// The earliest time, in seconds, by which `units` can have been charged, if each window can
    /// be overdrawn by `overdraft`, or a bucket once.
    #[inline]
    pub fn time_to_give(&self, units: f64, overdraft: f64) -> f64 {
        let mut missing =
            units - if self.limiter == Limiter::Bucket { self.burst + overdraft } else { 0.0 };
        let ends = self.shares.iter().skip(1).map(|&(from, _)| from).chain([f64::INFINITY]);
        for (&(from, share), until) in self.shares.iter().zip(ends) {
            if missing <= 0.0 {
                break;
            }
            match self.limiter {
                Limiter::Bucket if missing <= (until - from) * self.rate * share => {
                    return from + missing / (self.rate * share);
                }
                Limiter::Bucket => missing -= (until - from) * self.rate * share,
                Limiter::Window => {
                    let (first, end) = ((from / self.period).ceil(), (until / self.period).ceil());
                    // What is left of a unit is lost when the window ends.
                    let whole = (self.burst + 1e-9).floor();
                    let each = (self.burst * share).min(whole) + overdraft;
                    let windows = (missing / each - 1e-9).ceil();
                    if windows <= end - first {
                        return ((first + windows - 1.0) * self.period - self.lead).max(0.0);
                    }
                    missing -= (end - first) * each;
                }
            }
        }
        0.0
    }
}

/// The part of each limit that other clients take at `now`.
pub(crate) fn neighbours_share(incidents: &[Incident], now: Micros) -> f64 {
    let shares = incidents.iter().filter(|incident| incident.covers(now)).map(|incident| {
        match incident.kind {
            IncidentKind::Neighbour { share } => share,
            _ => 0.0,
        }
    });
    shares.sum::<f64>().min(1.0)
}
