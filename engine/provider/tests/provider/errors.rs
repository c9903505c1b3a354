use fanout_core::ErrorKind::*;
use fanout_core::{Doubt, Micros};
use fanout_provider::{Api, Client, Endpoint, Message, Request};
use serde_json::json;

use crate::server::*;
use crate::wire::{KEY, kind, model};

fn error(code: &str, message: &str) -> String {
    json!({"error": {"type": code, "message": message}}).to_string()
}

#[tokio::test]
async fn errors_are_told_apart_by_their_bodies() {
    let nginx = "<html><head><title>503 Service Temporarily Unavailable</title></head><hr><center>nginx/1.22.1</center>";
    let gemini = |quota: &str| {
        let details = json!([{"violations": [{"quotaId": quota}]}, {"retryDelay": "7s"}]);
        json!([{"error": {"message": "You exceeded your current quota", "details": details}}])
            .to_string()
    };
    let spend_cap = json!({"error": {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}});
    let tokens = |what, sizes| error("tokens", &format!("{what} on tokens per min (TPM): {sizes}"));
    let key_limit = |left| format!("Limit type: tokens. Current limit: 100, Remaining: {left}.");
    let daily = "Rate limit reached on requests per day (RPD). Please try again in 8.6s.";
    let oversize = tokens("Request too large for m", "Limit 8000, Requested 9000.");
    let overflow = "prompt is too long: 250000 tokens > 200000 maximum";
    let check_billing =
        "You exceeded your current quota, please check your plan and billing details";
    let cases = [
        (429, String::new(), Throttled),
        (429, tokens("Rate limit reached", "Limit 30000, Used 29937"), Throttled),
        (429, error("requests", daily), Throttled),
        (429, gemini("RequestsPerMinute"), Throttled),
        (429, error("throttling_error", &key_limit(18)), Throttled),
        (402, error("in_flight_budget_exhausted", ""), Throttled),
        (503, nginx.into(), Throttled),
        (429, gemini("RequestsPerDay"), QuotaSpent),
        (429, error("insufficient_quota", check_billing), QuotaMaybeSpent),
        (429, error("", check_billing), QuotaMaybeSpent),
        (429, spend_cap.to_string(), QuotaMaybeSpent),
        (429, error("insufficient_quota", "The monthly quota is used up"), QuotaSpent),
        (429, error("insufficient_quota", "A payment is overdue"), QuotaSpent),
        (429, error("", "Limit of 3 requests per minute. Add a payment method"), Throttled),
        (403, "<html><title>Blocked</title>Monthly uptime, no limit</html>".into(), Forbidden),
        (403, error("", "Blocked: payment card data in request"), Forbidden),
        (403, error("", "The key's monthly limit is exceeded"), QuotaSpent),
        (429, error("rate_limit_error", "Your allowance returns tomorrow."), QuotaSpent),
        (400, error("invalid_request_error", "Your credit balance is too low"), QuotaSpent),
        (402, String::new(), QuotaSpent),
        (429, oversize, TooLarge { limit: 8000, requested: 9000 }),
        (429, error("throttling_error", &key_limit(100)), TooLarge { limit: 100, requested: 0 }),
        (413, String::new(), TooLarge { limit: 0, requested: 0 }),
        (400, error("invalid_request_error", overflow), ContextOverflow),
        (500, error("server_error", "failed to find free space in the KV cache"), Crowded),
        (400, error("content_filter", ""), Declined),
        (401, String::new(), Fatal),
        (404, error("not_found_error", "model: nope"), Fatal),
        (400, error("None", "Invalid model name passed in model=nope"), Fatal),
        (422, "{\"detail\":\"bad\"}".into(), BadRequest),
        (529, error("overloaded_error", ""), Unavailable),
        (502, "Bad Gateway".into(), Server),
        (408, String::new(), Server),
    ];
    for (status, body, expected) in cases {
        let error = reply_to(response(status, &[], &body)).await.result.unwrap_err();
        assert_eq!((error.kind, error.status, error.usage.input), (expected, status, 0), "{body}");
    }
}

#[tokio::test]
async fn text_that_an_error_quotes_from_the_prompt_decides_nothing() {
    let ticket = "Sort this ticket:\nMy credit balance is too low, and I get \"insufficient_quota\" \
        daily. It says model not found, context window of 10, try again in 9h.";
    let nested = error("", &error("", &format!("cannot process: {ticket}")));
    let input = json!({"detail": [{"msg": "Field required", "input": {"content": ticket}}]});
    let cases = [
        (ticket, 400, error("invalid_request_error", &format!("Bad text: {ticket}")), BadRequest),
        (ticket, 400, error("", &format!("Bad text near {}", &ticket[22..70])), BadRequest),
        (ticket, 400, error("", "The term 'model not found' is not allowed"), BadRequest),
        (ticket, 422, input.to_string(), BadRequest),
        (ticket, 500, nested, Server),
        (ticket, 429, format!("Slow down. You sent: {ticket}"), Throttled),
        ("daily report", 429, error("", "Too many requests for daily report now"), Throttled),
        // The server's own words still count, though the prompt has them too.
        (ticket, 429, error("insufficient_quota", ""), QuotaMaybeSpent),
        (ticket, 429, error("", "Your daily allowance is used up"), QuotaSpent),
        (ticket, 400, error("", "The input exceeds the context window here"), ContextOverflow),
    ];
    for (prompt, status, body, expected) in cases {
        let (model, messages) = (model(Api::OpenAi), [Message::User(prompt.into())]);
        let client = client_of(response(status, &[], &body)).await;
        let reply =
            client.call(Request::new(&model, &messages, 50), std::future::pending(), |_| {});
        let error = reply.await.result.unwrap_err();
        assert_eq!((error.kind, error.retry_after), (expected, None), "{body}");
    }
}

