//! What `calls.txt` cannot say: cancelling a call, and what depends on the system.

use std::time::Duration;

use crate::scratch::{Scratch, UNSUPERVISED, assert_says, bash, is_supervised};

/// Waits for the process whose id is in the file `pid` to end.
const ENDS: &str = "for _ in $(seq 600); do kill -0 $(cat pid) || exit 0; sleep 0.05; done; false";

#[tokio::test]
async fn cancelling_a_call_ends_its_command() {
    let scratch = Scratch::new(&[]);
    let agent = &mut scratch.agent();
    let started = async {
        while !scratch.path("pid").exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        ended = bash(agent, "echo $$ >draft; mv draft pid; sleep 300") => panic!("{ended:?}"),
        () = started => {}
    }
    scratch.sh(ENDS);
}

#[tokio::test]
async fn an_agent_can_signal_its_own_processes_and_no_others() {
    let scratch = Scratch::new(&[]);
    let (owner, other) = (&mut scratch.agent(), &mut scratch.agent());
    bash(owner, "sleep 300 & echo $! >pid").await.unwrap();
    let release = scratch.sh("uname -r");
    let release = release.split(['.', '-']).filter_map(|number| number.parse::<u32>().ok());
    if release.ge([6, 12]) {
        assert_says(bash(other, "kill -0 $(cat pid)").await, "not permitted");
        assert_says(bash(other, &format!("kill -0 {}", std::process::id())).await, "not permitted");
    }
    assert!(bash(other, "cat /proc/$(cat pid)/environ").await.is_err());
    bash(owner, "kill $(cat pid)").await.unwrap();
    scratch.sh(ENDS);
}

#[tokio::test]
async fn other_tasks_go_on_while_an_agents_processes_end() {
    let scratch = Scratch::new(&[]);
    let mut agent = scratch.agent();
    bash(&mut agent, "trap '' TERM; sleep 300 & echo $! >pid").await.unwrap();
    let other = tokio::spawn(async {});
    agent.close().await;
    assert!(other.is_finished());
    // Without a supervisor, the system reaps it in its own time.
    scratch.sh(if is_supervised() { "! kill -0 $(cat pid)" } else { ENDS });
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn helpers_leave_the_terminals_session_and_keep_the_path_to_libraries() {
    let scratch = Scratch::new(&[]);
    let agent = &mut scratch.agent();
    let session = "cut -d' ' -f6 /proc/self/stat";
    assert_ne!(bash(agent, session).await.unwrap(), scratch.sh(session));
    // Cargo sets it for tests.
    bash(agent, "grep -q LD_LIBRARY_PATH= /proc/$PPID/environ").await.unwrap();
}

#[test]
fn a_program_without_a_supervisor_loses_only_what_the_manual_says() {
    let lost = ["can_signal_its_own", "leave_the_terminals_session", "without_a_supervisor"];
    let mut tests = std::process::Command::new(std::env::current_exe().unwrap());
    tests.env(UNSUPERVISED, "1").args(lost.iter().flat_map(|name| ["--skip", name]));
    let output = tests.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

/// Starts itself again, as the program that is killed.
#[tokio::test]
async fn without_a_supervisor_commands_still_end_when_the_program_is_killed() {
    let scratch = Scratch::new(&[]);
    if !is_supervised() {
        let agent = &mut scratch.agent();
        let pid = bash(agent, "trap '' TERM; sleep 300 & echo $!").await.unwrap();
        std::fs::write("pid", pid).unwrap();
        scratch.sh("kill -KILL $PPID");
        unreachable!();
    }
    let mut program = std::process::Command::new(std::env::current_exe().unwrap());
    program.arg("when_the_program_is_killed").env(UNSUPERVISED, "1");
    program.env("TMPDIR", scratch.outside("")).current_dir(scratch.path(""));
    assert_eq!(program.output().unwrap().status.code(), None);
    scratch.sh(&format!("test -s pid; {ENDS}"));
}
