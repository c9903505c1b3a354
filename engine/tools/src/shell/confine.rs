//! Starting a process that can write only in the folders it is given.

pub(super) use self::system::{available, command, spawn};

/// Sinks, and the shared memory in which test runners keep their semaphores.
const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/shm"];

#[cfg(target_os = "linux")]
mod system {
    use std::io;
    use std::path::PathBuf;

    use landlock::{
        ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
        RulesetCreatedAttr, RulesetError, path_beneath_rules,
    };
    use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
    use tokio::process::{Child, Command};

    /// Linux 6.2. Before it, Landlock lets a process truncate any file.
    const NEEDED: ABI = ABI::V3;

    pub fn available() -> bool {
        ruleset().is_ok()
    }

    pub fn command(program: &str, _writable: &[PathBuf]) -> Command {
        Command::new(program)
    }

    /// Landlock binds a thread and what it starts, so a thread is spent on each command.
    pub fn spawn(command: &mut Command, writable: &[PathBuf]) -> io::Result<Child> {
        let runtime = tokio::runtime::Handle::current();
        std::thread::scope(|scope| {
            let confined = std::thread::Builder::new().spawn_scoped(scope, || {
                let _context = runtime.enter();
                restrict_thread(writable).map_err(io::Error::other)?;
                command.spawn()
            })?;
            (confined.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn ruleset() -> Result<RulesetCreated, RulesetError> {
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_write(NEEDED))?
            .create()
    }

    fn restrict_thread(writable: &[PathBuf]) -> Result<(), RulesetError> {
        // With these, root reads the keys in this process's environment despite Landlock.
        // Other users have neither the capabilities nor the right to drop them.
        for capability in [CapabilitySet::SYS_ADMIN, CapabilitySet::PERFMON] {
            let _ = remove_capability_from_bounding_set(capability);
        }
        let rights = AccessFs::from_write(NEEDED) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
        ruleset()?
            .add_rules(path_beneath_rules(writable, rights))?
            .add_rules(path_beneath_rules(super::DEVICES, rights))?
            .restrict_self()
            .map(drop)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::ffi::OsString;
    use std::io;
    use std::path::{Path, PathBuf};

    use tokio::process::{Child, Command};

    const SANDBOX: &str = "/usr/bin/sandbox-exec";

    pub fn available() -> bool {
        cfg!(target_os = "macos") && Path::new(SANDBOX).exists()
    }

    /// Paths go in as parameters, so that none can alter the profile.
    pub fn command(program: &str, writable: &[PathBuf]) -> Command {
        let mut command = Command::new(SANDBOX);
        let mut profile = String::from("(version 1)(allow default)(deny file-write*)");
        let devices = super::DEVICES.into_iter().chain(["/dev/fd"]).map(Path::new);
        let paths = writable.iter().map(PathBuf::as_path).chain(devices);
        for (index, path) in paths.enumerate() {
            let mut parameter = OsString::from(format!("P{index}="));
            parameter.push(path);
            command.arg("-D").arg(parameter);
            profile += &format!("(allow file-write* (subpath (param \"P{index}\")))");
        }
        command.arg("-p").arg(profile).arg(program);
        command
    }

    pub fn spawn(command: &mut Command, _writable: &[PathBuf]) -> io::Result<Child> {
        command.spawn()
    }
}
