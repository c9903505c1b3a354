//! Running git on one working tree, without touching its index.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::shell::{GIT_LOCATIONS, search_path};

/// The user's hooks are for the user's commits, and theirs may be the only identity there is.
const SETTINGS: [&str; 8] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "submodule.recurse=false",
    "user.name=fanout",
    "user.email=fanout@localhost",
];
const GITLINK: &str = "160000";
const ABSENT: &str = "000000";

#[derive(Clone)]
pub(crate) struct Git {
    pub tree: PathBuf,
    variables: Vec<(&'static str, PathBuf)>,
}

/// A private copy of an index, and a git that uses it.
pub(crate) struct ScratchIndex {
    pub git: Git,
    _folder: TempDir,
}

/// One path that differs between two trees.
pub(crate) struct Difference {
    pub path: PathBuf,
    pub added: bool,
    pub is_repository: bool,
}

impl Git {
    pub fn new(tree: &Path) -> Self {
        Self { tree: tree.to_owned(), variables: vec![("PATH", search_path(tree).into())] }
    }

    /// With its folders named outright, as an agent can rewrite the files that point to them.
    pub fn at(&self, tree: &Path, own: &Path, common: &Path) -> Self {
        (Self { tree: tree.to_owned(), ..self.clone() }.with("GIT_WORK_TREE", tree))
            .with("GIT_DIR", own)
            .with("GIT_COMMON_DIR", common)
    }

    fn with(mut self, variable: &'static str, path: &Path) -> Self {
        self.variables.push((variable, path.to_owned()));
        self
    }

