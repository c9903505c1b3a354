//! The variables that a command sees: the user's, less secrets, with caches moved to where a
//! confined process can write.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub(crate) type Variables = BTreeMap<OsString, OsString>;

const CACHES: [&str; 7] = [
    "XDG_CACHE_HOME",
    "npm_config_cache",
    "YARN_CACHE_FOLDER",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "GOCACHE",
    "GOMODCACHE",
];

/// Nobody is there to answer a prompt or close a pager.
const UNATTENDED: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_EDITOR", "true"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("PAGER", "cat"),
    ("TERM", "dumb"),
];

/// Set inside git hooks. They would point an agent's git at the user's index.
pub(crate) const GIT_LOCATIONS: [&str; 4] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

/// This process's variables, without any that is named like a credential or holds a secret.
pub(super) fn inherited(secrets: &[String]) -> Variables {
    let keep = |(name, value): &(OsString, OsString)| {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        !names_secret(&name) && !holds_secret(&value, secrets) && !GIT_LOCATIONS.contains(&&*name)
    };
    let unattended = UNATTENDED.map(|(name, value)| (name.into(), value.into()));
    // Bash finds `~` without the variable, and the guard must too.
    let home = env::home_dir().map(|home| ("HOME".into(), home.into()));
    env::vars_os().filter(keep).chain(unattended).chain(home).collect()
}

/// The `PATH` for what fanout runs unconfined. Folders in an agent's reach, such as a virtual
/// environment's, come last.
pub(crate) fn search_path(writable: &Path) -> OsString {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let is_exposed = |real: PathBuf| real.starts_with(writable);
    folders.sort_by_cached_key(|it| {
        it.is_relative() || fanout_guard::real_path(it).is_ok_and(is_exposed)
    });
    env::join_paths(folders).unwrap_or_default()
}

fn names_secret(name: &str) -> bool {
    const ENDINGS: [&str; 8] =
        ["_KEY", "_KEYS", "APIKEY", "TOKEN", "_AUTH", "_PASS", "PASSWD", "_HEADERS"];
    let name = name.to_ascii_uppercase();
    ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (["API_KEY", "SECRET", "PASSWORD"].iter()).any(|word| name.contains(word))
}

fn holds_secret(value: &str, secrets: &[String]) -> bool {
    let store_login = (value.starts_with("postgres") || value.starts_with("redis"))
        && (value.contains('@') || value.contains("password="));
    // A short placeholder key, such as `local`, also occurs in `PATH`.
    let holds = |secret: &String| value == secret || (secret.len() >= 12 && value.contains(secret));
    store_login || secrets.iter().any(holds)
}

pub(super) fn caches(private: &Path) -> impl Iterator<Item = (OsString, OsString)> {
    (CACHES.into_iter()).map(move |name| (name.into(), private.join(name.to_lowercase()).into()))
}
