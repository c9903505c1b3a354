//! The variables that a command sees: the user's, less secrets, with caches moved to where a
//! confined process can write.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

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

pub(super) fn users_cargo_home() -> Option<PathBuf> {
    let set = env::var_os("CARGO_HOME").map(PathBuf::from);
    set.or_else(|| Some(env::home_dir()?.join(".cargo")))
}

/// Builds a Cargo home that can take new downloads, and links to all that the user's has.
///
/// The user's own cannot be made writable: it holds programs, and sources that they later build.
pub(super) fn mirror_cargo_home(users: &Path, private: &Path) -> io::Result<()> {
    fs::create_dir_all(private)?;
    let parts = [
        ("config.toml", Some(0)),
        ("config", Some(0)),
        ("credentials.toml", Some(0)),
        ("registry/cache", Some(2)),
        ("registry/src", Some(2)),
        ("registry/index", None),
        ("git/db", None),
    ];
    (parts.iter().filter(|(part, _)| users.join(part).exists()))
        .try_for_each(|(part, depth)| mirror(&users.join(part), &private.join(part), *depth))
}

/// Links what lies `link_depth` levels down, and copies what lies above. Git never rewrites
/// its packs, which are large, so they are always linked.
fn mirror(from: &Path, to: &Path, link_depth: Option<u8>) -> io::Result<()> {
    if link_depth == Some(0) || from.extension() == Some(OsStr::new("pack")) {
        return symlink(from, to);
    }
    if !from.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        mirror(&from.join(&name), &to.join(&name), link_depth.map(|depth| depth - 1))
    })
}
