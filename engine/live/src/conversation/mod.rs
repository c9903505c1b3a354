//! One attempt of one agent: its messages, their size, and its calls.

mod canary;
mod checkpoint;
mod compaction;
mod runner;
mod size;
mod structured;
mod tools;
mod transcript;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fanout_core::{CallError, ErrorKind, EventKind, Input, LimitReport, Next};
use fanout_job::Model;
use fanout_job::prompt::Assignment;
use fanout_job::request::input_tokens_in;
use fanout_provider::{Message, TokenCounter, ToolSpec, Turn, Warning};

pub(crate) use self::runner::ConversationRunner;
use self::size::Measured;
use self::structured::Structured;
use crate::toolbox::ToolSession;
use crate::{Call, Executor, Progress, Reply};

/// How long an aborted executor has to hand back what it has.
const ABORT_GRACE: Duration = Duration::from_millis(200);
/// How often inputs are trimmed further after a server says that they do not fit.
const MAX_SHRINKS: u32 = 8;

struct Conversation {
    model: Arc<Model>,
    system: Cow<'static, str>,
    assignment: Assignment,
    messages: Vec<Message>,
    tools: Arc<[ToolSpec]>,
    /// There is none unless its answer must fit a schema.
    structured: Option<Structured>,
    /// Where its tools run, if it has any.
    pub tool_session: Option<ToolSession>,
    /// The output cap that its role asks for.
    max_tokens: u64,
    /// The text of the latest reply that had any, whole or not.
    text: Arc<str>,
    /// Its size up to the latest reply, if the server counted that.
    measured: Option<Measured>,
    /// The count of its first request, with the size that was counted.
    opening: OnceLock<(u64, TokenCounter)>,
    /// How many of the messages the last checkpoint has as they now are.
    saved_messages: usize,
    /// How many inputs are trimmed, until the user has been told.
    unreported_trims: usize,
    shrinks: u32,
    /// The model that the transcript last named, once there has been a call.
    told_model: Option<Arc<str>>,
    /// The context window, from the model's profile or from a refusal that named it.
    window: Option<u64>,
    /// Whether any tool ran, so that the agent may have read or changed files.
    pub used_tools: bool,
    /// Whether the latest reply stopped at a limit, not at its own end.
    pub cut_short: bool,
}

impl Conversation {
    /// Begins with `assignment`, trimmed to leave room for a reply if the model's window is known.
    pub fn new(
        max_tokens: u64,
        model: Arc<Model>,
        system: Cow<'static, str>,
        assignment: Assignment,
        tools: Arc<[ToolSpec]>,
    ) -> Self {
        let window = model.profile.context_window;
        let room = window.map_or(usize::MAX, |window| {
            assignment.room(input_tokens_in(window, max_tokens), model.tokenizer, &system, &tools)
        });
        let (message, unreported_trims) = assignment.write(room);
        Self {
            model,
            system,
            assignment,
            messages: vec![Message::User(message)],
            tools,
            structured: None,
            tool_session: None,
            max_tokens,
            text: Arc::default(),
            saved_messages: 0,
            measured: None,
            opening: OnceLock::new(),
            unreported_trims,
            shrinks: 0,
            told_model: None,
            window,
            used_tools: false,
            cut_short: false,
        }
    }

    /// Sends the conversation, and takes in the reply if it is complete.
    pub async fn call(
        &mut self,
        executor: &dyn Executor,
        max_tokens: u64,
        last_turn: bool,
        progress: &Progress,
    ) -> Input {
        if let trimmed @ 1.. = std::mem::take(&mut self.unreported_trims) {
            progress.warn(format!("{trimmed} of its inputs had to be trimmed to fit the model"));
        }
        let is_out_of_turns = last_turn && self.is_under_way();
        if is_out_of_turns {
            self.announce_last_turn();
        }
        self.transcribe_request(progress);
        let call = Call {
            agent: &progress.key,
            model: &self.model.profile.id,
            system: &self.system,
            messages: &self.messages,
            tools: &self.tools,
            tool_choice: self.tool_choice(last_turn),
            max_tokens: max_tokens.min(self.room_for_reply()),
        };
        let mut reply = tokio::select! {
            biased;
            reply = send(executor, call, progress) => reply,
            never = progress.relay_text() => match never {},
        };
        self.transcribe_reply(&reply, progress);
        // Some servers ignore the ban on tools. What the model said beside them is its answer.
        if is_out_of_turns && self.structured.is_none() && !reply.turn.text().trim().is_empty() {
            reply.turn = Turn::from_text(reply.turn.text());
        }
        let input = self.take_reply(reply, max_tokens, progress);
        if is_out_of_turns && matches!(input, Input::Replied { next: Next::Answer, .. }) {
            self.cut_short = true;
            progress.warn("the answer was cut short by the limit on turns");
        }
        if self.cut_short {
            progress.announce(|agent| EventKind::CutShort { agent });
        }
        input
    }