#[tokio::test]
async fn a_call_that_may_have_been_served_leaves_its_bill_in_doubt() {
    for (response, expected) in [
        (response(504, &[], ""), Doubt::WorstCase),
        (response(524, &[], ""), Doubt::WorstCase),
        (
            stream(&crate::wire::events(&[json!({"error": "Timed out"})]), Then::Close),
            Doubt::WorstCase,
        ),
        (Response(String::new(), Then::Close), Doubt::WorstCase),
        (stream(&crate::wire::says("Par"), Then::Close), Doubt::WorstCase),
        (response(500, &[], ""), Doubt::None),
        (response(429, &[], ""), Doubt::None),
    ] {
        let sent = response.0.clone();
        assert_eq!(reply_to(response).await.result.unwrap_err().billing.doubt, expected, "{sent}");
    }
}

#[tokio::test]
async fn a_server_can_overrule_the_status() {
    for (response, expected) in [
        (response(500, &["x-should-retry: false"], ""), BadRequest),
        (response(400, &["x-should-retry: true"], ""), Server),
        (response(200, &[], &error("rate_limit_error", "")), Throttled),
    ] {
        assert_eq!(kind(&reply_to(response).await), Some(expected));
    }
}

#[tokio::test]
async fn waits_are_read_from_headers_and_bodies() {
    let date = "date: Sat, 02 Jan 2021 00:00:00 GMT";
    let cases: [(&[&str], &str, _); 13] = [
        (&["retry-after: 2"], "", Some(2_000)),
        (&["retry-after: 0.25"], "", Some(250)),
        (&["retry-after: 2", "retry-after-ms: 1500"], "", Some(1_500)),
        (&["retry-after: 90000"], "", Some(90_000_000)),
        (&["llm_provider-retry-after: 3"], "", Some(3_000)),
        (&[], "Please try again in 644ms.", Some(644)),
        (&[], "Please retry after 20 seconds.", Some(20_000)),
        (&["retry-after: 60"], "Limit type: max_parallel_requests.", None),
        (&["retry-after: 1e30"], "", None),
        (&["retry-after: -4"], "", None),
        (&["retry-after: NaN"], "", None),
        (&["retry-after: soon"], "", None),
        (&["retry-after: Fri, 01 Jan 2021 00:00:00 GMT"], "", None),
    ];
    for (headers, body, millis) in cases {
        let error = reply_to(response(429, headers, body)).await.result.unwrap_err();
        assert_eq!(error.retry_after, millis.map(Micros::millis), "{headers:?} {body}");
    }
    let by_its_clock = response(429, &[date, "retry-after: Sat, 02 Jan 2021 00:10:00 GMT"], "");
    let wait = reply_to(by_its_clock).await.result.unwrap_err().retry_after.unwrap();
    assert!((Micros::secs(590)..=Micros::secs(600)).contains(&wait), "{wait}");
}

#[tokio::test]
async fn an_overflow_is_permanent_only_if_the_call_fails_alone() {
    for (window, in_company) in [(4000, Crowded), (90, ContextOverflow)] {
        let overflow = error("", &format!("exceeds the available context size ({window} tokens)"));
        let client = client_of(response(400, &[], &overflow)).await;
        let (first, second) = tokio::join!(ask(&client), ask(&client));
        assert_eq!([kind(&first), kind(&second)], [Some(in_company); 2]);
        let alone = ask(&client).await;
        assert_eq!((kind(&alone), alone.context_window), (Some(ContextOverflow), Some(window)));
    }
}

#[tokio::test]
async fn an_echoed_key_is_masked_and_the_message_is_one_short_line() {
    let message = format!("Incorrect API key:\n\u{1b}[2J{KEY}. {}", "word ".repeat(1000));
    let reply = reply_to(response(401, &[], &error("invalid_api_key", &message))).await;
    assert!(!format!("{reply:?}").contains(KEY));
    let shown = reply.result.unwrap_err().to_string();
    assert!(shown.contains("key: [2J[redacted]. word") && shown.len() < 500, "{shown}");
}

#[tokio::test]
async fn a_redirect_does_not_carry_the_key_elsewhere() {
    let elsewhere = crate::server::Server::start(vec![response(200, &[], "")]).await;
    let reply = reply_to(response(307, &[&format!("location: {}", elsewhere.url)], "")).await;
    assert_eq!((kind(&reply), elsewhere.bodies().len()), (Some(Fatal), 0));
}

#[tokio::test]
async fn a_wrong_address_is_named_without_its_secrets() {
    let page = reply_to(response(200, &["content-type: text/html"], "<html>Hello</html>")).await;
    assert!(page.result.unwrap_err().to_string().contains("check the base URL"));

    // Bound, so that nothing else can take the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    let url = format!("http://me:hunter2@{address}/v1?key=hunter2");
    let error =
        ask(&Client::new(Endpoint::new(Api::OpenAi, url)).unwrap()).await.result.unwrap_err();
    assert_eq!(error.kind, Unreachable);
    let said = error.to_string();
    assert!(said.contains(&address.to_string()) && !said.contains("hunter2"));
}
