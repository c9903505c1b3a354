//! Putting what has been learnt to the test.
//!
//! A model that is too cautious is never contradicted by calls that obey it. So once it has held
//! calls back for long enough with no refusal, they go regardless, until one is refused. The pause
//! between such audits grows while the model passes them, so a good model costs few refusals.

/// A refusal's wait hint is paid by every call, so audits are at least this many hints apart.
const HINTS_APART: f64 = 8.0;

#[derive(Debug)]
pub(super) struct Audit {
    first_pause: f64,
    growth: f64,
    pause: f64,
    /// Seconds of holding calls back that are left until the next audit.
    credit: f64,
    held_since: Option<f64>,
    is_on: bool,
}

impl Audit {
    pub fn new(first_pause: f64, growth: f64) -> Self {
        Self {
            first_pause,
            growth,
            pause: first_pause,
            credit: first_pause,
            held_since: None,
            is_on: false,
        }
    }

    /// When a call may go, given the time that the model asks for.
    #[inline]
    pub fn overrule(&mut self, now: f64, asked: f64) -> f64 {
        self.credit -= self.held_since.take().map_or(0.0, |since| now - since);
        if asked <= now + 1e-6 {
            return asked;
        }
        if self.credit <= 1e-5 {
            self.is_on = true;
            return now;
        }
        self.held_since = Some(now);
        asked.min(now + self.credit)
    }

    /// Whether an audit is under way.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    /// A refusal ends any audit, and shows as much as one would have.
    pub fn on_refused(&mut self, hint: Option<f64>) {
        if std::mem::take(&mut self.is_on) {
            self.pause *= self.growth;
        }
        self.credit = self.pause.max(hint.unwrap_or(0.0) * HINTS_APART);
        self.held_since = None;
    }

    /// The model was found wrong, so its successor is tested soon.
    pub fn start_over(&mut self) {
        (self.pause, self.is_on) = (self.first_pause, false);
    }
}
