//! Workflows that run side by side in one `fanout mcp`. `tests/clients` tests the protocol itself.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Project, Server};

const SCRIPT: &str = "export const meta = { name: 'count', description: 'Counts answers' }
const ask = (n) => () => agent(`Describe the number ${n}.`, { tools: [] })
const answers = await parallel([1, 2, 3, 4, 5, 6, 7, 8].map(ask))
return `${answers.filter(Boolean).length} answers`";

#[test]
fn two_workflows_keep_to_one_stated_limit() {
    let speed = "first_token = '100ms', tokens_per_s = 100_000";
    let gateway = Server::gateway(&format!("gateway = {{ {speed}, max_in_flight = 2 }}"));
    let project = Project::of_workers(1);
    project.write("fanout.toml", "engine.limits.max_in_flight = 2");
    let mut command = project.command(&format!("mcp --model m --base-url {}", gateway.url()));
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut send = |mut message: Value| {
        message["jsonrpc"] = json!("2.0");
        writeln!(input, "{message}").unwrap();
    };
    let output = BufReader::new(server.stdout.take().unwrap());
    let mut replies = output.lines().map(|line| line.unwrap());

    let client = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    send(json!({"id": 0, "method": "initialize", "params": params}));
    replies.next().unwrap();
    send(json!({"method": "notifications/initialized"}));
    for id in [1, 2] {
        let params = json!({"name": "workflow", "arguments": {"script": SCRIPT}});
        send(json!({"id": id, "method": "tools/call", "params": params}));
    }
    let results = [replies.next().unwrap(), replies.next().unwrap()];
    drop(input);
    server.wait().unwrap();

    assert!(results.iter().all(|result| result.contains("8 answers")), "{results:?}");
    assert_eq!(gateway.ledger()["refused"], 0);
}
