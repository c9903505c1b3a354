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
use tokio::process::Command;

use super::supervisor::GRACE;
use crate::output::Ends;
use crate::{blocking, helper};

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
    while let Ok(job) = blocking(|| helper::receive(io::stdin().lock())).await {
        // Nobody awaits a call that was cancelled.
        let _ = helper::reply(&run(job).await?);
    }
    // Processes that are being ended may still write to our pipes.
    tokio::time::sleep(GRACE).await;
    Ok(())
}

async fn run(Job { script, folder, variables, limit }: Job) -> io::Result<Outcome> {
    let (reader, writer) = io::pipe()?;
    let mut child = Command::new("bash")
        .args(["-c", "--", &script])
        .current_dir(folder)
        .env_clear()
        .envs(variables)
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let (mut pipe, mut output) = (pipe::Receiver::from_owned_fd(reader.into())?, Ends::default());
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
    Ok((status.map(ExitStatusExt::into_raw), output.into_text()))
}

async fn collect(pipe: &mut pipe::Receiver, output: &mut Ends) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        output.push(&buffer[..length]);
    }
}
