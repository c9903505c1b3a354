//! Read-only mounts, in a mount namespace that only one agent's processes share.
//!
//! Landlock cannot take part of a writable folder out of reach, and a mount can. Landlock then keeps
//! the agent from changing its mounts.

use std::ffi::OsString;
use std::io;

use serde::{Deserialize, Serialize};

use crate::{messages, supervisor};

/// Real paths to mount on themselves.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Mounts {
    /// Folders that stay writable. As mount points, they cannot be moved away and replaced.
    pub pinned: Vec<OsString>,
    pub read_only: Vec<OsString>,
}

/// Whether this system lets us mount. A separate process tries it, as a failure half way leaves a
/// process without a user id.
pub(crate) fn can_mount() -> bool {
    let output = supervisor::command("probe").and_then(|mut probe| probe.output().ok());
    output.is_some_and(|output| messages::answer::<()>(&output.stdout[..]).is_ok())
}

/// The work of the process that [`can_mount`] starts.
pub(crate) fn probe() -> io::Result<()> {
    Mounts { pinned: Vec::new(), read_only: vec!["/etc".into()] }.apply()?;
    messages::reply(io::stdout(), &())
}

#[cfg(target_os = "linux")]
impl Mounts {
    /// Moves this process, which must have one thread, to a namespace with these mounts.
    pub(super) fn apply(&self) -> io::Result<()> {
        use rustix::io::Errno;
        use rustix::mount::{MountFlags, mount_bind_recursive, mount_remount};

        enter_namespace()?;
        let read_only = self.read_only.iter().map(|path| (path, true));
        for (path, is_read_only) in self.pinned.iter().map(|path| (path, false)).chain(read_only) {
            match mount_bind_recursive(path, path) {
                Err(Errno::NOENT) => continue,
                mounted => mounted?,
            }
            if is_read_only {
                // A user namespace may not clear these. They have the same bits in both sets of flags.
                let flags =
                    MountFlags::from_bits_retain(rustix::fs::statvfs(path)?.f_flag.bits() as _);
                let locked = flags & (MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC);
                mount_remount(path, MountFlags::BIND | MountFlags::RDONLY | locked, "")?;
            }
        }
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
impl Mounts {
    pub(super) fn apply(&self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Other users than root need a user namespace too. Root would lose its rights to their files in one.
#[cfg(target_os = "linux")]
fn enter_namespace() -> io::Result<()> {
    use std::fs::write;

    use rustix::mount::{MountPropagationFlags, mount_change};
    use rustix::process::{getegid, geteuid};
    use rustix::thread::{UnshareFlags, unshare_unsafe};

    let (user, group) = (geteuid(), getegid().as_raw());
    let mut namespaces = UnshareFlags::NEWNS;
    namespaces.set(UnshareFlags::NEWUSER, !user.is_root());
    #[expect(
        unsafe_code,
        reason = "only `UnshareFlags::FILES` is unsafe, and it is not among them"
    )]
    unsafe { unshare_unsafe(namespaces) }?;
    if !user.is_root() {
        write("/proc/self/setgroups", "deny")?;
        write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
        write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    // Otherwise our mounts would appear in the user's namespace too.
    Ok(mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?)
}
