//! Wording that diagnostics share.

use std::borrow::Cow;

/// Longer names are cut in messages, and get no suggestion.
const LONGEST_NAME: usize = 80;
/// More choices than this are not listed.
const LONGEST_LIST: usize = 24;

/// A name without its letter case and separators, so that `maxTokens` equals `max_tokens`.
pub(super) fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).flat_map(char::to_lowercase)
}

/// The choice that `name` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = folded(name).take(LONGEST_NAME).collect();
    let tolerance = name.chars().count().div_ceil(3);
    let distance = |choice: &'a str| {
        let plain: String = folded(choice).take(LONGEST_NAME).collect();
        let edits = strsim::osa_distance(&name, &plain);
        let is_part =
            name.len().min(plain.len()) >= 4 && (plain.contains(&name) || name.contains(&plain));
        (edits <= tolerance || is_part).then_some((edits, choice))
    };
    let closest = choices.into_iter().filter_map(distance).min_by_key(|(edits, _)| *edits);
    closest.map(|(_, choice)| choice)
}

/// Help for an unknown `name`: the nearest choice, or else all of them if they are few.
pub fn suggest<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let choices: Vec<&str> = choices.into_iter().collect();
    if let Some(choice) = nearest(name, choices.iter().copied()) {
        return Some(format!("did you mean {}?", quoted(choice)));
    }
    (1..=LONGEST_LIST).contains(&choices.len()).then(|| {
        let listed: Vec<String> = choices.into_iter().map(quoted).collect();
        format!("use one of {}", listed.join(", "))
    })
}

/// A user's word as messages show it: in backticks, harmless on a terminal, and cut if long.
pub fn quoted(word: &str) -> String {
    match word.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("`{}…`", printable(&word[..end])),
        None => format!("`{}`", printable(word)),
    }
}

/// Text as one line that cannot move a terminal's cursor, or recolour or reorder what follows.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let shown = |c: char| match c {
        '\n' | '\r' | '\t' => ' ',
        c if is_unsafe(c) => char::REPLACEMENT_CHARACTER,
        c => c,
    };
    text.chars().map(shown).collect()
}
