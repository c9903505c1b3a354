//! An agent's first request. A run sends it, and a forecast measures it.

use fanout_provider::{
    TokenCounter, Tokenizer, ToolSpec, count_input_tokens, estimate_input_tokens,
};

use crate::prompt::BYTES_PER_TOKEN;
use crate::{Assignment, Source};

/// Stands for an output that is not known yet. It is one token in every tokenizer.
const PLACEHOLDER: &str = "the ";

/// The tokens of a first request, less the outputs of its `inputs`. `text` is the count of its
/// system prompt, tools and prompt.
pub fn first_call_tokens(tokenizer: Tokenizer, text: TokenCounter, inputs: &[String]) -> u64 {
    let sources = inputs.iter().map(|id| Source::new(id.as_str(), PLACEHOLDER));
    let assignment = Assignment { inputs: sources.collect(), prompt: String::new() };
    let frames = TokenCounter::of(&assignment.write(usize::MAX).0);
    (text + frames).usual(tokenizer) - inputs.len() as u64
}

/// The most input that leaves room for a reply of `max_tokens` in a context window.
pub fn input_tokens_in(window: u64, max_tokens: u64) -> u64 {
    window - max_tokens.min(window / 2)
}

impl Assignment {
    /// The bytes that it may take in a request of at most `tokens`, beside `system` and `tools`.
    pub fn room(
        &self,
        tokens: u64,
        tokenizer: Tokenizer,
        system: &str,
        tools: &[ToolSpec],
    ) -> usize {
        if self.inputs.is_empty() {
            return usize::MAX;
        }
        let (message, _) = self.write(usize::MAX);
        let preamble_bytes = estimate_input_tokens(system, &[], tools) as usize * BYTES_PER_TOKEN;
        // No tokenizer makes more than one token of a byte, so most requests need no counting.
        if (message.len() + preamble_bytes) as u64 <= tokens {
            return usize::MAX;
        }
        let free = tokens.saturating_sub(count_input_tokens(system, &[], tools).usual(tokenizer));
        let count = |message: &str| TokenCounter::of(message).usual(tokenizer);
        let density = (message.len() as f64 / count(&message) as f64).min(BYTES_PER_TOKEN as f64);
        let bytes = |tokens: u64| (tokens as f64 * density) as usize;
        // The notes on what was trimmed take more tokens than text of their length.
        let excess = count(&self.write(bytes(free)).0).saturating_sub(free);
        bytes(free.saturating_sub(excess))
    }
}