    /// Runs git to its end, whatever its status.
    pub fn attempt(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> io::Result<Output> {
        let mut command = Command::new("git");
        for name in GIT_LOCATIONS {
            command.env_remove(name);
        }
        if !input.is_empty() {
            let mut file = tempfile::tempfile()?;
            file.write_all(input)?;
            file.rewind()?;
            command.stdin(file);
        }
        command
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .args(arguments)
            .current_dir(&self.tree)
            .envs([("LC_ALL", "C"), ("GIT_LITERAL_PATHSPECS", "1"), ("GIT_OPTIONAL_LOCKS", "0")])
            .envs(self.variables.iter().cloned())
            // Ctrl-C goes to the terminal's whole group, and must not stop a merge half way.
            .process_group(0)
            .output()
            .map_err(|error| io::Error::new(error.kind(), format!("cannot run git: {error}")))
    }

    pub fn bytes(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> io::Result<Vec<u8>> {
        let output = self.attempt(arguments, input)?;
        match output.status.success() {
            true => Ok(output.stdout),
            false => Err(error_of(&output)),
        }
    }

    pub fn text(&self, arguments: &[&str]) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments, b"")?).trim_end().to_owned())
    }

    /// Runs a command that reads paths from its input. With none, it does nothing.
    pub fn on_paths(&self, arguments: &[&str], paths: &[&Path]) -> io::Result<()> {
        let listed: Vec<_> =
            paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]).collect();
        match paths.is_empty() {
            true => Ok(()),
            false => self.bytes(arguments, &listed.concat()).map(drop),
        }
    }

    /// Runs a command that prints names, each ended by a zero byte.
    pub fn names(&self, arguments: &[impl AsRef<OsStr>]) -> io::Result<Vec<PathBuf>> {
        Ok(names(&self.bytes(arguments, b"")?).collect())
    }

    /// The commit checked out and its tree, or `None` before the first commit.
    pub fn head(&self) -> Option<(String, String)> {
        let ids = self.text(&["rev-parse", "HEAD", "HEAD^{tree}"]).ok()?;
        ids.split_once('\n').map(|(commit, tree)| (commit.to_owned(), tree.to_owned()))
    }

    /// Stages the working tree as it is, with those `ignored` files that exist, and names the tree.
    pub fn stage(&self, ignored: &[&Path]) -> io::Result<String> {
        self.notice_hidden_edits()?;
        let add = || self.text(&["add", "--all", "--sparse"]);
        // It fails if a file vanishes as it is read, as editors' and builds' drafts do.
        add().or_else(|_| add()).or_else(|_| add())?;
        let present = |path: &&Path| self.tree.join(path).symlink_metadata().is_ok();
        let ignored: Vec<_> = ignored.iter().copied().filter(present).collect();
        let force = ["add", "--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"];
        self.on_paths(&force, &ignored)?;
        self.text(&["write-tree"])
    }

    /// Clears the marks that make git overlook a file's edits. One that a sparse checkout left
    /// out keeps its mark, or it would count as deleted.
    pub fn notice_hidden_edits(&self) -> io::Result<()> {
        let entries = self.names(&["ls-files", "-v", "-z"])?;
        let (mut assumed, mut skipped) = (Vec::new(), Vec::new());
        for entry in &entries {
            let [tag, _, path @ ..] = entry.as_os_str().as_bytes() else {
                continue;
            };
            let path = Path::new(OsStr::from_bytes(path));
            if tag.is_ascii_lowercase() {
                assumed.push(path);
            }
            if tag.eq_ignore_ascii_case(&b'S') && self.tree.join(path).symlink_metadata().is_ok() {
                skipped.push(path);
            }
        }
        let clear = |mark, paths| self.on_paths(&["update-index", mark, "-z", "--stdin"], paths);
        clear("--no-assume-unchanged", &assumed)?;
        clear("--no-skip-worktree", &skipped)
    }

    pub fn commit(&self, tree: &str, parent: Option<&str>, message: &str) -> io::Result<String> {
        let mut arguments = vec!["commit-tree", "--no-gpg-sign", "-m", message, tree];
        arguments.extend(parent.into_iter().flat_map(|parent| ["-p", parent]));
        self.text(&arguments)
    }

    pub fn differences(&self, from: &str, to: &str) -> io::Result<Vec<Difference>> {
        let fields =
            self.names(&["diff-tree", "-r", "-z", "--ignore-submodules=none", from, to])?;
        let difference = |[modes, path]: &[PathBuf; 2]| {
            let modes = modes.to_string_lossy();
            let (old, new) = (&modes[1..7], &modes[8..14]);
            Difference {
                path: path.clone(),
                added: old == ABSENT,
                is_repository: old == GITLINK || new == GITLINK,
            }
        };
        Ok(fields.as_chunks().0.iter().map(difference).collect())
    }

    pub fn submodules(&self) -> io::Result<Vec<PathBuf>> {
        if !self.tree.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        self.gitlinks()
    }

    /// The repositories in the index, whether or not they are declared as submodules.
    pub fn gitlinks(&self) -> io::Result<Vec<PathBuf>> {
        let entries = self.names(&["ls-files", "--stage", "-z"])?;
        let path = |entry: &PathBuf| {
            let entry = entry.to_str()?.strip_prefix(GITLINK)?;
            Some(PathBuf::from(entry.split_once('\t')?.1))
        };
        Ok(entries.iter().filter_map(path).collect())
    }

    /// A copy of `index`, or an empty one. A kill leaves it behind, so it goes `within` a folder that
    /// a later try clears.
    pub fn scratch(&self, index: Option<&Path>, within: &Path) -> io::Result<ScratchIndex> {
        fs::create_dir_all(within)?;
        let folder = tempfile::tempdir_in(within)?;
        let copy = folder.path().join("index");
        if let Some(index) = index.filter(|index| index.exists()) {
            copy_index(index, &copy)?;
        }
        Ok(ScratchIndex { git: self.clone().with("GIT_INDEX_FILE", &copy), _folder: folder })
    }
}

/// Git rereads the files that are as new as its index, so a copy must be no newer.
pub(super) fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let written = from.metadata()?.modified()?;
    fs::copy(from, to)?;
    File::open(to)?.set_modified(written)
}

pub(crate) fn names(output: &[u8]) -> impl Iterator<Item = PathBuf> {
    (output.split(|&byte| byte == 0).filter(|name| !name.is_empty()))
        .map(|name| OsString::from_vec(name.to_vec()).into())
}

pub(super) fn error_of(output: &Output) -> io::Error {
    let said = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = said.lines().filter(|line| !line.starts_with("hint:")).take(3).collect();
    io::Error::other(format!("git: {}", lines.join("; ")))
}
