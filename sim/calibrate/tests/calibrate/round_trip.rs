//! A simulated run's events, calibrated, give back the gateway that it ran against.

use fanout_calibrate::Evidence;
use fanout_core::{Micros, Usd};
use fanout_gateway::{GatewayConfig, HeaderStyle, Limiter, MaxTokensCharge, Overflow, WindowStart};
use fanout_lab::{DEFAULT_MODEL, Scenario, Spread, beyond_seen};

use crate::{assert_near, events, fitted, scenario};

const JOB: &str = r#"
    phase = [{ agents = 60 }]
    engine = { concurrency = "auto" }
    price = { input = 3, output = 11 }
    [role.worker]
    turns = { min = 1, max = 3 }
    prompt_tokens = { min = 500, max = 1500 }
    output_tokens = { p50 = 50, p99 = 150 }
    tool_time = "0.5s"
    tool_tokens = 100
    max_tokens = 500
    [gateway]
    first_token = { p50 = "0.5s", p99 = "0.7s" }
    tokens_per_s = { min = 45, max = 55 }
    reject_time = "5ms"
"#;

fn calibrated(gateway: &str) -> Scenario {
    let mut job = scenario(&format!("{JOB}{}", gateway.replace("; ", "\n")));
    job.settings.pilot = Some(50);
    let mut evidence = Evidence::default();
    evidence.add_run("run", &events(&job, 1), None);

    fitted(&evidence)
}

fn gateway(keys: &str) -> GatewayConfig {
    calibrated(keys).environment.gateway(DEFAULT_MODEL)
}

const BLIND: &str = "headers = 'none'; retry_after = false";

#[test]
fn sizes_speed_and_prices() {
    let environment = calibrated("cache_ttl = '5m'; error_rate = 0.1").environment;
    let (sizes, gateway, price) = (
        environment.sizes("worker"),
        environment.gateway(DEFAULT_MODEL),
        environment.price(DEFAULT_MODEL),
    );
    assert_eq!(
        [sizes.turns.median(), sizes.tool_time.median(), sizes.tool_tokens.median()],
        [2.0, 0.5, 100.0]
    );
    assert_near(sizes.output_tokens.median(), 50.0, 0.15);
    assert_near(gateway.first_token.median(), 0.5, 0.05);
    assert_near(gateway.tokens_per_s.median(), 50.0, 0.05);
    assert_near(gateway.error_rate, 0.1, 0.6);
    assert!(
        gateway.cache_ttl.is_some()
            && gateway.per_minute.is_empty()
            && gateway.max_in_flight.is_none()
    );
    assert_eq!([price.cache_write, price.output], [3.0, 11.0].map(Usd::per_million));
    assert_eq!([gateway.input_delay, gateway.load_delay], [Micros::ZERO; 2]);
    assert_eq!(gateway.load_slowdown, 0.0);
}

#[test]
fn limits_from_headers() {
    let found = gateway("rpm = 1000; output_tpm = 6000; max_tokens_charge = 'refunded'");
    assert_eq!(
        (found.per_minute.requests, found.per_minute.output_tokens),
        (Some(1000), Some(6000))
    );
    assert_eq!(
        (found.limiter, found.period, found.headers),
        (Limiter::Bucket, Micros::secs(60), HeaderStyle::Anthropic)
    );
    assert_eq!(found.max_tokens_charge, MaxTokensCharge::Refunded);

    let found = gateway("rpm = 120; limiter = 'window'; period = '10s'; headers = 'litellm'");
    assert_eq!(
        (found.per_minute.requests, found.limiter, found.period),
        (Some(120), Limiter::Window, Micros::secs(10))
    );

    let found = gateway("input_tpm = 60000; headers = 'openai'");
    assert_eq!((found.per_minute.input_tokens, found.per_minute.tokens), (Some(60_000), None));
}

#[test]
fn a_bucket_that_was_drained_before_the_run_keeps_its_size() {
    let mut events = events(&scenario(&format!("{JOB}rpm = 60")), 1);
    events.retain(|event| event.at == Micros::ZERO || event.at > Micros::secs(15));
    let mut evidence = Evidence::default();
    evidence.add_run("run", &events, None);
    let found = fitted(&evidence).environment.gateway(DEFAULT_MODEL);
    assert_eq!((found.limiter, found.period), (Limiter::Bucket, Micros::secs(60)));
}

#[test]
fn a_bucket_from_bare_refusals() {
    for (period, holds) in [("0.2s", 1), ("2s", 10)] {
        let found = gateway(&format!("{BLIND}; rpm = 300; period = '{period}'"));
        let rpm = found.per_minute.requests.unwrap() as f64;
        assert_near(rpm, 300.0, 0.01);
        assert_eq!(
            (found.limiter, (rpm * found.period.as_secs_f64() / 60.0 + 0.01) as u32),
            (Limiter::Bucket, holds)
        );
    }
}

