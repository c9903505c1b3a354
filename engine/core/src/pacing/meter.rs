//! A local copy of one limit that headers show, or that the user stated.
//!
//! A reading is seconds old when it comes, and rounded. So the meter runs its own account of the
//! limit, and lets each reading only push that account into the range that it allows. It keeps an
//! account for every tariff that the limit might have, and follows the one that needs least pushing.

use super::Demand;
use super::audit::Audit;
use super::history::{Entry, Fate, History, Step};
use super::shape::{Reading, Shape, ShapeFinder, window_start};
use super::tariff::{Tariff, UsualCall};
use crate::{Dimension, LimitReading, LimitReport};

/// Seconds of leeway for calls that reach the gateway a little closer together than they left.
const LEEWAY: f64 = 0.02;
/// How much of an account's past error is still held against it after each reading.
const MEMORY: f64 = 0.85;
/// A change in the refill, as when a neighbour comes, is believed over about this many seconds.
const REFILL_HORIZON: f64 = 6.0;
/// One reading can be far off, as when a call's end reaches the gateway's books before ours.
const LARGEST_STEP: f64 = 0.15;
const LEAST_REFILL_SHARE: f64 = 0.05;
/// The calls that a running conversation is taken to have left.
const TURNS_LEFT: f64 = 3.0;
/// Seconds before a window ends at which its quota is given to any call.
const LAST_CALL: f64 = 1.5;
const DORMANT_AFTER: u32 = 3;
/// A meter fails an audit if this many calls pass that it would have held for over [`AUDIT_SLACK`] seconds.
const AUDIT_CALLS: u32 = 6;
const AUDIT_SLACK: f64 = 2.0;
/// Each refusal that a meter did not foresee adds 1 to its distrust, and each reading takes a little off.
const FORGIVENESS: f64 = 0.97;
/// Past this the headers are beyond it, and it leaves its limit to `blind`.
const MOST_DISTRUST: f64 = 5.0;

#[derive(Debug)]
pub(super) struct Meter {
    pub dimension: Dimension,
    pub limit: u64,
    /// There is none for a stated limit, which headers do not correct.
    finder: Option<ShapeFinder>,
    shape: Shape,
    /// The latest reading, and the number of its call's entry in the history.
    latest: Option<(u64, Reading)>,
    /// Each tariff's account, up to that entry.
    accounts: Vec<Account>,
    /// The best of them, brought up to the present.
    live: Account,
    /// How many replies with headers have come since one showed this limit.
    absences: u32,
    audit: Audit,
    /// Whether it would hold the next call for long.
    is_objecting: bool,
    /// How many calls the present audit has let past the meter.
    overruled: u32,
    distrust: f64,
    is_given_up: bool,
}

#[derive(Clone, Copy, Debug)]
struct Account {
    tariff: Tariff,
    as_of: f64,
    /// How far a bucket is below full, or how much of a window is gone.
    used: f64,
    /// The part of a bucket's refill that others leave to us.
    refill_share: f64,
    /// What a window gives us, or the least that a bucket has been seen to hold.
    size: f64,
    /// The recent corrections that readings have made.
    error: f64,
}

impl Meter {
    pub fn stated(dimension: Dimension, per_minute: u64) -> Self {
        let mut meter = Self::shown(dimension, per_minute);
        meter.finder = None;
        meter.live.tariff = Tariff::plain(dimension);
        meter
    }

