//! Makes one call over HTTP, and keeps its timers.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use fanout_clock::{Instant, sleep_until};
use fanout_core::{CallError, ErrorKind, LimitReport};
use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::{Response, Url};

use crate::OutputLimitField::{MaxCompletionTokens, MaxTokens};
use crate::endpoint::root_cause;
use crate::failure::{self, Complaint};
use crate::headers::Headers;
use crate::wire::{self, Dialect};
use crate::{Api, ApiKey, Decoder, Endpoint, Model, OutputLimitField, Progress, Reply, Request};
use crate::{Secrets, SetupError, Warning};

/// The most of an error's body that is read.
const MAX_ERROR_BYTES: usize = 64 << 10;

/// How long to wait for the usage after the stop reason, or for an error's body after its status.
const TRAILER_WAIT: Duration = Duration::from_secs(5);

/// How long to wait for the body's end after the last event, which lets the connection be reused.
const CLOSE_WAIT: Duration = Duration::from_millis(50);

/// An error that takes this long may have come after the model began its work.
const LATE_ERROR: Duration = Duration::from_millis(500);

/// Far enough off to mean never, and near enough to add to any instant.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);

/// Calls to one server. Clones share their connections and what they have learned of it.
#[derive(Clone, Debug)]
pub struct Client(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    http: reqwest::Client,
    url: Url,
    api: Api,
    key: Option<ApiKey>,
    is_provider: bool,
    secrets: Secrets,
    stall_timeout: Duration,
    output_limit_field: Option<OutputLimitField>,
    /// By model.
    dialects: Mutex<HashMap<String, Dialect>>,
    /// The unknown finish reasons that have been warned of.
    unknown_stops: Mutex<HashSet<String>>,
    /// How many calls have begun.
    calls: AtomicU64,
    /// Each call holds a clone for as long as it lasts.
    in_flight: Arc<()>,
}

/// Why waiting stopped early.
type Interruption = (ErrorKind, String);

type Cancel<'a> = Pin<&'a mut (dyn Future<Output = ()> + Send)>;

impl Client {
    /// Checks the endpoint's settings. Nothing is sent.
    pub fn new(endpoint: Endpoint) -> Result<Self, SetupError> {
        let url = endpoint.url()?;
        Ok(Self(Arc::new(Shared {
            http: endpoint.http_client(&url)?,
            is_provider: endpoint.is_provider(&url),
            url,
            api: endpoint.api,
            key: endpoint.key.clone(),
            secrets: endpoint.secrets.with(endpoint.key.as_ref()),
            stall_timeout: endpoint.stall_timeout.min(LONGEST_TIMEOUT),
            output_limit_field: endpoint.output_limit_field,
            dialects: Mutex::default(),
            unknown_stops: Mutex::default(),
            calls: AtomicU64::new(0),
            in_flight: Arc::default(),
        })))
    }

    /// What rate limits belong to: the server, whatever its format, and the key.
    pub fn account(&self) -> impl Hash {
        let Shared { url, api, key, .. } = &*self.0;
        (url.origin(), url.path().strip_suffix(wire::path(*api)), key)
    }

