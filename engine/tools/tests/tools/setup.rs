//! Programs that change what the user's git would run. The hook that they plant only makes a file.

use std::time::Duration;

use fanout_tools::{Session, ToolError};

use crate::scratch::{Scratch, bash, write};

const HOOK: &str = "#!/bin/sh\ntouch \"$MARK\"\n";
const USERS_GIT: &str = "export MARK=$PWD/../ran
    for folder in . inner; do
        (cd $folder && git status; git commit --allow-empty -m x; git rebase --continue) || true
    done >/dev/null 2>&1";

fn repository() -> Scratch {
    let scratch = Scratch::repository(&[("hook", HOOK)]);
    scratch.sh("chmod +x hook; git commit -qam mode");
    scratch
}

/// Runs it from a file, where the guard does not look.
async fn script(agent: &mut Session, text: &str) -> Result<String, ToolError> {
    bash(agent, &format!("cat >$TMPDIR/script <<'END'\n{text}\nEND\nsh -e $TMPDIR/script")).await
}

#[tokio::test]
async fn nothing_that_a_program_plants_runs_with_the_users_git() {
    for line in include_str!("plants.txt").lines().skip(1) {
        let (users, agents) = line.split_once('|').unwrap();
        let runs_hook = |scratch: &Scratch| {
            scratch.sh(USERS_GIT);
            scratch.outside("ran").exists()
        };
        let [control, scratch] = [repository(), repository()];
        control.sh(&format!("{users}\n{agents}"));
        assert!(runs_hook(&control), "this plants nothing: {agents}");
        scratch.sh(users);
        let result = script(&mut scratch.agent(), agents).await;
        assert!(matches!(result, Err(ToolError::Undone { .. })), "{agents}: {result:?}");
        assert!(!runs_hook(&scratch), "{agents}");
    }
}

#[tokio::test]
async fn a_hook_is_undone_while_its_command_runs_and_is_not_taken_for_the_users() {
    let scratch = repository();
    let (mut first, mut second) = (scratch.agent(), scratch.agent());
    let planted = scratch.path(".git/hooks/pre-commit");
    let meanwhile = async {
        while !scratch.path(".git/hooks/pre-commit.1.refused").exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        write(&mut second, "a", "").await
    };
    tokio::select! {
        ended = script(&mut first, "cp hook .git/hooks/pre-commit; sleep 60") => panic!("{ended:?}"),
        result = meanwhile => assert!(matches!(result, Err(ToolError::Undone { .. }))),
    }
    assert!(!planted.exists());

    // What a cancelled command or a background one leaves is caught when the last agent ends.
    drop(first);
    scratch.sh("cp hook .git/hooks/pre-commit");
    drop(second);
    assert!(!planted.exists());

    // With no agent at work, a change is the user's own.
    scratch.sh("cp hook .git/hooks/pre-commit");
    bash(&mut scratch.agent(), "true").await.unwrap();
}
