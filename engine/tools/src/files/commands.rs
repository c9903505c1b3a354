//! What one agent's commands have written, and what they have shown it of files.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufReader, Read};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::ByteSlice;
use bstr::io::BufReadExt;
use fanout_guard::{Footprint, Intent, PathPattern};

use super::seen::{self, Seen};

/// Shorter output may occur within a file's line by chance.
const MIN_FRAGMENT_BYTES: usize = 20;

/// A command that has run.
pub(crate) struct PastCommand {
    pub footprint: Footprint,
    pub time: RangeInclusive<SystemTime>,
    /// As the agent got it.
    pub output: String,
}

impl PastCommand {
    fn intent(&self, file: &Path) -> Option<Intent> {
        let file = PathPattern::file(file);
        let named = self.footprint.files.iter().filter(|(named, _)| named.overlaps(&file));
        named.map(|(_, intent)| *intent).max()
    }
}

#[derive(Default)]
pub(crate) struct Commands {
    all: Vec<PastCommand>,
    /// The files that they wrote from scratch.
    replaced: HashSet<PathBuf>,
}

impl Commands {
    pub fn push(&mut self, command: PastCommand) {
        self.replaced.extend(command.footprint.overwritten.iter().cloned());
        self.all.push(command);
    }

    pub(super) fn ran_at(&self, time: SystemTime) -> bool {
        self.all.iter().any(|command| command.time.contains(&time))
    }

    /// Whether a file that was `modified` then holds nothing but their output. One that they edited
    /// or appended to still holds what it did before.
    pub(super) fn made(&self, file: &Path, modified: SystemTime) -> bool {
        let is_updated = self.all.iter().any(|it| it.intent(file) > Some(Intent::Read));
        self.ran_at(modified) && (self.replaced.contains(file) || !is_updated)
    }

    /// Why the agent cannot rewrite a file of which it has seen a part, whether as it was `read` or in
    /// the output of commands that named it. `None` if it has seen all of the file, or nothing.
    pub(super) fn shortfall(
        &self,
        file: &Path,
        contents: impl Read,
        read: Option<&Seen>,
    ) -> io::Result<Option<String>> {
        let outputs = self.all.iter().filter(|it| it.intent(file).is_some());
        let outputs: Vec<_> = outputs.map(|it| it.output.as_bytes()).collect();
        if outputs.is_empty() && read.is_none() {
            return Ok(None);
        }
        let printed = outputs.iter().flat_map(|output| output.lines());
        let printed = printed.flat_map(|line| [Some(line), without_number(line)]).flatten();
        let mut shown = HashMap::<_, usize>::new();
        for line in printed.chain(read.into_iter().flat_map(Seen::lines)) {
            *shown.entry(line.trim_ascii()).or_default() += 1;
        }
        // As `head -c` gives.
        let fragments = outputs.iter().filter_map(|output| output.lines().next());
        let fragments: Vec<_> = fragments.filter(|it| it.len() >= MIN_FRAGMENT_BYTES).collect();

        let (mut total, mut known, mut first_unknown) = (0, 0, None);
        let mut has_looked = read.is_some();
        BufReader::new(contents).for_byte_line(|line| {
            total += 1;
            match shown.get_mut(line.trim_ascii()).filter(|left| **left > 0) {
                Some(left) => {
                    (*left, known) = (*left - 1, known + 1);
                    has_looked |= !line.trim_ascii().is_empty();
                }
                None => {
                    first_unknown.get_or_insert(total);
                    has_looked = has_looked || fragments.iter().any(|it| line.contains_str(it));
                }
            }
            Ok(true)
        })?;
        Ok(first_unknown.filter(|_| has_looked).map(|first| seen::shortfall(total, known, first)))
    }
}

/// A line less the number that `cat -n`, `nl` or `grep -n` put before it.
fn without_number(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii_start();
    match line.split_at(line.iter().take_while(|byte| byte.is_ascii_digit()).count()) {
        ([_, ..], [b'\t' | b':' | b'-', rest @ ..]) => Some(rest),
        _ => None,
    }
}
