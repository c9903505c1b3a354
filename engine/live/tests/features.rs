//! What a program can do with and without each Cargo feature.

use std::sync::Arc;

use fanout_live::provider::{Block, Message, ToolCall, Turn};
use fanout_live::serde_json::{self, Value, json};
use fanout_live::*;

/// Calls `ping` if it is offered, and answers with the result or else with its tools' names.
struct Pinger;

#[async_trait]
impl Executor for Pinger {
    async fn call(&self, call: Call<'_>, _: &Progress) -> Reply {
        let names: Vec<_> = call.tools.iter().map(|tool| &*tool.name).collect();
        let say = |text: &str| Reply::text(text, Usage::default());
        match call.messages.last() {
            Some(Message::ToolResults(results)) => say(&results[0].content),
            _ if names.contains(&"ping") => {
                let call =
                    ToolCall { id: "1".into(), name: "ping".into(), arguments: Ok(json!({})) };
                Reply { turn: Turn { blocks: vec![Block::ToolCall(call)] }, ..say("") }
            }
            _ => say(&format!("{names:?}")),
        }
    }
}

async fn execute(run: Run<'_>, mut task: Value) -> Result<String, String> {
    (task["id"], task["goal"]) = (json!("a"), json!("Work"));
    let report = run.execute(serde_json::from_value(json!({"tasks": [task]})).unwrap()).await;
    report.map(|report| report.final_output).map_err(|error| error.to_string())
}

fn run() -> Run<'static> {
    Run::new(Arc::new(Pinger))
}

#[tokio::test]
async fn plans_and_custom_tools_need_no_feature() {
    assert_eq!(execute(run(), json!({})).await.unwrap(), "[]");
    let pong = async |_: Value| Ok("pong".to_owned());
    let ping = CustomTool::new("ping", "Pings.", json!({"type": "object"}), pong);
    assert_eq!(execute(run().tool(ping), json!({})).await.unwrap(), "pong");
}

#[tokio::test]
async fn built_in_tools_and_worktrees_need_their_feature() {
    let folder = tempfile::tempdir().unwrap();
    let mut config = Config::default();
    config.tools.folder = Some(folder.path().into());
    let listed = execute(run().config(config.clone()), json!({"tools": ["read"]})).await;
    if cfg!(feature = "tools") {
        return assert_eq!(listed.unwrap(), r#"["read"]"#);
    }
    let file = folder.path().join("plan.json");
    std::fs::write(&file, r#"{"tasks": [{"id": "a", "goal": "b", "tools": ["ls"]}]}"#).unwrap();
    let error = run().execute_file(file).await.unwrap_err().to_string();
    assert!(error.contains("feature `tools`") && error.contains("plan.json:1:"), "{error}");
    assert_eq!(execute(run().config(config), json!({})).await.unwrap(), "[]");
    for result in [listed, execute(run(), json!({"isolation": "worktree"})).await] {
        assert!(result.unwrap_err().ends_with("needs the Cargo feature `tools` of fanout-live"));
    }
}

#[tokio::test]
async fn scripts_need_their_feature() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("job.js");
    std::fs::write(&file, "export const meta = { name: 'a', description: 'b' }\nreturn 'c'")
        .unwrap();
    let result = run().execute_file(file).await;
    match cfg!(feature = "scripts") {
        true => assert_eq!(result.unwrap().final_output, "c"),
        false => assert!(result.unwrap_err().to_string().contains("the Cargo feature `scripts`")),
    }
}
