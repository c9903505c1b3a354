//! Makes up text that a regular expression matches.

use fanout_core::random::Stream;
use regex_syntax::hir::{Class, Hir, HirKind};

/// How many repeats past the least an open-ended repetition may get.
const EXTRA_REPEATS: u32 = 3;
const MAX_BYTES: usize = 4096;
const LOOK_AROUND: [&str; 4] = ["(?=", "(?!", "(?<=", "(?<!"];

/// Look-around is met only by chance. Nothing if the expression has a back-reference.
pub(super) fn sample(pattern: &str, draws: &mut Stream) -> Option<String> {
    let mut text = String::new();
    append(&regex_syntax::parse(&without_look_around(pattern)).ok()?, draws, &mut text);
    Some(text)
}

fn without_look_around(pattern: &str) -> String {
    let mut plain = String::new();
    let (mut depth, mut escaped, mut in_class) = (0, false, false);
    for (at, character) in pattern.char_indices() {
        let is_syntax = !escaped && !in_class;
        let looks = || LOOK_AROUND.iter().any(|opening| pattern[at..].starts_with(opening));
        match character {
            '(' if is_syntax && (depth > 0 || looks()) => depth += 1,
            ')' if is_syntax && depth > 0 => depth -= 1,
            _ if depth == 0 => plain.push(character),
            _ => {}
        }
        if !escaped && matches!(character, '[' | ']') {
            in_class = character == '[';
        }
        escaped = character == '\\' && !escaped;
    }
    plain
}

fn append(pattern: &Hir, draws: &mut Stream, text: &mut String) {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let is_in = |c: &char| {
                class.iter().take_while(|range| range.start() <= *c).any(|range| *c <= range.end())
            };
            let plain: Vec<char> = (' '..='~').filter(is_in).collect();
            let drawn = plain.get(draws.below(plain.len())).copied();
            text.extend(drawn.or_else(|| class.ranges().first().map(|range| range.start())));
        }
        HirKind::Repetition(repetition) => {
            let extra = (repetition.max.unwrap_or(u32::MAX) - repetition.min).min(EXTRA_REPEATS);
            for _ in 0..(repetition.min as usize + draws.below(extra as usize + 1)).min(MAX_BYTES) {
                if text.len() < MAX_BYTES {
                    append(&repetition.sub, draws, text);
                }
            }
        }
        HirKind::Capture(capture) => append(&capture.sub, draws, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| append(part, draws, text)),
        HirKind::Alternation(choices) => append(&choices[draws.below(choices.len())], draws, text),
    }
}