    /// Sends `request`, whose model must be of the endpoint's format, and reads the reply.
    ///
    /// When `cancel` completes, the call stops at once and fails as [`ErrorKind::Aborted`], with
    /// its text and usage so far. A server that rejects an optional field is asked again without
    /// it, here and from then on; no other call is repeated.
    pub async fn call(
        &self,
        mut request: Request<'_>,
        cancel: impl Future<Output = ()> + Send,
        mut on_progress: impl FnMut(Progress<'_>),
    ) -> Reply {
        let (shared, mut cancel) = (&*self.0, pin!(cancel));
        let most = request.model.info.map_or(u64::MAX, |info| info.max_output_tokens);
        request.max_tokens = request.max_tokens.clamp(1, most);
        let (number, in_flight) =
            (shared.calls.fetch_add(1, Relaxed) + 1, shared.in_flight.clone());
        let began_alone = Arc::strong_count(&in_flight) == 2;
        let mut dialect = shared.dialect(request.model);
        let mut warnings = Vec::new();
        let mut reply = loop {
            let reply = shared.exchange(request, dialect, cancel.as_mut(), &mut on_progress).await;
            let Some((plainer, field)) = refused_field(&reply, dialect, &request) else {
                break reply;
            };
            dialect = plainer;
            warnings.push(Warning::FieldRefused(field));
        };
        // A field is only known to be at fault once a call without it has worked.
        if reply.result.is_ok() && !warnings.is_empty() {
            shared.learn(request.model, dialect);
            reply.warnings.append(&mut warnings);
        }
        reply.warnings.retain(|warning| match warning {
            Warning::UnknownStop(reason) => shared.unknown_stops.lock().insert(reason.clone()),
            _ => true,
        });
        let ignores_limit = |it: &Warning| matches!(it, Warning::OutputLimitIgnored { .. });
        if reply.warnings.iter().any(ignores_limit)
            && let Some(other) = dialect.with_other_limit_field()
        {
            shared.learn(request.model, other);
        }
        let was_alone = began_alone && shared.calls.load(Relaxed) == number;
        if !shared.is_provider && !was_alone {
            blame_company(&mut reply, &request);
        }
        reply
    }
}

impl Shared {
    fn dialect(&self, model: &Model) -> Dialect {
        self.dialects.lock().get(&model.name).copied().unwrap_or_else(|| {
            let is_openai =
                self.is_provider || model.info.is_some_and(|info| info.name.starts_with("gpt-"));
            let usual = if is_openai { MaxCompletionTokens } else { MaxTokens };
            Dialect::new(self.output_limit_field.unwrap_or(usual))
        })
    }

    fn learn(&self, model: &Model, dialect: Dialect) {
        self.dialects.lock().insert(model.name.clone(), dialect);
    }

    async fn exchange(
        &self,
        request: Request<'_>,
        dialect: Dialect,
        mut cancel: Cancel<'_>,
        on_progress: &mut impl FnMut(Progress<'_>),
    ) -> Reply {
        let body = wire::encode(&request, dialect).to_string();
        let sent = Timestamp::now();
        let sending = self.http.post(self.url.clone()).body(body).send();
        let deadline = Instant::now() + self.stall_timeout;
        let response = match self.wait(sending, deadline, cancel.as_mut()).await {
            Ok(response) => response,
            // The server may well be at work on a call that was abandoned, so its input is billed.
            Err((kind @ (ErrorKind::Silent | ErrorKind::Aborted), cause)) => {
                return Decoder::new(request, &self.secrets).into_reply(kind, &cause);
            }
            Err((kind, cause)) => {
                return Reply::failed(failure::plain(kind, &cause, &self.secrets));
            }
        };
        if !response.status().is_success() {
            return self.read_refusal(request, response, sent, cancel).await;
        }
        let headers = Headers::new(response.headers(), sent, Timestamp::now());
        let is_page = headers.get("content-type").is_some_and(|kind| kind.starts_with("text/html"));
        let mut reporter =
            Reporter { limits: Some(headers.limits()), told_thinking: false, on_progress };
        let mut decoder = Decoder::new(request, &self.secrets);
        let (kind, cause) = self.read_body(response, &mut decoder, &mut reporter, cancel).await;
        decoder.draft().settle_text();
        reporter.report(&mut decoder);
        if is_page && reporter.limits.is_some() {
            let cause = format!("{} answers with a web page; check the base URL", self.place());
            return Reply::failed(failure::plain(ErrorKind::Fatal, &cause, &self.secrets));
        }
        decoder.into_reply(kind, &cause)
    }

    /// Feeds the body to `decoder`. Returns what went wrong if it turns out to be incomplete.
    async fn read_body(
        &self,
        mut response: Response,
        decoder: &mut Decoder<'_>,
        reporter: &mut Reporter<'_, impl FnMut(Progress<'_>)>,
        mut cancel: Cancel<'_>,
    ) -> Interruption {
        let mut last_output = Instant::now();
        while !decoder.draft().is_over() && !decoder.draft().has_overrun {
            let deadline = match decoder.draft().stop {
                None => {
                    (Instant::now() + self.stall_timeout).min(last_output + self.stall_timeout * 2)
                }
                Some(_) => last_output + TRAILER_WAIT.min(self.stall_timeout),
            };
            let before = decoder.draft().extent();
            match self.wait(response.chunk(), deadline, cancel.as_mut()).await {
                Ok(Some(bytes)) => decoder.feed(&bytes),
                Ok(None) => {
                    decoder.end_body();
                    break;
                }
                Err(interruption) => return interruption,
            }
            if decoder.draft().extent() != before {
                last_output = Instant::now();
            }
            reporter.report(decoder);
        }
        if decoder.draft().closed {
            let _ = self.wait(response.chunk(), Instant::now() + CLOSE_WAIT, cancel).await;
        }
        (ErrorKind::Cut, "the stream ended before its end marker".into())
    }

