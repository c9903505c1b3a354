//! Starting a process that can write only in the folders it is given, and read no credentials.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

pub(super) use self::system::{available, command, confined};
use super::Mounts;

/// Sinks, and the shared memory in which test runners keep their semaphores.
const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/shm"];

/// Real paths. What is readable or writable can be read even within what is hidden.
#[derive(Serialize, Deserialize)]
pub(super) struct Confinement {
    pub writable: Vec<OsString>,
    pub readable: Vec<OsString>,
    pub hidden: Vec<OsString>,
    pub mounts: Option<Mounts>,
}

#[cfg(target_os = "linux")]
mod system {
    use std::collections::BTreeSet;
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};
    use std::process::Command;
    use std::{fs, io};

    use landlock::{
        ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
        RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
    };
    use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};

    use super::Confinement;

    /// Linux 6.2. Before it, Landlock lets a process truncate any file.
    const NEEDED: ABI = ABI::V3;

    pub fn available() -> bool {
        ruleset().is_ok()
    }

    pub fn command(program: &Path, _confinement: Option<&Confinement>) -> Command {
        Command::new(program)
    }

    /// Landlock binds a thread and what it starts, so the command starts from a new thread.
    pub fn confined<T: Send>(
        confinement: Option<&Confinement>,
        spawn: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        std::thread::scope(|scope| {
            let confined = std::thread::Builder::new().spawn_scoped(scope, || {
                confinement.map(restrict_thread).transpose().map_err(io::Error::other)?;
                spawn()
            })?;
            (confined.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn ruleset() -> Result<RulesetCreated, RulesetError> {
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_write(NEEDED) | AccessFs::ReadFile)?
            // Linux 6.12.
            .set_compatibility(CompatLevel::BestEffort)
            .scope(Scope::Signal)?
            .create()
    }

    fn restrict_thread(confinement: &Confinement) -> Result<(), RulesetError> {
        // With these, root reads the keys in other processes' environments despite Landlock.
        // Other users have neither the capabilities nor the right to drop them.
        for capability in [CapabilitySet::SYS_ADMIN, CapabilitySet::PERFMON] {
            let _ = remove_capability_from_bounding_set(capability);
        }
        let read = AccessFs::ReadFile;
        let write = AccessFs::from_write(NEEDED) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
        ruleset()?
            .add_rules(path_beneath_rules(&confinement.writable, write | read))?
            .add_rules(path_beneath_rules(super::DEVICES, write | read))?
            .add_rules(path_beneath_rules(&confinement.readable, read))?
            .add_rules(path_beneath_rules(all_but(&confinement.hidden), read))?
            .restrict_self()
            .map(drop)
    }

    /// Landlock can only allow, so this lists what lies beside the way to each hidden path.
    fn all_but(hidden: &[OsString]) -> Vec<PathBuf> {
        let paths = hidden.iter().map(Path::new).chain([Path::new("/")]);
        let ways: BTreeSet<_> = paths.flat_map(Path::ancestors).collect();
        let open = ways.iter().filter(|way| !hidden.iter().any(|it| way.starts_with(it)));
        let entries = open.flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        // A rule for a link would allow its target.
        entries.filter(|path| !ways.contains(&**path) && !path.is_symlink()).collect()
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::ffi::OsString;
    use std::io;
    use std::path::Path;
    use std::process::Command;

    use super::Confinement;

    const SANDBOX: &str = "/usr/bin/sandbox-exec";
    const PROFILE: &str = "(version 1)(allow default)(deny file-write*)\
        (deny signal)(allow signal (target same-sandbox))";

    pub fn available() -> bool {
        cfg!(target_os = "macos") && Path::new(SANDBOX).exists()
    }

    /// Paths go in as parameters, so that none can alter the profile. Later rules win.
    pub fn command(program: &Path, confinement: Option<&Confinement>) -> Command {
        let Some(Confinement { writable, readable, hidden, .. }) = confinement else {
            return Command::new(program);
        };
        let (mut command, mut profile) = (Command::new(SANDBOX), PROFILE.to_owned());
        let devices = super::DEVICES.into_iter().chain(["/dev/fd"]).map(OsString::from).collect();
        let write = "allow file-read-data file-write*";
        let rules = [
            ("deny file-read-data", hidden),
            ("allow file-read-data", readable),
            (write, writable),
            (write, &devices),
        ];
        let rules = rules.iter().flat_map(|(rule, paths)| paths.iter().map(move |it| (rule, it)));
        for (index, (rule, path)) in rules.enumerate() {
            let mut parameter = OsString::from(format!("P{index}="));
            parameter.push(path);
            command.arg("-D").arg(parameter);
            profile += &format!("({rule} (subpath (param \"P{index}\")))");
        }
        command.arg("-p").arg(profile).arg(program);
        command
    }

    pub fn confined<T>(
        _confinement: Option<&Confinement>,
        spawn: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        spawn()
    }
}
