//! 200 agents through rate limiters that others wrote. `--nocapture` shows how well each was paced.

use std::process::Command;

use crate::harness::{Project, Server, result_of};

/// Each call takes half a second.
const UPSTREAM: &str = r#"
[role.worker]
output_tokens = 20
[gateway]
first_token = "0.3s"
tokens_per_s = 100
"#;

/// Checks that the limit was met and that no agent was lost to it.
fn none_is_lost(limit: &str, command: &mut Command) {
    let result = result_of(command.args(["--concurrency", "32"]), 0);
    let (calls, seconds) = (&result["calls"], result["elapsedMs"].as_f64().unwrap() / 1e3);
    println!("{limit}: {seconds:.1} s, {} refusals", calls["throttled"]);
    let totals = [&result["agents"]["done"], &calls["ok"], &result["totalTokensOut"]];
    assert_eq!(totals, [200, 200, 4000], "{limit}");
    assert!(calls["throttled"].as_u64() > Some(0), "{limit} refused nothing: {calls}");
}

#[test]
#[ignore = "needs nginx; .ci/run installs it"]
fn nginx_loses_no_agent() {
    let limits = [
        "limit_req zone=rate; limit_req_status 429;",
        "limit_req zone=rate burst=5; limit_req_status 429;",
        "limit_req zone=rate burst=5 nodelay;",
        "limit_conn conn 5; limit_conn_status 429;",
    ];
    std::thread::scope(|scope| {
        for limit in limits {
            scope.spawn(move || {
                let upstream = Server::gateway(UPSTREAM);
                let nginx = Server::nginx(&upstream, "10r/s", limit);
                none_is_lost(limit, &mut Project::of_workers(200).run(&nginx, "openai", "any"));
                assert_eq!(upstream.ledger()["admitted"], 200, "no call is paid for twice");
            });
        }
    });
}

#[test]
#[ignore = "needs LiteLLM; .ci/run installs it"]
fn litellm_loses_no_agent() {
    let cases = [
        ("openai", "open", "sk-rpm-30-a"),
        ("openai", "open", "sk-tpm-4000-b"),
        ("anthropic", "five-at-once", "sk-free-c"),
    ];
    let upstream = Server::gateway(UPSTREAM);
    let litellm = Server::litellm(&upstream, 3);
    // One at a time, since LiteLLM itself would otherwise be what limits them.
    for (api, model, key) in cases {
        let project = Project::of_workers(200);
        project.write("fanout.toml", "[role.worker]\nmax_tokens = 100");
        let mut run = project.run(&litellm, api, model);
        run.env("OPENAI_API_KEY", key).env("ANTHROPIC_API_KEY", key);
        none_is_lost(&format!("{api} {model} {key}"), &mut run);
    }
}