    async fn read_refusal(
        &self,
        request: Request<'_>,
        mut response: Response,
        sent: Timestamp,
        mut cancel: Cancel<'_>,
    ) -> Reply {
        let (received, deadline) = (Timestamp::now(), Instant::now() + TRAILER_WAIT);
        let mut body = Vec::new();
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Some(bytes)) = self.wait(response.chunk(), deadline, cancel.as_mut()).await
        {
            body.extend_from_slice(&bytes);
        }
        let (status, headers) =
            (response.status().as_u16(), Headers::new(response.headers(), sent, received));
        let mut complaint =
            Complaint::in_response(status, &headers, &String::from_utf8_lossy(&body), request);
        complaint.is_late = received.duration_since(sent).unsigned_abs() >= LATE_ERROR;
        if matches!(status, 300..400 | 404 | 405) {
            complaint.add_place(&self.place());
        }
        let error = CallError { limits: headers.limits(), ..complaint.to_error(&self.secrets) };
        Reply { context_window: complaint.context_window(), ..Reply::failed(error) }
    }

    /// Waits for one step of the exchange, until `deadline` or cancellation.
    async fn wait<T>(
        &self,
        step: impl Future<Output = reqwest::Result<T>>,
        deadline: Instant,
        cancel: Cancel<'_>,
    ) -> Result<T, Interruption> {
        let silent = || (ErrorKind::Silent, format!("nothing new for {:?}", self.stall_timeout));
        // A stream of keep-alives that is always ready would otherwise outrun the timer.
        if deadline <= Instant::now() {
            return Err(silent());
        }
        tokio::select! {
            biased;
            () = cancel => Err((ErrorKind::Aborted, String::new())),
            result = step => result.map_err(|error| match root_cause(&error) {
                cause if error.is_connect() => (ErrorKind::Unreachable, format!("{}: {cause}", self.place())),
                cause => (ErrorKind::Cut, cause),
            }),
            () = sleep_until(deadline) => Err(silent()),
        }
    }

    /// The URL without its password and query, which may hold secrets.
    fn place(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }
}

/// Passes on what is new in a reply.
struct Reporter<'a, F> {
    /// The limits, until the first token has been reported with them.
    limits: Option<LimitReport>,
    told_thinking: bool,
    on_progress: &'a mut F,
}

impl<F: FnMut(Progress<'_>)> Reporter<'_, F> {
    fn report(&mut self, decoder: &mut Decoder<'_>) {
        let draft = decoder.draft();
        let has_begun = draft.output_bytes > 0 || draft.has_thought || draft.stop.is_some();
        if let Some(limits) = self.limits.take_if(|_| has_begun) {
            (self.on_progress)(Progress::FirstToken(limits));
        }
        if draft.has_thought && !std::mem::replace(&mut self.told_thinking, true) {
            (self.on_progress)(Progress::Thinking);
        }
        if !draft.unreported.is_empty() {
            (self.on_progress)(Progress::Text(&draft.unreported));
            draft.unreported.clear();
        }
    }
}

fn refused_field(
    reply: &Reply,
    dialect: Dialect,
    request: &Request<'_>,
) -> Option<(Dialect, &'static str)> {
    let error = reply.result.as_ref().err()?;
    let was_rejected = error.kind == ErrorKind::BadRequest && matches!(error.status, 400 | 422);
    dialect.without(error.detail.as_deref().filter(|_| was_rejected)?, request)
}

/// Local servers share one context among their calls, so an overflow in company may not be this
/// call's fault, unless it is too large for the window that the server names.
fn blame_company(reply: &mut Reply, request: &Request<'_>) {
    let Err(error) = &mut reply.result else {
        return;
    };
    let fits_alone = |window| request.estimated_input_tokens() * 2 <= window;
    if error.kind == ErrorKind::ContextOverflow && reply.context_window.is_none_or(fits_alone) {
        error.kind = ErrorKind::Crowded;
    }
}
