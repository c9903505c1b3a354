//! An agent's commands where there is no supervisor: children of this process, in one process group.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Stdio;

use tokio::process::{Child, Command};
use tokio::runtime::Handle;

use super::confine::{self, Confinement};
use super::launcher::{self, Job, Outcome};
use super::supervisor::GRACE;

/// Ends its own process group once its input closes, which also happens if this process is killed.
const LEADER: &str = r#"trap '' HUP INT TERM TSTP TTIN TTOU; exec 3>&2 2>/dev/null; read _
    kill -TERM 0; [ "$(PATH=/usr/bin:/bin pgrep -g $$)" = $$ ] || sleep "$1"; kill -KILL 0"#;

/// Waits for its input to close before it runs a script. Until then, the thread that started it
/// shares its confinement, and through that thread the script could read this process's memory.
const GATE: &str = r#"read _; exec bash -c -- "$1" </dev/null"#;

pub(super) struct ProcessGroup {
    id: i32,
    confinement: Option<Confinement>,
}

impl ProcessGroup {
    /// Also gives the group's leader, which keeps `keep_alive` open until it exits.
    pub fn start(
        confinement: Option<Confinement>,
        keep_alive: Option<OwnedFd>,
    ) -> io::Result<(Self, Child)> {
        let leader = super::system_script(LEADER, "leader")
            .arg(GRACE.as_secs_f64().to_string())
            .stderr(keep_alive.map_or_else(Stdio::null, Stdio::from))
            .spawn()?;
        let id = leader.id().ok_or(io::ErrorKind::NotFound)? as i32;
        Ok((Self { id, confinement }, leader))
    }

    pub async fn run(&self, job: &Job) -> io::Result<Outcome> {
        let (confinement, runtime) = (self.confinement.as_ref(), Handle::current());
        let mut bash = Command::from(confine::command(Path::new("bash"), confinement));
        bash.args(["-c", GATE, "bash", &job.script]).stdin(Stdio::piped()).process_group(self.id);
        let spawn = |mut bash: Command| {
            let mut child = confine::confined(confinement, || {
                let _context = runtime.enter();
                bash.spawn()
            })?;
            drop(child.stdin.take());
            Ok(child)
        };
        launcher::run(job, bash, spawn).await
    }
}
