//! What one agent has been shown of one file.

use std::collections::{BTreeMap, HashSet};

use bstr::ByteSlice;

use super::folder::Version;
use super::text::Edit;

pub(super) struct Seen {
    pub version: Version,
    /// The lines that it knows exactly, by number, without their endings.
    lines: BTreeMap<usize, Vec<u8>>,
    total: usize,
}

impl Seen {
    /// None of the `total` lines, so far.
    pub fn nothing(version: Version, total: usize) -> Self {
        Self { version, lines: BTreeMap::new(), total }
    }

    pub fn whole(version: Version, text: &[u8]) -> Self {
        let lines: BTreeMap<_, _> = (1..).zip(text.lines().map(Vec::from)).collect();
        Self { version, total: lines.len(), lines }
    }

    pub fn add(&mut self, lines: Vec<(usize, Vec<u8>)>) {
        self.lines.extend(lines);
    }

    /// Why the agent cannot rewrite the file from what it has seen, if it cannot.
    pub fn shortfall(&self) -> Option<String> {
        let first = (1..=self.total).find(|number| !self.lines.contains_key(number))?;
        Some(shortfall(self.total, self.lines.len(), first))
    }

    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.lines.values().map(Vec::as_slice)
    }

    /// Whether `edit` aims at a line that the agent saw, and would land on a line that it did not.
    /// That is how `x = 1` would be found in another agent's `x = 10`.
    pub fn is_misled(&self, edit: &Edit, now: &[u8]) -> bool {
        let (then, now) = (bstr::join("\n", self.lines()), bstr::join("\n", now.lines()));
        let old = bstr::join("\n", edit.old.trim_start_matches(['\r', '\n']).as_bytes().lines());
        let seen: HashSet<_> = lines_around(&then, &old).collect();
        !seen.is_empty() && lines_around(&now, &old).all(|lines| !seen.contains(lines))
    }

    /// Takes in the agent's own edit of the version that it had seen.
    pub fn follow(&mut self, version: Version, before: &[u8], after: &[u8]) {
        if self.shortfall().is_none() {
            *self = Self::whole(version, after);
            return;
        }
        // Lines above the first change keep their numbers, and lines below the last one move.
        let is_same = |(old, new): &(&[u8], &[u8])| old == new;
        let above = before.lines().zip(after.lines()).take_while(is_same).count();
        let total = after.lines().count();
        let below = before.lines().rev().zip(after.lines().rev()).take_while(is_same).count();
        let below = below.min(self.total.min(total).saturating_sub(above));
        let changed = above + 1..self.total - below + 1;
        let knew_changed = changed.clone().all(|number| self.lines.contains_key(&number));
        let moved = self.lines.split_off(&changed.end).into_iter();
        self.lines.split_off(&changed.start);
        self.lines.extend(moved.map(|(number, line)| (number + total - self.total, line)));
        if knew_changed {
            let new = (1..).zip(after.lines()).take(total - below).skip(above);
            self.lines.extend(new.map(|(number, line)| (number, line.to_vec())));
        }
        (self.version, self.total) = (version, total);
    }
}

pub(super) fn shortfall(total: usize, read: usize, first_unread: usize) -> String {
    format!(
        "has {total} lines and you have read only {read} of them in full (not line {first_unread})"
    )
}

/// The whole lines that each occurrence of `part` touches.
fn lines_around<'a>(text: &'a [u8], part: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    text.find_iter(part).map(|at| {
        let start = text[..at].rfind_byte(b'\n').map_or(0, |newline| newline + 1);
        let end = at + part.len();
        &text[start..text[end..].find_byte(b'\n').map_or(text.len(), |newline| end + newline)]
    })
}
