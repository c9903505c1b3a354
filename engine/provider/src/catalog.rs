//! Prices, context windows and efforts of common models.
//!
//! The figures are the providers' list prices on 2027-01-02, as collected by LiteLLM (MIT licence).

use fanout_core::{LongContext, Price, Usd};

use crate::Effort::{self, High, Low, Max, Medium, Minimal, Off, XHigh};

/// What is known about a model without asking its server.
#[derive(Debug, PartialEq)]
pub struct ModelInfo {
    /// The provider's name for it.
    pub name: &'static str,
    /// Its list price.
    pub price: Price,
    /// The most input tokens in one call.
    pub context_window: u64,
    /// The most output tokens in one call.
    pub max_output_tokens: u64,
    /// The efforts it takes, least first; none if it does not reason.
    pub efforts: &'static [Effort],
    pub(crate) thinks_by_budget: bool,
    pub(crate) can_force_tools: bool,
}

impl ModelInfo {
    /// Every model in the table, newest first within a family.
    pub fn all() -> &'static [Self] {
        MODELS
    }

    /// The model with exactly this name, apart from a router's prefix, a date and letter case.
    ///
    /// A look-alike is not guessed at: it may cost many times as much.
    pub fn of(name: &str) -> Option<&'static Self> {
        let name = undated(name.rsplit('/').next()?).replace('.', "-");
        MODELS.iter().find(|info| info.name.replace('.', "-").eq_ignore_ascii_case(&name))
    }

    /// The newest model of the family `sonnet`, `haiku`, `opus` or `fable`.
    pub fn aliased(alias: &str) -> Option<&'static Self> {
        let family = format!("claude-{}-", alias.to_ascii_lowercase());
        let is_word = alias.bytes().all(|byte| byte.is_ascii_alphabetic());
        MODELS.iter().find(|info| is_word && info.name.starts_with(&family))
    }

    /// The model that a script's loose `pattern` means: by name, or else the newest that contains it.
    pub fn matching(pattern: &str) -> Option<&'static Self> {
        let part = pattern.to_ascii_lowercase();
        Self::of(pattern)
            .or_else(|| MODELS.iter().find(|info| !part.is_empty() && info.name.contains(&part)))
    }

    const fn long(mut self, above: u64, input_percent: u64, output_percent: u64) -> Self {
        self.price.long_context = Some(LongContext { above, input_percent, output_percent });
        self
    }

    const fn unforced(mut self) -> Self {
        self.can_force_tools = false;
        self
    }

    const fn by_budget(mut self) -> Self {
        self.thinks_by_budget = true;
        self
    }
}

/// `name` without a final `-20250929` or `-2025-09-29`.
fn undated(name: &str) -> &str {
    let Some((stem, date)) = name.rsplit_once("-20") else {
        return name;
    };
    let digits = date.bytes().filter(u8::is_ascii_digit).count();
    if digits == 6 && digits + date.matches('-').count() == date.len() { stem } else { name }
}

/// A row. Prices are dollars per million tokens: input, output, cache read and cache write.
const fn model(
    name: &'static str,
    [input, output, cached, cache_write]: [f64; 4],
    [context_window, max_output_tokens]: [u64; 2],
    efforts: &'static [Effort],
) -> ModelInfo {
    let price = Price {
        input: Usd::per_million(input),
        cached: Usd::per_million(cached),
        cache_write: Usd::per_million(cache_write),
        output: Usd::per_million(output),
        long_context: None,
    };
    ModelInfo {
        name,
        price,
        context_window,
        max_output_tokens,
        efforts,
        thinks_by_budget: false,
        can_force_tools: true,
    }
}

const OFF_TO_MAX: &[Effort] = &[Off, Low, Medium, High, XHigh, Max];
const OFF_TO_XHIGH: &[Effort] = &[Off, Low, Medium, High, XHigh];
const OFF_TO_HIGH: &[Effort] = &[Off, Low, Medium, High];
const NO_XHIGH: &[Effort] = &[Off, Low, Medium, High, Max];
const LOW_TO_MAX: &[Effort] = &[Low, Medium, High, XHigh, Max];
const LOW_TO_HIGH: &[Effort] = &[Low, Medium, High];
const MINIMAL_TO_HIGH: &[Effort] = &[Minimal, Low, Medium, High];
const BUDGETS: &[Effort] = &[Off, Minimal, Low, Medium, High];

const CLAUDE: [u64; 2] = [1_000_000, 128_000];
const OLDER_CLAUDE: [u64; 2] = [200_000, 64_000];
const GPT: [u64; 2] = [922_000, 128_000];
const OLDER_GPT: [u64; 2] = [272_000, 128_000];
const GEMINI: [u64; 2] = [1_048_576, 65_536];

