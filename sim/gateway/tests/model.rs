//! The gateway's limits, call by call.

use fanout_core::{Dimension, ErrorKind, LimitReading, Micros};
use fanout_gateway::*;

const CALL: Request = Request {
    prompt_draw: 0.0,
    input: 1000,
    max_tokens: 2000,
    output: 500,
    previous: None,
    luck: Luck { latency: 0.5, speed: 0.5, fault: 0.5 },
};

fn limited(dimension: Dimension, limit: u64, mut config: GatewayConfig) -> Gateway {
    config.per_minute[dimension] = Some(limit);
    Gateway::new(config)
}

/// How many calls that arrive together at `second` are admitted.
fn admitted(gateway: &mut Gateway, second: u64) -> usize {
    std::iter::from_fn(|| gateway.arrive(Micros::secs(second), &CALL).ok()).count()
}

#[test]
fn calls_that_arrive_together_are_looked_at_in_turn() {
    let config = GatewayConfig { handling_time: Quantity::constant(0.01), ..Default::default() };
    let mut gateway = limited(Dimension::Requests, 2, config);
    let mut answer = |millis| match gateway.arrive(Micros::millis(millis), &CALL) {
        Ok(call) => call.first_token,
        Err(refusal) => refusal.after,
    };
    assert_eq!([0, 0, 0, 500].map(&mut answer), [1000, 1010, 70, 50].map(Micros::millis));
}

#[test]
fn a_bucket_holds_one_period_and_refills_steadily() {
    let mut gateway = limited(
        Dimension::Requests,
        60,
        GatewayConfig { period: Micros::secs(10), ..Default::default() },
    );
    assert_eq!([0, 3, 100].map(|second| admitted(&mut gateway, second)), [10, 3, 10]);
}

#[test]
fn a_window_resets_at_each_multiple_of_its_period() {
    let mut gateway = limited(
        Dimension::InputTokens,
        5000,
        GatewayConfig { limiter: Limiter::Window, ..Default::default() },
    );
    assert_eq!([50, 59, 60].map(|second| admitted(&mut gateway, second)), [5, 0, 5]);
    assert_eq!(
        gateway.arrive(Micros::millis(100_500), &CALL).unwrap_err().error.retry_after,
        Some(Micros::secs(20))
    );
}

#[test]
fn max_tokens_is_charged_as_the_gateway_says() {
    use MaxTokensCharge::*;
    for (max_tokens_charge, after_arrival, after_end) in
        [(None, 9000, 8500), (Refunded, 7000, 8500), (Kept, 7000, 7000)]
    {
        let config =
            GatewayConfig { max_tokens_charge, headers: HeaderStyle::Openai, ..Default::default() };
        let mut gateway = limited(Dimension::Tokens, 10_000, config);
        let call = gateway.arrive(Micros::ZERO, &CALL).unwrap();
        gateway.finish(Micros::ZERO, &call, call.usage);
        let probe = gateway.arrive(Micros::ZERO, &Request::default()).unwrap();
        assert_eq!(
            [call, probe].map(|call| call.limits.tokens.unwrap().remaining),
            [after_arrival, after_end]
        );
    }
}

#[test]
fn output_may_overdraw_and_must_then_be_paid_off() {
    let mut gateway = limited(Dimension::OutputTokens, 600, GatewayConfig::default());
    let calls = [(); 3].map(|()| gateway.arrive(Micros::ZERO, &CALL).unwrap());
    calls.iter().for_each(|call| _ = gateway.finish(Micros::ZERO, call, call.usage));
    assert_eq!(
        gateway.arrive(Micros::ZERO, &CALL).unwrap_err().error.retry_after,
        Some(Micros::secs(91))
    );
}

#[test]
fn refusals_that_count_keep_a_bucket_empty() {
    for (rejections_count, expected) in [(false, 1), (true, 0)] {
        let mut gateway = limited(
            Dimension::Requests,
            30,
            GatewayConfig { rejections_count, ..Default::default() },
        );
        assert_eq!([0, 1, 2].map(|second| admitted(&mut gateway, second)), [30, 0, expected]);
    }
}

#[test]
fn cached_input_counts_only_if_the_gateway_says_so() {
    let again =
        Request { previous: Some(PreviousCall { input: 800, ended: Micros::ZERO }), ..CALL };
    for (cached_input_counts, counted) in [(true, 1000), (false, 200)] {
        let mut gateway = Gateway::new(GatewayConfig {
            cached_input_counts,
            cache_ttl: Some(Micros::secs(5)),
            ..Default::default()
        });
        let [warm, cold] =
            [5, 6].map(|second| gateway.arrive(Micros::secs(second), &again).unwrap());
        assert_eq!((warm.usage.cached, warm.counted_input, cold.usage.cached), (800, counted, 0));
    }
}

