//! Makes text fit to show or export. Working data never comes this way.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use fanout_core::source::printable;
use fanout_core::{Event, EventKind};
use regex::{Captures, Regex};

const MASK: &str = "[redacted]";

/// Each alternative has one group, which is the secret. What announces a secret is left standing,
/// so that text which was masked in pieces can be masked again as a whole.
static CREDENTIALS: LazyLock<Regex> = LazyLock::new(|| {
    let shaped = r#"(?x-u)
        (?: \b | \\[nrt] | \\u001b\[[\d;]*m ) # In JSON, an escape's letter may come first.
        ( sk-[\w-]{20,} | [sr]k_(?:live|test)_\w{16,} | gh[pousr]_\w{30,} | github_pat_\w{30,}
          | glpat-[\w-]{20,} | xox[abeprs]-[\w-]{10,} | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{35}
          | (?:hf|npm|gsk)_[[:alnum:]]{30,} | (?:xai|pypi)-[\w-]{40,}
          | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]* )
        | PRIVATE\ KEY(?:\ BLOCK)?-----(?:\s|\\n)*
          ( (?:(?:\s|\\n)* (?:\[redacted\] | [[:alnum:]+/=]{16,} | [\w-]+:\ [\ -~]+\n))+
            (?:\r?\n[[:alnum:]+/=]+\r?\n | \\n[[:alnum:]+/=]+)? )
        | ://[\w.%+~-]*:( [[:graph:]--[/@]]+ )@
        | (?i:authorization)(?:\\*["'])?\s*[:=]\s*(?:\\*["'])?(?i:basic|token)\ +( [\w+/=.~-]{8,} )
        | (?i:bearer)\ +( [\w+/=.~-]{16,} )
    "#;
    // A value's first character rules out a placeholder. In JSON, `\n` or `\"` ends it.
    let first = r#"[[:graph:]--["'`,;(){}<>\[\]$\\]]"#;
    let literal = r#"[[:graph:]--["'`\\]]"#;
    let escape = r#"\\[[:graph:]--["'nrt\\]]"#;
    let pattern = format!(
        r#"{shaped}
        | (?:(?:API|ACCESS|SECRET|PRIVATE)_?KEY|SECRET|TOKEN|PASSW(?:OR)?D)=
          ( {first} (?:{literal}|{escape}){{5,}} )
        | (?i:api[_-]?key|(?:access|secret|private)[_-]?key|secret|token|passw(?:or)?d)
          (?:\\*["'])?\ *[:=]\ *
          (?: \\*["']( {first} (?:{literal}|{escape}){{5,}} )
            | ( {first} (?:{first}|\$|{escape}){{7,}} ) )
    "#
    );
    Regex::new(&pattern).expect("the pattern is valid")
});
/// The last group of [`CREDENTIALS`]: a named value that is neither quoted nor a variable's, and so
/// may be code.
const BARE_VALUE: usize = 8;

/// `text` without terminal control sequences, and with anything shaped like a credential masked.
/// Line breaks and tabs stay.
pub fn shown(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    // Line by line, so that a sequence which never ends hides no more than the rest of its line.
    for line in text.split_inclusive('\n') {
        let bare = line.trim_end_matches(['\r', '\n']);
        for piece in anstream::adapter::strip_str(bare) {
            for (index, cell) in piece.split('\t').enumerate() {
                plain.extend((index > 0).then_some('\t'));
                plain.push_str(&printable(cell));
            }
        }
        plain.extend(line.ends_with('\n').then_some('\n'));
    }
    match without_credentials(&plain) {
        Cow::Owned(masked) => masked,
        Cow::Borrowed(_) => plain,
    }
}

/// `text` with anything shaped like a credential masked, and nothing else changed.
pub fn without_credentials(text: &str) -> Cow<'_, str> {
    CREDENTIALS.replace_all(text, mask)
}

/// The same on one line.
pub fn shown_line(text: &str) -> String {
    shown(text).replace(['\n', '\t'], " ")
}

/// The event with `show` applied to its prose. Ids, models and a planner's plan are working data,
/// and stay.
pub fn shown_event(mut event: Event, show: impl Fn(&str) -> String) -> Event {
    use EventKind::*;
    let show = |text: &mut Arc<str>| *text = show(text).into();
    match &mut event.kind {
        PhaseAdded { title: text, .. }
        | PhaseStart { title: text, .. }
        | AgentAdded { label: text, .. }
        | ToolCall { subject: text, .. }
        | Warning { message: text, .. }
        | ScriptLog { text } => show(text),
        GuardRefused { command, reason, .. } => [command, reason].into_iter().for_each(show),
        AttemptFailed { cause, .. }
        | AgentSkipped { cause, .. }
        | AgentEnd { cause: Some(cause), .. }
        | Escalated { cause: Some(cause), .. } => show(&mut cause.message),
        RunEnd(summary) => summary.stop_detail.iter_mut().for_each(show),
        _ => {}
    }
    event
}

fn mask(found: &Captures<'_>) -> String {
    let whole = found.get_match();
    let secret = found.iter().skip(1).flatten().next().unwrap_or(whole);
    if found.get(BARE_VALUE).is_some() && is_code(secret.as_str()) {
        return whole.as_str().to_owned();
    }
    let (text, start) = (whole.as_str(), whole.start());
    let end = secret.start() + secret.as_str().trim_end().len();
    [&text[..secret.start() - start], MASK, &text[end - start..]].concat()
}

/// Whether a value reads as a name or a number, as in `token = lexer.next_token`.
fn is_code(value: &str) -> bool {
    let is_name = |c: char| c.is_ascii_alphabetic() || "_.:&*?".contains(c);
    value.chars().all(is_name) || value.parse::<f64>().is_ok()
}
