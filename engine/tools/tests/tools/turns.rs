//! Calls that name the same file take turns, and others do not.

use std::time::Duration;

use fanout_tools::{Session, ToolError};
use serde_json::json;
use tokio::task::{JoinHandle, JoinSet};

use crate::scratch::{Scratch, assert_says, bash, call, read, write};

fn numbered(count: usize, word: &str) -> String {
    (0..count).map(|n| format!("<{n}> {word}\n")).collect()
}

#[tokio::test]
async fn every_way_to_change_ones_own_line_of_a_shared_file_survives() {
    let ways = [
        "sed -i.bak 's/<N> old/<N> new/' sub/text",
        "cd sub && perl -pi -e 's/<N> old/<N> new/' text",
        "sed 's/<N> old/<N> new/' \"$PWD/sub/text\" >tmp && sleep 0.02 && mv tmp ./sub/text",
        "cat link | sed 's/<N> old/<N> new/' >copy; sleep 0.02; cat copy >link",
        "for f in sub/t*t; do all=$(sed 's/<N> old/<N> new/' $f); sleep 0.02; echo \"$all\" >$f; done",
        "find . -name text | xargs perl -pi -e 's/<N> old/<N> new/'",
        "sh rewrite N sub/../sub/text",
        "edit",
    ];
    let rewrite = r#"all=$(sed "s/<$1> old/<$1> new/" $2); sleep 0.02; echo "$all" >$2"#;
    let scratch = Scratch::new(&[("sub/text", &numbered(32, "old")), ("rewrite", rewrite)]);
    scratch.sh("ln -s sub/text link");
    let mut agents = JoinSet::new();
    for (n, way) in ways.into_iter().cycle().take(32).enumerate() {
        let mut agent = scratch.agent();
        read(&mut agent, "sub/text").await.unwrap();
        let [old, new] = ["old", "new"].map(|word| format!("<{n}> {word}"));
        let (tool, arguments) = match way {
            "edit" => ("edit", json!({"path": "link", "oldText": old, "newText": new})),
            _ => ("bash", json!({"command": way.replace('N', &n.to_string())})),
        };
        agents.spawn(async move { (call(&mut agent, tool, arguments).await.unwrap(), agent) });
    }
    agents.join_all().await;
    assert_eq!(scratch.text("sub/text"), numbered(32, "new"));
}

#[tokio::test]
async fn commands_that_name_files_in_opposite_orders_all_end() {
    let scratch = Scratch::new(&[("a", "0"), ("b", "0")]);
    let mut agents = JoinSet::new();
    for order in ["a b", "b a"].repeat(5) {
        let command = format!("for f in {order}; do echo $(($(cat $f) + 1)) >$f; done");
        let mut agent = scratch.agent();
        agents.spawn(async move { (bash(&mut agent, &command).await.unwrap(), agent) });
    }
    agents.join_all().await;
    assert_eq!(scratch.sh("cat a b"), "10\n10\n");
}

#[tokio::test]
async fn commands_lock_for_gits_on_a_file_that_was_away_when_they_came() {
    let add = "n=$(cat $1); sleep 0.05; echo $((n + 1)) >$1";
    let scratch = Scratch::new(&[("count", "0"), ("add", add)]);
    let mut agents = JoinSet::new();
    let commands = ["mv count away; touch moved; sleep 0.5; mv away count"].into_iter();
    for command in commands.chain(["sh add count"; 4]) {
        let mut agent = scratch.agent();
        agents.spawn(async move { (bash(&mut agent, command).await.unwrap(), agent) });
        while !scratch.path("moved").exists() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
    agents.join_all().await;
    assert_eq!(scratch.text("count"), "4\n");
}

#[tokio::test]
async fn commands_that_share_only_what_they_read_run_together() {
    let scratch = Scratch::new(&[("shared", "")]);
    let mut agents = JoinSet::new();
    for n in 0..4 {
        // The guard does not look into the script, so it names no other agent's file.
        let command = format!("cat shared >own{n}; sh meet");
        scratch.put("meet", "until [ $(ls own? | wc -l) = 4 ]; do sleep 0.05; done");
        let mut agent = scratch.agent();
        agents.spawn(async move { (bash(&mut agent, &command).await.unwrap(), agent) });
    }
    agents.join_all().await;
}

/// Starts a command that does not end, and lets `age` pass on the clock.
async fn endless(
    scratch: &Scratch,
    command: &str,
    age: u64,
) -> JoinHandle<Result<String, ToolError>> {
    let arguments = json!({"command": format!("touch up; {command}"), "timeout": 3600});
    let mut agent: Session = scratch.agent();
    let running = tokio::spawn(async move { call(&mut agent, "bash", arguments).await });
    while !scratch.path("up").exists() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(age)).await;
    tokio::time::resume();
    running
}

#[tokio::test]
async fn a_command_that_merely_names_a_file_holds_it_only_for_a_while() {
    for command in ["tail -f a", "sh serve a"] {
        let scratch = Scratch::new(&[("a", "old"), ("serve", "sleep 3000")]);
        let running = endless(&scratch, command, 10).await;
        bash(&mut scratch.agent(), "perl -pi -e s/old/new/ a").await.unwrap();
        assert_eq!(scratch.text("a"), "new");
        assert!(!running.is_finished());
    }
}

#[tokio::test]
async fn a_long_writer_lets_readers_in_and_has_other_writers_refused_until_it_ends() {
    let scratch = Scratch::new(&[("log", "")]);
    let running = endless(&scratch, "sleep 3000 >log", 130).await;
    let agent = &mut scratch.agent();
    read(agent, "log").await.unwrap();
    assert_says(write(agent, "log", "x").await, "another agent's long command");
    running.abort();
    running.await.unwrap_err();
    bash(agent, "echo x >>log").await.unwrap();
}
