//! `fanout gateway`, as `fanout run` and the official SDKs see it.

use std::process::Command;

use serde_json::Value;

use crate::harness::{FANOUT, KIT, Project, Server, installed, result_of};

/// A scenario in which the gateway's limit, and not the machine, sets the pace.
fn scenario(limit: &str, prompt_tokens: u64) -> String {
    format!(
        r#"
        plan = "plan.json"
        role.worker = {{ turns = 1, prompt_tokens = {prompt_tokens}, output_tokens = 50 }}
        price = {{ input = 2, output = 10 }}
        [gateway]
        first_token = "0.5s"
        tokens_per_s = 100
        {limit}"#
    )
}

fn run_agrees_with_sim(api: &str, limit: &str) {
    let (project, gateway) = (
        Project::of_workers(30),
        Server::gateway(&scenario(limit, 0)),
    );
    let real = result_of(
        project.run(&gateway, api, "any").args(["--price", "2,10"]),
        0,
    );
    let ledger = gateway.ledger();
    assert_eq!(
        [&real["totalTokensIn"], &real["totalTokensOut"]],
        [&ledger["usage"]["tokensIn"], &ledger["usage"]["tokensOut"]]
    );
    assert_eq!(
        [&real["calls"]["ok"], &real["calls"]["throttled"]],
        [&ledger["admitted"], &ledger["refused"]]
    );

    // A scenario counts the prompts themselves, and is told what the system prompt adds.
    let simulate = |prompt_tokens| {
        project.write("scenario.toml", &scenario(limit, prompt_tokens));
        result_of(project.fanout().args(["sim", "scenario.toml", "--json"]), 0)
    };
    let input = |result: &Value| result["totalTokensIn"].as_u64().unwrap();
    let simulated = simulate((input(&real) - input(&simulate(0))) / 30);
    assert_eq!(
        [&real["agents"], &real["totalTokensOut"]],
        [&simulated["agents"], &simulated["totalTokensOut"]]
    );
    for (key, tolerance) in [("totalCostUsd", 0.01), ("elapsedMs", 0.2)] {
        let ratio = real[key].as_f64().unwrap() / simulated[key].as_f64().unwrap();
        println!("{api} {key}: run {}, sim {}", real[key], simulated[key]);
        assert!(
            (ratio - 1.0).abs() <= tolerance,
            "{api} {key}: run {}, sim {}",
            real[key],
            simulated[key]
        );
    }
}

#[test]
fn a_run_agrees_with_sim_under_a_request_limit() {
    run_agrees_with_sim("anthropic", "rpm = 240\nperiod = \"2s\"");
}

#[test]
fn a_run_agrees_with_sim_under_a_fixed_window() {
    run_agrees_with_sim(
        "openai",
        "rpm = 200\nperiod = \"3s\"\nlimiter = \"window\"\nheaders = \"openai\"",
    );
}

#[test]
fn a_run_agrees_with_sim_under_a_token_limit() {
    run_agrees_with_sim(
        "openai",
        "output_tpm = 9000\nperiod = \"2s\"\nheaders = \"openai\"",
    );
}

#[test]
fn a_run_agrees_with_sim_behind_a_queue() {
    run_agrees_with_sim(
        "openai-responses",
        "max_in_flight = 5\noverflow = \"queue\"",
    );
}

#[test]
fn a_script_gets_structured_output_from_it() {
    let (project, gateway) = (
        Project::of([]),
        Server::gateway("gateway = { first_token = \"0s\", tokens_per_s = 1e6 }"),
    );
    let script = "export const meta = { name: 'count', description: 'Asks for a number' };
        const n = { type: 'integer', minimum: 7, maximum: 7 };
        return await agent('Count.', { schema: { type: 'object', properties: { n }, required: ['n'] } });";
    project.write("count.js", script);
    let mut run = project.fanout();
    run.args([
        "run",
        "count.js",
        "--json",
        "--model",
        "any",
        "--base-url",
        &gateway.url(),
    ]);
    assert_eq!(result_of(&mut run, 0)["value"]["n"], 7);
}

#[test]
fn a_port_in_use_is_a_clear_error() {
    let first = Server::gateway("");
    let second = Command::new(FANOUT)
        .args(["gateway", "--port", &first.port.to_string()])
        .output()
        .unwrap();
    assert_eq!(second.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&second.stderr).contains("try another --port"));
}

#[test]
#[ignore = "needs the OpenAI and Anthropic Python SDKs; .ci/run installs them"]
fn the_official_sdks_read_it() {
    let gateway = Server::gateway(include_str!("sdks.toml"));
    let mut pytest = Command::new(installed().join("sdks/bin/python"));
    pytest
        .args([
            "-B",
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            "test_sdks.py",
        ])
        .current_dir(KIT);
    assert!(
        pytest
            .env("GATEWAY_URL", gateway.url())
            .status()
            .unwrap()
            .success()
    );
}
