use std::fs;

use fanout_tools::{Access, Settings, Workspace, Worktree, WorktreeError, Worktrees};
use serde_json::json;

use crate::scratch::{Scratch, bash, call, write};

pub const TRACES: &str = "git worktree list | sed 1d; git for-each-ref refs/fanout";

pub async fn open(scratch: &Scratch) -> Result<Worktrees, WorktreeError> {
    Worktrees::open(&scratch.workspace, &scratch.outside("home"), 1).await
}

/// A worktree in which an agent has run the script.
async fn worked(scratch: &Scratch, script: &str) -> Worktree {
    let worktree = open(scratch).await.unwrap().create("an agent/1").await.unwrap();
    let output = bash(&mut worktree.session(&Access::full()), &format!("set -e; {script}")).await;
    let output = output.unwrap();
    assert!(!output.contains("error"), "{output}");
    worktree
}

#[tokio::test]
async fn an_isolated_agent_cannot_reach_the_users_tree() {
    let scratch = Scratch::repository(&[("sub/a", ""), (".gitignore", "node_modules/")]);
    scratch.put("node_modules/package/index.js", "lent");
    let workspace = Workspace::open(&scratch.path("sub"), Settings::default()).unwrap();
    let worktrees = Worktrees::open(&workspace, &scratch.outside("home"), 1).await.unwrap();
    let worktree = worktrees.create("w").await.unwrap();
    let agent = &mut worktree.session(&Access::full());
    for place in ["sub/b", ".git/refs/heads/main", ".git/config", ".git/hooks/pre-commit"] {
        assert!(bash(agent, &format!("echo >>{}", scratch.path(place).display())).await.is_err());
    }
    assert_eq!(bash(agent, "cat ../node_modules/package/*").await.unwrap(), "lent");
    write(agent, scratch.path("sub/b").to_str().unwrap(), "x").await.unwrap();
    assert!(!scratch.path("sub/b").exists());
    assert_eq!(call(agent, "find", json!({"pattern": "*"})).await.unwrap(), "a\nb\n");
    assert_eq!(worktrees.merge(worktree.claim()).await.unwrap().files, ["sub/b"]);
}

#[tokio::test]
async fn worktrees_kept_within_the_folder_are_not_taken_for_an_agents_repositories() {
    let scratch = Scratch::repository(&[("a", "")]);
    let worktrees = Worktrees::open(&scratch.workspace, &scratch.path("home"), 1).await.unwrap();
    let shared = &mut scratch.agent();
    bash(shared, "true").await.unwrap();
    let _worktree = worktrees.create("w").await.unwrap();
    bash(shared, "true").await.unwrap();
}

#[tokio::test]
async fn changes_are_applied_once_wherever_the_process_died() {
    let scratch = Scratch::repository(&[("tally", "")]);
    let claim = worked(&scratch, "echo one >>tally").await.claim();
    let worktrees = open(&scratch).await.unwrap();
    worktrees.keep_pending(claim.clone()).await.unwrap().unwrap();
    for expected in ["one\n", "one\nuser\n"] {
        assert!(worktrees.has(&claim));
        worktrees.merge(claim.clone()).await.unwrap();
        assert_eq!(scratch.text("tally"), expected);
        scratch.sh("echo user >>tally");
    }
    worktrees.forget(&claim);
    assert!(!worktrees.has(&claim));
    assert_eq!(scratch.sh(TRACES), "");
}

#[tokio::test]
async fn a_run_clears_its_own_leftovers_at_once_and_others_after_a_day() {
    let scratch = Scratch::repository(&[("a", "")]);
    let (old, in_use) = (worked(&scratch, "echo old >a").await, worked(&scratch, "true").await);
    scratch.sh("touch -t 202001010000 ../home/worktrees/*/origin.json");
    let young = worked(&scratch, "echo young >a").await;
    let claimed = worked(&scratch, "echo claimed >a").await;
    let paths = [&old, &young, &in_use, &claimed].map(|worktree| worktree.path().to_owned());
    drop((old, young));
    let (home, keep) = (scratch.outside("home"), claimed.claim().name);
    for (owner, saved, left) in [(2, "+old", 3), (1, "+young", 2)] {
        let cleared = Worktrees::clear_leftovers(&scratch.workspace, &home, owner, &[&keep]).await;
        let [Ok(patch)] = &cleared[..] else { panic!("{cleared:?}") };
        assert!(fs::read_to_string(patch).unwrap().contains(saved));
        assert_eq!(paths.iter().filter(|path| path.exists()).count(), left);
    }
    assert_eq!(open(&scratch).await.unwrap().set_aside(in_use.claim()).await.unwrap(), None);
}
