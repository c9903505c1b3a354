use std::fs;

use serde_json::json;
use tokio::task::JoinSet;

use crate::scratch::{Scratch, assert_says, call, read, write};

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
        let edit = json!({"path": "a", "oldText": "one\ntwo", "newText": "1\n2\n3"});
        call(agent, "edit", edit).await.unwrap();
        assert_eq!(fs::read(scratch.path("a")).unwrap(), saved("1\n2\n3\nend\n"));
    }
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
                    Err(error) if error.to_string().contains("has changed since") => {}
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
    scratch.sh("echo hidden >../secret; ln -s $PWD/../secret link; ln -s .. up");
    let (agent, secret) = (&mut scratch.agent(), scratch.outside("secret"));
    let paths = ["../secret", "link", "up/secret", "no/../../secret", "up/new", "up"];
    for path in paths.into_iter().chain(secret.to_str()) {
        let all =
            json!({"path": path, "content": "", "oldText": "h", "newText": "", "pattern": "h"});
        for tool in ["read", "write", "edit", "ls", "find", "grep"] {
            assert_says(call(agent, tool, all.clone()).await, "outside the working folder");
        }
    }
}
