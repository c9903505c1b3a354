//! The run's temporary folder, which goes away however the run ends.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;
use tokio::process::Child;

/// Once its input closes, removes what is left: all, if this process was killed, or else what
/// commands made read-only, as Go does its cache. The pause lets them end first.
const SWEEPER: &str = r#"trap '' HUP INT TERM; read _
    [ -d "$1" ] && sleep 1 && { chmod -R u+rwx "$1"; rm -rf "$1"; }"#;

pub(super) struct Scratch {
    folder: TempDir,
    _sweeper: Child,
}

impl Scratch {
    pub fn create() -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("fanout-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let _sweeper = super::system_script(SWEEPER, "sweeper").arg(folder.path()).spawn()?;
        Ok(Self { folder, _sweeper })
    }

    pub fn path(&self) -> io::Result<PathBuf> {
        self.folder.path().canonicalize()
    }
}
