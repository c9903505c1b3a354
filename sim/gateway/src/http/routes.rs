//! Answers one HTTP request.

use std::io;
use std::sync::Arc;

use fanout_core::{CallError, ErrorKind, Micros, Usage};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Method, Request, StatusCode};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::body::{Body, Streaming};
use super::prompt::Prompt;
use super::reply::Reply;
use super::state::{AdmittedCall, Shared};
use super::{Format, limits, refusal};
use crate::Ending;

/// Anthropic's limit on a request.
const MAX_BODY_BYTES: usize = 32 << 20;

pub(super) type Response = hyper::Response<Body>;

pub(super) async fn respond(
    shared: Arc<Shared>,
    request: Request<Incoming>,
) -> io::Result<Response> {
    let path = request.uri().path().trim_end_matches('/');
    let format = match (request.method(), path.trim_start_matches("/v1")) {
        (&Method::POST, "/messages") => Format::Anthropic,
        (&Method::POST, "/chat/completions") => Format::Chat,
        (&Method::POST, "/responses") => Format::Responses,
        (&Method::GET, "" | "/health") => return Ok(json_response(&json!({"status": "ok"}))),
        (&Method::GET, "/models") => return Ok(json_response(&models(&shared))),
        (&Method::GET, "/ledger") => return Ok(json_response(&ledger(&shared))),
        _ => {
            let message = "POST to /v1/messages, /v1/chat/completions or /v1/responses";
            return Ok(refusal::invalid(Format::Chat, StatusCode::NOT_FOUND, message));
        }
    };
    let Ok(body) = Limited::new(request.into_body(), MAX_BODY_BYTES).collect().await else {
        return Ok(refusal::invalid(
            format,
            StatusCode::PAYLOAD_TOO_LARGE,
            "the request is larger than 32 MiB",
        ));
    };
    match Prompt::read(format, &body.to_bytes()) {
        Ok(prompt) => call(&shared, prompt).await,
        Err(message) => Ok(refusal::invalid(format, StatusCode::BAD_REQUEST, &message)),
    }
}

/// An error drops the connection.
async fn call(shared: &Arc<Shared>, prompt: Prompt) -> io::Result<Response> {
    let (arrived, config) = (Timestamp::now(), shared.config(shared.lane_of(&prompt.model)));
    let (mut response, report) = match shared.admit(&prompt) {
        Ok(call) => {
            let report = call.admission.limits;
            (serve(shared, call, prompt, arrived).await, report)
        }
        Err(refused) => {
            pause(refused.after).await;
            if refused.error.kind == ErrorKind::Cut {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            (refusal::refuse(&prompt, config, &refused.error, refused.limit), refused.error.limits)
        }
    };
    limits::write(response.headers_mut(), config.headers, &report, arrived);
    Ok(response)
}

async fn serve(
    shared: &Shared,
    mut call: AdmittedCall,
    prompt: Prompt,
    arrived: Timestamp,
) -> Response {
    call.wait_for_place().await;
    let admission = call.admission;
    let first_byte = if prompt.streams { admission.first_token } else { admission.duration };
    pause(first_byte - call.served()).await;
    if admission.ending == Ending::ServerError {
        let error = CallError::new(ErrorKind::Server, 500);
        return refusal::refuse(
            &prompt,
            shared.config(shared.lane_of(&prompt.model)),
            &error,
            None,
        );
    }
    let streams = prompt.streams;
    let reply = Reply::new(prompt, &call, arrived, shared.setup.tool_arguments);
    match (streams, admission.ending) {
        (true, _) => with_type(Streaming::events(call, reply), "text/event-stream"),
        (false, Ending::Hang) => std::future::pending().await,
        (false, Ending::Cut) => with_type(Streaming::first_half(reply.whole()), "application/json"),
        (false, _) => {
            pause(call.relay()).await;
            with_type(reply.whole().into(), "application/json")
        }
    }
}

/// Waits, but not for the timer's next tick if there is no need.
async fn pause(time: Micros) {
    if time > Micros::ZERO {
        tokio::time::sleep(time.into()).await;
    }
}

fn models(shared: &Shared) -> Value {
    let names = shared.setup.models.iter().map(|(name, _)| name.as_str()).chain(["simulated"]);
    let models = names
        .map(|name| json!({"id": name, "object": "model", "created": 0, "owned_by": "fanout"}));
    json!({"object": "list", "data": models.collect::<Value>()})
}

fn ledger(shared: &Shared) -> Value {
    let (mut admitted, mut refused, mut peak, mut usage) = (0, 0, 0, Usage::default());
    for ledger in shared.ledgers() {
        admitted += ledger.admitted;
        refused += ledger.refused;
        peak = ledger.peak_in_flight.max(peak);
        usage += ledger.usage;
    }
    json!({"admitted": admitted, "refused": refused, "peakInFlight": peak, "usage": usage})
}

pub(super) fn json_response(value: &Value) -> Response {
    with_type(value.to_string().into(), "application/json")
}

fn with_type(body: Body, content_type: &'static str) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
