//! A local copy of one limit that headers show, or that the user stated.
//!
//! A reading is seconds old when it comes, and rounded. So the meter runs its own account of the
//! limit, and lets each reading only push that account into the range that it allows. It keeps an
//! account for every tariff that the limit might have, and follows the one that needs least pushing.

use super::Demand;
use super::history::{Entry, Fate, History, Step};
use super::shape::{Reading, Shape, ShapeFinder, window_start};
use super::tariff::Tariff;
use crate::{Dimension, LimitReading};

/// Seconds of leeway for calls that reach the gateway a little closer together than they left.
const LEEWAY: f64 = 0.02;
/// How much of an account's past error is still held against it after each reading.
const MEMORY: f64 = 0.85;
/// A change in the refill, as when a neighbour comes, is believed over about this many seconds.
const REFILL_HORIZON: f64 = 6.0;
const DORMANT_AFTER: u32 = 3;

#[derive(Debug)]
pub(super) struct Meter {
    pub dimension: Dimension,
    pub limit: u64,
    /// There is none for a stated limit, which headers do not correct.
    finder: Option<ShapeFinder>,
    shape: Shape,
    /// Each tariff's account, up to just before entry `settled_to` of the history.
    accounts: Vec<Account>,
    settled_to: u64,
    /// The best of them, brought up to the present.
    live: Account,
    /// How many replies with headers have come since one showed this limit.
    absences: u32,
}

#[derive(Clone, Copy, Debug)]
struct Account {
    tariff: Tariff,
    as_of: f64,
    /// How far a bucket is below full, or how much of a window is gone.
    used: f64,
    /// The part of a bucket's refill that others leave to us.
    refill_share: f64,
    /// What a window gives us.
    window_size: f64,
    /// The recent corrections that readings have made.
    error: f64,
}

impl Meter {
    pub fn stated(dimension: Dimension, per_minute: u64) -> Self {
        let mut meter = Self::shown(dimension, per_minute);
        meter.finder = None;
        meter.accounts.truncate(1);
        meter
    }

    pub fn shown(dimension: Dimension, limit: u64) -> Self {
        let size = limit as f64;
        let open = |&tariff| Account {
            tariff,
            as_of: 0.0,
            used: 0.0,
            refill_share: 1.0,
            window_size: size,
            error: 0.0,
        };
        let accounts: Vec<_> = Tariff::candidates(dimension).iter().map(open).collect();
        let finder = Some(ShapeFinder::new(dimension, limit));
        let shape = Shape::Bucket {
            rate: size / 60.0,
            size,
        };
        Self {
            dimension,
            limit,
            finder,
            shape,
            live: accounts[0],
            accounts,
            settled_to: 0,
            absences: 0,
        }
    }

    #[inline]
    pub fn is_stated(&self) -> bool {
        self.finder.is_none()
    }

    #[inline]
    pub fn age(&mut self) {
        self.absences += 1;
    }

    /// Headers show the tightest limits, so one that they have stopped showing no longer binds.
    #[inline]
    pub fn is_dormant(&self) -> bool {
        self.absences > DORMANT_AFTER && !self.is_stated()
    }

    /// Follows an entry as it is added to the history.
    #[inline]
    pub fn follow(&mut self, entry: &Entry) {
        self.live.apply(self.shape, entry);
    }

    /// Takes back the charge for a call that was turned away.
    pub fn refund(&mut self, demand: &Demand) {
        self.live.used = (self.live.used - self.live.tariff.on_arrival(demand)).max(0.0);
    }

    /// Takes in the header that came for the call at entry `number`, unless a later one has been.
    #[inline]
    pub fn read(&mut self, history: &History, number: u64, header: &LimitReading) {
        let (Some(finder), Some(call)) = (&mut self.finder, history.get(number)) else {
            return;
        };
        self.absences = 0;
        if number < self.settled_to {
            return;
        }
        let (reading, shape) = finder.observe(call.at, header);
        let is_reshaped = std::mem::discriminant(&shape) != std::mem::discriminant(&self.shape);
        let from = if is_reshaped {
            history.first()
        } else {
            self.settled_to
        };
        for account in &mut self.accounts {
            if is_reshaped {
                *account = Account {
                    as_of: 0.0,
                    used: 0.0,
                    refill_share: 1.0,
                    error: 0.0,
                    ..*account
                };
            }
            let since = account.as_of;
            history
                .between(from, number + 1)
                .for_each(|entry| account.apply(shape, entry));
            account.correct(
                shape,
                &reading,
                reading.at - since,
                is_reshaped || self.settled_to == 0,
            );
        }
        (self.shape, self.settled_to) = (shape, number + 1);
        let best = self
            .accounts
            .iter()
            .min_by(|a, b| a.error.total_cmp(&b.error));
        self.live = best.copied().unwrap_or(self.live);
        history
            .between(self.settled_to, history.end())
            .for_each(|entry| self.live.apply(shape, entry));
    }

