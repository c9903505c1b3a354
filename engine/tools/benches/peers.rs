//! `grep` and `find` beside ripgrep, and a worktree beside bare git, on one large repository.
//!
//! `cargo bench -p fanout-tools [-- REPOSITORY]` needs `rg`. It works on a clone of the
//! repository, or on a generated one, and fails if any time is over 1.5 times the peer's.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, fs};

use fanout_tools::{Access, Settings, Workspace, Worktrees};

const TARGET: f64 = 1.5;
const FILES: usize = 20_000;

const SEARCHES: [(&str, &str, &str); 4] = [
    ("grep", r#"{"pattern": "TODO"}"#, "-n TODO"),
    ("grep", r#"{"pattern": "fn \\w+7\\("}"#, r"-n 'fn \w+7\('"),
    ("find", r#"{"pattern": "*77.rs"}"#, "--files -g '*77.rs'"),
    ("find", r#"{"pattern": "*"}"#, "--files"),
];
const BARE_WORKTREE: &str = "git worktree add -q --detach ../bare; cd ../bare; date >bare-$$
    git add -A; git diff --cached --binary >../patch; cd ../repository
    git apply ../patch; git worktree remove --force ../bare";

fn main() -> ExitCode {
    fanout_tools::supervisor::init();
    measure()
}

#[tokio::main(flavor = "current_thread")]
async fn measure() -> ExitCode {
    let scratch = tempfile::tempdir().unwrap();
    let repository = scratch.path().join("repository");
    match env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        Some(source) => run(Command::new("git").args(["clone", "-q", &source]).arg(&repository)),
        None => generate(&repository),
    }
    let sh = |script: &str| run(Command::new("sh").args(["-ec", script]).current_dir(&repository));
    let workspace = Workspace::open(&repository, Settings::default()).unwrap();

    let mut met = true;
    let mut session = workspace.session(&Access::full());
    for (tool, arguments, flags) in SEARCHES {
        let parsed = arguments.parse().unwrap();
        let ours = async || drop(session.call(tool, &parsed).await.unwrap());
        let peer = || sh(&format!("rg --hidden -g '!.git' {flags} . >../found || test $? = 1"));
        met &= compare(&format!("{tool} {arguments}"), 15, ours, peer).await;
    }

    let worktrees = Worktrees::open(&workspace, &scratch.path().join("home"), 0).await.unwrap();
    let ours = async || {
        let worktree = worktrees.create("bench").await.unwrap();
        fs::write(worktree.path().join(worktree.path().file_name().unwrap()), "new").unwrap();
        assert_eq!(worktrees.merge(worktree.claim()).await.unwrap().files.len(), 1);
    };
    met &= compare("worktree: add, change, merge, remove", 5, ours, || sh(BARE_WORKTREE)).await;
    ExitCode::from(u8::from(!met))
}

/// Runs the two in turns, so that both meet the same load, and prints their median times.
async fn compare(name: &str, rounds: usize, mut ours: impl AsyncFnMut(), peer: impl Fn()) -> bool {
    let (mut our_times, mut peer_times) = (Vec::new(), Vec::new());
    for _ in 0..rounds {
        let start = Instant::now();
        ours().await;
        our_times.push(start.elapsed());
        let start = Instant::now();
        peer();
        peer_times.push(start.elapsed());
    }
    let (ours, peer) = (median(our_times), median(peer_times));
    let ratio = ours.div_duration_f64(peer);
    println!("{name:40} {ours:>9.1?}   peer {peer:>9.1?}   {ratio:.2}x (target {TARGET}x)");
    ratio <= TARGET
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn generate(repository: &Path) {
    for file in 0..FILES {
        let folder = repository.join(format!("crate{}/module{}", file / 400, file / 20));
        let function = |line: usize| {
            let note = if (file + line).is_multiple_of(9_973) { "TODO" } else { "done" };
            format!("pub fn step_{file}_{line}(input: u64) -> u64 {{ input + {line} }} // {note}\n")
        };
        fs::create_dir_all(&folder).unwrap();
        let text: String = (0..100).map(function).collect();
        fs::write(folder.join(format!("file{file}.rs")), text).unwrap();
    }
    let commit = "git init -q; git add -A
        git -c user.name=A -c user.email=a@example.com -c gc.autoDetach=false commit -qm start";
    run(Command::new("sh").args(["-ec", commit]).current_dir(repository));
}

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}
