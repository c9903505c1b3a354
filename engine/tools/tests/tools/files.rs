use std::fs;
use std::os::unix::fs::symlink;

use fanout_tools::ToolError;
use serde_json::json;
use tokio::task::JoinSet;

use crate::scratch::{Scratch, assert_says, call, edit, read, write};

#[tokio::test]
async fn a_long_file_is_read_in_pages_that_say_what_was_cut() {
    let scratch = Scratch::new(&[("long", &"line\n".repeat(2_500)), ("wide", &"é".repeat(9_000))]);
    let agent = &mut scratch.agent();
    let page = read(agent, "long").await.unwrap();
    assert!(page.ends_with("2000\tline\n[cut: lines 1-2000 of 2500; continue with offset=2001]"));
    let rest = call(agent, "read", json!({"path": "long", "offset": 2_500})).await;
    assert_eq!(rest.unwrap(), "2500\tline\n");
    assert!(read(agent, "wide").await.unwrap().ends_with("é[... line cut: it has 18000 bytes]\n"));
}

#[tokio::test]
async fn what_is_not_text_is_not_read() {
    let scratch = Scratch::new(&[("image", "PNG\0\0")]);
    scratch.sh("mkfifo pipe");
    assert_says(read(&mut scratch.agent(), "image").await, "binary");
    assert_says(read(&mut scratch.agent(), "pipe").await, "not a regular file");
}

#[tokio::test]
async fn an_edit_keeps_the_encoding_and_line_endings() {
    type Saved = fn(&str) -> Vec<u8>;
    let ways: [Saved; 5] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| [text.as_bytes(), b"caf\xe9"].concat(),
    ];
    for saved in ways {
        let scratch = Scratch::new(&[]);
        scratch.put("a", saved("one\ntwo\nend\n"));
        let agent = &mut scratch.agent();
        assert!(read(agent, "a").await.unwrap().starts_with("1\tone\n2\ttwo\n"));
        edit(agent, "a", "one\ntwo", "1\n2\n3").await.unwrap();
        assert_eq!(fs::read(scratch.path("a")).unwrap(), saved("1\n2\n3\nend\n"));
    }
}

#[tokio::test]
async fn edits_apply_together_or_not_at_all() {
    let scratch = Scratch::new(&[("a", "aaa b")]);
    let agent = &mut scratch.agent();
    assert_says(edit(agent, "a", "aa", "x").await, "more than once");
    let edits = json!([{"oldText": "b", "newText": "c"}, {"oldText": "z", "newText": "y"}]);
    assert_says(call(agent, "edit", json!({"path": "a", "edits": edits})).await, "not found");
    assert_eq!(scratch.text("a"), "aaa b");
}

#[tokio::test]
async fn a_write_keeps_modes_and_symlinks_and_leaves_no_draft() {
    let scratch = Scratch::new(&[("run", "old")]);
    scratch.sh("chmod 750 run; ln -s \"$PWD/run\" link");
    let agent = &mut scratch.agent();
    read(agent, "run").await.unwrap();
    write(agent, "link", "new").await.unwrap();
    write(agent, "deep/er/file", "").await.unwrap();
    assert_eq!(scratch.text("run"), "new");
    assert_eq!(scratch.sh("find . -name run -perm 750 -o -type l | sort"), "./link\n./run\n");
    assert_eq!(call(agent, "ls", json!({})).await.unwrap(), "deep/\nlink\nrun\n");
}

#[tokio::test]
async fn a_file_that_changed_since_it_was_read_is_not_overwritten() {
    let scratch = Scratch::new(&[("a", "one two")]);
    let (first, second) = (&mut scratch.agent(), &mut scratch.agent());
    read(first, "a").await.unwrap();
    edit(second, "./a", "two", "TWO").await.unwrap();
    assert!(matches!(write(first, "a", "x").await, Err(ToolError::Changed(_))));
    assert!(matches!(edit(first, "a", "one", "x").await, Err(ToolError::Changed(_))));
    assert!(matches!(write(second, "a", "x").await, Err(ToolError::Unread(_))));
    read(first, "a").await.unwrap();
    edit(first, "a", "one", "ONE").await.unwrap();
    assert_eq!(scratch.text("a"), "ONE TWO");
}

#[tokio::test]
async fn twenty_agents_that_rewrite_one_file_lose_no_update() {
    let scratch = Scratch::new(&[("count", "0")]);
    let mut agents = JoinSet::new();
    for mut agent in (0..20).map(|_| scratch.agent()) {
        agents.spawn(async move {
            loop {
                let count: u32 =
                    read(&mut agent, "count").await.unwrap()[2..].trim().parse().unwrap();
                match write(&mut agent, "count", &(count + 1).to_string()).await {
                    Err(ToolError::Changed(_)) => {}
                    other => return other.unwrap(),
                }
            }
        });
    }
    agents.join_all().await;
    assert_eq!(scratch.text("count"), "20");
}

#[tokio::test]
async fn file_tools_stay_inside_the_working_folder() {
    let scratch = Scratch::new(&[]);
    let secret = scratch.outside("secret");
    fs::write(&secret, "hidden").unwrap();
    symlink(&secret, scratch.path("link")).unwrap();
    symlink("..", scratch.path("up")).unwrap();
    symlink("../new", scratch.path("dangling")).unwrap();
    let agent = &mut scratch.agent();
    for path in [
        "../secret",
        secret.to_str().unwrap(),
        "link",
        "up/secret",
        "no/../../secret",
        "up/new",
        "up",
    ] {
        for tool in ["read", "write", "edit", "ls", "find", "grep"] {
            let all =
                json!({"path": path, "content": "", "oldText": "h", "newText": "", "pattern": "h"});
            let result = call(agent, tool, all).await;
            assert!(matches!(result, Err(ToolError::Outside(_))), "{tool} {path}: {result:?}");
        }
    }
    assert!(write(agent, "dangling", "x").await.is_err());
    assert!(!scratch.outside("new").exists());
    assert_eq!(call(agent, "grep", json!({"pattern": "hidden"})).await.unwrap(), "[nothing found]");
    assert_says(write(agent, ".git/hooks/pre-commit", "x").await, "git's own");
}

#[tokio::test]
async fn a_list_of_edits_may_come_as_a_string() {
    let scratch = Scratch::new(&[("a", "old")]);
    let edits = json!([{"oldText": "old", "newText": "new"}]).to_string();
    let arguments = json!({"path": "a", "edits": edits});
    call(&mut scratch.agent(), "edit", arguments).await.unwrap();
    assert_eq!(scratch.text("a"), "new");
}
