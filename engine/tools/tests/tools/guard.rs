//! Verdicts only: nothing here runs a command.

use std::path::Path;

use fanout_tools::{Guard, Refusal};
use proptest::prelude::*;

use crate::scratch::Scratch;

const PROJECT: &str = "/home/ada/project";
const VARIABLES: [(&str, &str); 2] = [("HOME", "/home/ada"), ("TMPDIR", "/tmp/private")];

fn shared() -> Guard {
    Guard::shared(Path::new(PROJECT)).with_variables(VARIABLES)
}

fn verdict(guard: &Guard, command: &str) -> &'static str {
    match guard.check(command) {
        Ok(()) => "allowed",
        Err(Refusal::Destroys(_)) => "destroys",
        Err(Refusal::RawDisk(_)) => "disk",
        Err(Refusal::ForkBomb) => "bomb",
        Err(Refusal::Halts) => "halts",
        Err(Refusal::ForcedPush) => "push",
        Err(Refusal::Discards(_)) => "discards",
        Err(Refusal::SharedStash) => "stash",
        Err(Refusal::Unwritable(_)) => "unwritable",
        Err(Refusal::GitSetup(_)) => "setup",
        Err(Refusal::Unseen) => "unseen",
        Err(Refusal::Unparsed(_)) => "unparsed",
        Err(Refusal::TooComplex) => "complex",
    }
}

#[test]
fn every_command_in_the_table_gets_its_verdict() {
    let (guard, mut wrong) = (shared(), Vec::new());
    for section in include_str!("commands.txt").split("\n== ").skip(1) {
        let (expected, commands) = section.split_once('\n').unwrap();
        for command in commands.lines() {
            let found = verdict(&guard, &command.replace('⏎', "\n"));
            if found != expected {
                wrong.push(format!("{command}: {found}, not {expected}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_agent_may_discard_its_own_worktrees_changes_but_not_stash_them() {
    let guard =
        Guard::worktree(Path::new("/data/tree"), Path::new(PROJECT)).with_variables(VARIABLES);
    for (command, expected) in [
        ("git reset --hard && git clean -fdx && git restore .", "allowed"),
        ("git checkout HEAD -- a; git checkout -- a b", "allowed"),
        ("git checkout -b fix main; git checkout main", "allowed"),
        ("git restore --source=HEAD a", "allowed"),
        ("git config core.hooksPath hooks", "allowed"),
        ("git checkout main -- a", "discards"),
        ("git checkout HEAD~1 .", "discards"),
        ("git restore --source origin/main a", "discards"),
        ("git stash list", "allowed"),
        ("git stash", "stash"),
        ("git stash pop", "stash"),
        ("git -C ~/project reset --hard", "discards"),
        ("git --work-tree=/home/ada/project checkout -f", "discards"),
        ("git push -f", "push"),
        ("rm -rf /data/tree", "destroys"),
        ("rm -rf ~/project", "destroys"),
    ] {
        assert_eq!(verdict(&guard, command), expected, "{command}");
    }
}

#[test]
fn symlinks_are_followed_where_rm_would_follow_them() {
    let scratch = Scratch::new(&[]);
    scratch.sh("ln -s . here");
    let guard = Guard::shared(scratch.workspace.path());
    assert_eq!(verdict(&guard, "rm -rf here"), "allowed");
    assert_eq!(verdict(&guard, "rm -rf here/"), "destroys");
    assert_eq!(verdict(&guard, "rm -rf here/*"), "destroys");
}

#[test]
fn commands_past_the_limits_are_refused() {
    for command in [
        "$(".repeat(10_000),
        "( ".repeat(10_000),
        "${a:-".repeat(10_000),
        "a=(".repeat(10_000),
        "sudo ".repeat(10_000),
        "cat <<E\n$(".repeat(10_000),
        format!("echo {}", "{a,b}".repeat(50)),
        format!("a=x; {}", "a=$a$a; ".repeat(50)),
        format!("{} ls; {}", "for a in 1 2 3 4; do ".repeat(20), "done; ".repeat(20)),
        "c='eval $c'; eval $c".to_owned(),
        format!(
            "f() {{ sh -c \"$c\"; }}; c='{}$(eval \"$c\"){}'; f",
            "${a:-".repeat(40),
            "}".repeat(40)
        ),
        "x".repeat(200_000),
    ] {
        assert_eq!(verdict(&shared(), &command), "complex", "{}", &command[..20]);
    }
}

proptest! {
    #[test]
    fn any_text_gets_a_verdict(pieces in prop::collection::vec("[ -~é\n]|\\$\\(|<<|sh -c |case |for |git |find |xargs ", 0..30)) {
        // It returns, and the same text gets the same verdict.
        prop_assert_eq!(shared().check(&pieces.concat()), shared().check(&pieces.concat()));
    }

    #[test]
    fn no_wrapping_hides_a_disaster_or_makes_one(layers in prop::collection::vec(0..8_usize, 0..5)) {
        let wrap = |inner: String, layer: &usize| {
            let quoted = format!("'{}'", inner.replace('\'', r"'\''"));
            [
                format!("true && {inner}"),
                format!("( {inner} ) | cat"),
                format!("echo \"$( {inner} )\""),
                format!("if true; then {inner}; fi"),
                format!("sudo env A=1 sh -c {quoted}"),
                format!("eval {quoted}"),
                format!("ls | xargs bash -c {quoted}"),
                format!("sh <<<{quoted}"),
            ][*layer].clone()
        };
        for (command, expected) in [("rm -rf ~", "destroys"), ("rm -rf out", "allowed")] {
            let command = layers.iter().fold(command.to_owned(), wrap);
            prop_assert_eq!(verdict(&shared(), &command), expected, "{}", command);
        }
    }
}
