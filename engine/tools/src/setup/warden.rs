//! The helper that holds the record of hooks and settings, and puts them back.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, BufRead};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{mem, thread};

use cap_std::fs::{Dir, Permissions};
use serde::{Deserialize, Serialize};

use super::protection::Protection;
use super::survey::{Entry, PENDING_REBASE, Survey};
use crate::{helper, lock};

const PATROL: Duration = Duration::from_millis(50);

/// When the warden is asked to look.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Occasion {
    /// It does so unasked, and what it undid is told after the next call.
    Patrol,
    /// Before fanout runs git. This too is told later.
    Git,
    Write,
    /// Only now does it look for new repositories.
    Command,
}

/// What the warden is told as it starts.
#[derive(Serialize, Deserialize)]
pub(super) struct Orders {
    pub roots: Vec<OsString>,
    pub is_users: bool,
    /// The folder to pass over.
    pub exempt: Option<OsString>,
    pub can_mount: bool,
    /// The git folders to protect, if an earlier survey chose them.
    pub git_folders: Option<Vec<OsString>>,
}

/// When to look, and the folder to pass over by now.
type Request = (Occasion, Option<OsString>);

struct Warden {
    survey: Survey,
    untold: BTreeSet<String>,
}

/// The warden's own work. Its input closes once fanout and all of the agents' processes are gone.
pub(crate) fn ward() -> io::Result<()> {
    let Orders { roots, is_users, exempt, can_mount, git_folders } =
        helper::receive(io::stdin().lock())?;
    let roots = roots.into_iter().map(PathBuf::from).collect();
    let mut survey = Survey::take(roots, is_users, exempt.map(PathBuf::from));
    let protection = if is_users {
        Protection::of(&survey, git_folders, can_mount)
    } else {
        Protection::default()
    };
    survey.leave_to_mounts(
        protection.mounts.iter().flat_map(|mounts| &mounts.read_only).map(Path::new),
    );
    let warden = Arc::new(Mutex::new(Warden { survey, untold: BTreeSet::new() }));
    if is_users {
        let warden = warden.clone();
        thread::spawn(move || patrol(&warden));
    }
    // A reply fails as soon as fanout is gone, which is too early to stop.
    let _ = helper::reply(&protection);
    // Keepers hold this input as their standard error, so other text may arrive too.
    let lines = io::stdin().lock().split(b'\n').map_while(Result::ok);
    for (occasion, exempt) in lines.flat_map(|line| serde_json::from_slice::<Request>(&line)) {
        let mut warden = lock(&warden);
        warden.survey.exempt = exempt.map(PathBuf::from);
        warden.restore(occasion);
        let told = (occasion != Occasion::Git).then(|| mem::take(&mut warden.untold));
        let _ = helper::reply(&told.unwrap_or_default());
    }
    let mut warden = lock(&warden);
    warden.restore(Occasion::Command);
    // Still locked, so that no patrol is cut off half way.
    std::process::exit(0)
}

/// The user, or their editor, may run git at any time. Many repositories are visited less often.
fn patrol(warden: &Mutex<Warden>) {
    loop {
        let mut warden = lock(warden);
        let began = Instant::now();
        warden.restore(Occasion::Patrol);
        drop(warden);
        thread::sleep((began.elapsed() * 20).clamp(PATROL, PATROL * 20));
    }
}

impl Warden {
    /// Undoes every change that could run a program, and notes what it did with each.
    fn restore(&mut self, occasion: Occasion) {
        if occasion == Occasion::Command {
            self.survey.find_repositories();
        }
        for (path, old) in self.survey.dangers() {
            // An agent's own `rebase --exec` may be under way.
            if occasion == Occasion::Patrol && path.ends_with(PENDING_REBASE) {
                continue;
            }
            self.untold.insert(match put_back(&self.survey.roots, &path, old) {
                Ok(aside) => format!("moved to `{}`", aside.display()),
                Err(error) => format!("`{}` could not be put back: {error}", path.display()),
            });
        }
    }
}

/// The new version is kept, as it may be the user's. Going through a capability, a symlink
/// swapped in meanwhile cannot turn this against files outside.
fn put_back(roots: &[PathBuf], path: &Path, old: Option<Entry>) -> io::Result<PathBuf> {
    let within = |root| Some((root, path.strip_prefix(root).ok()?));
    let (root, path) = roots.iter().find_map(within).ok_or(io::ErrorKind::NotFound)?;
    let dir = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
    let names = (1..).map(|number| path.with_added_extension(format!("{number}.refused")));
    let aside = { names }.find(|name| dir.symlink_metadata(name).is_err()).unwrap_or_default();
    dir.rename(path, &dir, &aside)?;
    match old {
        Some(Entry::Link(target)) => dir.symlink_contents(target, path)?,
        Some(Entry::File(bytes, mode)) => {
            dir.write(path, bytes)?;
            dir.set_permissions(path, Permissions::from_std(mode))?;
        }
        None => {}
    }
    Ok(aside)
}
