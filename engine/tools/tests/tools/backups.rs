//! The user's uncommitted work is kept, and its loss is reported with a command that undoes it.

use fanout_tools::{Access, LostFiles, Settings, Workspace, Worktrees};

use crate::scratch::{Scratch, bash, read};

const STATE: &str = "git status --porcelain -uall; git diff; git diff --cached
    git ls-files -oz --exclude-standard | xargs -0 cat";
const REFS: &str = "git for-each-ref refs/fanout";

/// A repository with committed, modified, staged and untracked files.
fn repository() -> (Scratch, Workspace) {
    let scratch = Scratch::new(&[]);
    scratch.commit("seq 100 >committed; seq 100 >modified; seq 100 >staged");
    scratch.sh(r#"seq 201 208 >>modified; seq 301 308 >>staged; git add staged; mkdir notes
        seq 401 420 >notes/plan; echo odd >"notes/it's [a] *"; ln -s plan notes/link"#);
    let workspace = scratch.workspace.clone().with_backup("run");
    (scratch, workspace)
}

/// Runs the script as an agent, from a file, where the guard does not look.
async fn losses(scratch: &Scratch, workspace: &Workspace, script: &str) -> Vec<LostFiles> {
    scratch.put("../script", script);
    bash(&mut workspace.session(&Access::full()), "sh -e ../script").await.unwrap();
    workspace.lost_files(false).await.unwrap()
}

#[tokio::test]
async fn destroyed_work_is_named_and_the_command_brings_it_back() {
    for (users, agents, expected) in [
        ("", "rm -r notes", "notes/it's [a] *, notes/link, notes/plan"),
        ("", "echo x >modified; echo x >staged", "modified, staged"),
        ("", "git checkout -q modified", "modified"),
        ("", "head -15 notes/plan >t; mv t notes/plan", "notes/plan"),
        ("", "rm notes/plan; mkdir notes/plan; touch notes/plan/x", "notes/plan"),
        ("printf 'a\\0b' >image", "printf 'a\\0c' >image", "image"),
        ("sed 5d committed >t; mv t committed", "git checkout -q committed", "committed"),
        ("seq 100 >staged", "git add staged", "staged"),
        ("rm -rf .git; git init -q", "rm committed", "committed"),
        ("git update-index --assume-unchanged modified", "rm modified", "modified"),
    ] {
        let (scratch, workspace) = repository();
        let before = scratch.sh(&format!("{users}\n{STATE}"));
        let [LostFiles { files, restore }] = &losses(&scratch, &workspace, agents).await[..] else {
            panic!("{agents}");
        };
        assert_eq!(files.join(", "), expected);
        assert_eq!(scratch.sh(&format!("(cd /; {restore}); {STATE}")), before, "{agents}");
        assert_eq!(workspace.lost_files(true).await.unwrap(), [], "{agents}");
    }
}

#[tokio::test]
async fn ordinary_changes_are_no_loss() {
    for (agents, keeps_ref) in [
        ("echo more >>modified; echo new >new; rm committed", false),
        ("perl -pi -e 's/^5$/five/' modified staged", false),
        ("perl -pi -e 's/^/  /' notes/plan", false),
        ("mv notes moved", false),
        ("git add -A; git commit -qm all", false),
        ("git reset -q; echo notes >.gitignore", false),
        ("perl -pi -e 's/^405$/four hundred and five/' notes/plan", true),
    ] {
        let (scratch, workspace) = repository();
        assert_eq!(losses(&scratch, &workspace, agents).await, [], "{agents}");
        assert_eq!(!scratch.sh(REFS).is_empty(), keeps_ref, "{agents}");
    }
}

#[tokio::test]
async fn a_conflict_or_a_nested_repository_does_not_stop_the_backup() {
    let (scratch, workspace) = repository();
    scratch.sh("git stash -q; seq 3 >>modified; git commit -qam other; git stash pop || true
        git init -q inner; mkfifo pipe");
    let conflicted = scratch.text("modified");
    let lost = losses(&scratch, &workspace, "rm modified").await;
    assert!(conflicted.contains("<<<<<<<"));
    scratch.sh(&lost[0].restore);
    assert_eq!(scratch.text("modified"), conflicted);
}

const NESTED: &str = "git init -q inner; cd inner; seq 50 >old; git add old
    git -c user.name=a -c user.email=a@b commit -qm first
    echo mine >>old; echo mine >new; ln -s new link; cd ..";

#[tokio::test]
async fn work_in_a_nested_repository_or_a_submodule_is_kept_too() {
    for outer in ["", "git add inner 2>/dev/null; git commit -qm link"] {
        for (agents, expected) in [
            ("rm inner/new", "inner/new"),
            ("git -C inner checkout -q old", "inner/old"),
            ("rm -rf inner || true", "inner/link, inner/new, inner/old"),
            ("cd inner; mv new moved; tail -n 9 old >t; mv t old", ""),
        ] {
            let (scratch, workspace) = repository();
            let state = "cat inner/old inner/new; readlink inner/link";
            let before = scratch.sh(&format!("{NESTED}\n{outer}\n{state}"));
            let lost = losses(&scratch, &workspace, agents).await;
            assert_eq!(lost.iter().map(|it| it.files.join(", ")).collect::<String>(), expected);
            for LostFiles { restore, .. } in lost {
                assert_eq!(scratch.sh(&format!("{restore}; {state}")), before, "{outer} {agents}");
            }
        }
    }
}

#[tokio::test]
async fn files_come_back_byte_for_byte_whatever_git_would_convert() {
    for setup in [
        "echo '* text=auto' >.gitattributes",
        "echo '* text eol=crlf ident' >.gitattributes",
        "git config core.autocrlf true",
        "git config filter.up.clean 'tr a-z A-Z'; echo '*.txt filter=up' >.gitattributes",
    ] {
        let (scratch, workspace) = repository();
        scratch.sh(r"printf 'a\r\nb\r\n' >crlf.txt; printf '$Id$\n' >lf.txt; chmod +x lf.txt");
        let state = "test -x lf.txt && cat crlf.txt lf.txt | od -c";
        let before = scratch.sh(&format!("{setup}; {state}"));
        let lost = losses(&scratch, &workspace, "rm crlf.txt lf.txt").await;
        assert_eq!(scratch.sh(&format!("{}; {state}", lost[0].restore)), before, "{setup}");
    }
}

#[tokio::test]
async fn a_run_in_a_subfolder_answers_only_for_that() {
    let (scratch, _) = repository();
    let workspace = Workspace::open(&scratch.path("notes"), Settings::default()).unwrap();
    let workspace = workspace.with_backup("run");
    bash(&mut workspace.session(&Access::full()), "rm plan").await.unwrap();
    scratch.sh("rm modified");
    let lost = workspace.lost_files(false).await.unwrap();
    assert_eq!(lost[0].files, ["notes/plan"]);
    assert_eq!(scratch.sh(&format!("cd notes; {}; head -1 plan", lost[0].restore)), "401\n");
}

#[tokio::test]
async fn a_merge_that_deletes_uncommitted_work_is_reported() {
    let (scratch, workspace) = repository();
    let worktrees = Worktrees::open(&workspace, &scratch.outside("home"), 1).await.unwrap();
    let worktree = worktrees.create("w").await.unwrap();
    bash(&mut worktree.session(&Access::full()), "rm notes/plan").await.unwrap();
    worktrees.merge(worktree.claim()).await.unwrap();
    assert_eq!(workspace.lost_files(false).await.unwrap()[0].files, ["notes/plan"]);
}

#[tokio::test]
async fn agents_that_cannot_write_leave_the_repository_alone() {
    let (scratch, workspace) = repository();
    let before = scratch.sh("find .git");
    read(&mut workspace.session(&Access::full()), "modified").await.unwrap();
    let read_only = Access { read_only: true, ..Access::full() };
    bash(&mut workspace.session(&read_only), "cat modified").await.unwrap();
    assert_eq!(workspace.lost_files(false).await.unwrap(), []);
    assert_eq!(scratch.sh("find .git"), before);
}
