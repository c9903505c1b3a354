//! Putting what has been learnt to the test.
//!
//! A model that is too cautious is never contradicted by calls that obey it. So once it has held
//! calls back for long enough with no refusal, they go ever sooner than it asks, until one is
//! refused. The pause between audits grows while the model passes them, so a good one costs little.

/// Every call obeys a refusal's wait hint. If that outlasts the model's own wait, the audit has cost
/// time, and the next is at least this many times that cost away.
const COSTS_APART: f64 = 10.0;
/// The first call of an audit waits this part of what the model asks, and each later one less.
const FIRST_KEPT: f64 = 0.8;
/// Where waits are under this many seconds, each call of an audit keeps this part of the last one's.
/// A burst would only test what a limit holds; it takes a steady excess to test how fast it refills.
const SHORT_WAIT: f64 = 2.0;
const STEADY_KEPT: f64 = 0.95;
/// An audit takes any longer wait as this many seconds.
const LONGEST_KEPT: f64 = 64.0;
const LONGEST_PAUSE: f64 = 400.0;

#[derive(Debug)]
pub(super) struct Exploration {
    first_pause: f64,
    growth: f64,
    /// The wait that every refusal brings, if the gateway always names the same.
    pub refusal_cost: f64,
    pause: f64,
    /// Seconds of holding calls back that are left until the next audit.
    credit: f64,
    waiting_since: Option<f64>,
    /// During an audit, the part of the model's wait that the next call keeps, and when it goes.
    kept: f64,
    release: Option<f64>,
    /// During an audit of short waits, the next one.
    steady_wait: Option<f64>,
    /// During an audit, the last wait that a call skipped.
    skipped: Option<f64>,
}

impl Exploration {
    pub fn new(first_pause: f64, growth: f64) -> Self {
        Self {
            first_pause,
            growth,
            refusal_cost: 0.0,
            pause: first_pause,
            credit: first_pause,
            waiting_since: None,
            kept: FIRST_KEPT,
            release: None,
            steady_wait: None,
            skipped: None,
        }
    }

    /// When a call may go, given the time that the model asks for.
    #[inline]
    pub fn adjust(&mut self, now: f64, asked: f64) -> f64 {
        self.credit -= self.waiting_since.take().map_or(0.0, |since| now - since);
        if asked <= now + 1e-6 {
            return asked;
        }
        self.waiting_since = Some(now);
        let wait = asked - now;
        // A refusal's fixed wait costs least at the start of a wait that was due anyway.
        let (is_due, kept) = match self.refusal_cost {
            0.0 => (self.credit <= wait, self.kept),
            cost => (
                self.credit <= 0.0 && (wait > 0.8 * cost || self.credit < -COSTS_APART * cost),
                0.1 * self.kept,
            ),
        };
        if !is_due && self.release.is_none() {
            return asked;
        }
        let early = wait.min(LONGEST_KEPT) * kept;
        if self.kept == FIRST_KEPT && self.release.is_none() {
            self.steady_wait = (wait < SHORT_WAIT).then_some(early);
        }
        let early = self.steady_wait.unwrap_or(early).max(self.credit);
        let release = *self.release.get_or_insert(now + early);
        if release <= now + 1e-5 {
            self.skipped = Some(asked - now);
        }
        release.min(asked)
    }

    #[inline]
    pub fn on_sent(&mut self) {
        if self.release.take().is_some() {
            self.kept *= self.kept;
            self.steady_wait.iter_mut().for_each(|wait| *wait *= STEADY_KEPT);
        }
    }

    /// Whether an audit is under way.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.skipped.is_some()
    }

    /// A refusal ends any audit, and shows as much as one would have.
    pub fn on_refused(&mut self, hint: Option<f64>) {
        if let Some(skipped) = self.skipped.take() {
            self.pause = (self.pause * self.growth)
                .min(LONGEST_PAUSE)
                .max((hint.unwrap_or(0.0) - skipped) * COSTS_APART);
        }
        self.credit = self.pause;
        (self.waiting_since, self.release, self.kept) = (None, None, FIRST_KEPT);
    }

    /// The model was found wrong, so its successor is tested soon.
    pub fn start_over(&mut self) {
        (self.pause, self.skipped) = (self.first_pause, None);
    }
}
