//! Turns the bytes of a successful response into a [`Reply`], with no I/O.

use fanout_core::{Billing, CallError, Doubt, ErrorKind, Usage};
use serde::de::IgnoredAny;

use crate::draft::Draft;
use crate::failure::{self, Complaint};
use crate::sse::{self, MAX_EVENT_BYTES};
use crate::stop::Stop;
use crate::{Api, Block, Effort, Reply, Request, Secrets, TokenCounter, Tokenizer, Turn, Warning};
use crate::{count_input_tokens, wire};

/// The most tokens that a chat template is taken to add to each message.
const MESSAGE_TOKENS: u64 = 8;

/// What a body has turned out to be. Servers mislabel both, so its first byte decides.
enum Body {
    Unknown,
    Events(sse::Parser),
    Whole(Vec<u8>),
}

/// Reads one reply, streamed or whole. The result does not depend on how the bytes are chunked.
///
/// A reply is complete once its end marker has come: the stop reason, or the stream's last event.
/// Nothing less is a success.
pub struct Decoder<'a> {
    request: Request<'a>,
    secrets: Secrets,
    body: Body,
    draft: Draft,
}

impl<'a> Decoder<'a> {
    /// A decoder for the reply to `request`, which masks `secrets` in all that it gives.
    pub fn new(request: Request<'a>, secrets: &Secrets) -> Self {
        let draft = Draft::new(&request, secrets);
        Self { request, secrets: secrets.clone(), body: Body::Unknown, draft }
    }

    /// Takes the next bytes of the body.
    pub fn feed(&mut self, mut bytes: &[u8]) {
        if let Body::Unknown = self.body {
            bytes = bytes.trim_ascii_start();
            self.body = match bytes.first() {
                None => return,
                Some(b'{') => Body::Whole(Vec::new()),
                Some(_) => Body::Events(sse::Parser::default()),
            };
        }
        let is_overfull = match &mut self.body {
            Body::Unknown => false,
            Body::Events(parser) => {
                parser.feed(bytes, |event| read_event(&self.request, event, &mut self.draft));
                parser.is_overfull()
            }
            Body::Whole(whole) => {
                whole.extend_from_slice(bytes);
                whole.len() > MAX_EVENT_BYTES
            }
        };
        if is_overfull {
            self.draft.broken.get_or_insert("an event is longer than 16 MiB".into());
        }
    }

    /// The reply, given that the body has ended.
    pub fn finish(mut self) -> Reply {
        self.end_body();
        self.into_reply(ErrorKind::Cut, "the stream ended before its end marker")
    }

    /// Reads what only the body's end completes.
    pub(crate) fn end_body(&mut self) {
        match std::mem::replace(&mut self.body, Body::Unknown) {
            Body::Unknown => {}
            Body::Events(mut parser) => {
                // A last event that does not parse was cut off; the lack of an end marker says so.
                parser.finish(|event| {
                    if !event.data.starts_with(b"{")
                        || serde_json::from_slice::<IgnoredAny>(event.data).is_ok()
                    {
                        read_event(&self.request, event, &mut self.draft);
                    }
                });
            }
            Body::Whole(whole) => {
                read_event(&self.request, sse::Event { name: b"", data: &whole }, &mut self.draft);
                if !self.draft.is_over()
                    && (self.draft.has_calls() || !self.draft.final_text.is_empty())
                {
                    self.draft.close();
                }
            }
        }
        self.draft.settle_text();
    }

    pub(crate) fn draft(&mut self) -> &mut Draft {
        &mut self.draft
    }

    /// The reply as it stands. If its end marker has not come, it fails as `kind`, for `cause`.
    pub(crate) fn into_reply(mut self, kind: ErrorKind, cause: &str) -> Reply {
        self.draft.settle_text();
        let (usage, usage_is_exact, mut warnings) = self.usage();
        let (error, context_window) = self.fault(kind, cause).unzip();
        let billing = self.billing(usage, error.as_ref());
        let was_cut = self.draft.stop == Some(Stop::OutputLimit);
        if let Some(Stop::Unknown(reason)) = &self.draft.stop {
            warnings.push(Warning::UnknownStop(failure::one_line(reason, &self.secrets)));
        }
        let mut turn = self.draft.into_turn(&self.request);
        let result = match error.or_else(|| lack_of_answer(&turn, was_cut)) {
            None => Ok(usage),
            Some(error) => Err(Box::new(CallError { usage, billing, ..error })),
        };
        if result.is_err() {
            turn.blocks.retain(|block| matches!(block, Block::Text(_)));
        } else if was_cut {
            warnings.push(Warning::CutShort);
        }
        let context_window = context_window.flatten();
        Reply { turn, result, billing, usage_is_exact, context_window, warnings }
    }

    /// Why the reply cannot be used whatever it holds, with any context window that was named.
    fn fault(&self, kind: ErrorKind, cause: &str) -> Option<(CallError, Option<u64>)> {
        if let Some(event) = &self.draft.error {
            let complaint = Complaint::in_stream(event, self.request);
            return Some((complaint.to_error(&self.secrets), complaint.context_window()));
        }
        let (kind, cause) = match (&self.draft.broken, &self.draft.stop) {
            _ if self.draft.has_overrun => {
                (ErrorKind::Overrun, "more than twice the tokens asked for")
            }
            (Some(cause), _) => (ErrorKind::Cut, cause.as_str()),
            (None, None) => (kind, cause),
            (None, Some(Stop::Refusal)) => (ErrorKind::Declined, "refusal"),
            (None, Some(Stop::ContentFilter)) => {
                (ErrorKind::Declined, "stopped by a content filter")
            }
            (None, Some(Stop::Aborted(reason))) => {
                (ErrorKind::Server, &*format!("the server gave up part-way ({reason})"))
            }
            (None, Some(Stop::Finished | Stop::Unknown(_) | Stop::OutputLimit)) => return None,
        };
        Some((failure::plain(kind, cause, &self.secrets), None))
    }

