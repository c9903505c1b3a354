//! One attempt of a simulated agent: its sizes and its luck.
//!
//! Every turn takes the same number of draws from the attempt's own stream, so they depend on the
//! seed, the agent and the turn alone, and every setting of a sweep meets the same workload.

use fanout_core::random::{Stream, key_of, retry_index, stream};
use fanout_core::{AgentSpec, Micros, Usage};
use fanout_gateway::{Luck, PreviousCall, Request};

use crate::{KnownSizes, Rejection, RoleSizes, UnderWay};

/// A canary's tokens: a system prompt and a sentence in, and a word out.
const CANARY_INPUT: u64 = 100;
const CANARY_OUTPUT: u64 = 2;

#[derive(Debug)]
pub(super) struct Conversation {
    draws: Stream,
    seed: u64,
    key: u64,
    attempt: u32,
    turn: u32,
    turns: u64,
    /// How often this turn's call has been admitted and failed. Refusals change no draw.
    failures: u32,
    canaries: u32,
    verdict: f64,
    max_answer: u64,
    pub request: Request,
}

impl Conversation {
    #[inline]
    pub fn begin(
        seed: u64,
        key: u64,
        attempt: u32,
        spec: &AgentSpec,
        sizes: &RoleSizes,
        known: KnownSizes,
        inputs: u64,
    ) -> Self {
        let mut draws = stream(seed, key, const { key_of("work") }, attempt.into());
        // Both are drawn even if they are known, so that later draws stay the same.
        let (turns, preamble) =
            (sizes.turns.count(draws.unit()), sizes.prompt_tokens.count(draws.unit()));
        let turns = if known.is_single_call { 1 } else { turns.max(1) };
        let own = known.first_input.unwrap_or_else(|| {
            let text =
                spec.prompt_tokens.saturating_sub((sizes.prompt_tokens.median() + 0.5) as u64);
            ((text as f64 * sizes.text_scale) as u64).saturating_add(preamble)
        });
        let input = own.saturating_add(inputs).min(known.max_input.unwrap_or(u64::MAX).max(own));
        let verdict = draws.unit();
        let request = Request {
            input,
            // Other agents keep what they share with it from expiring.
            previous: Some(PreviousCall { input: sizes.cached_tokens, ended: Micros::NEVER }),
            ..Request::default()
        };
        let mut conversation = Self {
            draws,
            seed,
            key,
            attempt,
            turn: 0,
            turns,
            failures: 0,
            canaries: 0,
            verdict,
            max_answer: known.max_answer.unwrap_or(u64::MAX),
            request,
        };
        conversation.draw_turn(sizes);
        conversation
    }

    /// Goes on from where a real agent is, for at least one more turn.
    pub fn take_up(&mut self, so_far: UnderWay) {
        self.turn = so_far.turns.saturating_add(1);
        self.request.input = so_far.tokens;
    }

    #[inline]
    fn draw_turn(&mut self, sizes: &RoleSizes) {
        self.turn += 1;
        self.failures = 0;
        let most = if self.is_on_last_turn() { self.max_answer } else { u64::MAX };
        self.request.output = sizes.output_tokens.count(self.draws.unit()).min(most).max(1);
        self.request.luck = Luck::draw(&mut self.draws);
    }

    /// Decides whether the gateway takes against its prompt, which every attempt shares.
    pub fn draw_prompt(&mut self) {
        self.request.prompt_draw = stream(self.seed, self.key, key_of("prompt"), 0).unit();
    }

    /// The request with a trivial prompt. Each canary meets new luck, and changes no other call's.
    pub fn canary(&mut self, max_tokens: u64) -> Request {
        self.canaries += 1;
        let index = retry_index(self.attempt, self.turn, self.canaries);
        let luck = Luck::draw(&mut stream(self.seed, self.key, key_of("canary"), index));
        let input = self.request.input.min(CANARY_INPUT);
        Request { input, max_tokens, output: CANARY_OUTPUT, luck, ..Request::default() }
    }

    #[inline]
    pub fn is_on_last_turn(&self) -> bool {
        u64::from(self.turn) >= self.turns
    }

    pub fn on_failure(&mut self) {
        self.failures += 1;
        let index = retry_index(self.attempt, self.turn, self.failures);
        self.request.luck =
            Luck::draw(&mut stream(self.seed, self.key, const { key_of("retry") }, index));
    }

    #[inline]
    pub fn on_reply(&mut self, now: Micros, usage: Usage) {
        self.request.previous = Some(PreviousCall { input: usage.input, ended: now });
        self.request.input = usage.input.saturating_add(usage.output);
    }

    /// Adds the tools' result to the conversation, and returns how long they take.
    #[inline]
    pub fn use_tools(&mut self, sizes: &RoleSizes) -> Micros {
        let time = sizes.tool_time.time(self.draws.unit());
        self.request.input =
            self.request.input.saturating_add(sizes.tool_tokens.count(self.draws.unit()));
        self.draw_turn(sizes);
        time
    }

    #[inline]
    pub fn is_rejected(&self, chance: Rejection) -> bool {
        self.verdict < if self.attempt == 1 { chance.first } else { chance.rework }
    }
}
