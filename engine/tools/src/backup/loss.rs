//! Tells an ordinary edit of uncommitted work from its loss.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use bstr::ByteSlice;

use crate::worktree::git::Git;

/// How many files' contents are in memory at once.
const BATCH: usize = 32;

/// One version of a file in git.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Version {
    pub path: PathBuf,
    pub mode: String,
    pub blob: String,
}

/// A file with uncommitted work.
pub(super) struct Work {
    pub saved: Version,
    /// The blob that was committed at its path.
    committed: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// Every uncommitted line is still there.
    Intact,
    /// A few of them were rewritten.
    Edited,
    Lost,
}

/// One path that differs between two trees. A side is `None` if the file is absent there.
struct Change {
    path: PathBuf,
    old_blob: Option<String>,
    new: Option<Version>,
}

/// The files that a backup adds to its parent, or changes.
pub(super) fn work_in(git: &Git, backup: &str) -> io::Result<Vec<Work>> {
    let changes = changes(git, "--no-renames", &format!("{backup}^"), backup)?.into_iter();
    Ok(changes.filter_map(|it| Some(Work { saved: it.new?, committed: it.old_blob })).collect())
}

/// What has become of each file of the `backup` in the tree `now`. A moved file is followed.
pub(super) fn fates(git: &Git, work: &[Work], backup: &str, now: &str) -> io::Result<Vec<Fate>> {
    let changes = changes(git, "--find-renames", backup, now)?;
    let changes: HashMap<_, _> = changes.iter().map(|it| (&it.path, it.new.as_ref())).collect();
    let (mut fates, mut to_compare) = (Vec::new(), Vec::new());
    for Work { saved, committed } in work {
        fates.push(match changes.get(&saved.path) {
            None => Fate::Intact,
            Some(None) => Fate::Lost,
            Some(Some(now)) if now.blob == saved.blob => Fate::Intact,
            Some(Some(now)) if Some(&now.blob) == committed.as_ref() => Fate::Lost,
            Some(Some(now)) => {
                to_compare
                    .push((fates.len(), [committed.as_ref(), Some(&saved.blob), Some(&now.blob)]));
                Fate::Lost
            }
        });
    }
    for batch in to_compare.chunks(BATCH) {
        let contents = contents(git, batch.iter().flat_map(|(_, blobs)| blobs).flatten().copied())?;
        for (index, blobs) in batch {
            let [committed, saved, now] =
                blobs.map(|blob| blob.map_or(&[][..], |it| &contents[it]));
            fates[*index] = compare(committed, saved, now);
        }
    }
    Ok(fates)
}

/// The user's lines are those that were saved and not committed. It is an edit if at most a quarter
/// of them are gone, and at least as many new lines have come.
fn compare(committed: &[u8], saved: &[u8], now: &[u8]) -> Fate {
    let mut counts = HashMap::<&[u8], [usize; 3]>::new();
    for (side, text) in [committed, saved, now].into_iter().enumerate() {
        for line in text.lines().map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()) {
            counts.entry(line).or_default()[side] += 1;
        }
    }
    let (mut own, mut gone, mut new) = (0, 0, 0);
    for [committed, saved, now] in counts.into_values() {
        let uncommitted = saved.saturating_sub(committed);
        own += uncommitted;
        gone += uncommitted.min(saved.saturating_sub(now));
        new += now.saturating_sub(saved.max(committed));
    }
    match gone {
        0 if saved.is_empty() && committed.is_empty() => Fate::Intact,
        // The user only moved, respaced or deleted lines, so all that shows is a file's collapse.
        0 if own == 0 && now.len() * 2 < saved.len() => Fate::Lost,
        0 if own == 0 => Fate::Edited,
        0 => Fate::Intact,
        _ if gone * 4 <= own && gone <= new => Fate::Edited,
        _ => Fate::Lost,
    }
}

fn changes(git: &Git, renames: &str, from: &str, to: &str) -> io::Result<Vec<Change>> {
    let mut fields = git.names(&["diff-tree", "-r", "-z", renames, from, to])?.into_iter();
    let mut next = || {
        let (header, path) = (fields.next()?, fields.next()?);
        let [_, mode, old, blob, status] = header.to_str()?.split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let new_path = if status.starts_with('R') { fields.next()? } else { path.clone() };
        let new = Version { path: new_path, mode: mode.to_owned(), blob: blob.to_owned() };
        let old_blob = (status != "A").then(|| old.to_owned());
        Some(Change { path, old_blob, new: (status != "D").then_some(new) })
    };
    Ok(std::iter::from_fn(&mut next).collect())
}

/// An id that names no blob, as a submodule's does not, has no contents.
fn contents<'a>(
    git: &Git,
    blobs: impl Iterator<Item = &'a String> + Clone,
) -> io::Result<HashMap<&'a String, Vec<u8>>> {
    let asked: String = blobs.clone().map(|blob| format!("{blob}\n")).collect();
    let output = git.bytes(&["cat-file", "--batch=%(objectsize)"], asked.as_bytes())?;
    let mut rest = &output[..];
    let read = |blob| {
        let (header, after) = rest.split_once_str("\n").unwrap_or_default();
        let size = header.to_str().ok().and_then(|size| size.parse::<usize>().ok());
        rest = &after[size.map_or(0, |size| size + 1)..];
        (blob, after[..size.unwrap_or(0)].to_vec())
    };
    Ok(blobs.map(read).collect())
}
