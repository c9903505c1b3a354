//! Stand-in text: filler of the right size, with the words that the script looks for.

use std::sync::LazyLock;

use fanout_core::plan::BYTES_PER_TOKEN;
use fanout_core::random::Stream;
use fanout_script::Cue;

use super::pattern;
use super::value::Shape;

/// A short word that differs from draw to draw, so that scripts do not take two answers for one.
pub(super) fn word(draws: &mut Stream) -> String {
    (0..3)
        .flat_map(|_| [b"bdfgklmnprstvz"[draws.below(14)], b"aeiou"[draws.below(5)]])
        .map(char::from)
        .collect()
}

/// One line of about `bytes`.
pub(super) fn line(bytes: usize, draws: &mut Stream) -> String {
    static FILLER: LazyLock<String> = LazyLock::new(|| " etc".repeat(1 << 12));
    let mut line = word(draws);
    while line.len() < bytes {
        line.push_str(&FILLER[..FILLER.len().min(bytes - line.len())]);
    }
    line
}

/// One line that counts as `tokens` in every tokenizer, or as two if that is more.
fn sized_line(tokens: usize, draws: &mut Stream) -> String {
    let word = word(draws);
    format!("{} {}{}", &word[..3], &word[3..], " etc".repeat(tokens.saturating_sub(2)))
}

/// A free-text answer. Scripts split text into lines to fan out, so it has as many lines as an
/// array has items. A loop that has `repeated` its question may await a cue that it never names.
pub(super) fn prose(shape: &Shape, repeated: bool, draws: &mut Stream) -> String {
    let Shape { stand_in, prompt, cues, bytes, .. } = *shape;
    let count = (stand_in.array_length.count(draws.unit()) as usize).clamp(1, bytes.max(1));
    // Each break between lines is a token too.
    let tokens = (bytes / BYTES_PER_TOKEN + 1).saturating_sub(count);
    let lines: Vec<_> =
        (0..count).map(|index| sized_line((tokens + index) / count, draws)).collect();
    let body = lines.join("\n");
    let is_expected = |cue: &&Cue| words_of(cue).any(|word| repeated || is_named(word, prompt));
    let expected: Vec<_> = cues.iter().filter(is_expected).collect();
    let cue =
        expected.get(draws.below(expected.len())).filter(|_| draws.chance(stand_in.true_share));
    let part = match cue {
        Some(Cue::Whole(whole)) => return whole.clone(),
        Some(Cue::Part(part)) => Some(part.clone()),
        Some(Cue::Pattern(source)) => pattern::sample(source, draws),
        _ => None,
    };
    match part {
        Some(part) => format!("{part}\n{body}\n{part}"),
        None => body,
    }
}

fn words_of(cue: &Cue) -> impl Iterator<Item = &str> {
    let (text, is_pattern) = match cue {
        Cue::Whole(text) | Cue::Part(text) => (&**text, false),
        Cue::Pattern(source) => (&**source, true),
        _ => ("", false),
    };
    let words = text
        .split("\\b")
        .flat_map(move |part| part.split(move |c: char| is_pattern && !c.is_alphabetic()));
    words.filter(|word| word.len() > 1)
}

/// Whether the prompt names a word as an answer: in capitals, or in quotes.
fn is_named(word: &str, prompt: &str) -> bool {
    let is_quoted = |quote| prompt.contains(&format!("{quote}{word}{quote}"));
    prompt.contains(&word.to_uppercase()) || is_quoted('"') || is_quoted('\'')
}
