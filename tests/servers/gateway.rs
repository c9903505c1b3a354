//! `fanout gateway`, as `fanout run` and the official SDKs see it.

use std::process::Command;

use crate::harness::{KIT, Project, Server, installed};

/// Time is compared on a paused clock, in `fanout-live`'s tests; here only what no load can change.
#[test]
fn a_run_of_a_scenario_agrees_with_sim_and_with_the_gateways_ledger() {
    let scenario = r#"
        phase = [{ agents = 12 }]
        role.worker = { turns = 1, prompt_tokens = 2000, output_tokens = 50 }
        price = { input = 2, output = 10 }
        gateway = { first_token = "0.1s", tokens_per_s = 1000, rpm = 240, period = "2s" }"#;
    for api in ["anthropic", "openai", "openai-responses"] {
        let (project, gateway) = (Project::of([]), Server::gateway(scenario));
        project.write("scenario.toml", scenario);
        let flags = format!("--model any --api {api} --base-url {}", gateway.url());
        let real = project.json(&format!("run scenario.toml --json {flags}"));
        let (simulated, ledger) = (project.json("sim scenario.toml --json"), gateway.ledger());
        for (ours, theirs) in [
            (&real["totalTokensIn"], &ledger["usage"]["tokensIn"]),
            (&real["totalTokensOut"], &ledger["usage"]["tokensOut"]),
            (&real["calls"]["ok"], &ledger["admitted"]),
            (&real["calls"]["throttled"], &ledger["refused"]),
            (&real["agents"], &simulated["agents"]),
            (&real["totalTokensOut"], &simulated["totalTokensOut"]),
        ] {
            assert_eq!(ours, theirs, "{api}");
        }
        let ratio =
            |key: &str, to: &str| real[key].as_f64().unwrap() / simulated[to].as_f64().unwrap();
        let cost = ratio("totalCostUsd", "totalCostUsd");
        // Each format wraps tool definitions in words of its own, which the gateway counts.
        assert!((0.9..1.1).contains(&cost), "{api}: {cost}");
        assert!(ratio("elapsedMs", "lowerBoundMs") >= 1.0, "{api}");
    }
}

#[test]
fn a_port_in_use_is_a_clear_error() {
    let first = Server::gateway("");
    let said = Project::of([]).printed(&format!("gateway --port {}", first.port), 2);
    assert!(said.contains("try another --port"));
}

#[test]
#[ignore = "needs the OpenAI and Anthropic Python SDKs; .ci/run installs them"]
fn the_official_sdks_read_it() {
    let gateway = Server::gateway(include_str!("sdks.toml"));
    let mut pytest = Command::new(installed().join("sdks/bin/python"));
    pytest.args("-B -m pytest -q -p no:cacheprovider test_sdks.py".split(' ')).current_dir(KIT);
    assert!(pytest.env("GATEWAY_URL", gateway.url()).status().unwrap().success());
}
