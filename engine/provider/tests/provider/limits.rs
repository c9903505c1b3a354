use fanout_core::Dimension::{self, InputTokens, OutputTokens, Requests, Tokens};
use fanout_core::{LimitReport, Micros};
use fanout_provider::{Api, Progress};

use crate::server::*;
use crate::wire::answer;

/// The limits in `headers`, which a reply and a refusal must report alike.
async fn limits(headers: &[&str]) -> Vec<(Dimension, u64, u64, Option<u64>)> {
    let rounded = |report: LimitReport| -> Vec<_> {
        let millis = |reset: Micros| reset.0 / 1000;
        let readings = report.iter();
        readings.map(|(what, it)| (what, it.limit, it.remaining, it.reset.map(millis))).collect()
    };
    let client = client_of(response(200, headers, &answer("Paris"))).await;
    let mut reported = Vec::new();
    ask_with(&client, Api::OpenAi, |progress| {
        if let Progress::FirstToken(limits) = progress {
            reported.push(rounded(limits));
        }
    })
    .await;
    let refused = rounded(reply_to(response(429, headers, "")).await.result.unwrap_err().limits);
    assert_eq!(reported, std::slice::from_ref(&refused));
    refused
}

#[tokio::test]
async fn openai_and_azure() {
    let headers = [
        "x-ratelimit-limit-requests: 500",
        "x-ratelimit-remaining-requests: 499",
        "x-ratelimit-reset-requests: 10",
        "x-ratelimit-limit-tokens: 90000",
        "x-ratelimit-remaining-tokens: 80000",
        "x-ratelimit-limit-project-tokens: 30000",
        "x-ratelimit-remaining-project-tokens: 63",
        "x-ratelimit-reset-project-tokens: 6m0.5s",
    ];
    let expected = [(Requests, 500, 499, Some(10_000)), (Tokens, 30_000, 63, Some(360_500))];
    assert_eq!(limits(&headers).await, expected);
}

#[tokio::test]
async fn anthropic_with_a_clock_that_differs_from_ours() {
    let headers = [
        "date: Sat, 02 Jan 2021 00:00:00 GMT",
        "anthropic-ratelimit-input-tokens-limit: 30000",
        "anthropic-ratelimit-input-tokens-remaining: 29000",
        "anthropic-ratelimit-input-tokens-reset: 2021-01-02T00:00:07Z",
        "anthropic-ratelimit-output-tokens-limit: 8000",
        "anthropic-ratelimit-output-tokens-remaining: 8000",
        "anthropic-ratelimit-tokens-limit: 38000",
        "anthropic-ratelimit-tokens-remaining: 37000",
    ];
    let expected = [(InputTokens, 30_000, 29_000, Some(7_000)), (OutputTokens, 8_000, 8_000, None)];
    assert_eq!(limits(&headers).await, expected);
}

#[tokio::test]
async fn openrouter_and_litellm() {
    let openrouter = [
        "date: Sat, 02 Jan 2021 00:00:00 GMT",
        "X-RateLimit-Limit: 20",
        "X-RateLimit-Remaining: 0",
        "X-RateLimit-Reset: 1609545630000",
    ];
    assert_eq!(limits(&openrouter).await, [(Requests, 20, 0, Some(30_000))]);
    let litellm = [
        "x-ratelimit-api_key-limit-requests: 3",
        "x-ratelimit-api_key-remaining-requests: -1",
        "x-ratelimit-api_key-limit-max_parallel_requests: 2",
        "x-ratelimit-api_key-remaining-max_parallel_requests: 1",
        "llm_provider-x-ratelimit-limit-tokens: 100",
        "llm_provider-x-ratelimit-remaining-tokens: 40",
    ];
    assert_eq!(limits(&litellm).await, [(Requests, 3, 0, None), (Tokens, 100, 40, None)]);
}

#[tokio::test]
async fn the_key_limit_that_litellm_names() {
    let sizes = ["x-litellm-key-rpm-limit: 3", "x-litellm-key-tpm-limit: 100"];
    let named = [&sizes[..], &["rate_limit_type: tokens"]].concat();
    assert_eq!(limits(&named).await, [(Tokens, 100, 0, None)]);
    assert_eq!(limits(&sizes).await, []);
}

#[tokio::test]
async fn nonsense_is_left_out() {
    let headers = [
        "x-ratelimit-limit-requests: -1",
        "x-ratelimit-remaining-requests: -1",
        "x-ratelimit-limit-tokens: NaN",
        "x-ratelimit-remaining-tokens: 5",
        "x-ratelimit-remaining-input-tokens: 5",
        "x-ratelimit-limit-output-tokens: 9",
        "x-ratelimit-remaining-output-tokens: 70",
        "x-ratelimit-reset-output-tokens: 1e30",
    ];
    assert_eq!(limits(&headers).await, [(OutputTokens, 9, 9, None)]);
}

#[tokio::test]
async fn a_reset_given_as_a_date_is_only_good_to_the_second() {
    let headers = [
        "date: Sat, 02 Jan 2021 00:00:00 GMT",
        "anthropic-ratelimit-requests-limit: 50",
        "anthropic-ratelimit-requests-remaining: 44",
        "anthropic-ratelimit-requests-reset: 2021-01-02T00:00:06.7Z",
    ];
    assert_eq!(limits(&headers).await, [(Requests, 50, 44, Some(7_000))]);
}
