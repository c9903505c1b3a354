//! The files that a command names, and what it may do to them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::field::{Field, Options, Reach, UNKNOWN, among};
use crate::pattern::PathPattern;
use crate::walk::Walk;

const TAKE_NO_FILES: &str = ": true false echo printf sleep wait kill exit return date seq expr \
    basename dirname mktemp which tr";
const READERS: &str = ". source [ test cat tac head tail less nl wc grep egrep fgrep rg diff cmp \
    comm cut paste sort sed awk gawk jq yq ls stat file du tree od md5sum sha1sum sha256sum shasum \
    realpath readlink pytest";
const GIT_READERS: &str = "add blame commit diff grep log ls-files show status";
const INTERPRETERS: &str = "sh bash dash zsh python python3 node ruby perl php";
/// Bounds the look-ups on disk for file names within inline programs.
const MAX_WORDS: usize = 10_000;

/// What a command does to a file, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Intent {
    /// It only reads the file.
    Read,
    /// It appends to the file, or gives it to a program that the guard does not know.
    MayWrite,
    /// It rewrites, replaces or removes the file.
    Write,
}

/// The files that a command names, as far as its text shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// Real paths, each with the most that the command does to it.
    pub files: BTreeMap<PathPattern, Intent>,
    /// What `>`, `tee`, `cp` and `mv` replace in the foreground, whatever it held.
    pub overwritten: Vec<PathBuf>,
    /// Whether it may change any file, named or not.
    pub may_write: bool,
}

/// Builds a [`Footprint`] during a walk.
#[derive(Default)]
pub(crate) struct Recorder {
    uses: Vec<(PathPattern, Intent)>,
    overwritten: Vec<PathBuf>,
    /// Files whose contents may flow into what the command writes.
    sources: HashSet<PathBuf>,
    /// Whether it replaces one of its sources, as in `sort a >tmp; cp tmp a`.
    is_update: bool,
    words_searched: usize,
    pub may_write: bool,
}

impl Recorder {
    pub fn position(&self) -> (usize, usize) {
        (self.uses.len(), self.overwritten.len())
    }

    /// What runs in the background may write at any time, so its writes are no longer certain.
    pub fn mark_background(&mut self, (uses, overwritten): (usize, usize)) {
        self.overwritten.truncate(overwritten);
        for (_, intent) in &mut self.uses[uses..] {
            *intent = Intent::MayWrite.min(*intent);
        }
    }

    pub fn overwrite(&mut self, file: PathBuf) {
        match self.sources.contains(&file) {
            true => self.is_update = true,
            false => self.overwritten.push(file),
        }
    }

    pub fn finish(mut self) -> Footprint {
        // An update's temporary file holds nobody's work.
        self.overwritten.retain(|file| !(self.is_update && self.sources.contains(file)));
        // Sorted, the strongest intent for a path comes last and wins.
        self.uses.sort();
        Footprint {
            files: self.uses.into_iter().collect(),
            overwritten: self.overwritten,
            may_write: self.may_write,
        }
    }
}

