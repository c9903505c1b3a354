use std::fs;
use std::path::PathBuf;

use fanout_tools::{Access, Merged, Settings, Workspace, Worktree, WorktreeError, Worktrees};
use serde_json::json;
use tokio::task::JoinSet;

use crate::scratch::{Scratch, assert_says, bash, call, edit, sh, write};

const LINES: &str = "a\nb\nc\nd\ne\nf\ng\n";
const TRACES: &str = "git worktree list | sed 1d; git for-each-ref refs/fanout";

async fn open(scratch: &Scratch) -> Result<Worktrees, WorktreeError> {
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

async fn merge(scratch: &Scratch, worktree: Worktree) -> Result<Merged, WorktreeError> {
    open(scratch).await?.merge(worktree.finish()).await
}

async fn work_and_merge(scratch: &Scratch, script: &str) -> Merged {
    merge(scratch, worked(scratch, script).await).await.unwrap()
}

fn rescued(result: Result<Merged, WorktreeError>) -> PathBuf {
    match result {
        Err(WorktreeError::Rescued { patch, .. }) => patch,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn everything_an_agent_did_comes_back() {
    let scratch = Scratch::repository(&[
        ("edit", "old"),
        ("gone", "x"),
        ("from", LINES),
        ("run", ""),
        ("flip", ""),
    ]);
    scratch.sh("chmod 600 edit run");
    let script = r"printf new >edit; git checkout -qb work; git commit -qam edit; rm gone flip; git mv from to
        chmod +x run; printf '\0\377' >'bin é*'; ln -s to link; mkdir flip; touch flip/in";
    let merged = work_and_merge(&scratch, script).await;
    assert_eq!(
        merged.files,
        ["bin é*", "edit", "flip", "flip/in", "from", "gone", "link", "run", "to"]
    );
    assert_eq!((scratch.text("edit"), scratch.text("link")), ("new".into(), LINES.into()));
    assert_eq!(fs::read(scratch.path("bin é*")).unwrap(), b"\0\xff");
    assert_eq!(scratch.sh("find edit -perm 600; find run -perm 700"), "edit\nrun\n");
    scratch.sh("test -x run -a -L link -a -f flip/in -a ! -e gone -a ! -e from");
    assert_eq!(scratch.sh(TRACES), "");
}

#[tokio::test]
async fn the_users_edits_and_index_are_carried_in_and_survive() {
    let scratch = Scratch::repository(&[("text", LINES), ("staged", "")]);
    scratch.sh("echo one >staged; git add staged; echo two >>staged; echo mine >untracked");
    let worktree = worked(&scratch, "cat staged untracked >>text").await;
    scratch.put("text", LINES.replace('a', "during"));
    let index = fs::read(scratch.path(".git/index")).unwrap();
    assert_eq!(merge(&scratch, worktree).await.unwrap().files, ["text"]);
    assert_eq!(scratch.text("text"), LINES.replace('a', "during") + "one\ntwo\nmine\n");
    assert_eq!(fs::read(scratch.path(".git/index")).unwrap(), index);
    assert_eq!(scratch.sh("git log --format=%s"), "start\n");
}

#[tokio::test]
async fn an_agent_that_resets_its_worktree_does_not_undo_the_users_work() {
    let scratch = Scratch::repository(&[("text", "old")]);
    scratch.sh("printf mine >text; touch untracked");
    let merged = work_and_merge(&scratch, "git reset -q --hard main; touch new").await;
    assert_eq!(merged.files, ["new"]);
    assert_eq!(scratch.sh("cat text untracked new"), "mine");
}

#[tokio::test]
async fn an_agents_branches_come_back_without_moving_the_users() {
    let scratch = Scratch::repository(&[(".gitignore", "*.log")]);
    let script = "git checkout -qb side; touch side; git add side; git commit -qm side
        git checkout -q main; touch a.log; git add -f a.log; git commit -qm log; git gc -q";
    let merged = work_and_merge(&scratch, script).await;
    assert_eq!(merged.files, ["a.log"]);
    let last = |branch: &String| scratch.sh(&format!("git log -1 --format=%s {branch}"));
    assert_eq!(merged.branches.iter().map(last).collect::<String>(), "log\nside\n");
    assert_eq!(merged.branches[1], "side");
    assert_eq!(scratch.sh("git fsck --no-dangling; git log --format=%s main"), "start\n");
}

#[tokio::test]
async fn tags_and_commits_on_no_branch_come_back() {
    let scratch = Scratch::repository(&[("a", "")]);
    scratch.sh("git tag old; touch uncommitted");
    let script =
        "commit() { git commit -q --allow-empty -m $1; }; commit tagged; git tag -am note new
        git tag -f old; commit first; commit left; git checkout -q new; commit last";
    let mut names = work_and_merge(&scratch, script).await.branches;
    names.push("old".into());
    let last = |name: &String| scratch.sh(&format!("git log -1 --format=%s {name}"));
    let mut subjects: Vec<_> = names.iter().map(last).collect();
    subjects.sort();
    assert_eq!(subjects.concat(), "last\nleft\nstart\ntagged\ntagged\n");
    assert_eq!(scratch.sh("git fsck --no-dangling; git cat-file -t new"), "tag\n");
}

#[tokio::test]
async fn a_change_to_the_users_hooks_waits_as_a_patch() {
    let scratch = Scratch::repository(&[("hooks/pre-commit", "")]);
    scratch.sh("git config core.hooksPath hooks");
    rescued(merge(&scratch, worked(&scratch, "echo new >hooks/pre-commit").await).await);
    assert_eq!(scratch.text("hooks/pre-commit"), "");
}

#[tokio::test]
async fn a_conflict_applies_nothing_and_leaves_a_patch_that_works() {
    let scratch = Scratch::repository(&[("text", "old\n")]);
    let worktree = worked(&scratch, r"echo agent >text; printf '\0' >new").await;
    scratch.put("text", "user\n");
    let patch = rescued(merge(&scratch, worktree).await);
    assert_eq!(scratch.sh("cat text; ls"), "user\ntext\n");
    assert_eq!(scratch.sh(TRACES), "");
    scratch.put("text", "old\n");
    assert_eq!(scratch.sh(&format!("git apply {}; cat text new", patch.display())), "agent\n\0");
}

#[tokio::test]
async fn a_merge_that_fails_half_way_is_undone() {
    let scratch = Scratch::repository(&[("a", "old"), ("b", "old")]);
    let worktree = worked(&scratch, "echo new >a; rm b; touch c; echo x >z").await;
    scratch.put(".git/info/attributes", "z filter=broken");
    scratch.sh("git config filter.broken.clean cat; git config filter.broken.smudge false");
    scratch.sh("git config filter.broken.required true");
    rescued(merge(&scratch, worktree).await);
    assert_eq!(scratch.sh("cat a b; git status --porcelain"), "oldold");
}

#[tokio::test]
async fn ignored_files_come_back_if_written_on_purpose_and_never_overwrite_the_users() {
    let scratch = Scratch::repository(&[(".gitignore", "*.env\nout/\n")]);
    for (text, arrives) in [("first", true), ("second", false)] {
        let worktree = worked(&scratch, "mkdir out; touch out/built").await;
        write(&mut worktree.session(&Access::full()), "a.env", text).await.unwrap();
        let left_out = merge(&scratch, worktree).await.ok().map(|merged| merged.left_out);
        assert_eq!(left_out, arrives.then(|| vec!["out/".to_owned()]));
        assert_eq!(scratch.text("a.env"), "first");
    }
}

#[tokio::test]
async fn twenty_agents_merge_one_at_a_time() {
    let text: String = (0..20).map(|number| format!("<{number}>\n\n\n")).collect();
    let scratch = Scratch::repository(&[("text", &text)]);
    let (worktrees, mut agents) = (open(&scratch).await.unwrap(), JoinSet::new());
    for number in 0..20 {
        let worktrees = worktrees.clone();
        agents.spawn(async move {
            let worktree = worktrees.create("w").await.unwrap();
            let (old, new) = (format!("<{number}>"), format!("[{number}]"));
            edit(&mut worktree.session(&Access::full()), "text", &old, &new).await.unwrap();
            worktrees.merge(worktree.finish()).await.unwrap();
        });
    }
    agents.join_all().await;
    assert_eq!(scratch.text("text"), text.replace('<', "[").replace('>', "]"));
    assert_eq!(scratch.sh(TRACES), "");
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
    assert_eq!(worktrees.merge(worktree.finish()).await.unwrap().files, ["sub/b"]);
}

#[tokio::test]
async fn what_cannot_be_isolated_is_refused_at_once() {
    assert_says(open(&Scratch::new(&[])).await.map(drop), "not a git repository");
    let nested = "git init -q inner; git -C inner -c user.name=A -c user.email=a@example.com commit -qm x --allow-empty";
    let conflict = "git checkout -qb b; echo b >a; git commit -qam b; git checkout -q main
        echo c >a; git commit -qam c; ! git merge b";
    for (script, message) in [
        (conflict, "`a` has an unresolved conflict"),
        (nested, "`inner/` is a repository of its own"),
        (
            &format!("{nested}; git add inner; touch inner/new"),
            "the submodule `inner` has uncommitted",
        ),
    ] {
        let scratch = Scratch::repository(&[("a", "a")]);
        scratch.sh(script);
        assert_says(open(&scratch).await.map(drop), message);
    }
}

#[tokio::test]
async fn a_worktree_is_kept_if_its_changes_cannot_be_saved() {
    let scratch = Scratch::repository(&[("a", "old")]);
    let uncapturable = worked(&scratch, "git init -q inner; echo work >inner/a").await;
    let unrescuable = worked(&scratch, "echo work >a").await;
    scratch.put("a", "user");
    fs::write(scratch.outside("home/patches"), "not a folder").unwrap();
    for (worktree, file) in [(uncapturable, "inner/a"), (unrescuable, "a")] {
        let Err(WorktreeError::Kept { place, .. }) = merge(&scratch, worktree).await else {
            panic!("{file} was not kept");
        };
        assert_eq!(sh(place.as_ref(), &format!("cat {file}")), "work\n");
    }
}

#[tokio::test]
async fn changes_are_applied_once_wherever_the_process_died() {
    let scratch = Scratch::repository(&[("tally", "")]);
    let claim = worked(&scratch, "echo one >>tally").await.finish();
    let worktrees = open(&scratch).await.unwrap();
    worktrees.hold(claim.clone()).await.unwrap().unwrap();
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
    let (home, keep) = (scratch.outside("home"), claimed.finish().name);
    for (owner, saved, left) in [(2, "+old", 3), (1, "+young", 2)] {
        let cleared = Worktrees::clear_leftovers(&scratch.workspace, &home, owner, &[&keep]).await;
        let [Ok(patch)] = &cleared[..] else { panic!("{cleared:?}") };
        assert!(fs::read_to_string(patch).unwrap().contains(saved));
        assert_eq!(paths.iter().filter(|path| path.exists()).count(), left);
    }
    assert_eq!(open(&scratch).await.unwrap().set_aside(in_use.finish()).await.unwrap(), None);
}

#[tokio::test]
async fn edits_that_git_was_told_to_overlook_go_both_ways() {
    for overlook in [
        "update-index --assume-unchanged text",
        "update-index --skip-worktree text",
        "config core.ignoreStat true",
    ] {
        let scratch = Scratch::repository(&[("text", LINES)]);
        scratch.sh(&format!("git {overlook}; echo mine >>text"));
        let marks = scratch.sh("git ls-files -v");
        let script = "grep -q mine text; sed s/a/its/ text >new; mv new text";
        work_and_merge(&scratch, script).await;
        assert_eq!(scratch.text("text"), "its\nb\nc\nd\ne\nf\ng\nmine\n", "{overlook}");
        assert_eq!(scratch.sh("git ls-files -v"), marks);
    }
}

#[tokio::test]
async fn changes_outside_a_sparse_checkout_come_back() {
    for index in ["--no-sparse-index", "--sparse-index"] {
        let scratch = Scratch::repository(&[("in/a", ""), ("out/b", "old"), ("out/c", "")]);
        scratch.sh(&format!("git sparse-checkout set --cone {index} in"));
        let script = "mkdir -p out; echo changed >out/b; echo new >out/d";
        let merged = work_and_merge(&scratch, script).await;
        assert_eq!(merged.files, ["out/b", "out/d"]);
        assert_eq!(scratch.sh("cat out/b out/d"), "changed\nnew\n", "{index}");
    }
}

#[tokio::test]
async fn an_agent_that_ends_on_an_older_commit_does_not_undo_the_newer() {
    let scratch = Scratch::repository(&[("a", "old")]);
    scratch.sh("echo newer >a; git commit -qam newer");
    let script = "git checkout -q main~1; touch finding";
    let merged = work_and_merge(&scratch, script).await;
    assert_eq!(merged.files, ["finding"]);
    assert_eq!(scratch.text("a"), "newer\n");
}

#[tokio::test]
async fn a_new_private_file_stays_private() {
    let scratch = Scratch::repository(&[("a", "")]);
    work_and_merge(&scratch, "touch key; chmod 600 key").await;
    assert_eq!(scratch.sh("find key -perm 600"), "key\n");
}

#[tokio::test]
async fn a_workspaces_own_packages_are_the_agents_copies() {
    let scratch = Scratch::repository(&[(".gitignore", "node_modules"), ("lib/index", "old")]);
    scratch.put("node_modules/@other/lib/index", "lent");
    scratch.sh("mkdir node_modules/@own; ln -s ../../lib node_modules/@own/lib");
    let script = "printf new >lib/index; cat node_modules/@*/lib/index >seen";
    work_and_merge(&scratch, script).await;
    assert_eq!(scratch.text("seen"), "lentnew");
}
