//! Server-sent events, with a cap on their size and no loss of a last, unterminated one.

use serde::de::IgnoredAny;

/// Far above any real event: the largest repeat a whole reply of at most 128,000 tokens.
pub(crate) const MAX_EVENT_BYTES: usize = 16 << 20;

/// One event's name (often empty) and data.
pub(crate) struct Event<'a> {
    pub name: &'a [u8],
    pub data: &'a [u8],
}

/// Splits a byte stream into events, however it is chunked.
#[derive(Default)]
pub(crate) struct Parser {
    line: Vec<u8>,
    name: Vec<u8>,
    data: Vec<u8>,
    data_lines: usize,
    after_carriage_return: bool,
}

impl Parser {
    pub fn feed(&mut self, bytes: &[u8], mut on_event: impl FnMut(Event<'_>)) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let ends_crlf = self.after_carriage_return && piece == b"\n";
            self.after_carriage_return = piece.ends_with(b"\r");
            match piece {
                _ if ends_crlf => {}
                [line @ .., b'\n' | b'\r'] => {
                    self.line.extend_from_slice(line);
                    self.end_line(&mut on_event);
                }
                _ => self.line.extend_from_slice(piece),
            }
        }
    }

    /// Hands over an event that the stream's end left without its blank line.
    pub fn finish(&mut self, mut on_event: impl FnMut(Event<'_>)) {
        self.end_line(&mut on_event);
        self.end_line(&mut on_event);
    }

    pub fn is_overfull(&self) -> bool {
        self.line.len() + self.data.len() > MAX_EVENT_BYTES
    }

    fn end_line(&mut self, on_event: &mut impl FnMut(Event<'_>)) {
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        if let Some(data) = line.strip_prefix(b"data:") {
            // Some servers leave out the blank line between events.
            if self.data_lines == 1 && serde_json::from_slice::<IgnoredAny>(&self.data).is_ok() {
                on_event(Event { name: b"", data: self.data.trim_ascii() });
                self.data.clear();
                self.data_lines = 0;
            }
            self.data_lines += 1;
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        } else if let Some(name) = line.strip_prefix(b"event:") {
            name.trim_ascii().clone_into(&mut self.name);
        } else if let Some(error) = line.strip_prefix(b"error:") {
            // Older llama.cpp servers report a failure under a field name of their own.
            on_event(Event { name: b"error", data: error.trim_ascii() });
        } else if line.is_empty() {
            if !self.data.is_empty() {
                on_event(Event { name: &self.name, data: self.data.trim_ascii() });
            }
            self.name.clear();
            self.data_lines = 0;
            self.data.clear();
        }
        self.line.clear();
    }
}
