//! Reads some lines of a file, and never holds the rest in memory.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::text::is_binary;
use crate::output::{self, MAX_BYTES, MAX_LINES};

const LINE_WIDTH: usize = 2_000;
const BUFFER_BYTES: usize = 64 << 10;

/// Consecutive lines of a file.
#[derive(Default)]
pub(super) struct Excerpt {
    /// The lines with their numbers, as the model gets them.
    pub page: String,
    /// The number and bytes of each line that the page shows exactly: whole, and valid as text.
    pub exact: Vec<(usize, Vec<u8>)>,
    /// The number of the first line after the page.
    pub next: usize,
    /// How many lines the file has.
    pub total: usize,
}

impl Excerpt {
    /// Up to `limit` lines, from line `first`. `None` if the file is not text.
    pub fn read(file: impl Read, first: usize, limit: usize) -> io::Result<Option<Self>> {
        let mut text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let mut start = Vec::new();
        text.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut start)?;
        if is_binary(&start) {
            return Ok(None);
        }
        let mut lines = BufReader::with_capacity(BUFFER_BYTES, start.chain(text));
        let mut excerpt = Self { next: first, ..Self::default() };
        while !lines.fill_buf()?.is_empty() {
            excerpt.total += 1;
            if excerpt.total == excerpt.next && excerpt.next - first < limit.min(MAX_LINES) {
                excerpt.take_line(&mut lines)?;
            } else {
                lines.skip_until(b'\n')?;
            }
        }
        Ok(Some(excerpt))
    }

    /// Adds the next line to the page, if it fits.
    fn take_line(&mut self, lines: &mut impl BufRead) -> io::Result<()> {
        let mut line = Vec::new();
        let mut length =
            lines.take((LINE_WIDTH + "\r\n".len()) as u64).read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            length += lines.skip_until(b'\n')?;
        }
        let content = output::without_ending(&line);
        let is_whole = content.len() <= LINE_WIDTH;
        let shown = match is_whole {
            true => String::from_utf8_lossy(content).into_owned(),
            false => output::cut(&content[..LINE_WIDTH], length),
        };
        let numbered = format!("{}\t{shown}\n", self.next);
        if self.page.len() + numbered.len() <= MAX_BYTES {
            self.page += &numbered;
            if shown.as_bytes() == content {
                self.exact.push((self.next, content.to_vec()));
            }
            self.next += 1;
        }
        Ok(())
    }
}
