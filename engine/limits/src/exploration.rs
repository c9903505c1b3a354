//! Exploration: now and then, calls go sooner than the model of a limit asks.
//!
//! A model that is too cautious is never contradicted by calls that obey it. So once calls have
//! waited long enough with no refusal, they go ever sooner, until one is refused. The pause between
//! explorations grows while they confirm the model, so a good model costs little.

/// An exploration loses time if its refusal's hint outlasts the wait that it skipped. The pause
/// before the next is at least this many times that loss.
const COSTS_APART: f64 = 10.0;
/// The share of the model's wait that an exploration's first call keeps. Later calls keep less.
const FIRST_KEPT: f64 = 0.8;
/// Waits under this many seconds shrink slowly. A burst would test only a bucket's size, and it
/// takes a steady excess to test its refill.
const SHORT_WAIT: f64 = 2.0;
/// The share of a short wait that the next one keeps.
const STEADY_KEPT: f64 = 0.95;
/// An exploration cuts any longer wait to this many seconds.
const LONGEST_KEPT: f64 = 64.0;
const LONGEST_PAUSE: f64 = 400.0;

#[derive(Debug)]
pub(crate) struct Exploration {
    first_pause: f64,
    growth: f64,
    /// The wait that every refusal brings, if the gateway always names the same.
    pub refusal_cost: f64,
    pause: f64,
    /// Seconds of waiting that are left until the next exploration.
    credit: f64,
    waiting_since: Option<f64>,
    /// While exploring, the share of the model's wait that the next call keeps, and when it goes.
    kept: f64,
    release: Option<f64>,
    /// While exploring short waits, the next one.
    steady_wait: Option<f64>,
    /// While exploring, the last wait that a call skipped.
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

    /// Whether an exploration is under way.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.skipped.is_some()
    }

    /// Any refusal tests the model, so it ends an exploration and puts off the next.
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
