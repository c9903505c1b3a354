//! What the HTTP face writes, our own clients must read back as what the model decided.

use std::future::pending;
use std::time::Duration;

use fanout_core::{Dimension, ErrorKind, LimitReport, Micros, Usage};
use fanout_gateway::http::{Server, Setup};
use fanout_gateway::{GatewayConfig, HeaderStyle, Incident, IncidentKind, Overflow, Quantity};
use fanout_provider::*;
use serde_json::json;
use tokio::sync::Notify;

fn instant() -> GatewayConfig {
    GatewayConfig {
        first_token: Quantity::constant(0.0),
        tokens_per_s: Quantity::constant(1e9),
        reject_time: Quantity::constant(0.0),
        ..GatewayConfig::default()
    }
}

fn limited(dimension: Dimension, per_minute: u64) -> GatewayConfig {
    let mut config = instant();
    config.per_minute[dimension] = Some(per_minute);
    config
}

fn setup(gateway: GatewayConfig) -> Setup {
    Setup {
        gateway,
        prices: Vec::new(),
        models: Vec::new(),
        output_tokens: Quantity::constant(30.0),
        max_tokens: 4096,
        seed: 1,
        tool_arguments: |schema, _| json!({"about": schema["title"]}),
    }
}

struct Caller {
    client: Client,
    model: Model,
}

impl Caller {
    fn of(api: Api, setup: Setup) -> Self {
        let server = Server::bind(0, setup).unwrap();
        let endpoint = Endpoint::new(api, format!("http://{}", server.address().unwrap()));
        tokio::spawn(server.serve());
        let client =
            Client::new(Endpoint { stall_timeout: Duration::from_secs(1), ..endpoint }).unwrap();
        Self { client, model: Model::new(api, "any \"model\"", None).unwrap() }
    }

    async fn send(&self, messages: &[Message], max_tokens: u64) -> (Reply, LimitReport) {
        let mut limits = LimitReport::default();
        let request = Request::new(&self.model, messages, max_tokens);
        let reply = self.client.call(request, pending(), |progress| {
            if let Progress::FirstToken(report) = progress {
                limits = report;
            }
        });
        (reply.await, limits)
    }

    async fn ask(&self, question: &str) -> Reply {
        self.send(&[Message::User(question.into())], 100).await.0
    }
}

fn question() -> String {
    "the ".repeat(100)
}

fn kind(reply: &Reply) -> Option<ErrorKind> {
    reply.result.as_ref().err().map(|error| error.kind)
}

#[tokio::test]
async fn a_conversation_is_measured_cached_and_capped() {
    for api in Api::ALL {
        let slow = GatewayConfig { tokens_per_s: Quantity::constant(500.0), ..instant() };
        let caller =
            Caller::of(api, setup(GatewayConfig { cache_ttl: Some(Micros::secs(300)), ..slow }));
        let first = caller.ask(&question()).await;
        assert_eq!(
            first.result,
            Ok(Usage { input: 100, cached: 0, cache_write: 100, output: 30 }),
            "{api}"
        );
        assert_eq!((first.turn.text().len(), first.warnings.len()), (120, 0));

        let messages = [
            Message::User(question()),
            Message::Assistant(first.turn),
            Message::User("more".into()),
        ];
        let (second, _) = caller.send(&messages, 10).await;
        assert_eq!(
            second.result,
            Ok(Usage { input: 131, cached: 100, cache_write: 31, output: 10 }),
            "{api}"
        );
        assert_eq!(second.warnings, [Warning::CutShort]);
    }
}

#[tokio::test]
async fn a_rate_limit_shows_in_the_headers_and_then_refuses() {
    for (api, headers) in
        Api::ALL.into_iter().zip([HeaderStyle::Anthropic, HeaderStyle::Openai, HeaderStyle::None])
    {
        let caller =
            Caller::of(api, setup(GatewayConfig { headers, ..limited(Dimension::Requests, 1) }));
        let (_, limits) = caller.send(&[Message::User(question())], 100).await;
        let near_a_minute = |wait: Option<Micros>| {
            wait.is_some_and(|wait| (50..70).contains(&(wait.0 / 1_000_000)))
        };
        let reading =
            limits.requests.map(|read| (read.limit, read.remaining, near_a_minute(read.reset)));
        assert_eq!(reading, (headers != HeaderStyle::None).then_some((1, 0, true)), "{api}");

        let error = caller.ask("again").await.result.unwrap_err();
        assert_eq!(
            (error.kind, error.status, near_a_minute(error.retry_after)),
            (ErrorKind::Throttled, 429, true)
        );
        assert_eq!(error.limits.is_empty(), limits.is_empty());
    }
}

