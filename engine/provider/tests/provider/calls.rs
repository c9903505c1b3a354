use std::future::pending;
use std::time::Duration;

use fanout_core::ErrorKind;
use fanout_provider::{Api, Client, Effort, Endpoint, Message, Model, Progress, Request, Warning};
use serde_json::json;
use tokio::sync::Notify;

use crate::server::*;
use crate::wire::*;

async fn impatient_client(response: Response) -> Client {
    let endpoint = Server::start(vec![response]).await.endpoint(Api::OpenAi);
    Client::new(Endpoint { stall_timeout: Duration::from_millis(500), ..endpoint }).unwrap()
}

#[tokio::test]
async fn progress_comes_in_order_with_a_split_key_masked() {
    for api in Api::ALL {
        let body = full_stream(api, &["It is FA", "KE-key", "-0001, not FAKE", "-key."]);
        let client = Server::start(vec![stream(&body, Then::Close)]).await.client(api);
        let mut shown = String::new();
        let reply = ask_with(&client, api, |progress| match progress {
            Progress::FirstToken(_) => shown.push('^'),
            Progress::Thinking => shown.push('?'),
            Progress::Text(text) => shown.push_str(text),
        })
        .await;
        assert_eq!(shown, "^?It is [redacted], not FAKE-key.", "{api}");
        assert_eq!(reply.turn.text(), shown[2..]);
    }
}

#[tokio::test]
async fn a_quiet_stream_fails_with_what_it_had_said() {
    let start = says("Pa") + &says("r");
    for then in [Then::Hang, Then::Repeat(": keep-alive\n\n".into()), Then::Repeat(says(""))] {
        let reply = ask(&impatient_client(stream(&start, then)).await).await;
        assert_eq!((kind(&reply), reply.turn.text().as_str()), (Some(ErrorKind::Silent), "Par"));
        assert_eq!((reply.usage().input, reply.usage().output), (100, 1));
    }
    let no_headers = ask(&impatient_client(Response(String::new(), Then::Hang)).await).await;
    assert_eq!(kind(&no_headers), Some(ErrorKind::Silent));
}

#[tokio::test]
async fn an_answer_is_kept_when_the_server_then_holds_the_socket_open() {
    for body in [answer("Paris"), says("Paris") + &finish("stop")] {
        assert_eq!(kind(&ask(&impatient_client(stream(&body, Then::Hang)).await).await), None);
    }
}

#[tokio::test]
async fn a_cancelled_call_keeps_its_text_and_usage() {
    let client = client_of(stream(&says("Half an ans"), Then::Hang)).await;
    let (model, messages) = (model(Api::OpenAi), [Message::User("the ".repeat(100))]);
    let (request, heard) = (Request::new(&model, &messages, 50), Notify::new());
    let reply = client.call(request, heard.notified(), |_| heard.notify_one()).await;
    assert_eq!(kind(&reply), Some(ErrorKind::Aborted));
    assert_eq!(reply.turn.text().as_str(), "Half an ans");
    assert_eq!((reply.usage().input, reply.usage().output), (100, 3));
}

#[tokio::test]
async fn an_overrun_is_cut_off_and_booked_and_the_other_field_is_tried() {
    let endless = stream("", Then::Repeat(says("word").repeat(20)));
    let server = Server::start(vec![endless, stream(&answer("Paris"), Then::Close)]).await;
    let client = server.client(Api::OpenAi);
    let reply = ask(&client).await;
    let output = reply.usage().output;
    assert!(kind(&reply) == Some(ErrorKind::Overrun) && output > 100, "{reply:?}");
    assert_eq!(reply.warnings, [Warning::OutputLimitIgnored { limit: 50, output }]);
    ask(&client).await;
    let bodies = server.bodies();
    assert_eq!([&bodies[0]["max_tokens"], &bodies[1]["max_completion_tokens"]], [50, 50]);
}

#[tokio::test]
async fn a_prompt_that_the_server_dropped_is_flagged() {
    let (model, messages) = (model(Api::OpenAi), [Message::User("word".repeat(9000))]);
    for (counted, flagged) in [(2000, true), (7000, false)] {
        let counts = usage(json!({"prompt_tokens": counted, "completion_tokens": 1}));
        let client = client_of(stream(&(says("Paris") + &counts + DONE), Then::Close)).await;
        let reply = client.call(Request::new(&model, &messages, 50), pending(), |_| {}).await;
        let warning = Warning::InputDropped { sent: 9000, counted };
        assert_eq!(reply.warnings.contains(&warning), flagged);
        assert_eq!(reply.usage_is_exact, !flagged);
    }
}

#[tokio::test]
async fn fields_that_a_server_refuses_are_dropped_from_then_on() {
    let server = Server::start(vec![
        response(400, &[], "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        response(422, &[], r#"{"detail":[{"loc":["body","stream_options"],"msg":"Extra inputs are not permitted"}]}"#),
        stream(&answer("Paris"), Then::Close),
    ])
    .await;
    let client = server.client(Api::OpenAi);
    let refused = ["max_tokens", "stream_options"].map(Warning::FieldRefused);
    assert_eq!(ask(&client).await.warnings, refused);
    assert_eq!(ask(&client).await.warnings, []);
    let bodies = server.bodies();
    assert_eq!(bodies.len(), 4);
    assert!(bodies[3]["max_completion_tokens"] == 50 && bodies[3].get("stream_options").is_none());
}

#[tokio::test]
async fn any_other_rejection_is_sent_once() {
    let server = Server::start(vec![response(400, &[], "max_tokens is too large")]).await;
    assert_eq!(kind(&ask(&server.client(Api::OpenAi)).await), Some(ErrorKind::BadRequest));
    assert_eq!(server.bodies().len(), 1);
}

#[tokio::test]
async fn a_model_that_cannot_reason_with_tools_is_told_not_to_reason() {
    let refusal =
        response(400, &[], "Function tools with reasoning_effort are not supported here.");
    let server = Server::start(vec![refusal, stream(&answer("Paris"), Then::Close)]).await;
    let client = server.client(Api::OpenAi);
    let model = Model::new(Api::OpenAi, "gpt-5.6", Some(Effort::High)).unwrap();
    let messages = [Message::User("Go".into())];
    for tools in [&tools()[..], &[]] {
        let request = Request { tools, ..Request::new(&model, &messages, 50) };
        assert_eq!(kind(&client.call(request, pending(), |_| {}).await), None);
    }
    let efforts: Vec<_> =
        server.bodies().iter().map(|body| body["reasoning_effort"].clone()).collect();
    assert_eq!(efforts, ["high", "none", "high"]);
}
