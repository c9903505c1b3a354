//! Running a command so that nothing it starts outlives the agent, or holds up the call.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::output::Ends;

/// Waits for its input to close, then ends its own process group.
const WATCHDOG: &str =
    "trap '' HUP INT TERM TTIN TTOU; read _; kill -TERM 0; sleep 0.5; kill -KILL 0";
/// How long output may still arrive from a command's descendants after it has ended.
const DRAIN: Duration = Duration::from_millis(100);

/// A script in a process group of its own, whose input closes when we drop it or die.
pub(super) fn watcher(script: &str) -> Command {
    // It is not confined, and an agent may be able to write in a folder of the user's `PATH`.
    let path = format!("/usr/bin:/bin:{}", std::env::var("PATH").unwrap_or_default());
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", script])
        .env_clear()
        .env("PATH", path)
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0);
    command
}

/// A process group that ends when this value is dropped.
///
/// Its leader is a watchdog on a pipe, so the group also ends if this process is killed, and its
/// id cannot pass to a stranger while we might still signal it.
pub(super) struct Group {
    watchdog: Child,
}

impl Group {
    pub fn start() -> io::Result<Self> {
        let watchdog = watcher(WATCHDOG).spawn()?;
        Ok(Self { watchdog })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.watchdog.try_wait(), Ok(None))
    }

    /// Makes the command a member, with both of its outputs going to the pipe returned.
    pub fn enrol(&self, command: &mut Command) -> io::Result<pipe::Receiver> {
        let leader = self.watchdog.id().ok_or(io::ErrorKind::NotFound)?;
        let (reader, writer) = io::pipe()?;
        command
            .process_group(leader.cast_signed())
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        pipe::Receiver::from_owned_fd(reader.into())
    }

    /// Ends every member, and waits until that is done.
    pub async fn end(mut self) -> io::Result<()> {
        // Waiting closes the watchdog's input.
        self.watchdog.wait().await.map(drop)
    }
}

/// The command's status, or `None` if it is still running at the limit, and its output.
pub(super) async fn watch(
    mut child: Child,
    mut pipe: pipe::Receiver,
    limit: Duration,
) -> io::Result<(Option<ExitStatus>, String)> {
    let mut output = Ends::default();
    let ended = timeout(limit, async {
        tokio::select! {
            status = child.wait() => status,
            () = collect(&mut pipe, &mut output) => child.wait().await,
        }
    });
    let status = ended.await.ok().transpose()?;
    if timeout(DRAIN, collect(&mut pipe, &mut output)).await.is_err() {
        // A server left in the background would die at its next write to a closed pipe.
        tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
    }
    Ok((status, output.into_text()))
}

async fn collect(pipe: &mut pipe::Receiver, output: &mut Ends) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        output.push(&buffer[..length]);
    }
}