#[tokio::test]
async fn every_refusal_and_fault_keeps_its_kind_across_the_wire() {
    let during = |kind| GatewayConfig {
        incidents: vec![Incident { at: Micros::ZERO, lasts: Micros::NEVER, kind }],
        ..instant()
    };
    let cases = [
        (
            limited(Dimension::InputTokens, 80),
            ErrorKind::TooLarge { limit: 80, requested: 100 },
            429,
        ),
        (during(IncidentKind::Quota), ErrorKind::QuotaMaybeSpent, 429),
        (during(IncidentKind::Credit), ErrorKind::QuotaSpent, 402),
        (during(IncidentKind::Outage { status: 503 }), ErrorKind::Unavailable, 503),
        (during(IncidentKind::Outage { status: 502 }), ErrorKind::Server, 502),
        (during(IncidentKind::Outage { status: 400 }), ErrorKind::BadRequest, 400),
        (during(IncidentKind::Outage { status: 401 }), ErrorKind::Fatal, 401),
        (during(IncidentKind::Disconnect), ErrorKind::Cut, 0),
        (GatewayConfig { error_finish_rate: 1.0, ..instant() }, ErrorKind::Server, 0),
        (
            GatewayConfig { bad_prompt_rate: 1.0, bad_prompt_status: 403, ..instant() },
            ErrorKind::Forbidden,
            403,
        ),
        (GatewayConfig { context_window: Some(99), ..instant() }, ErrorKind::ContextOverflow, 400),
        (GatewayConfig { error_rate: 1.0, ..instant() }, ErrorKind::Server, 500),
        (GatewayConfig { cut_rate: 1.0, ..instant() }, ErrorKind::Cut, 0),
        (GatewayConfig { hang_rate: 1.0, ..instant() }, ErrorKind::Silent, 0),
    ];
    for api in Api::ALL {
        for (config, kind, status) in &cases {
            let reply = Caller::of(api, setup(config.clone())).ask(&question()).await;
            assert_eq!(reply.context_window, config.context_window);
            let error = reply.result.unwrap_err();
            assert_eq!((error.kind, error.status), (*kind, *status), "{api}: {error}");
            let was_served = *status == 0 && config.incidents.is_empty();
            assert_eq!(error.usage.input, if was_served { 100 } else { 0 });
        }
    }
}

#[tokio::test]
async fn one_seed_gives_the_same_replies_in_any_order() {
    let outcomes = async |seed, order: &[usize]| {
        let faulty = setup(GatewayConfig { error_rate: 0.3, ..instant() });
        let caller = Caller::of(
            Api::OpenAi,
            Setup { seed, output_tokens: Quantity::uniform(1.0, 90.0), ..faulty },
        );
        let mut outcomes = vec![Vec::new(); 16];
        for &number in order {
            let reply = caller.ask(&number.to_string()).await;
            outcomes[number].push((kind(&reply), reply.turn.text()));
        }
        outcomes
    };
    let forward: Vec<_> = (0..16).cycle().take(32).collect();
    let first = outcomes(1, &forward).await;
    assert_eq!(first, outcomes(1, &forward.iter().rev().copied().collect::<Vec<_>>()).await);
    assert_ne!(first, outcomes(2, &forward).await);
    assert!(
        first.iter().any(|tries| tries[0].0.is_some() && tries[1].0.is_none()),
        "a retry gets new luck"
    );
}

#[tokio::test]
async fn a_client_that_hangs_up_frees_its_place_for_the_queue() {
    let one_place = GatewayConfig {
        max_in_flight: Some(1),
        overflow: Overflow::Queue,
        tokens_per_s: Quantity::constant(100.0),
        ..instant()
    };
    let caller = Caller::of(
        Api::OpenAi,
        Setup { output_tokens: Quantity::constant(4000.0), ..setup(one_place) },
    );
    let (messages, begun, gave_up) = ([Message::User(question())], Notify::new(), Notify::new());
    let long = caller.client.call(
        Request::new(&caller.model, &messages, 4000),
        gave_up.notified(),
        |_| begun.notify_one(),
    );
    let short = async {
        begun.notified().await;
        assert_eq!(kind(&caller.ask("waits in vain").await), Some(ErrorKind::Silent));
        gave_up.notify_one();
        caller.send(&messages, 2).await.0
    };
    let (long, short) = tokio::join!(long, short);
    assert_eq!((kind(&long), kind(&short)), (Some(ErrorKind::Aborted), None));
}

#[tokio::test]
async fn a_named_model_has_limits_of_its_own() {
    let models = vec![("scarce".to_owned(), limited(Dimension::Requests, 1))];
    let other = Caller::of(Api::OpenAi, Setup { models, ..setup(instant()) });
    let scarce = Caller {
        client: other.client.clone(),
        model: Model::new(Api::OpenAi, "scarce", None).unwrap(),
    };
    let replies = [scarce.ask("1").await, scarce.ask("2").await, other.ask("3").await];
    assert_eq!(replies.each_ref().map(kind), [None, Some(ErrorKind::Throttled), None]);
}

#[tokio::test]
async fn only_a_forced_tool_is_called() {
    let tools = ["other", "report"].map(|name| ToolSpec {
        name: name.into(),
        description: String::new(),
        parameters: json!({"title": "é\"\n"}),
    });
    for api in Api::ALL {
        let (caller, messages) = (Caller::of(api, setup(instant())), [Message::User(question())]);
        for (tool_choice, calls) in [(ToolChoice::Force("report"), 1), (ToolChoice::Auto, 0)] {
            let request = Request {
                tools: &tools,
                tool_choice,
                ..Request::new(&caller.model, &messages, 100)
            };
            let turn = caller.client.call(request, pending(), |_| {}).await.turn;
            let made: Vec<_> = turn
                .tool_calls()
                .map(|call| (call.name.as_str(), call.arguments.clone()))
                .collect();
            assert_eq!(made, vec![("report", Ok(json!({"about": "é\"\n"}))); calls], "{api}");
        }
    }
}

#[tokio::test]
async fn a_client_that_expects_tls_is_told_to_use_http() {
    let server = Server::bind(0, setup(instant())).unwrap();
    let endpoint = Endpoint::new(Api::OpenAi, format!("https://{}", server.address().unwrap()));
    tokio::spawn(server.serve());
    // A machine without root certificates cannot get as far as the call.
    let message = match Client::new(endpoint) {
        Ok(client) => {
            let caller = Caller { client, model: Model::new(Api::OpenAi, "any", None).unwrap() };
            caller.ask("hello").await.result.unwrap_err().to_string()
        }
        Err(error) => return eprintln!("left out: {error}"),
    };
    assert!(message.contains("try http://"), "{message}");
}