    /// The server's counts, with estimates for those that it did not give.
    fn usage(&self) -> (Usage, bool, Vec<Warning>) {
        let (counts, limit) = (self.draft.counts, self.request.max_tokens);
        let counted = counts.fresh + counts.cache_read + counts.cache_write;
        let tokenizer = Tokenizer::of(&self.request.model.name);
        let sent = self.request.estimated_input_tokens();
        let guess = match self.draft.estimated_output_tokens() {
            guess if is_overrun(guess, limit) => guess,
            _ => self.draft.output_tokens.usual(tokenizer).min(limit),
        };
        let output = match (counts.output, &self.draft.stop) {
            (0, _) | (_, None) => guess.max(counts.output),
            (output, Some(_)) => output,
        };
        let usage = Usage {
            input: if counted > 0 || self.was_turned_away() {
                counted
            } else {
                self.input().usual(tokenizer)
            },
            cached: counts.cache_read,
            cache_write: counts.cache_write,
            output,
        };
        let mut warnings = Vec::new();
        // The estimate is never out by half on a prompt of any length.
        let dropped = counted > 0 && sent > 1000 && counted < sent / 2;
        warnings.extend(dropped.then_some(Warning::InputDropped { sent, counted }));
        warnings.extend((output > limit).then_some(Warning::OutputLimitIgnored { limit, output }));
        (usage, counted > 0 && counts.output == output && !dropped, warnings)
    }

    /// What the call may be billed for, beyond `usage`.
    fn billing(&self, usage: Usage, error: Option<&CallError>) -> Billing {
        let (counts, limit) = (self.draft.counts, self.request.max_tokens);
        let has_input = counts.fresh + counts.cache_read + counts.cache_write > 0;
        let input = || match has_input {
            true => usage.input,
            false => {
                let messages = self.request.messages.len() as u64 + 1;
                self.input().generous() + MESSAGE_TOKENS * messages
            }
        };
        let up_to = |output: u64| {
            Doubt::UpTo(Usage { input: input(), output: output.max(usage.output), ..usage })
        };
        let may_think = self.request.model.effort.map_or_else(
            || self.request.model.info.is_some_and(|info| !info.efforts.is_empty()),
            |effort| effort != Effort::Off,
        );
        let doubt = match (&self.draft.stop, counts.output) {
            _ if self.was_turned_away() => error.map_or(Doubt::None, |error| error.billing.doubt),
            // The server may have gone on without us.
            (None, _) if has_input => up_to(limit),
            (None, _) => Doubt::WorstCase,
            // Hidden reasoning is billed too, and only the cap bounds it.
            (Some(_), 0) if may_think => up_to(limit),
            (Some(_), 0) => up_to(self.draft.output_tokens.generous().min(limit)),
            (Some(_), _) if has_input => Doubt::None,
            (Some(_), output) => up_to(output),
        };
        Billing { reported_cost: counts.cost.filter(|_| self.draft.stop.is_some()), doubt }
    }

    fn was_turned_away(&self) -> bool {
        self.draft.error.is_some() && self.draft.output_bytes == 0 && !self.draft.has_thought
    }

    fn input(&self) -> TokenCounter {
        count_input_tokens(self.request.system, self.request.messages, self.request.tools)
    }
}

fn read_event(request: &Request<'_>, event: sse::Event<'_>, draft: &mut Draft) {
    if draft.is_over() {
        return;
    }
    let name = std::str::from_utf8(event.name).unwrap_or_default();
    let data = String::from_utf8_lossy(event.data);
    let mended = |_| serde_json::from_str(&draft.surrogates.mend(&data));
    match serde_json::from_str(&data).or_else(mended) {
        Ok(value) => wire::decode(request.model.api, name, &value, draft),
        Err(_) if name == "error" => draft.error = Some(data.into()),
        Err(_) if data == "[DONE]" && request.model.api == Api::OpenAi => draft.close(),
        Err(error) if data.starts_with('{') => {
            draft.broken = Some(format!("an event is not valid JSON: {error}"));
        }
        // A keep-alive word.
        Err(_) => {}
    }
    // Reading goes on, so that all that has already arrived is billed.
    draft.has_overrun |=
        draft.stop.is_none() && is_overrun(draft.estimated_output_tokens(), request.max_tokens);
}

/// Whether an estimate is so far past the limit that the real count must be past it too.
fn is_overrun(estimate: u64, limit: u64) -> bool {
    estimate > limit.saturating_mul(2).saturating_add(64)
}

/// Why a reply that ended properly is still of no use.
fn lack_of_answer(turn: &Turn, was_cut: bool) -> Option<CallError> {
    let has_calls = turn.tool_calls().next().is_some();
    let has_text = || !turn.text().trim().is_empty();
    let (kind, cause) = match (was_cut, has_calls) {
        (true, true) if turn.tool_calls().all(|call| call.arguments.is_err()) => {
            (ErrorKind::Truncated, "the reply ended inside a tool call")
        }
        (true, false) if !has_text() => {
            (ErrorKind::Truncated, "the limit was spent before any answer")
        }
        (false, false) if !has_text() => (ErrorKind::Cut, "the answer was empty"),
        _ => return None,
    };
    Some(failure::plain(kind, cause, &Secrets::default()))
}
