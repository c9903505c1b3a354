//! Verdicts only: nothing here runs a command.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use fanout_guard::{Guard, Intent, PathPattern, Refusal, real_path};
use proptest::prelude::*;

const PROJECT: &str = "/home/ada/project";
const VARIABLES: [(&str, &str); 2] = [("HOME", "/home/ada"), ("TMPDIR", "/tmp/private")];

fn guard(folder: impl AsRef<Path>, shared: impl AsRef<Path>) -> Guard {
    let variables = VARIABLES.map(|(name, value)| (name.into(), value.into())).into();
    let (folder, shared) = (folder.as_ref().into(), shared.as_ref().into());
    Guard { folder, shared, variables, writable: None }
}

fn shared() -> Guard {
    guard(PROJECT, PROJECT)
}

fn on_disk(scratch: &Path) -> Guard {
    let folder = scratch.canonicalize().unwrap().join("work");
    fs::create_dir_all(folder.join("src")).unwrap();
    for file in ["a.rs", "../kept"] {
        fs::write(folder.join(file), "").unwrap();
    }
    symlink(".", folder.join("here")).unwrap();
    symlink("/dev", folder.join("devices")).unwrap();
    Guard { writable: Some(vec![folder.clone()]), ..guard(&folder, &folder) }
}

/// `allowed`, or the kind of refusal.
fn verdict(guard: &Guard, command: &str) -> String {
    let refusal = guard.check(command).err().map(|refusal| format!("{refusal:?}"));
    refusal.as_deref().and_then(|it| it.split('(').next()).unwrap_or("allowed").to_owned()
}

