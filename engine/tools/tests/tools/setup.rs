//! Programs that change what the user's git would run. The hook that they plant only makes a file.

use std::time::Duration;

use fanout_tools::{Session, ToolError};

use crate::scratch::{Scratch, assert_says, bash, is_supervised, write};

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

/// Asks the system, not fanout.
fn can_mount(scratch: &Scratch) -> bool {
    let flags = if scratch.sh("id -u") == "0\n" { "-m" } else { "-Urm" };
    is_supervised()
        && scratch.sh(&format!("unshare {flags} mount --bind . . && echo yes || true")) == "yes\n"
}

#[tokio::test]
async fn nothing_that_a_program_plants_runs_with_the_users_git() {
    let can_mount = can_mount(&repository());
    for line in include_str!("plants.txt").lines().filter(|line| !line.starts_with('#')) {
        let [fate, users, agents] = line.splitn(3, '|').collect::<Vec<_>>()[..] else {
            panic!("{line}");
        };
        let runs_hook = |scratch: &Scratch| {
            scratch.sh(USERS_GIT);
            scratch.outside("ran").exists()
        };
        let [control, scratch] = [repository(), repository()];
        control.sh(&format!("{users}\n{agents}"));
        assert!(runs_hook(&control), "this plants nothing: {agents}");
        scratch.sh(users);
        let result = script(&mut scratch.agent(), agents).await;
        match result {
            Err(ToolError::Failed(_)) if can_mount && fate == "prevented " => {}
            Err(ToolError::Undone { .. }) if !can_mount || fate == "undone " => {}
            other => panic!("{line}: {other:?}"),
        }
        assert!(!runs_hook(&scratch), "{agents}");
    }
}

#[tokio::test]
async fn a_hook_is_undone_while_its_command_runs_and_is_not_taken_for_the_users() {
    // No mount covers a folder that does not exist yet.
    let scratch = repository();
    scratch.sh("git config core.hooksPath own");
    let (mut first, mut second) = (scratch.agent(), scratch.agent());
    let planted = scratch.path("own/pre-commit");
    let meanwhile = async {
        while !scratch.path("own/pre-commit.1.refused").exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        write(&mut second, "a", "").await
    };
    tokio::select! {
        ended = script(&mut first, "mkdir own; cp hook own/pre-commit; sleep 60") => panic!("{ended:?}"),
        result = meanwhile => assert!(matches!(result, Err(ToolError::Undone { .. }))),
    }
    assert!(!planted.exists());

    // What a cancelled command or a background one leaves is caught when the last agent ends.
    drop(first);
    scratch.sh("cp hook own/pre-commit");
    drop(second);
    assert!(!planted.exists());

    // With no agent at work, a change is the user's own.
    scratch.sh("cp hook own/pre-commit");
    bash(&mut scratch.agent(), "true").await.unwrap();
}

#[tokio::test]
async fn file_tools_write_no_hook_or_settings_in_the_working_tree() {
    let scratch = repository();
    scratch.sh("git config core.hooksPath own; git config include.path ../more");
    for path in ["own/pre-commit", "more"] {
        assert_says(write(&mut scratch.agent(), path, HOOK).await, "read-only");
        assert!(!scratch.path(path).exists());
    }
}

#[tokio::test]
async fn a_hook_that_the_user_adds_beneath_a_mount_stays() {
    let scratch = repository();
    let agent = &mut scratch.agent();
    bash(agent, "true").await.unwrap();
    scratch.sh("cp hook .git/hooks/pre-commit");
    assert_eq!(bash(agent, "true").await.is_ok(), can_mount(&scratch));
    assert_eq!(scratch.path(".git/hooks/pre-commit").exists(), can_mount(&scratch));
}

#[tokio::test]
async fn settings_are_still_watched_after_the_user_has_saved_them() {
    let scratch = repository();
    let agent = &mut scratch.agent();
    bash(agent, "true").await.unwrap();
    scratch.sh("git config user.name B");
    bash(agent, "true").await.unwrap();
    let result = script(agent, "git config core.pager more").await;
    assert!(matches!(result, Err(ToolError::Undone { .. })), "{result:?}");
    assert_eq!(scratch.sh("git config user.name; git config --local core.pager || true"), "B\n");
}

#[tokio::test]
async fn a_later_agent_may_remove_a_repository_that_an_earlier_one_made() {
    let scratch = repository();
    bash(&mut scratch.agent(), "git clone -q . inner").await.unwrap();
    bash(&mut scratch.agent(), "rm -rf inner").await.unwrap();
}