#[test]
fn a_window_that_opens_with_a_call() {
    let keys = "headers = 'none'; limiter = 'window'; period = '8s'; window_start = 'first_call'; fixed_retry_after = '8s'";
    let found = gateway(&format!("{keys}; rpm = 150"));
    assert_eq!((found.per_minute.requests, found.period), (Some(150), Micros::secs(8)));
    assert_eq!(
        (found.window_start, found.fixed_retry_after),
        (WindowStart::FirstCall, Some(Micros::secs(8)))
    );
}

#[test]
fn a_window_of_tokens_that_refusals_name() {
    let window =
        "limiter = 'window'; period = '8s'; window_start = 'first_call'; fixed_retry_after = '8s'";
    let found = gateway(&format!(
        "{window}; headers = 'refusals'; tpm = 150_000; max_tokens_charge = 'refunded'"
    ));
    assert_eq!((found.per_minute.tokens, found.period), (Some(150_000), Micros::secs(8)));
    assert_eq!(
        (found.headers, found.max_tokens_charge),
        (HeaderStyle::Refusals, MaxTokensCharge::Refunded)
    );
}

#[test]
fn a_cap_that_refuses_and_one_that_queues() {
    for (keys, overflow) in [
        ("max_in_flight = 7", Overflow::Reject),
        ("max_in_flight = 7; overflow = 'queue'", Overflow::Queue),
    ] {
        let found = gateway(keys);
        assert_eq!((found.max_in_flight, found.overflow), (Some(7), overflow));
        assert_near(found.first_token.median(), 0.5, 0.05);
    }
}

#[test]
fn calls_that_are_spaced_out() {
    let found = gateway(&format!("{BLIND}; rpm = 300; period = '2s'; spacing = true"));
    assert!(found.spacing);
    assert_near(found.per_minute.requests.unwrap() as f64, 300.0, 0.01);
    assert_near(found.first_token.median(), 0.5, 0.05);
}

#[test]
fn speed_that_falls_under_load() {
    let found = gateway("load_slowdown = 0.05; load_delay = '10ms'");
    assert_near(found.load_slowdown, 0.05, 0.5);
    assert_near(found.load_delay.as_secs_f64(), 0.01, 0.2);
}

#[test]
fn a_first_token_that_waits_for_uncached_input() {
    let found = gateway("input_delay = '0.4s'; cache_ttl = '5m'");
    assert_near(found.input_delay.as_secs_f64(), 0.4, 0.1);
    assert_near(found.first_token.median(), 0.5, 0.1);
}

#[test]
fn a_crowd_is_taken_neither_for_slow_reading_nor_for_a_queue() {
    for delay in [0.03, 0.05, 0.1, 0.3] {
        let found = gateway(&format!("load_delay = '{delay}s'; cache_ttl = '5m'"));
        assert_eq!(found.input_delay, Micros::ZERO);
        assert!(found.per_minute.is_empty() && found.max_in_flight.is_none());
        assert_near(found.load_delay.as_secs_f64(), delay, 0.05);
    }
}

#[test]
fn first_tokens_behind_a_queue_are_in_more_doubt() {
    let doubt = |keys: &str| {
        let found = gateway(&format!("{BLIND}; {keys}"));
        let medians = (0..200).map(|seed| found.drawn(seed, 0).first_token.quantile(0.5));
        let Spread { p5, p95, .. } = Spread::of(medians.collect());
        p95 - p5
    };
    let limit = "rpm = 300; period = '2s'";
    assert!(doubt(&format!("{limit}; spacing = true")) > 1.5 * doubt(limit));
}

#[test]
fn a_forecast_says_when_it_goes_beyond_what_was_seen() {
    let mut small = scenario(JOB);
    small.settings.concurrency = "4".parse().unwrap();
    let mut evidence = Evidence::default();
    evidence.add_run("run", &events(&small, 1), None);
    let environment = fitted(&evidence).environment;
    assert_eq!(beyond_seen(&events(&small, 1), &environment), [""; 0]);
    let warnings = beyond_seen(&events(&scenario(JOB), 1), &environment);
    assert!(warnings[0].contains("calls at once (4 seen)"), "{warnings:?}");
}

#[test]
fn a_range_is_as_wide_as_the_sampling_error() {
    let text = "phase = [{ agents = 200 }]\nprice = { input = 0, output = 1 }\nrole.worker = { turns = 1, output_tokens = { min = 0, max = 1000, n = 43 } }";
    let scenario = scenario(text);
    let job = scenario.forecaster();
    let means = (0..300)
        .map(|seed| job.run(&scenario.settings, seed).summary.total_tokens_out as f64 / 200.0);
    let Spread { p5, p95, .. } = Spread::of(means.collect());
    let standard_error = 1000.0 / 12_f64.sqrt() * (1.0 / 40.0 + 1.0 / 200.0_f64).sqrt();
    assert_near(p95 - p5, 3.29 * standard_error, 0.15);
}
