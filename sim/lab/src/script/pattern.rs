//! Makes up text that a regular expression matches.

use fanout_core::random::Stream;
use regex_syntax::hir::{Class, Hir, HirKind};

/// How many repeats past the least an open-ended repetition may get.
const EXTRA_REPEATS: u32 = 3;
const MAX_BYTES: usize = 4096;

/// Nothing if the expression uses what only JavaScript has, such as look-ahead.
pub(super) fn sample(pattern: &str, draws: &mut Stream) -> Option<String> {
    let mut text = String::new();
    append(&regex_syntax::parse(pattern).ok()?, draws, &mut text);
    Some(text)
}

fn append(pattern: &Hir, draws: &mut Stream, text: &mut String) {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let is_in = |c: &char| {
                class
                    .iter()
                    .take_while(|range| range.start() <= *c)
                    .any(|range| *c <= range.end())
            };
            let plain: Vec<char> = (' '..='~').filter(is_in).collect();
            let drawn = plain.get(draws.below(plain.len())).copied();
            text.extend(drawn.or_else(|| class.ranges().first().map(|range| range.start())));
        }
        HirKind::Repetition(repetition) => {
            let extra = repetition.max.map_or(EXTRA_REPEATS, |max| {
                (max - repetition.min).min(EXTRA_REPEATS)
            });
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
