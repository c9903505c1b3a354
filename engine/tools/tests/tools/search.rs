use serde_json::json;

use crate::scratch::{Scratch, call};

#[tokio::test]
async fn searches_see_hidden_files_but_not_ignored_ones() {
    let scratch = Scratch::new(&[
        (".gitignore", "target/\n"),
        (".ci/run", "needle\n"),
        (".git/config", "needle\n"),
        ("src/a.rs", "before\nf(Needle)\r\nafter\n"),
        ("src/deep/b.rs", "needle\n"),
        ("target/c.rs", "needle\n"),
    ]);
    let agent = &mut scratch.agent();
    for (tool, arguments, expected) in [
        ("find", json!({"pattern": "*.rs"}), "src/a.rs\nsrc/deep/b.rs\n"),
        ("find", json!({"pattern": "src/*.rs"}), "src/a.rs\n"),
        ("find", json!({"pattern": "**/*", "path": "src/deep"}), "src/deep/b.rs\n"),
        ("find", json!({"pattern": "./*.rs", "path": "src"}), "src/a.rs\n"),
        ("grep", json!({"pattern": "needle"}), ".ci/run:1:needle\nsrc/deep/b.rs:1:needle\n"),
        ("grep", json!({"pattern": "needle", "glob": "!*.rs"}), ".ci/run:1:needle\n"),
        ("grep", json!({"pattern": r"needle\)$", "ignoreCase": true}), "src/a.rs:2:f(Needle)\n"),
        ("grep", json!({"pattern": "needle", "path": "target/c.rs"}), "target/c.rs:1:needle\n"),
        (
            "grep",
            json!({"pattern": "f(", "literal": true, "context": 1}),
            "src/a.rs-1-before\nsrc/a.rs:2:f(Needle)\nsrc/a.rs-3-after\n",
        ),
    ] {
        assert_eq!(call(agent, tool, arguments.clone()).await.unwrap(), expected, "{arguments}");
    }
}

#[tokio::test]
async fn a_cut_search_gives_the_first_results_and_the_total() {
    let scratch = Scratch::new(&[]);
    for number in 100..400 {
        scratch.put(&format!("{}/{number}", number / 10), "x\nx\n");
    }
    let found = call(&mut scratch.agent(), "grep", json!({"pattern": "x", "limit": 3})).await;
    let expected = "10/100:1:x\n10/100:2:x\n10/101:1:x\n[cut: showing 3 of 600 lines";
    assert!(found.unwrap().starts_with(expected));
}
