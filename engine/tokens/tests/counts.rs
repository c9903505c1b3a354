//! The estimates, against OpenAI's own tokenizer. They were fitted to none of these texts.

use fanout_tokens::{TokenCounter, Tokenizer};
use tiktoken_rs::o200k_base_singleton;

const ENGLISH: &str = include_str!("samples/english.txt");
const SAMPLES: [(&str, &str); 7] = [
    ("English", ENGLISH),
    ("Chinese", include_str!("samples/chinese.txt")),
    ("Rust", include_str!("samples/rust.txt")),
    ("JavaScript", include_str!("samples/javascript.txt")),
    ("Python", include_str!("samples/python.txt")),
    ("JSON", include_str!("samples/json.txt")),
    ("compact JSON", include_str!("samples/compact-json.txt")),
];
const TOKENIZERS: [Tokenizer; 3] = [Tokenizer::O200k, Tokenizer::EarlyClaude, Tokenizer::Claude];

fn real(text: &str) -> u64 {
    o200k_base_singleton().encode_ordinary(text).len() as u64
}

#[test]
fn the_usual_count_is_within_a_tenth_of_o200k() {
    for (name, text) in SAMPLES {
        let ratio = TokenCounter::of(text).usual(Tokenizer::O200k) as f64 / real(text) as f64;
        println!("{name}: {ratio:.3}");
        assert!((0.9..1.1).contains(&ratio), "{name}: {ratio}");
    }
}

#[test]
fn o200k_stays_under_the_generous_count_in_any_language() {
    let sentences = include_str!("samples/languages.txt").lines();
    for text in sentences.chain(SAMPLES.map(|(_, text)| text)) {
        let (generous, real) = (TokenCounter::of(text).generous(), real(text));
        assert!(generous >= real, "{generous} is under {real}: {text}");
    }
}

#[test]
fn claude_counts_english_at_the_ratios_that_anthropic_gives() {
    for (tokenizer, characters) in [(Tokenizer::EarlyClaude, 3.4), (Tokenizer::Claude, 2.5)] {
        let found = ENGLISH.len() as f64 / TokenCounter::of(ENGLISH).usual(tokenizer) as f64;
        assert!((0.9..1.1).contains(&(found / characters)), "{tokenizer:?}: {found}");
    }
}

#[test]
fn a_model_has_its_familys_tokenizer_however_it_is_spelt() {
    let names = [
        "gpt-5 qwen3:8b magnum-opusculum default",
        "claude-sonnet-4-6 claude-3-5-haiku-20241022 claude-opus-4-20250514 anthropic/claude-haiku-4.5",
        "sonnet:high Claude-Opus-4-7 us.anthropic.claude-sonnet-5-6-v1:0 claude-fable-5",
    ];
    for (tokenizer, names) in TOKENIZERS.into_iter().zip(names) {
        names.split(' ').for_each(|name| assert_eq!(Tokenizer::of(name), tokenizer, "{name}"));
    }
}

#[test]
fn short_words_are_one_token_each_in_every_tokenizer() {
    let filler = TokenCounter::of(&"the sly fox ".repeat(100));
    assert_eq!(TOKENIZERS.map(|tokenizer| filler.usual(tokenizer)), [300; 3]);
}

#[test]
fn a_count_does_not_depend_on_how_its_text_is_split() {
    let text = "Tokenizers  split naïve words: 你好, мир, 12345!";
    let counts = |counter: TokenCounter| (counter.usual(Tokenizer::Claude), counter.generous());
    for (at, _) in text.char_indices() {
        let mut counter = TokenCounter::of(&text[..at]);
        counter.push(&text[at..]);
        assert_eq!(counts(counter), counts(TokenCounter::of(text)));
    }
}
