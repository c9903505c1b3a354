//! A Cargo home that a confined shell can download into.
//!
//! The user's own cannot be made writable: it holds programs, and sources that they later build.

use std::ffi::OsStr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::environment::Variables;

/// Sets one up in `caches`, and gives the variables that select it. There are none if Cargo can
/// write in the user's own.
pub(super) fn private_home(caches: &Path, writable: &[PathBuf]) -> io::Result<Variables> {
    let default = || env::home_dir().unwrap_or_default().join(".cargo");
    let users = env::var_os("CARGO_HOME").map_or_else(default, PathBuf::from);
    if writable.iter().any(|listed| users.join("registry").starts_with(listed)) {
        return Ok(Variables::new());
    }
    let (private, programs) = (caches.join("cargo"), caches.with_file_name("bin"));
    fs::create_dir_all(&private)?;
    let parts = [
        ("config.toml", Some(0)),
        ("config", Some(0)),
        ("credentials.toml", Some(0)),
        ("registry/cache", Some(2)),
        ("registry/src", Some(2)),
        ("registry/index", None),
        ("git/db", None),
    ];
    for (part, depth) in parts.into_iter().filter(|(part, _)| users.join(part).exists()) {
        mirror(&users.join(part), &private.join(part), depth)?;
    }
    fs::create_dir(&programs)?;
    fs::write(programs.join("cargo"), include_str!("cargo.sh"))?;
    fs::set_permissions(programs.join("cargo"), fs::Permissions::from_mode(0o700))?;
    let path = [programs.into(), env::var_os("PATH").unwrap_or_default()].join(OsStr::new(":"));
    let variables =
        [("PATH", path), ("CARGO_HOME", private.into()), ("FANOUT_CARGO_HOME", users.into())];
    Ok(variables.map(|(name, value)| (name.into(), value)).into())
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
