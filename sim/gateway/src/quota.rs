//! One rate limit.

use fanout_core::{Dimension, Micros};

use crate::supply::neighbours_share;
use crate::{GatewayConfig, Incident, Limiter, WindowStart};

/// Levels are kept in these parts of a unit, so a limit per minute refills by a whole number of
/// them each microsecond.
const PARTS: i128 = 60_000_000;

/// A bucket or a window.
#[derive(Clone, Debug)]
pub(crate) struct Quota {
    pub(crate) dimension: Dimension,
    pub(crate) per_minute: u64,
    limiter: Limiter,
    period: Micros,
    /// When the present window ends; 0 until the first has opened.
    window_end: Micros,
    opens_on_call: bool,
    capacity: i128,
    level: i128,
    as_of: Micros,
    /// The part that a neighbour takes.
    share: f64,
}

impl Quota {
    pub(crate) fn new(config: &GatewayConfig, dimension: Dimension, per_minute: u64) -> Self {
        let period = config.period_at(per_minute);
        let capacity = i128::from(per_minute.max(1)) * i128::from(period.0);
        let opens_on_call = config.window_start == WindowStart::FirstCall;
        let mut quota = Self {
            dimension,
            per_minute,
            limiter: config.limiter,
            period,
            window_end: match opens_on_call {
                true => Micros::ZERO,
                false => period - config.window_lead(),
            },
            opens_on_call,
            capacity,
            level: capacity,
            as_of: Micros::ZERO,
            share: 0.0,
        };
        quota.meet_neighbours(&config.incidents);
        quota
    }

    /// Brings the level up to `now`.
    #[inline]
    pub(crate) fn advance(&mut self, now: Micros, incidents: &[Incident]) {
        if !incidents.is_empty() {
            self.pass_edges(now, incidents);
        }
        self.recover(now);
    }

    fn pass_edges(&mut self, now: Micros, incidents: &[Incident]) {
        let edges = || incidents.iter().flat_map(|incident| [incident.at, incident.end()]);
        while let Some(edge) = edges().filter(|&edge| self.as_of < edge && edge <= now).min() {
            self.recover(edge);
            self.meet_neighbours(incidents);
        }
    }

    /// Brings the level up to `now`, and calls that time zero. Any overdraft is forgiven.
    pub(crate) fn restart_clock(&mut self, now: Micros) {
        self.recover(now);
        self.level = self.level.max(0);
        (self.as_of, self.window_end) = (Micros::ZERO, self.window_end - now);
    }

    #[inline]
    fn recover(&mut self, now: Micros) {
        match self.limiter {
            Limiter::Bucket => {
                let refill = i128::from(self.per_minute) * i128::from((now - self.as_of).0);
                self.level = (self.level + self.left_by_neighbour(refill)).min(self.capacity);
            }
            Limiter::Window if now >= self.window_end => {
                self.level = self.left_by_neighbour(self.capacity);
                if !self.opens_on_call {
                    self.window_end +=
                        self.period * ((now - self.window_end).0 / self.period.0 + 1);
                }
            }
            Limiter::Window => {}
        }
        self.as_of = now;
    }

    /// A call arrives, which opens a window if none is open.
    #[inline]
    pub(crate) fn open_window(&mut self) {
        if self.opens_on_call && self.as_of >= self.window_end {
            self.window_end = self.as_of + self.period;
        }
    }

    /// A neighbour drains a bucket steadily, and takes its part of a window as soon as it can.
    fn meet_neighbours(&mut self, incidents: &[Incident]) {
        let before = self.left_by_neighbour(self.capacity);
        self.share = neighbours_share(incidents, self.as_of);
        if self.limiter == Limiter::Window && self.as_of + self.period == self.window_end {
            self.level = self.left_by_neighbour(self.capacity);
        } else if self.limiter == Limiter::Window {
            let taken = before - self.left_by_neighbour(self.capacity);
            self.level -= taken.clamp(0, self.level.max(0));
        }
    }

    #[inline]
    fn left_by_neighbour(&self, parts: i128) -> i128 {
        if self.share == 0.0 { parts } else { (parts as f64 * (1.0 - self.share)) as i128 }
    }

    /// The whole units that it holds when full.
    pub(crate) fn capacity(&self) -> u64 {
        whole_units(self.capacity)
    }

    /// The whole units that it holds now.
    #[inline]
    pub(crate) fn remaining(&self) -> u64 {
        whole_units(self.level)
    }

    /// Whether a call that is charged `units` on arrival fits. One that is charged nothing yet
    /// still needs a unit to be left.
    #[inline]
    pub(crate) fn has_room(&self, units: u64) -> bool {
        self.level >= parts(units.max(1))
    }

    /// How long until there is room for `units`, if no one else takes any.
    pub(crate) fn time_until_room(&self, units: u64) -> Micros {
        self.time_until(parts(units.max(1)))
    }

    /// How long until it is whole again, if no one takes any.
    #[inline]
    pub(crate) fn time_until_full(&self) -> Micros {
        self.time_until(self.capacity)
    }

    #[inline]
    fn time_until(&self, level: i128) -> Micros {
        let missing = u64::try_from((level - self.level).max(0)).unwrap_or(u64::MAX);
        match self.limiter {
            _ if missing == 0 => Micros::ZERO,
            Limiter::Bucket => Micros(missing.div_ceil(self.per_minute.max(1))),
            Limiter::Window => self.window_end.max(self.as_of) - self.as_of,
        }
    }

    /// Takes `units`, which may overdraw it.
    #[inline]
    pub(crate) fn charge(&mut self, units: u64) {
        self.level -= parts(units);
    }

    /// Takes one unit, or what there is.
    pub(crate) fn charge_down_to_zero(&mut self) {
        self.level -= self.level.clamp(0, PARTS);
    }

    /// Returns `units` that were charged at `charged_at`. A window that has reset owes nothing.
    pub(crate) fn refund(&mut self, units: u64, charged_at: Micros) {
        if self.limiter == Limiter::Bucket || charged_at + self.period >= self.window_end {
            self.level = (self.level + parts(units)).min(self.capacity);
        }
    }
}

#[inline]
fn parts(units: u64) -> i128 {
    i128::from(units) * PARTS
}

#[inline]
fn whole_units(parts: i128) -> u64 {
    match u64::try_from(parts.max(0)) {
        Ok(small) => small / PARTS as u64,
        Err(_) => u64::try_from(parts / PARTS).unwrap_or(u64::MAX),
    }
}
