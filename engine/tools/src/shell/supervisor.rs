//! The supervisor, which sees that nothing an agent starts outlives it.
//!
//! Each agent has one, in an unconfined process that adopts the agent's orphans. It ends them all
//! when its input closes, which also happens if fanout is killed. Its one child is the confined
//! launcher. All commands descend from that, so they can signal each other but nothing else.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use fanout_clock::timeout;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

use super::confine::{self, Confinement};
use super::group::ProcessGroup;
use super::launcher::{Job, Outcome};
use crate::{messages, supervisor};

/// The time between TERM and KILL.
pub(super) const GRACE: Duration = Duration::from_millis(500);
/// How long to wait for a launcher that was stopped, or a process that KILL does not end.
const MAX_WAIT: Duration = Duration::from_secs(5);

/// An agent's processes, which end when this value is dropped.
pub(super) struct Supervisor {
    /// It ends them when its input closes.
    process: Child,
    launcher: Launcher,
}

enum Launcher {
    Process(BufReader<UnixStream>),
    /// This program has no supervisor.
    Group(ProcessGroup),
}

impl Supervisor {
    /// The supervisor keeps `keep_alive` open until it exits. It gets the variables of the `first`
    /// job, which hold no secret and may say where this program's libraries are.
    pub async fn start(
        first: &Job,
        confinement: Option<Confinement>,
        keep_alive: Option<OwnedFd>,
    ) -> io::Result<Self> {
        let Some(command) = supervisor::command("supervisor") else {
            let (group, process) = ProcessGroup::start(confinement, keep_alive)?;
            return Ok(Self { process, launcher: Launcher::Group(group) });
        };
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut process = Command::from(command)
            .env_clear()
            .envs(first.variables.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(OwnedFd::from(theirs))
            .stderr(keep_alive.map_or_else(Stdio::null, Stdio::from))
            .spawn()?;
        let input = process.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(messages::line(&confinement)?.as_bytes()).await?;
        ours.set_nonblocking(true)?;
        Ok(Self {
            process,
            launcher: Launcher::Process(BufReader::new(UnixStream::from_std(ours)?)),
        })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    pub async fn run(&mut self, job: &Job) -> io::Result<Outcome> {
        let launcher = match &mut self.launcher {
            Launcher::Process(launcher) => launcher,
            Launcher::Group(group) => return group.run(job).await,
        };
        let mut reply = String::new();
        let exchange = async {
            launcher.write_all(messages::line(job)?.as_bytes()).await?;
            launcher.read_line(&mut reply).await
        };
        timeout(job.limit + MAX_WAIT, exchange).await??;
        messages::answer(reply.as_bytes())
    }

    /// Ends every process, and waits until that is done.
    pub async fn end(mut self) -> io::Result<()> {
        // Waiting closes the supervisor's input.
        self.process.wait().await.map(drop)
    }
}

/// The supervisor process's `main`.
pub(crate) fn supervise() -> io::Result<()> {
    let confinement: Option<Confinement> = messages::receive(io::stdin().lock())?;
    if let Some(mounts) = confinement.as_ref().and_then(|confinement| confinement.mounts.as_ref()) {
        mounts.apply()?;
    }
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let program = supervisor::program().ok_or(io::ErrorKind::NotFound)?;
    let mut command = confine::command(program, confinement.as_ref());
    let socket = io::stdout().as_fd().try_clone_to_owned()?;
    command.arg0("launcher").args([supervisor::SUBCOMMAND, "launcher"]);
    command.stdin(socket).stderr(Stdio::null());
    let launcher = Pid::from_child(&confine::confined(confinement.as_ref(), || command.spawn())?);
    let (closed, over) = mpsc::channel();
    let exited = closed.clone();
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        closed.send(())
    });
    thread::spawn(move || {
        while let Ok(Some((child, _))) = wait(WaitOptions::empty()) {
            if child == launcher {
                let _ = exited.send(());
            }
        }
    });
    let _ = over.recv();
    end_all(launcher);
    Ok(())
}

/// The launcher goes last, or the others would die of writing to it as they tidy up.
fn end_all(launcher: Pid) {
    let (began, mut request) = (Instant::now(), Some(Signal::TERM));
    while let left = survivors()
        && !left.is_empty()
        && began.elapsed() < MAX_WAIT
    {
        let is_due = left == [launcher] || began.elapsed() > GRACE;
        if let Some(signal) = if is_due { Some(Signal::KILL) } else { request.take() } {
            // It fails for one that has just ended.
            left.into_iter().for_each(|process| _ = kill_process(process, signal));
        }
        thread::sleep(Duration::from_millis(if is_due { 1 } else { 10 }));
    }
}

/// This process's descendants, after it has reaped those that have ended.
#[cfg(target_os = "linux")]
fn survivors() -> Vec<Pid> {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => break,
            Err(_no_children) => return Vec::new(),
        }
    }
    let parent_and_child = |entry: std::fs::DirEntry| {
        let child = pid(entry.file_name().to_str()?)?;
        let status = std::fs::read(entry.path().join("stat")).ok()?;
        // The name, in brackets, may hold any bytes.
        let status = String::from_utf8_lossy(&status);
        Some((pid(status.rsplit_once(") ")?.1.split(' ').nth(1)?)?, child))
    };
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut others: Vec<_> = entries.filter_map(parent_and_child).collect();
    let (mut family, mut next) = (vec![rustix::process::getpid()], 0);
    while let Some(&parent) = family.get(next) {
        family.extend(others.extract_if(.., |it| it.0 == parent).map(|(_, child)| child));
        next += 1;
    }
    family.split_off(1)
}

/// The rest of this process's group, as only Linux lets it adopt orphans.
#[cfg(not(target_os = "linux"))]
fn survivors() -> Vec<Pid> {
    let own = std::process::id().to_string();
    let listed = std::process::Command::new("/usr/bin/pgrep").args(["-g", &own]).output();
    let listed = listed.map(|it| it.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listed).lines().filter(|it| *it != own).filter_map(pid).collect()
}

fn pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}