impl Walk<'_> {
    /// Records the files that a program is given.
    pub(crate) fn record_program(&mut self, program: &str, options: Options<'_>) {
        let operands: Vec<&Field> = options.operands().collect();
        let is = |names: &str| among(program, names);
        let is_git = |verbs: &str| program == "git" && among(options.action(), verbs);
        match (program, &operands[..]) {
            _ if is(TAKE_NO_FILES) => {}
            _ if edits_in_place(program, options) => {
                operands.iter().for_each(|file| self.record_edit(file));
            }
            // The patch names its own files.
            _ if is("patch") || is_git("apply") => self.record(&Field::unknown(), Intent::MayWrite),
            ("cp" | "mv", [sources @ .., target]) => self.record_copy(program, sources, target),
            ("tee", all) if options.has("a", &["append"]) => {
                all.iter().for_each(|file| self.record(file, Intent::MayWrite));
            }
            ("tee" | "sponge", all) => all.iter().for_each(|file| self.record_overwrite(file)),
            (_, all) if is("rm unlink truncate") => {
                all.iter().for_each(|file| self.record(file, Intent::Write));
            }
            (_, all) if is(READERS) || is_git(GIT_READERS) => {
                let is_known = |file: &&&Field| !file.text.contains(UNKNOWN);
                for file in all.iter().filter(is_known) {
                    self.record_read(file, self.scope.is_captured);
                }
            }
            (_, [script, ..]) if is(INTERPRETERS) && !options.0[0].is_option() => {
                self.record_read(script, false);
                self.record_unknown(&options.0[1..]);
            }
            _ => self.record_unknown(options.0),
        }
    }

    pub(crate) fn record(&mut self, file: &Field, intent: Intent) {
        let path = self.locate(&file.text);
        if file.text.is_empty() || is_device(&path) {
            return;
        }
        let intent = match file.text.contains(UNKNOWN) {
            false => intent,
            // A name such as `out.$$` is made up to be unique.
            true if !path.ends_with(UNKNOWN.to_string()) => Intent::Read,
            true => intent.min(Intent::MayWrite),
        };
        self.footprint.uses.push((PathPattern::of(&path, file.reach), intent));
    }

    /// `is_source` says whether the contents may flow into what the command writes.
    pub(crate) fn record_read(&mut self, file: &Field, is_source: bool) {
        let path = self.locate(&file.text);
        if !path.is_dir() {
            self.record(file, Intent::Read);
            self.footprint.sources.extend(is_source.then_some(path));
        }
    }

    fn record_overwrite(&mut self, file: &Field) {
        self.record(file, Intent::Write);
        self.footprint.overwrite(self.locate(&file.text));
    }

    /// An editor's script is an operand too, and names no file.
    fn record_edit(&mut self, operand: &Field) {
        let path = self.locate(&operand.text);
        let intent = match operand.text.contains(UNKNOWN) {
            true => Intent::MayWrite,
            false if path.exists() || operand.reach != Reach::Itself => Intent::Write,
            false => return self.record_unknown(std::slice::from_ref(operand)),
        };
        self.footprint.uses.push((PathPattern::of(&path, operand.reach), intent));
        self.footprint.sources.insert(path);
    }

    fn record_copy(&mut self, program: &str, sources: &[&Field], target: &Field) {
        for source in sources {
            self.record_read(source, true);
            if program == "mv" {
                self.record(source, Intent::Write);
            }
            match Path::new(&source.text).file_name() {
                Some(name) if self.locate(&target.text).is_dir() => {
                    let within = format!("{}/{}", target.text, name.display());
                    self.record_overwrite(&source.with_text(within));
                }
                _ => self.record_overwrite(target),
            }
        }
    }

    /// An unknown program may write any file in its arguments, or in code that it is given.
    fn record_unknown(&mut self, arguments: &[Field]) {
        for argument in arguments {
            self.record_words(&argument.text);
            let path = self.locate(&argument.text);
            if argument.is_option() || argument.text.contains(UNKNOWN) {
                continue;
            }
            let is_file = argument.reach != Reach::Itself || path.is_file() || looks_new(&path);
            self.record(argument, if is_file { Intent::MayWrite } else { Intent::Read });
            self.footprint.sources.insert(path);
        }
        if self.footprint.words_searched < MAX_WORDS {
            self.record_words(&self.scope.input.text.clone());
        }
    }

    /// Finds the files in text such as `--out=a.txt` or `open('a.txt', 'w')`.
    fn record_words(&mut self, text: &str) {
        let words =
            text.split(|letter: char| letter.is_whitespace() || "=,;:()<>".contains(letter));
        let words = words.map(|word| word.trim_matches(['\'', '"', '`']));
        let quoted = text.split(['\'', '"']);
        let allowance = MAX_WORDS - self.footprint.words_searched;
        for word in words.chain(quoted).filter(|word| !word.is_empty()).take(allowance) {
            self.footprint.words_searched += 1;
            if self.scope.here.join(word).is_file() {
                self.record(&Field::new(word), Intent::MayWrite);
            }
        }
    }
}

pub(crate) fn is_device(path: &Path) -> bool {
    (path.starts_with("/dev") && !path.starts_with("/dev/shm")) || path.starts_with("/proc")
}

fn edits_in_place(program: &str, options: Options<'_>) -> bool {
    match program {
        "sed" | "gsed" | "perl" | "ruby" | "awk" | "gawk" | "yq" | "clang-format" => {
            options.has("i", &["in-place", "inplace"])
        }
        "sort" => options.has("o", &["output"]),
        _ => options.0.iter().any(|option| among(&option.text, "--write --fix --in-place")),
    }
}

/// Whether a word that names nothing yet reads like a file's name, as `out.json` does.
fn looks_new(path: &Path) -> bool {
    let is_extension = |it: &[u8]| it.len() <= 5 && it.iter().all(u8::is_ascii_lowercase);
    path.extension().is_some_and(|it| is_extension(it.as_encoded_bytes()))
        && !path.exists()
        && path.parent().is_some_and(Path::is_dir)
}
