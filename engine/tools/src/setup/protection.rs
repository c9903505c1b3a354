//! Chooses the hooks and settings that agents get read-only.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::survey::Survey;
use crate::shell::Mounts;
use crate::worktree::git::{self, Git};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Protection {
    /// The git folders whose hooks and settings are protected.
    pub git_folders: Vec<OsString>,
    /// What file tools may not write. These need not exist.
    places: Vec<OsString>,
    /// What commands get, if this system allows mounts and there is anything to mount.
    pub mounts: Option<Mounts>,
}

impl Protection {
    /// For the `chosen` git folders, or else for all that the survey found and git does not ignore.
    pub(super) fn of(survey: &Survey, chosen: Option<Vec<OsString>>, can_mount: bool) -> Self {
        let mut git_folders = chosen.unwrap_or_else(|| not_ignored(survey));
        git_folders.retain(|folder| survey.git_folders.contains(Path::new(folder)));
        let is_in_git_folder = |place: &Path| {
            let is_chosen = |folder: &Path| git_folders.iter().any(|it| it == folder);
            place.parent().is_some_and(is_chosen)
        };
        let is_protected = |place: &&PathBuf| {
            (survey.named.contains(*place) || is_in_git_folder(place) || is_pointer(survey, place))
                && !survey.roots.contains(place)
        };
        let places: Vec<_> =
            survey.places.iter().filter(is_protected).map(OsString::from).collect();
        let mounts = can_mount.then(|| {
            // A linked worktree has no hooks of its own.
            for folder in git_folders.iter().filter(|it| Path::new(it).join("objects").exists()) {
                // There must be a folder to mount. Usually there is one already.
                let _ = fs::create_dir(Path::new(folder).join("hooks"));
            }
            let is_real = |place: &&OsString| fs::canonicalize(place).is_ok_and(|it| it == **place);
            let read_only = places.iter().filter(is_real).cloned().collect();
            Mounts { pinned: git_folders.clone(), read_only }
        });
        Self { mounts: mounts.filter(|it| !it.read_only.is_empty()), git_folders, places }
    }

    pub fn covers(&self, file: &Path) -> bool {
        self.places.iter().any(|place| file.starts_with(place))
    }
}

/// Whether it is the file `.git` that leads from the working folder to its git folder.
fn is_pointer(survey: &Survey, place: &Path) -> bool {
    place == survey.roots[0].join(".git") && place.is_file()
}

/// An ignored repository belongs to a build or a test, which must be able to remove it.
fn not_ignored(survey: &Survey) -> Vec<OsString> {
    let root = &survey.roots[0];
    let is_nested =
        |folder: &&PathBuf| folder.starts_with(root) && !folder.starts_with(root.join(".git"));
    let nested = survey.git_folders.iter().filter(is_nested);
    let asked: Vec<_> = nested.flat_map(|it| [it.as_os_str().as_bytes(), b"\0"]).collect();
    let query = ["--no-literal-pathspecs", "check-ignore", "--no-index", "-z", "--stdin"];
    // It fails if none is ignored, and outside a repository.
    let ignored = Git::new(root).bytes(&query, &asked.concat()).unwrap_or_default();
    let ignored: Vec<_> = git::names(&ignored).collect();
    survey.git_folders.iter().filter(|it| !ignored.contains(it)).map(OsString::from).collect()
}
