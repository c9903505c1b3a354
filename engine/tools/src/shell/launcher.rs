//! The helper that runs an agent's commands, so that nothing they start holds up a call.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use fanout_clock::timeout;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use super::supervisor::GRACE;
use crate::output::Ends;
use crate::{blocking, messages};

/// How long output may still arrive from a command's descendants after it has ended.
const DRAIN: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub script: String,
    pub folder: OsString,
    pub variables: Vec<(OsString, OsString)>,
    pub limit: Duration,
}

/// A command's raw status, or `None` if it is still running at the limit, and its output.
pub(super) type Outcome = (Option<i32>, String);

/// The launcher process's `main`.
pub(crate) async fn launch() -> io::Result<()> {
    while let Ok(job) = blocking(|| messages::receive::<Job>(io::stdin().lock())).await {
        let mut bash = Command::new("bash");
        bash.args(["-c", "--", &job.script]).stdin(Stdio::null());
        let outcome = run(&job, bash, |mut bash| bash.spawn()).await?;
        // Nobody awaits a call that was cancelled.
        let _ = messages::reply(io::stdout(), &outcome);
    }
    // Processes that are being ended may still write to our pipes.
    tokio::time::sleep(GRACE).await;
    Ok(())
}

/// Sets `bash` up for the job, has `spawn` start it, and collects its output.
pub(super) async fn run(
    job: &Job,
    mut bash: Command,
    spawn: impl FnOnce(Command) -> io::Result<Child>,
) -> io::Result<Outcome> {
    let (reader, writer) = io::pipe()?;
    bash.current_dir(&job.folder).env_clear().envs(job.variables.iter().cloned());
    bash.stdout(writer.try_clone()?).stderr(writer);
    let mut child = spawn(bash)?;
    let (mut pipe, mut output) = (pipe::Receiver::from_owned_fd(reader.into())?, Ends::default());
    let ended = timeout(job.limit, async {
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
    Ok((status.map(ExitStatusExt::into_raw), output.into_text()))
}

async fn collect(pipe: &mut pipe::Receiver, output: &mut Ends) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        output.push(&buffer[..length]);
    }
}