#[test]
fn anthropic_headers_are_rounded() {
    let mut gateway = limited(Dimension::InputTokens, 60_000, GatewayConfig::default());
    let call = gateway.arrive(Micros::ZERO, &Request { input: 1400, ..CALL }).unwrap();
    assert_eq!(
        call.limits.input_tokens,
        Some(LimitReading { limit: 60_000, remaining: 59_000, reset: Some(Micros::secs(2)) })
    );
}

#[test]
fn a_call_larger_than_a_limit_is_told_both_numbers() {
    let refusal = limited(Dimension::InputTokens, 900, GatewayConfig::default())
        .arrive(Micros::ZERO, &CALL)
        .unwrap_err();
    assert_eq!(
        (refusal.error.kind, refusal.error.retry_after),
        (ErrorKind::TooLarge { limit: 900, requested: 1000 }, None)
    );
}

#[test]
fn calls_beyond_the_cap_get_a_bare_429_or_the_next_free_place() {
    let capped =
        |overflow| GatewayConfig { max_in_flight: Some(1), overflow, ..Default::default() };
    let mut gateway = limited(Dimension::Requests, 100, capped(Overflow::Reject));
    assert_eq!(admitted(&mut gateway, 0), 1);
    let error = gateway.arrive(Micros::ZERO, &CALL).unwrap_err().error;
    assert!(error.status == 429 && error.limits.is_empty() && error.retry_after.is_none());

    let mut gateway = Gateway::new(capped(Overflow::Queue));
    let [first, second, third] = [(); 3].map(|()| gateway.arrive(Micros::ZERO, &CALL).unwrap());
    assert_eq!([first.queued, second.queued], [false, true]);
    assert_eq!(gateway.finish(Micros::secs(1), &second, Default::default()), None);
    assert_eq!(gateway.finish(Micros::secs(2), &first, first.usage), Some(third.ticket));
}

#[test]
fn a_neighbour_takes_its_share_while_it_stays() {
    let incidents = vec![Incident {
        at: Micros::secs(60),
        lasts: Micros::secs(60),
        kind: IncidentKind::Neighbour { share: 0.25 },
    }];
    for (limiter, expected) in
        [(Limiter::Bucket, [60, 60, 45, 60]), (Limiter::Window, [60, 45, 60, 60])]
    {
        let mut gateway = limited(
            Dimension::Requests,
            60,
            GatewayConfig { limiter, incidents: incidents.clone(), ..Default::default() },
        );
        assert_eq!([0, 60, 120, 180].map(|second| admitted(&mut gateway, second)), expected);
    }
}

#[test]
fn a_log_normal_has_the_percentiles_that_it_was_given() {
    let quantity = Quantity::log_normal(2.5, 6.6, 1.0, Some(20.0));
    for (share, expected) in [(0.5, 2.5), (0.99, 6.6), (1.0 - 1e-9, 20.0)] {
        assert!((quantity.quantile(share) - expected).abs() < 0.001 * expected, "{share}");
    }
    assert_eq!(
        quantity.quantile(0.123).to_bits(),
        4_610_684_721_409_575_241,
        "the same bits on every machine"
    );
}

#[test]
fn a_window_too_short_for_one_request_still_keeps_to_its_rate() {
    let config =
        GatewayConfig { limiter: Limiter::Window, period: Micros::secs(1), ..Default::default() };
    let mut gateway = limited(Dimension::Requests, 20, config);
    let in_a_minute: usize = (0..60).map(|second| admitted(&mut gateway, second)).sum();
    assert_eq!(in_a_minute, 20);
}

#[test]
fn an_incident_does_not_refill_a_window() {
    let config = GatewayConfig {
        limiter: Limiter::Window,
        window_start: WindowStart::FirstCall,
        incidents: vec![Incident {
            at: Micros::secs(60),
            lasts: Micros::NEVER,
            kind: IncidentKind::Slow { factor: 2.0 },
        }],
        ..Default::default()
    };
    let mut gateway = limited(Dimension::Requests, 10, config);
    assert_eq!([30, 61, 90].map(|second| admitted(&mut gateway, second)), [10, 0, 10]);
}
