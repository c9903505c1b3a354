//! Servers that cut their text by UTF-16 units split a character's two `\u` escapes between events.

use std::fmt::Write;

const ESCAPE_BYTES: usize = r"\u0000".len();

/// Carries the first half of a split pair to the event that has the second.
#[derive(Default)]
pub(crate) struct Surrogates {
    first_half: Option<u16>,
}

impl Surrogates {
    /// `json` with only whole pairs. A half that belongs to none becomes U+FFFD.
    pub fn mend(&mut self, mut json: &str) -> String {
        let mut mended = String::with_capacity(json.len());
        while let Some(at) = json.find('\\') {
            mended.push_str(&json[..at]);
            json = &json[at..];
            let Some(half @ 0xD800..=0xDFFF) = escaped_unit(json) else {
                let escape = json.ceil_char_boundary(2);
                mended.push_str(&json[..escape]);
                json = &json[escape..];
                continue;
            };
            json = &json[ESCAPE_BYTES..];
            let may_be_completed =
                json.starts_with('"') || matches!(escaped_unit(json), Some(0xDC00..=0xDFFF));
            match (half, self.first_half.take()) {
                (..0xDC00, _) if may_be_completed => self.first_half = Some(half),
                (0xDC00.., Some(first)) => _ = write!(mended, "\\u{first:x}\\u{half:x}"),
                _ => mended.push(char::REPLACEMENT_CHARACTER),
            }
        }
        mended + json
    }
}

fn escaped_unit(json: &str) -> Option<u16> {
    u16::from_str_radix(json.strip_prefix("\\u")?.get(..4)?, 16).ok()
}