#[rustfmt::skip]
static MODELS: &[ModelInfo] = &[
    model("claude-fable-5-2",      [8.0,  40.0, 0.2,   10.0],  CLAUDE, LOW_TO_MAX).unforced(),
    model("claude-fable-5-1",      [10.0, 50.0, 0.25,  12.5],  CLAUDE, LOW_TO_MAX).unforced(),
    model("claude-fable-5",        [10.0, 50.0, 1.0,   12.5],  CLAUDE, LOW_TO_MAX),
    model("claude-opus-5-5",       [4.0,  20.0, 0.2,   5.0],   CLAUDE, LOW_TO_MAX).unforced(),
    model("claude-opus-5",         [5.0,  25.0, 0.5,   6.25],  CLAUDE, OFF_TO_MAX),
    model("claude-opus-4-8",       [5.0,  25.0, 0.5,   6.25],  CLAUDE, OFF_TO_MAX),
    model("claude-opus-4-7",       [5.0,  25.0, 0.5,   6.25],  CLAUDE, OFF_TO_MAX),
    model("claude-opus-4-6",       [5.0,  25.0, 0.5,   6.25],  CLAUDE, NO_XHIGH),
    model("claude-opus-4-5",       [5.0,  25.0, 0.5,   6.25],  OLDER_CLAUDE, BUDGETS).by_budget(),
    // Only the input and output prices of 5.6 are confirmed; the rest follow the usual ratios and 5.5.
    model("claude-sonnet-5-6",     [2.0,  10.0, 0.2,   2.5],   CLAUDE, LOW_TO_MAX).unforced(),
    model("claude-sonnet-5-5",     [2.0,  10.0, 0.1,   2.5],   CLAUDE, LOW_TO_MAX).unforced(),
    model("claude-sonnet-5",       [2.0,  10.0, 0.2,   2.5],   CLAUDE, OFF_TO_MAX),
    model("claude-sonnet-4-6",     [3.0,  15.0, 0.3,   3.75],  CLAUDE, NO_XHIGH),
    model("claude-sonnet-4-5",     [3.0,  15.0, 0.3,   3.75],  OLDER_CLAUDE, BUDGETS).by_budget(),
    model("claude-haiku-5-5",      [0.1,  0.5,  0.01,  0.125], CLAUDE, OFF_TO_MAX).long(100_000, 500, 500),
    model("claude-haiku-4-5",      [1.0,  5.0,  0.1,   1.25],  OLDER_CLAUDE, BUDGETS).by_budget(),

    model("gpt-6.3-astra",         [8.0,  40.0, 0.4,   10.0],  GPT, LOW_TO_MAX).long(272_000, 200, 150),
    model("gpt-6.2-astra",         [8.0,  40.0, 0.4,   10.0],  GPT, LOW_TO_MAX).long(272_000, 200, 150),
    model("gpt-6.2-sol",           [2.0,  10.0, 0.1,   2.5],   GPT, LOW_TO_MAX).long(272_000, 200, 150),
    model("gpt-6.1-sol",           [2.0,  10.0, 0.1,   2.5],   GPT, LOW_TO_MAX).long(272_000, 200, 150),
    model("gpt-6.1-terra",         [1.0,  5.0,  0.05,  1.25],  GPT, OFF_TO_MAX).long(272_000, 200, 150),
    model("gpt-6-astra",           [10.0, 50.0, 1.0,   12.5],  GPT, LOW_TO_MAX).long(272_000, 200, 150),
    model("gpt-6-sol",             [2.0,  10.0, 0.2,   2.5],   GPT, OFF_TO_MAX).long(272_000, 200, 150),
    model("gpt-6-luna",            [0.1,  0.5,  0.01,  0.125], GPT, OFF_TO_MAX).long(272_000, 200, 150),
    model("gpt-5.6",               [5.0,  30.0, 0.5,   6.25],  GPT, OFF_TO_XHIGH).long(272_000, 200, 150),
    model("gpt-5.6-sol",           [5.0,  30.0, 0.5,   6.25],  GPT, OFF_TO_XHIGH).long(272_000, 200, 150),
    model("gpt-5.6-terra",         [2.0,  12.0, 0.2,   2.5],   GPT, OFF_TO_XHIGH).long(272_000, 200, 150),
    model("gpt-5.6-luna",          [0.2,  1.2,  0.02,  0.25],  GPT, OFF_TO_XHIGH).long(272_000, 200, 150),
    model("gpt-5.5",               [5.0,  30.0, 0.5,   5.0],   GPT, OFF_TO_XHIGH).long(272_000, 200, 150),
    model("gpt-5.4",               [2.5,  15.0, 0.25,  2.5],   GPT, OFF_TO_XHIGH).long(272_000, 200, 150),
    model("gpt-5.4-mini",          [0.75, 4.5,  0.075, 0.75],  OLDER_GPT, OFF_TO_XHIGH),
    model("gpt-5.4-nano",          [0.2,  1.25, 0.02,  0.2],   OLDER_GPT, OFF_TO_XHIGH),
    model("gpt-5.3-codex",         [1.75, 14.0, 0.175, 1.75],  OLDER_GPT, OFF_TO_XHIGH),
    model("gpt-5.2",               [1.75, 14.0, 0.175, 1.75],  OLDER_GPT, OFF_TO_XHIGH),
    model("gpt-5.1",               [1.25, 10.0, 0.125, 1.25],  OLDER_GPT, OFF_TO_HIGH),
    model("gpt-5",                 [1.25, 10.0, 0.125, 1.25],  OLDER_GPT, MINIMAL_TO_HIGH),
    model("gpt-5-mini",            [0.25, 2.0,  0.025, 0.25],  OLDER_GPT, MINIMAL_TO_HIGH),
    model("gpt-5-nano",            [0.05, 0.4,  0.005, 0.05],  OLDER_GPT, MINIMAL_TO_HIGH),
    model("gpt-4.1",               [2.0,  8.0,  0.5,   2.0],   [1_047_576, 32_768], &[]),
    model("gpt-4.1-mini",          [0.4,  1.6,  0.1,   0.4],   [1_047_576, 32_768], &[]),
    model("gpt-4o",                [2.5,  10.0, 1.25,  2.5],   [128_000, 16_384], &[]),
    model("gpt-4o-mini",           [0.15, 0.6,  0.075, 0.15],  [128_000, 16_384], &[]),

    model("gemini-3.8-flash",      [0.75, 3.75, 0.075, 0.75],  GEMINI, LOW_TO_HIGH),
    model("gemini-3.5-flash",      [1.5,  9.0,  0.15,  1.5],   GEMINI, MINIMAL_TO_HIGH),
    model("gemini-3.5-flash-lite", [0.3,  2.5,  0.03,  0.3],   GEMINI, MINIMAL_TO_HIGH),
];