    /// Whether this header, on a refusal, shows a limit that the call did not fit.
    pub fn explains(&self, header: &LimitReading, demand: &Demand) -> bool {
        let rounding = if self.dimension == Dimension::Requests {
            0.0
        } else {
            500.0
        };
        let charge = self
            .accounts
            .iter()
            .map(|account| account.tariff.on_arrival(demand))
            .fold(1.0, f64::max);
        header.remaining as f64 - rounding < charge
    }

    /// When a call will fit; `now` if it does already.
    #[inline]
    pub fn ready_at(&self, now: f64, demand: &Demand) -> f64 {
        let mut account = self.live;
        account.recover(self.shape, now);
        let charge = account.tariff.on_arrival(demand).max(1.0);
        // Only the gateway can say for sure that a call will never fit, and waiting would not help.
        if charge > self.limit as f64 || self.is_dormant() {
            return now;
        }
        let doubt = account.error * (1.0 - MEMORY) * 2.0;
        match self.shape {
            Shape::Bucket { rate, size } => {
                let wanted = (charge + (doubt + rate * LEEWAY).min(size * 0.25)).min(size);
                now + (wanted - (size - account.used)).max(0.0) / (rate * account.refill_share)
            }
            Shape::Window { ends, period } => {
                let start = window_start(now, ends, period);
                let fits = account.used + charge <= account.window_size || account.used == 0.0;
                if fits {
                    now.max(start + LEEWAY)
                } else {
                    start + period + LEEWAY
                }
            }
        }
    }
}

impl Account {
    #[inline]
    fn recover(&mut self, shape: Shape, now: f64) {
        match shape {
            Shape::Bucket { rate, .. } => {
                self.used = (self.used - (now - self.as_of) * rate * self.refill_share).max(0.0)
            }
            Shape::Window { ends, period }
                if self.as_of < window_start(now, ends, period) - 1e-6 =>
            {
                self.used = 0.0
            }
            Shape::Window { .. } => {}
        }
        self.as_of = now;
    }

    #[inline]
    fn apply(&mut self, shape: Shape, entry: &Entry) {
        self.recover(shape, entry.at);
        match entry.step {
            Step::Arrival(demand, Fate::Admitted) => self.used += self.tariff.on_arrival(&demand),
            Step::Arrival(..) => {}
            Step::End {
                arrived,
                max_tokens,
                output,
            } => {
                let change = self.tariff.at_end(max_tokens, output);
                let is_lapsed = matches!(shape, Shape::Window { ends, period } if change < 0.0 && arrived < window_start(entry.at, ends, period));
                if !is_lapsed {
                    self.used = (self.used + change).max(0.0);
                }
            }
        }
    }

    /// Moves the account just far enough to agree with a reading, `elapsed` seconds after the last.
    #[inline]
    fn correct(&mut self, shape: Shape, reading: &Reading, elapsed: f64, is_first: bool) {
        let size = match shape {
            Shape::Bucket { size, .. } => size,
            Shape::Window { .. } => self.window_size,
        };
        let left = size - self.used;
        let (least, most) = reading.range(shape);
        let miss = (least - left).max(left - most).max(0.0);
        // An account that is too high may be so by the whole of the rounding.
        let correction = if left < least - 1e-6 || left >= most { least.max(most - reading.blur()) - left } else { 0.0 };
        let correction = if left < least { least - left } else { correction };
        match shape {
            Shape::Bucket { rate, .. } => {
                self.used = (self.used - correction).max(0.0);
                if !is_first {
                    let expected_refill = (rate * REFILL_HORIZON.max(elapsed))
                        .max(6.0 * reading.blur());
                    self.refill_share =
                        (self.refill_share + correction / expected_refill).clamp(0.05, 1.0);
                }
                self.error = self.error * MEMORY + miss;
            }
            Shape::Window { .. } => {
                self.window_size += correction;
                self.error = self.error * MEMORY + if is_first { 0.0 } else { miss };
            }
        }
    }
}
