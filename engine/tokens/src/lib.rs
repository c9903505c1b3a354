//! Estimates how many tokens a model makes of a text, without its vocabulary.
//!
//! Runs, forecasts and the simulated gateway all count with this crate, so they agree.
//!
//! ```
//! use fanout_tokens::{TokenCounter, Tokenizer};
//!
//! let text = TokenCounter::of("Summarise the attached report.");
//! assert!(text.usual(Tokenizer::of("gpt-5")) < text.usual(Tokenizer::of("sonnet")));
//! ```

mod class;
mod counter;
mod tokenizer;

pub use counter::TokenCounter;
pub use tokenizer::Tokenizer;
