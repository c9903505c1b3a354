//! Bounds on what a tool returns. Whatever is cut is said to be.

use std::collections::VecDeque;

/// The most text in one result, not counting the note about what was cut.
pub const MAX_BYTES: usize = 48_000;
/// The most lines in one result.
pub const MAX_LINES: usize = 2_000;

/// A line of a file as text: at most `width` bytes of it, without its line ending.
pub fn clipped(line: &[u8], width: usize) -> String {
    match without_ending(line) {
        line if line.len() <= width => String::from_utf8_lossy(line).into_owned(),
        line => cut(&line[..width], line.len()),
    }
}

/// A line without its line ending.
pub fn without_ending(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// The `start` of a line of `length` bytes, as text.
pub fn cut(start: &[u8], length: usize) -> String {
    let start = String::from_utf8_lossy(&start[..start.len() - split_word(start.iter().rev())]);
    let start = start.trim_end_matches(char::REPLACEMENT_CHARACTER);
    format!("{start}[... line cut: it has {length} bytes]")
}

/// How many bytes next to a cut may be part of a key. They go too, as no mask would find them.
fn split_word<'a>(from_cut: impl Iterator<Item = &'a u8>) -> usize {
    const LONGEST_KEY: usize = 256;
    let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_.+/".contains(byte);
    from_cut.take(LONGEST_KEY).take_while(in_word).count()
}

/// Joins the first lines that fit the bounds, and counts them.
fn page(lines: impl Iterator<Item = String>, limit: usize) -> (String, usize) {
    let (mut text, mut shown) = (String::new(), 0);
    for line in lines.take(limit.min(MAX_LINES)) {
        if text.len() + line.len() >= MAX_BYTES {
            break;
        }
        text += &line;
        text.push('\n');
        shown += 1;
    }
    (text, shown)
}

/// The first of `total` results, and how many were left out.
pub fn listing(lines: impl Iterator<Item = String>, limit: usize, total: usize) -> String {
    match page(lines, limit) {
        _ if total == 0 => "[nothing found]".to_owned(),
        (text, shown) if shown == total => text,
        (text, shown) => format!(
            "{text}[cut: showing {shown} of {total} lines; narrow the search or raise `limit`]"
        ),
    }
}

/// The start and the end of `text`, within the bounds of a command's output.
pub fn bounded(text: &str) -> String {
    let mut ends = Ends::default();
    ends.push(text.as_bytes());
    ends.into_text()
}

/// The start and the end of a stream of any length: builds put their verdict last.
#[derive(Default)]
pub struct Ends {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: u64,
}

impl Ends {
    const HEAD: usize = 8_000;
    const TAIL: usize = 22_000;

    /// Takes in the next part of the stream.
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(Self::HEAD - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(Self::TAIL);
        self.tail.drain(..excess);
        self.cut += excess as u64;
    }

    /// What was kept, without terminal escapes.
    pub fn into_text(mut self) -> String {
        let mut bytes = self.head;
        if self.cut > 0 {
            let (before, after) = (split_word(bytes.iter().rev()), split_word(self.tail.iter()));
            bytes.truncate(bytes.len() - before);
            self.tail.drain(..after);
            let cut = self.cut + (before + after) as u64;
            let note = format!("\n[... {cut} bytes of output cut here ...]\n");
            bytes.extend(note.as_bytes());
        }
        bytes.extend(self.tail);
        // The replacement character would make binary output three times as long.
        let text = String::from_utf8_lossy(&bytes).replace(char::REPLACEMENT_CHARACTER, "?");
        anstream::adapter::strip_str(&text).to_string()
    }
}
