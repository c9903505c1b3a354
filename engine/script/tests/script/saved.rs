use std::fs;
use std::path::Path;
use std::sync::Arc;

use fanout_script::{Library, RunOptions};

use crate::harness::*;

fn save(root: &Path, path: &str, body: &str) {
    let path = root.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("{META}{body}")).unwrap();
}

fn in_folder(folder: &Path) -> RunOptions {
    RunOptions::new(Arc::new(Library::new(folder, None)))
}

#[test]
fn the_nearest_workflow_of_a_name_wins() {
    let root = tempfile::tempdir().unwrap();
    let visible = [
        "repo/sub/.claude/workflows/a.js",
        "repo/.fanout/workflows/b.js",
        "repo/.pi/ultracode/workflows/c.workflow.js",
        "home/.claude/workflows/d.JS",
    ];
    let hidden = [
        "repo/.fanout/workflows/a.js",
        "repo/.claude/workflows/b.js",
        "repo/.pi/ultracode/workflows/c.js",
        "home/.fanout/workflows/a.js",
        ".claude/workflows/outside.js",
        "repo/.git/HEAD",
    ];
    visible.iter().chain(&hidden).for_each(|path| save(root.path(), path, ""));
    let library = Library::new(&root.path().join("repo/sub"), Some(&root.path().join("home")));
    let paths: Vec<_> = library.saved().iter().map(|saved| saved.path.clone()).collect();
    assert_eq!(paths, visible.map(|path| root.path().join(path)));
    assert!(library.find("test").is_ok(), "found by meta.name");
}

#[test]
fn a_child_has_fresh_globals_and_shares_the_counts() {
    let root = tempfile::tempdir().unwrap();
    let child = "const seen = typeof leak; leak = 2; await agent(args.ask); phase('Inner'); return [seen, budget.spent()]";
    save(root.path(), ".fanout/workflows/child.js", child);
    let parent = "leak = 1; phase('Outer'); await agent('a')
        const byName = await workflow('child', { ask: 'a' })
        const byPath = await workflow({ scriptPath: '.fanout/workflows/child.js' }, { ask: 'b' })
        await agent('c'); return [byName, byPath, leak]";
    let (parent, mut options) = (format!("{META}{parent}"), in_folder(root.path()));
    let seen = transcript(&parent, options.clone());
    assert_eq!(seen[0], r#"value [["undefined",200],["undefined",300],1]"#);
    assert_eq!(seen[3].matches(r#"in Some("Outer")"#).count(), 4);
    assert!(seen[4].contains("-1 | 2e84d49fc997cc56-2"), "the child repeats its parent's call");
    options.limits.agents = 2;
    assert_shows(&parent, options, "limit of 2 agents");
}

#[test]
fn a_childs_faults_can_be_caught() {
    let root = tempfile::tempdir().unwrap();
    for (name, body) in
        [("broken", "let = = 1"), ("throws", "\nnull.x"), ("nests", "await workflow('throws')")]
    {
        save(root.path(), &format!(".claude/workflows/{name}.js"), body);
    }
    for (name, expected) in [
        ("missing", "missing: no saved workflow"),
        ("broken", "broken.js:2:"),
        ("throws", "throws.js:3:"),
        ("nests", "only one level deep"),
    ] {
        let text = format!("{META}return workflow('{name}').catch((error) => error.message)");
        let ending = &transcript(&text, in_folder(root.path()))[0];
        assert!(ending.starts_with("value") && ending.contains(expected), "{ending}");
    }
}

#[test]
fn a_path_may_start_at_home() {
    let home = tempfile::tempdir().unwrap();
    save(home.path(), "skills/child.js", "return 7");
    let library = Library::new(Path::new("/project"), Some(home.path()));
    let text = format!("{META}return workflow({{ scriptPath: '~/skills/child.js' }})");
    assert_shows(&text, RunOptions::new(Arc::new(library)), "value 7");
}
