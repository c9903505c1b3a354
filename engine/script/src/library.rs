//! Saved workflows: the scripts that `workflow()` and the command line find by name.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use fanout_core::source::{Diagnostics, Source, suggest};

use crate::{Script, lock};

/// Where fanout, Pi and Claude Code keep workflows, in order of precedence.
const FOLDERS: [&str; 3] = [".fanout/workflows", ".pi/ultracode/workflows", ".claude/workflows"];
const SUFFIXES: [&str; 2] = [".workflow.js", ".js"];

/// The scripts within reach of one working directory. Each is read once and then kept, so all
/// the runs that share a library see the same text.
#[derive(Debug, Default)]
pub struct Library {
    cwd: PathBuf,
    home: Option<PathBuf>,
    folders: Vec<PathBuf>,
    saved: OnceLock<Vec<SavedWorkflow>>,
    opened: Mutex<HashMap<PathBuf, Script>>,
}

/// A script in one of the workflow folders.
#[derive(Clone, Debug)]
pub struct SavedWorkflow {
    /// Its file name without `.workflow.js` or `.js`.
    pub name: String,
    /// Where it is.
    pub path: PathBuf,
    /// The script, or why it cannot run.
    pub script: Result<Script, Diagnostics>,
}

impl Library {
    /// Looks in `cwd`, in each folder above it as far as the root of its repository, then in `home`.
    pub fn new(cwd: &Path, home: Option<&Path>) -> Self {
        let to_root = cwd.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        let bases = cwd.ancestors().take(to_root + 1).chain(home);
        Self {
            cwd: cwd.to_owned(),
            home: home.map(Path::to_owned),
            folders: bases.flat_map(|base| FOLDERS.map(|folder| base.join(folder))).collect(),
            ..Self::default()
        }
    }

    /// The working directory: a script's `cwd`, and the base of relative paths.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// Every saved workflow, by name. Of two with one name, the nearer hides the other.
    pub fn saved(&self) -> &[SavedWorkflow] {
        self.saved.get_or_init(|| {
            let mut nearest = BTreeMap::new();
            for (name, path) in self.folders.iter().flat_map(|folder| scripts_in(folder)) {
                nearest.entry(name).or_insert(path);
            }
            let load = |(name, path): (String, PathBuf)| SavedWorkflow {
                name,
                script: Script::load(&path),
                path,
            };
            nearest.into_iter().map(load).collect()
        })
    }

    /// The saved workflow with this file name or, failing that, this `meta.name`.
    /// A plugin's prefix, as in `plugin:name`, is ignored.
    pub fn find(&self, name: &str) -> Result<Script, Diagnostics> {
        let (saved, name) = (self.saved(), name.rsplit(':').next().unwrap_or(name));
        let calls_itself = |saved: &&SavedWorkflow| {
            saved.script.as_ref().is_ok_and(|script| script.meta().name == name)
        };
        let by_file = saved.iter().find(|saved| saved.name == name);
        if let Some(found) = by_file.or_else(|| saved.iter().find(calls_itself)) {
            return found.script.clone();
        }
        let help = suggest(name, saved.iter().map(|saved| &*saved.name));
        let help = help.unwrap_or_else(|| format!("save it in `{}`", FOLDERS[0]));
        Err(Source::new(name, "").error("no saved workflow has this name").with_help(help).into())
    }

    /// The script at a path, which may be relative to the working directory or to `~`.
    pub fn open(&self, path: &Path) -> Result<Script, Diagnostics> {
        let path = match (path.strip_prefix("~"), &self.home) {
            (Ok(within), Some(home)) => home.join(within),
            _ => self.cwd.join(path),
        };
        let mut opened = lock(&self.opened);
        if let Some(script) = opened.get(&path) {
            return Ok(script.clone());
        }
        if !path.exists() {
            // Scripts that try several folders look for these words.
            let missing =
                Source::new(path.to_string_lossy(), "").error("Workflow script file not found");
            return Err(missing.into());
        }
        let script = Script::load(&path)?;
        opened.insert(path, script.clone());
        Ok(script)
    }
}

/// The names and paths of a folder's scripts, those with the preferred suffix first.
fn scripts_in(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut scripts: Vec<_> = entries
        .filter_map(|entry| {
            let file = entry.file_name().into_string().ok()?;
            let rank = SUFFIXES.iter().position(|end| file.to_ascii_lowercase().ends_with(end))?;
            Some((rank, file[..file.len() - SUFFIXES[rank].len()].to_owned(), entry.path()))
        })
        .collect();
    scripts.sort();
    scripts.into_iter().map(|(_, name, path)| (name, path)).collect()
}
