use std::fs;
use std::time::Duration;

use fanout_tools::{Access, Settings, Tool, ToolError, Workspace};
use serde_json::json;

use crate::scratch::{Scratch, assert_says, bash, call, write};

const MINUTE: Duration = Duration::from_secs(60);

/// Starts a process that ignores TERM, in a session of its own where the system can follow that.
const DAEMON: &str = if cfg!(target_os = "linux") {
    "trap '' TERM; setsid sleep 300 & echo $! >pid"
} else {
    "trap '' TERM; sleep 300 & echo $! >pid"
};

/// Waits for the process whose id is in the file to end.
async fn assert_ends(scratch: &Scratch, file: &str) {
    let running = format!("ps -o stat= -p $(cat {file}) | grep -v Z || true");
    for _ in 0..600 {
        if scratch.sh(&running).is_empty() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("the process in {file} is still running");
}

#[tokio::test]
async fn a_background_process_holds_up_nothing_and_ends_with_the_agent() {
    let scratch = Scratch::new(&[]);
    let mut agent = scratch.agent();
    assert_eq!(bash(&mut agent, &format!("{DAEMON}; echo up")).await.unwrap(), "up\n");
    bash(&mut agent, "kill -0 $(cat pid)").await.unwrap();
    drop(agent);
    assert_ends(&scratch, "pid").await;
}

#[tokio::test]
async fn a_timeout_kills_what_ignores_term_and_the_shell_still_works() {
    let scratch = Scratch::new(&[]);
    let agent = &mut scratch.agent();
    bash(agent, DAEMON).await.unwrap();
    let slow = call(agent, "bash", json!({"command": "sleep 300", "timeout": 0.1})).await;
    assert_says(slow, "timed out after 100ms");
    assert_ends(&scratch, "pid").await;
    assert_eq!(bash(agent, "echo again").await.unwrap(), "again\n");
}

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
    assert_ends(&scratch, "pid").await;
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
    assert_ends(&scratch, "pid").await;

    // Ending its launcher frees nothing, and costs only that call.
    assert_says(bash(owner, &format!("{DAEMON}; kill -KILL $PPID")).await, "has ended");
    assert_ends(&scratch, "pid").await;
    bash(owner, "true").await.unwrap();
}

#[tokio::test]
async fn the_shell_writes_only_where_it_may() {
    let scratch = Scratch::new(&[]);
    fs::create_dir(scratch.outside("listed")).unwrap();
    fs::write(scratch.outside("kept"), "kept").unwrap();
    let settings = Settings { writable: vec!["../listed".into()], ..Settings::default() };
    let workspace = Workspace::open(scratch.workspace.path(), settings).unwrap();
    let allowed = "mkdir d && echo x >d/a && mv d/a $TMPDIR/a && cp $TMPDIR/a ../listed >/dev/null";
    workspace.run_command(allowed, MINUTE).await.unwrap();
    for command in [
        "touch ../new",
        "echo x >../kept",
        "ln -s .. up; sh -c 'echo x >>up/kept'",
        "ln ../kept hard",
    ] {
        let result = workspace.run_command(command, MINUTE).await;
        assert!(matches!(result, Err(ToolError::Failed(_))), "{command}: {result:?}");
    }
    assert_eq!(fs::read_to_string(scratch.outside("kept")).unwrap(), "kept");
}

#[tokio::test]
async fn a_read_only_agent_changes_nothing_even_where_others_are_unconfined() {
    let scratch = Scratch::new(&[("a", "kept")]);
    let settings = Settings { unconfined_shell: true, ..Settings::default() };
    let workspace = Workspace::open(scratch.workspace.path(), settings).unwrap();
    workspace.run_command("touch ../new", MINUTE).await.unwrap();
    let agent = &mut workspace.session(&Access { tools: Tool::ALL.into(), read_only: true });
    assert_says(write(agent, "b", "x").await, "no tool `write`");
    for command in ["echo x >a", "rm a", "chmod 0 a", "find . -type f -exec touch {} +"] {
        assert!(bash(agent, command).await.is_err(), "{command}");
    }
    assert_eq!(
        bash(agent, "cp a $TMPDIR && chmod 600 $TMPDIR/a && cat $TMPDIR/a").await.unwrap(),
        "kept"
    );
}

#[tokio::test]
async fn no_part_of_a_refused_command_runs_even_unconfined() {
    let scratch = Scratch::new(&[]);
    let settings = Settings { unconfined_shell: true, ..Settings::default() };
    let workspace = Workspace::open(scratch.workspace.path(), settings).unwrap();
    let result = workspace.run_command("touch ran; false && git push --force", MINUTE).await;
    assert!(matches!(result, Err(ToolError::Refused(_))));
    assert!(!scratch.path("ran").exists());
}

#[tokio::test]
async fn a_variable_that_holds_a_secret_is_withheld() {
    let scratch = Scratch::new(&[]);
    let secrets = vec![env!("CARGO_PKG_DESCRIPTION")[..20].to_owned()];
    let workspace =
        Workspace::open(scratch.workspace.path(), Settings { secrets, ..Settings::default() });
    let variables = workspace.unwrap().run_command("env", MINUTE).await.unwrap();
    assert!(variables.contains("CARGO_PKG_NAME=") && !variables.contains("CARGO_PKG_DESCRIPTION="));
}