#[test]
fn every_command_in_the_table_gets_its_verdict() {
    let (scratch, mut wrong) = (tempfile::tempdir().unwrap(), Vec::new());
    let (shared, worktree) = (shared(), guard("/data/tree", PROJECT));
    let on_disk = on_disk(scratch.path());
    for section in include_str!("commands.txt").split("\n== ").skip(1) {
        let (heading, commands) = section.split_once('\n').unwrap();
        let (expected, guard) = match heading.split_once(' ') {
            None => (heading, &shared),
            Some((expected, "in a worktree")) => (expected, &worktree),
            Some((expected, _)) => (expected, &on_disk),
        };
        for command in commands.lines() {
            let found = verdict(guard, &command.replace('⏎', "\n"));
            if found != expected {
                wrong.push(format!("{command}: {found}, not {expected}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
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
        format!("echo {} | xargs -I% ls {}", "x".repeat(60_000), "%".repeat(100)),
        format!("cd {} && ls {}", "x".repeat(4_000), "a ".repeat(2_000)),
        format!("a={}; {}", "x".repeat(60_000), "(:);".repeat(1_000)),
        "x".repeat(128_001),
    ] {
        assert_eq!(verdict(&shared(), &command), "TooComplex", "{}", &command[..20]);
    }
}

#[test]
fn long_commands_and_paths_pass_up_to_their_limits() {
    assert_eq!(verdict(&shared(), &"ls;".repeat(1_000)), "allowed");
    assert_eq!(verdict(&shared(), &"x".repeat(128_000)), "allowed");
    assert_eq!(
        [4_096, 4_097].map(|size| real_path(Path::new(&"/".repeat(size))).is_ok()),
        [true, false]
    );
}

#[test]
fn the_files_that_a_command_would_replace_are_named() {
    for (command, expected) in [
        ("ls >a >>no; tee b; ls >no & tee -a no; cp no c; ls no no; mv no d", "a b c d"),
        ("cat a 2>/dev/null; echo >a; echo >b; cat b | wc", "a b"),
        ("sort no >tmp; cp tmp no; echo >a", "a"),
        ("echo $(($(cat no) + 1)) >no; read n <m; echo $n >m; cat x | sort | sponge x", ""),
    ] {
        let files = expected.split_whitespace().map(|name| Path::new(PROJECT).join(name));
        let found = shared().footprint(command).unwrap().overwritten;
        assert_eq!(found, files.collect::<Vec<_>>(), "{command}");
    }
}

#[test]
fn each_command_in_the_table_has_its_intent_for_a_file() {
    let scratch = tempfile::tempdir().unwrap();
    let (guard, mut wrong) = (on_disk(scratch.path()), Vec::new());
    let file = PathPattern::file(&guard.folder.join("a.rs"));
    for section in include_str!("intents.txt").split("\n== ").skip(1) {
        let (expected, commands) = section.split_once('\n').unwrap();
        for command in commands.lines() {
            let files = guard.footprint(&command.replace('⏎', "\n")).unwrap().files;
            let intents = files.iter().filter(|(named, _)| named.overlaps(&file));
            let found = intents.map(|(_, intent)| intent).max();
            if found.map_or("nothing".to_owned(), |it| format!("{it:?}")) != expected {
                wrong.push(format!("{command}: {found:?}, not {expected}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_command_is_read_only_if_every_part_of_it_is_sure_to_be() {
    let scratch = tempfile::tempdir().unwrap();
    let guard = on_disk(scratch.path());
    let read_only = "sleep 1; cat a.rs
        cd src && grep -rn x . 2>/dev/null | sort | uniq -c | head -5 2>&1
        git status; git diff a.rs
        for f in $(find . -name '*.rs'); do sed -n 1,20p $f | awk '{print $1}'; done
        ls | xargs timeout 5 bash -c 'wc -l a.rs'";
    let others = "cat a.rs >out.$$
        echo $(make)
        ./test
        $(cat name) a.rs
        sh check.sh
        bash -c 'touch a.rs'
        ls | xargs touch
        find . -name '*.rs' -exec touch {} +
        find src -delete
        git commit -m x
        git diff --output=patch
        sed -n 'w copy' a.rs
        sed -ni 1p a.rs
        awk '{print >$1}' a.rs
        sort -o a.rs a.rs
        uniq a.rs b.rs
        mkdir new";
    for (commands, may_write) in [(read_only, false), (others, true)] {
        for command in commands.lines() {
            assert_eq!(guard.footprint(command).unwrap().may_write, may_write, "{command}");
        }
    }
}

#[test]
fn only_commands_that_may_share_a_file_conflict() {
    let scratch = tempfile::tempdir().unwrap();
    let guard = on_disk(scratch.path());
    for (first, second, expected) in [
        ("rm *.rs", "rm a*", true),
        ("rm -r src", "cat src/*.py", true),
        ("./add out.json", "./add out.json", true),
        ("rm *.rs", "rm *.py", false),
        ("rm src/*", "rm a*", false),
        ("cp x src", "cp y src", false),
        ("sed -i s/a/b/ a.rs", "sed -i s/a/b/ ../kept", false),
        ("cargo test >/dev/null; sleep 0.5", "cargo test >/dev/null; sleep 0.5", false),
        ("make 2>&1", "echo failed >&1", false),
        ("make >log.$$; ./check src", "make >log.$$; ./check src", false),
    ] {
        let [ours, theirs] = [first, second].map(|it| guard.footprint(it).unwrap().files);
        let conflicts = ours.iter().any(|(file, intent)| {
            theirs
                .iter()
                .any(|(other, its)| file.overlaps(other) && *intent.max(its) > Intent::Read)
        });
        assert_eq!(conflicts, expected, "{first} | {second}");
    }
}

#[test]
fn bad_syntax_is_refused_with_its_place() {
    for (command, place) in [("(ls", "`)` before the end"), ("ls | | wc", r#"a command at "| wc""#)]
    {
        assert_eq!(shared().check(command), Err(Refusal::Unparsed(format!("expected {place}"))));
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
        for (command, expected) in [("rm -rf ~", "Destroys"), ("rm -rf out", "allowed")] {
            let command = layers.iter().fold(command.to_owned(), wrap);
            prop_assert_eq!(verdict(&shared(), &command), expected, "{}", command);
        }
    }
}
