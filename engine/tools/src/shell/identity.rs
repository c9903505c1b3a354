//! A git identity for agents, who cannot save one in git's settings.

use std::env;
use std::path::Path;
use std::process::Command;

use super::environment::{Variables, search_path};

/// The variables that supply whichever of a name and an address the user has not set in `folder`.
/// They would override every repository's own settings, so they are given only where needed.
pub(super) fn missing_identity(folder: &Path) -> Variables {
    let is_set = |key: &str| {
        let mut git = Command::new("git");
        git.args(["config", key]).current_dir(folder).env("PATH", search_path(folder));
        git.output().is_ok_and(|output| output.status.success())
    };
    let email = env::var_os("EMAIL").unwrap_or("fanout@localhost".into());
    let mut variables = Variables::new();
    for (part, value) in [("NAME", "fanout".into()), ("EMAIL", email)] {
        if !is_set(&format!("user.{part}")) {
            let names = ["AUTHOR", "COMMITTER"].map(|role| format!("GIT_{role}_{part}"));
            let unset = names.into_iter().filter(|name| env::var_os(name).is_none());
            variables.extend(unset.map(|name| (name.into(), value.clone())));
        }
    }
    variables
}
