//! Rate limiters to pace against. They share no arithmetic with the pacer.

use fanout_limits::{CallError, Dimension, ErrorKind, LimitReading, LimitReport, Micros};

use crate::job::{Request, Response};

/// A token bucket of `size` that refills by `limit` a minute, and charges each call `charge`.
pub fn bucket(
    dimension: Dimension,
    limit: u64,
    size: f64,
    charge: f64,
) -> impl FnMut(Request) -> Response {
    let (rate, mut left, mut as_of) = (limit as f64 / 60.0, size, 0.0);
    move |Request { at, .. }| {
        (left, as_of) = (size.min(left + (at - as_of) * rate), at);
        let is_admitted = left >= charge - 1e-6;
        left -= if is_admitted { charge } else { 0.0 };
        respond(is_admitted, dimension, limit, left, (size - left) / rate)
    }
}

/// A fixed window that admits `limit` requests every `period` seconds.
pub fn window(limit: u64, period: f64) -> impl FnMut(Request) -> Response {
    let (mut used, mut ends) = (0, 0.0);
    move |Request { at, .. }| {
        if at >= ends {
            (used, ends) = (0, ((at / period).floor() + 1.0) * period);
        }
        let is_admitted = used < limit;
        used += u64::from(is_admitted);
        respond(is_admitted, Dimension::Requests, limit, (limit - used) as f64, ends - at)
    }
}

pub fn without_headers(
    mut server: impl FnMut(Request) -> Response,
) -> impl FnMut(Request) -> Response {
    let limits = LimitReport::default();
    move |request| server(request).map(|_| limits).map_err(|error| CallError { limits, ..error })
}

fn respond(is_admitted: bool, dimension: Dimension, limit: u64, left: f64, reset: f64) -> Response {
    let (mut limits, reset) = (LimitReport::default(), Some(Micros::from_secs_f64(reset)));
    limits[dimension] = Some(LimitReading { limit, remaining: left as u64, reset });
    match is_admitted {
        true => Ok(limits),
        false => Err(CallError { limits, ..CallError::new(ErrorKind::Throttled, 429) }),
    }
}
