//! The arithmetic of token buckets and fixed windows. Times are in seconds.

/// How a limiter's quota comes back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LimiterKind {
    /// A token bucket.
    Bucket {
        /// What it refills each second.
        rate: f64,
    },
    /// A fixed window that follows a clock.
    Window {
        /// Its length.
        period: f64,
        /// Any one moment at which it resets.
        edge: f64,
    },
    /// A fixed window that opens with the first call after the last one ended.
    OpenedByCall {
        /// Its length.
        period: f64,
        /// When the latest one opened.
        opened: f64,
    },
    /// A cap on calls in flight. Nothing comes back with time.
    InFlight,
}

impl LimiterKind {
    /// Windows of this length that calls open, before the first call.
    pub fn opened_by_call(period: f64) -> Self {
        Self::OpenedByCall { period, opened: f64::NEG_INFINITY }
    }

    /// Whether a `change` at the end of a call counts. A refund to a window that has reset does not.
    #[inline]
    pub fn counts_at_end(self, arrived: f64, ended: f64, change: f64) -> bool {
        match self {
            Self::Window { period, edge } => {
                change >= 0.0 || arrived >= window_start(ended, edge, period)
            }
            Self::OpenedByCall { period, opened } => {
                ended < opened + period && (change >= 0.0 || arrived >= opened)
            }
            Self::Bucket { .. } | Self::InFlight => true,
        }
    }

    /// Opens a window for a call at `at`, if calls open them and none is open. Charge the call first.
    #[inline]
    pub fn open_window(&mut self, at: f64) {
        if let Self::OpenedByCall { period, opened } = self
            && at >= *opened + *period
        {
            *opened = at;
        }
    }
}

/// How much of a limiter's quota is used. That does not depend on the limiter's size.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    amount: f64,
    as_of: f64,
}

impl Load {
    /// The load just after the latest charge.
    #[inline]
    pub fn amount(self) -> f64 {
        self.amount
    }

    /// The load at `at`, if nothing more is charged.
    #[inline]
    pub fn at(self, kind: LimiterKind, at: f64) -> f64 {
        let has_reset = match kind {
            LimiterKind::Bucket { rate } => {
                return (self.amount - (at - self.as_of) * rate).max(0.0);
            }
            LimiterKind::Window { period, edge } => {
                self.as_of < window_start(at, edge, period) - 1e-6
            }
            LimiterKind::OpenedByCall { period, opened } => at >= opened + period,
            LimiterKind::InFlight => false,
        };
        if has_reset { 0.0 } else { self.amount }
    }

    /// Charges `amount` at `at`. A negative amount is a refund.
    #[inline]
    pub fn charge(&mut self, kind: LimiterKind, at: f64, amount: f64) {
        self.set(at, self.at(kind, at) + amount);
    }

    /// Corrects the load, with no time passing.
    #[inline]
    pub(crate) fn adjust(&mut self, change: f64) {
        self.set(self.as_of, self.amount + change);
    }

    #[inline]
    pub(crate) fn set(&mut self, at: f64, amount: f64) {
        *self = Self { amount: amount.max(0.0), as_of: at };
    }
}

/// When the window that contains `at` began, for windows of `period` with an edge at `edge`.
#[inline]
pub(crate) fn window_start(at: f64, edge: f64, period: f64) -> f64 {
    edge + ((at - edge) / period + 1e-9).floor() * period
}
