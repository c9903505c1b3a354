//! The arithmetic of token buckets and fixed windows.

/// When the window that holds `at` began, for windows of `period` with an edge at `edge`.
#[inline]
pub(crate) fn window_start(at: f64, edge: f64, period: f64) -> f64 {
    edge + ((at - edge) / period + 1e-9).floor() * period
}
