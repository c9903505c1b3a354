//! Plays the cases of `calls.txt` and `worktrees.txt`, each in a scratch folder.

use fanout_testkit::cases;
use fanout_tools::{Access, Settings, Workspace, WorktreeError};

use crate::scratch::{Scratch, bash, is_supervised};
use crate::worktrees::{TRACES, open};

fn fits(outcome: &str, pattern: &str) -> bool {
    cases::fits(&outcome.replace('\n', "⏎"), pattern)
}

fn shown(result: Result<String, impl ToString>) -> String {
    result.unwrap_or_else(|error| format!("error: {}", error.to_string()))
}

async fn play_all(table: &str) {
    for case in table.replace("\n  ", "; ").split("\n\n").skip(1) {
        if is_supervised() || !case.starts_with("# Under a supervisor") {
            play(case).await;
        }
    }
}

async fn play(case: &str) {
    let scratch = Scratch::new(&[]);
    let (mut agent, mut other, mut worktree) = (scratch.agent(), scratch.agent(), None);
    let mut lines = case.lines().filter(|line| !line.starts_with('#')).peekable();
    while let Some(line) = lines.next() {
        let line = line.replace("WORK", scratch.workspace.path().to_str().unwrap());
        let (step, text) = line.split_once(' ').unwrap_or((&line, ""));
        let outcome = match step {
            "$" => scratch.sh(text),
            "commit" => scratch.commit(text),
            ">" => shown(bash(&mut agent, &format!("set -e; {text}")).await),
            "swap" => {
                std::mem::swap(&mut agent, &mut other);
                continue;
            }
            "next" => {
                let settings = Settings {
                    writable: text
                        .split(' ')
                        .filter(|word| word.contains('/'))
                        .map(Into::into)
                        .collect(),
                    unconfined_shell: text.contains("unconfined"),
                    secrets: vec![env!("CARGO_PKG_DESCRIPTION")[..20].to_owned()],
                    ..Settings::default()
                };
                let access = Access { read_only: text.contains("read-only"), ..Access::full() };
                agent =
                    Workspace::open(scratch.workspace.path(), settings).unwrap().session(&access);
                continue;
            }
            "isolate" => {
                let made = async { open(&scratch).await?.create("an agent/1").await }.await;
                shown(made.map(|made| {
                    agent = worktree.insert(made).session(&Access::full());
                    String::new()
                }))
            }
            "merge" => {
                agent = scratch.agent();
                let claim = worktree.take().unwrap().claim();
                let merged = open(&scratch).await.unwrap().merge(claim).await;
                let is_kept = matches!(merged, Err(WorktreeError::Kept { .. }));
                assert_eq!(scratch.sh(TRACES).is_empty(), !is_kept, "{case}");
                shown(merged.map(|merged| format!("{merged:?}")))
            }
            tool => shown(agent.call(tool, &text.parse().unwrap()).await),
        };
        let is_right = match lines.next_if(|line| line.starts_with('=')) {
            Some(expected) => fits(&outcome, expected[1..].trim_start()),
            None => !outcome.contains("error"),
        };
        assert!(is_right, "{case}\n\n{line}\ngave: {outcome}");
    }
}

#[tokio::test]
async fn each_call_gives_what_the_table_says() {
    play_all(include_str!("calls.txt")).await;
}

#[tokio::test]
async fn each_worktree_ends_as_the_table_says() {
    play_all(include_str!("worktrees.txt")).await;
}

#[tokio::test]
#[ignore = "needs npm and pytest"]
async fn other_languages_tools_work_in_the_confined_shell() {
    play_all(include_str!("toolchains.txt")).await;
}
