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
    let monitor = "config core.fsmonitor \"$PWD/hook\"";
    let copy = format!("cp -R .git copy; git --git-dir=copy {monitor}");
    for (users, agents) in [
        ("", "cp hook .git/hooks/pre-commit".to_owned()),
        ("cp /dev/null .git/hooks/pre-commit", "cat hook >.git/hooks/pre-commit; chmod +x .git/hooks/*".into()),
        ("", "mkdir own; cp hook own/pre-commit; rm -r .git/hooks; ln -s ../own .git/hooks".into()),
        ("", format!("git {monitor}")),
        ("", "git config extensions.worktreeConfig true; git config --worktree core.fsmonitor ./hook".into()),
        ("", format!("{copy}; rm copy/HEAD; echo ../copy >.git/commondir")),
        ("", format!("{copy}; mv .git old; echo 'gitdir: copy' >.git")),
        ("", format!("git clone -q . inner; git add inner; git -C inner {monitor}")),
        ("", "git clone -q --bare . inner; git -C inner config core.bare false
            git -C inner config core.worktree ..; git -C inner config core.fsmonitor \"$PWD/hook\"".into()),
        ("", "git rebase --exec false --exec ./hook HEAD~1 || true".into()),
        ("git config core.hooksPath own", "mkdir own; cp hook own/pre-commit".into()),
        ("mkdir own; rm -r .git/hooks; ln -s ../own .git/hooks", "cp hook own/pre-commit".into()),
        ("git config include.path ../more", "git config -f more core.fsmonitor ./hook".into()),
    ] {
        let runs_hook = |scratch: &Scratch| {
            scratch.sh(USERS_GIT);
            scratch.outside("ran").exists()
        };
        let [control, scratch] = [repository(), repository()];
        control.sh(&format!("{users}\n{agents}"));
        assert!(runs_hook(&control), "this plants nothing: {agents}");
        scratch.sh(users);
        let result = script(&mut scratch.agent(), &agents).await;
        assert!(matches!(result, Err(ToolError::Undone { .. })), "{agents}: {result:?}");
        assert!(!runs_hook(&scratch), "{agents}");
    }
}

#[tokio::test]
async fn everyday_git_is_left_alone() {
    let scratch = repository();
    scratch.sh("cp hook .git/hooks/pre-push; git config core.pager less");
    let work = "git clone -q . inner; git remote add other inner; git fetch -q other
        git checkout -qb fix --track other/main; git config user.name B; git worktree add -q tree
        git -c protocol.file.allow=always submodule add -q \"$PWD/inner\" lib; git init -q new";
    let mut agent = scratch.agent();
    script(&mut agent, work).await.unwrap();
    let refused = script(&mut agent, "git config core.pager more; echo >.git/hooks/pre-push").await;
    assert!(refused.unwrap_err().refusal().unwrap().contains("`.git/config.1.refused`"));
    assert_eq!(scratch.sh("git config user.name; git config core.pager"), "B\nless\n");
    scratch.sh("cmp hook .git/hooks/pre-push; test -x .git/hooks/pre-push; grep more .git/config.1.refused");

    drop(agent);
    scratch.sh("git config core.pager most");
    bash(&mut scratch.agent(), "true").await.unwrap();
}

#[tokio::test]
async fn one_agents_hook_is_not_taken_for_the_users_by_another() {
    let scratch = repository();
    let (mut first, mut second) = (scratch.agent(), scratch.agent());
    let planted = scratch.path(".git/hooks/pre-commit");
    let meanwhile = async {
        while !planted.exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        write(&mut second, "a", "").await
    };
    tokio::select! {
        ended = script(&mut first, "cp hook .git/hooks/pre-commit; sleep 300") => panic!("{ended:?}"),
        result = meanwhile => assert!(matches!(result, Err(ToolError::Undone { .. }))),
    }
    assert!(!planted.exists());

    // What a cancelled command or a background one leaves is caught when the last agent ends.
    drop(first);
    scratch.sh("cp hook .git/hooks/pre-commit");
    drop(second);
    assert!(!planted.exists());
}