    fn take_reply(&mut self, reply: Reply, max_tokens: u64, progress: &Progress) -> Input {
        let agent = progress.agent;
        reply.warnings.iter().for_each(|warning| progress.warn(warning.to_string()));
        self.cut_short = reply.warnings.contains(&Warning::CutShort);
        let text = reply.turn.text();
        let has_text = !text.trim().is_empty();
        let billing = reply.billing;
        if has_text {
            self.text = text.into();
        }
        let wants_tools = reply.turn.tool_calls().next().is_some();
        let error = match reply.result {
            Ok(usage) if has_text || wants_tools => {
                progress.first_token(LimitReport::default());
                self.push_reply(reply.turn, reply.usage_is_exact.then_some(usage));
                let plain = if wants_tools { Next::Tools } else { Next::Answer };
                let next = self.next_towards_structure().unwrap_or(plain);
                let generous = TokenCounter::of(&self.text).generous();
                let text_tokens = self.model.likely_at_most(generous);
                return Input::Replied { agent, usage, billing, text_tokens, next };
            }
            Ok(usage) => {
                let detail = Some("the answer is empty".into());
                Box::new(CallError { usage, billing, detail, ..CallError::new(ErrorKind::Cut, 0) })
            }
            Err(error) => error,
        };
        let may_pass = match error.kind {
            ErrorKind::ContextOverflow => {
                self.fit_window(reply.context_window, max_tokens, progress)
            }
            ErrorKind::TooLarge { limit, .. } => {
                self.compact_refused((limit > 0).then_some(limit), progress)
                    || self.shrink_inputs(usize::MAX)
            }
            _ => false,
        };
        Input::CallFailed { agent, error, amended: may_pass.then(|| self.size()) }
    }

    /// Amends a request that overflowed, and says whether it is now any different.
    fn fit_window(&mut self, named: Option<u64>, max_tokens: u64, progress: &Progress) -> bool {
        let cap = max_tokens.min(self.room_for_reply());
        self.window = named.or(self.window);
        if self.compact_refused(self.room_for_input(), progress) {
            return true;
        }
        let room = self.window.map_or(usize::MAX, |window| {
            self.assignment.room(
                input_tokens_in(window, max_tokens),
                self.model.tokenizer,
                &self.system,
                &self.tools,
            )
        });
        let lowers_cap = self.room_for_reply() < cap;
        if lowers_cap && self.assignment.write(room).1 == 0 {
            return true;
        }
        self.shrink_inputs(room)
    }

    /// Trims the inputs by a third, or down to `room` bytes, if they can be made any shorter.
    fn shrink_inputs(&mut self, room: usize) -> bool {
        let Some(Message::User(first)) = self.messages.first_mut() else {
            return false;
        };
        let room = if room < first.len() { room } else { first.len() / 3 * 2 };
        let (shorter, trimmed) = self.assignment.write(room);
        if self.shrinks == MAX_SHRINKS || trimmed == 0 || shorter.len() >= first.len() {
            return false;
        }
        *first = shorter;
        self.shrinks += 1;
        self.unreported_trims = trimmed;
        (self.measured, self.saved_messages) = (None, 0);
        true
    }

    /// Some servers refuse a request whose output cap reaches past the window. As the input's
    /// size is only an estimate, the cap is never lowered below half the window.
    fn room_for_reply(&self) -> u64 {
        self.window
            .map_or(u64::MAX, |window| window.saturating_sub(self.estimate()).max(window / 2))
    }
}

/// Makes a call. Once it is aborted, the executor has only a moment to hand back what it has.
async fn send(executor: &dyn Executor, call: Call<'_>, progress: &Progress) -> Reply {
    let give_up = async {
        progress.aborted().await;
        tokio::time::sleep(ABORT_GRACE).await;
    };
    tokio::select! {
        biased;
        reply = executor.call(call, progress) => reply,
        () = give_up => Reply::failed(CallError::new(ErrorKind::Aborted, 0)),
    }
}
