//! The pacer's parts, each through the public interface and in virtual time.

#![expect(clippy::result_large_err, reason = "the test servers need not be fast")]

mod attribution;
mod breaker;
mod cache;
mod estimator;
mod failures;
mod headers;
mod job;
mod limiter;
mod servers;
mod shared;
mod spacing;
