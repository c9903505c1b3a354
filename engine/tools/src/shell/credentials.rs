//! The user's stores of credentials, which a confined shell may not read.

use std::path::{Path, PathBuf};
use std::{env, fs};

use fanout_guard::real_path;

use super::environment::Variables;

/// With these, ssh and gpg still work through their agents.
const PUBLIC: [&str; 8] = [
    "config",
    "conf",
    "known_hosts",
    "allowed_signers",
    "pub",
    "pubring",
    "public-keys",
    "trustdb",
];

#[derive(Default)]
pub(super) struct Credentials {
    /// Real paths, which need not exist.
    pub hidden: Vec<PathBuf>,
    /// Point tools that would fail on a hidden file to a stand-in.
    pub variables: Variables,
}

impl Credentials {
    /// All but those within what is `listed`. Stand-ins go in `scratch`.
    pub fn find(listed: &[PathBuf], scratch: &Path) -> Self {
        let home = env::home_dir().unwrap_or_default();
        let unlisted = |path: &Path| {
            real_path(path).ok().filter(|real| !listed.iter().any(|it| real.starts_with(it)))
        };
        let lines = include_str!("credentials.txt").lines().filter(|line| !line.starts_with('#'));
        let stores = lines.flat_map(str::split_whitespace).flat_map(|it| locate(it, &home));
        // They may hold the store's password.
        let stores = stores.chain(crate::setup::own_settings(&home)).flat_map(private_parts);
        let mut found =
            Self { hidden: stores.filter_map(|it| unlisted(&it)).collect(), ..Self::default() };

        let netrc = env::var_os("NETRC").map_or(home.join(".netrc"), PathBuf::from);
        if netrc.exists() && unlisted(&netrc).is_some() {
            found.variables.insert("NETRC".into(), "/dev/null".into());
        }
        if let Some(npmrc) = unlisted(&home.join(".npmrc")) {
            found.hide_npm_logins(npmrc, scratch.join("npmrc"));
        }
        found
    }

    /// Without the file's other lines, npm would look for private packages in the public registry.
    fn hide_npm_logins(&mut self, npmrc: PathBuf, copy: PathBuf) {
        let is_login = |line: &&str| line.contains("_auth") || line.contains("_password");
        let text = String::from_utf8_lossy(&fs::read(&npmrc).unwrap_or_default()).into_owned();
        let (logins, rest): (Vec<_>, Vec<_>) = text.lines().partition(is_login);
        if logins.is_empty() {
            return;
        }
        self.hidden.push(npmrc);
        let is_chosen = env::vars_os().any(|it| it.0.eq_ignore_ascii_case("npm_config_userconfig"));
        if !is_chosen && fs::write(&copy, rest.join("\n")).is_ok() {
            self.variables.insert("npm_config_userconfig".into(), copy.into());
        }
    }
}

fn locate(store: &str, home: &Path) -> Vec<PathBuf> {
    let variable = |name: &str| env::var_os(name).unwrap_or_default();
    let (start, rest) = store.split_once('/').unwrap_or((store, ""));
    let mut paths: Vec<_> = match start.strip_prefix('$') {
        Some(name) => env::split_paths(&variable(name)).map(|it| it.join(rest)).collect(),
        None => vec![home.join(rest)],
    };
    let moved = |rest| Path::new(&variable("XDG_CONFIG_HOME")).join(rest);
    paths.extend(rest.strip_prefix(".config/").map(moved));
    paths.into_iter().filter(|path| path.is_absolute()).collect()
}

fn private_parts(store: PathBuf) -> Vec<PathBuf> {
    let Some(Ok(entries)) = store.parent().filter(|_| store.ends_with("*")).map(fs::read_dir)
    else {
        return vec![store];
    };
    let is_private = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        !name.ends_with("_config") && !name.split('.').any(|part| PUBLIC.contains(&part))
    };
    entries.flatten().filter(is_private).map(|entry| entry.path()).collect()
}