    pub fn shown(dimension: Dimension, limit: u64) -> Self {
        let size = limit as f64;
        let open = |&tariff| Account {
            tariff,
            as_of: 0.0,
            used: 0.0,
            refill_share: 1.0,
            size: 0.0,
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
            latest: None,
            absences: 0,
            audit: Audit::new(20.0, 10.0),
            is_objecting: false,
            overruled: 0,
            distrust: 0.0,
            is_given_up: false,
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
        if let Step::Arrival(..) = entry.step {
            self.overruled += u32::from(self.is_objecting && self.audit.is_on());
            self.audit.on_sent();
        }
    }

    /// Takes back the charge for a call that was turned away.
    pub fn refund(&mut self, demand: &Demand) {
        self.live.used = (self.live.used - self.live.tariff.on_arrival(demand)).max(0.0);
    }

    /// Takes in the header that came for the call at entry `number`.
    #[inline]
    pub fn read(&mut self, history: &History, number: u64, header: &LimitReading) {
        let (Some(finder), Some(call)) = (&mut self.finder, history.get(number)) else {
            return;
        };
        self.absences = 0;
        let (reading, shape) = finder.observe(call.at, header);
        let is_reshaped = shape.differs_from(self.shape);
        let makes_sense =
            finder.has_seen_a_level() && self.live.refill_share > 2.0 * LEAST_REFILL_SHARE;
        self.distrust = if makes_sense {
            self.distrust * FORGIVENESS
        } else {
            self.distrust + 0.5
        };
        self.is_given_up |= self.distrust > MOST_DISTRUST;
        match self.latest {
            // A stale reading says nothing of the level, but may change what the latest one means.
            Some((latest, reading)) if number < latest && is_reshaped => {
                self.settle(history, latest, reading, shape, true)
            }
            Some((latest, _)) if number < latest => {}
            latest => self.settle(
                history,
                number,
                reading,
                shape,
                is_reshaped || latest.is_none(),
            ),
        }
    }

    /// Brings every account up to the call at entry `number`, and into line with its reading.
    #[inline]
    fn settle(
        &mut self,
        history: &History,
        number: u64,
        reading: Reading,
        shape: Shape,
        from_scratch: bool,
    ) {
        let Some(call) = history.get(number) else {
            return;
        };
        let from = self
            .latest
            .filter(|_| !from_scratch)
            .map_or(history.first(), |(latest, _)| latest + 1);
        for account in &mut self.accounts {
            if from_scratch {
                *account = Account {
                    size: 0.0,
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
            if let (Shape::Bucket { .. }, Step::Arrival(demand, Fate::Admitted)) =
                (shape, call.step)
            {
                let held = reading.range(shape).0 + account.tariff.on_arrival(&demand);
                account.size = account.size.max(held.min(self.limit as f64));
            }
            account.correct(shape, &reading, reading.at - since, from_scratch);
            if let (Shape::Window { period, .. }, true) = (shape, from_scratch) {
                // Any tariff fits one reading of a window of unknown size, but few fit its limit too.
                let limit = self.limit as f64;
                let off = (account.size - limit)
                    .abs()
                    .min((account.size - limit * period / 60.0).abs());
                account.error = (off - reading.blur()).max(0.0);
            }
        }
        (self.shape, self.latest) = (shape, Some((number, reading)));
        let best = self
            .accounts
            .iter()
            .min_by(|a, b| a.error.total_cmp(&b.error));
        self.live = best.copied().unwrap_or(self.live);
        history
            .between(number + 1, history.end())
            .for_each(|entry| self.live.apply(shape, entry));
    }

    /// Takes in a refusal, and says whether its headers show this limit as one that the call did not
    /// fit. It `is_news` unless the call was sent before an earlier refusal had come.
    pub fn explain(
        &mut self,
        limits: &LimitReport,
        demand: &Demand,
        hint: Option<f64>,
        is_news: bool,
    ) -> bool {
        let is_shown = !self.is_stated()
            && !self.is_given_up
            && limits[self.dimension].is_some_and(|header| self.shows_shortage(&header, demand));
        if std::mem::take(&mut self.overruled) > AUDIT_CALLS {
            self.distrust += MOST_DISTRUST * 0.8;
            self.audit.start_over();
        } else if is_shown && is_news && !self.audit.is_on() {
            self.distrust += 1.0;
        }
        self.audit.on_refused(hint);
        is_shown
    }

    fn shows_shortage(&self, header: &LimitReading, demand: &Demand) -> bool {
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
        header.limit == self.limit && header.remaining as f64 - rounding < charge
    }

    /// When a call will fit; `now` if it does already.
    #[inline]
    pub fn ready_at(&mut self, now: f64, demand: &Demand, usual: &UsualCall) -> f64 {
        if self.is_dormant() || self.is_given_up {
            return now;
        }
        let asked = self.fits_at(now, demand);
        if self.is_stated() {
            return asked;
        }
        self.is_objecting = asked > now + AUDIT_SLACK;
        self.audit
            .overrule(now, asked)
            .max(self.turn_at(now, demand, usual))
    }

    /// A window's quota keeps until it ends. So a call that can wait leaves what longer chains may
    /// need before then, or they would stall until the next window.
    #[inline]
    fn turn_at(&self, now: f64, demand: &Demand, usual: &UsualCall) -> f64 {
        let (Shape::Window { ends, period }, 1..) = (self.shape, demand.yields_to) else {
            return now;
        };
        let mut account = self.live;
        account.recover(self.shape, now);
        let spare = account.size - account.used - account.tariff.on_arrival(demand);
        let turns_each =
            spare.max(0.0) / usual.charge(account.tariff) / f64::from(demand.yields_to);
        if turns_each >= TURNS_LEFT {
            return now;
        }
        let last_chance = window_start(now, ends, period) + period - LAST_CALL;
        now.max(last_chance - turns_each * usual.seconds)
    }

    #[inline]
    fn fits_at(&self, now: f64, demand: &Demand) -> f64 {
        let mut account = self.live;
        account.recover(self.shape, now);
        let charge = account.tariff.on_arrival(demand).max(1.0);
        // Only the gateway can say for sure that a call will never fit, and waiting would not help.
        if charge > self.limit as f64 {
            return now;
        }
        let doubt = account.error * (1.0 - MEMORY) * 2.0;
        match self.shape {
            Shape::Bucket { rate, .. } => {
                let size = account.size_under(self.shape);
                let wanted = (charge + (doubt + rate * LEEWAY).min(size * 0.25)).min(size);
                now + (wanted - (size - account.used)).max(0.0) / (rate * account.refill_share)
            }
            Shape::Window { ends, period } => {
                let start = window_start(now, ends, period);
                let fits = account.used + charge <= account.size || account.used == 0.0;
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
    fn size_under(&self, shape: Shape) -> f64 {
        match shape {
            Shape::Bucket { size, .. } => size.max(self.size),
            Shape::Window { .. } => self.size,
        }
    }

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
        let size = self.size_under(shape);
        let left = size - self.used;
        let (least, most) = reading.range(shape);
        let miss = (least - left).max(left - most).max(0.0);
        // An account that is too high may be so by the whole of the rounding.
        let correction = if left >= most {
            least.max(most - reading.blur()) - left
        } else {
            0.0
        };
        let correction = if left < least {
            least - left
        } else {
            correction
        };
        match shape {
            Shape::Bucket { rate, .. } => {
                self.used = (self.used - correction).max(0.0);
                if !is_first {
                    let expected_refill =
                        (rate * REFILL_HORIZON.max(elapsed)).max(6.0 * reading.blur());
                    self.refill_share = (self.refill_share
                        + (correction / expected_refill).clamp(-LARGEST_STEP, 1.0))
                    .clamp(LEAST_REFILL_SHARE, 1.0);
                }
                // A tariff that charges too little can pass for a neighbour, but is the less likely.
                let excuse = (1.0 - self.refill_share) * rate * elapsed.min(REFILL_HORIZON) * 0.3;
                self.error = self.error * MEMORY + miss + excuse;
            }
            Shape::Window { .. } => {
                self.size += if is_first {
                    reading.range(shape).0.max(0.0) - left
                } else {
                    correction
                };
                self.error = self.error * MEMORY + if is_first { 0.0 } else { miss };
            }
        }
    }
}
