//! A real model on llama-server.

use serde_json::json;

use crate::harness::{Project, Server, result_of};

const CHAIN: &str = "run_start phase_start agent_queued agent_start call_start call_end agent_end \
    phase_end run_end";

#[test]
#[ignore = "needs llama-server; .ci/run installs it"]
fn one_worker_answers_in_every_format() {
    let llama = Server::llama(&[]);
    for api in ["openai", "anthropic", "openai-responses"] {
        let prompt = "What is the capital of France?";
        let project = Project::of([json!({"id": "w", "tools": [], "prompt": prompt})]);
        project.write("fanout.toml", "[role.worker]\nmax_tokens = 40");
        let result = result_of(project.run(&llama, api, "smol").args(["--price", "1,2"]), 0);
        let answer = result["finalOutput"].as_str().unwrap();
        assert!(answer.contains(char::is_alphabetic), "{api}: {result}");

        let [input, cached, output, cost] =
            ["totalTokensIn", "totalTokensCached", "totalTokensOut", "totalCostUsd"]
                .map(|key| result[key].as_f64().unwrap());
        assert!(input > 10.0 && (1.0..=40.0).contains(&output), "{api}: {result}");
        let saved = cached * if api == "anthropic" { 0.9 } else { 0.5 };
        assert!((cost * 1e6 - (input - saved) - 2.0 * output).abs() < 1e-3, "{api}: {result}");

        let (events, chain) = (project.events(), Vec::from_iter(CHAIN.split(' ')));
        let types = events.iter().map(|event| event["type"].as_str().unwrap());
        assert_eq!(types.filter(|it| chain.contains(it)).collect::<Vec<_>>(), chain, "{api}");
    }
}

#[test]
#[ignore = "needs llama-server; .ci/run installs it"]
fn calls_that_overflow_a_shared_context_together_all_finish() {
    let llama = Server::llama(&["--ctx-size", "1024", "--parallel", "4", "--kv-unified"]);
    let prompt = |n| format!("{n}. {} Say hello.", format!("Note {n} is short. ").repeat(60));
    let agent = |n| json!({"id": format!("w{n}"), "tools": [], "prompt": prompt(n)});
    let project = Project::of((0..4).map(agent));
    project.write("fanout.toml", "[role.worker]\nmax_tokens = 8");
    let result = result_of(&mut project.run(&llama, "openai", "smol"), 0);
    assert_eq!(result["agents"]["done"], 4);
    assert!(project.events().iter().any(|event| event["error"]["kind"] == "crowded"), "{result}");
}

#[test]
#[ignore = "needs llama-server; .ci/run installs it"]
fn a_wrong_key_stops_the_run_at_the_first_reply() {
    let llama = Server::llama(&["--api-key", "FAKE-key-0001"]);
    let project = Project::of_workers(30);
    let result =
        result_of(project.run(&llama, "openai", "smol").env("OPENAI_API_KEY", "FAKE-key-0002"), 1);
    assert_eq!(result["stopReason"], "failed");
    assert!(result["calls"]["sent"].as_u64() <= Some(10), "{result}");
}
