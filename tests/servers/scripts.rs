//! Workflow scripts through `fanout run`.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Project, Server, output_of, result_of};
use crate::scripted::{Model, texts};

fn project(body: &str) -> Project {
    let project = Project::of([]);
    project.write(
        "s.js",
        &format!("export const meta = {{ name: 'test', description: 'a test' }}\n{body}"),
    );
    project
}

fn run(project: &Project, url: &str, api: &str, model: &str) -> Command {
    let mut command = project.fanout();
    command.args(["run", "s.js", "--json", "--base-url", url, "--api", api, "--model", model]);
    command
}

#[test]
fn an_isolated_agent_edits_and_then_hands_in_its_result() {
    let write = json!(["bash", {"command": "echo made >file"}]);
    let result = |n: Value| json!(["structured_output", {"n": n}]);
    let turns = json!([[write, result(json!(1))], [result(json!("two"))], [result(json!(3))]]);
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let project = project(&format!(
        "return agent(JSON.stringify({turns}), {{ schema: {schema}, isolation: 'worktree' }})"
    ));
    project.sh(
        "git init -q; git add -A; git -c user.name=A -c user.email=a@example.com commit -qm start",
    );
    let model = Model::obedient();
    let run = || result_of(run(&project, &model.url, "openai", "m").args(["--id", "run"]), 0);
    assert_eq!(run()["value"], json!({"n": 3}));
    assert_eq!(project.sh("cat file"), "made\n");
    assert!(texts(&model.requests()[1], "tool")[1].contains("on its own"));
    assert_eq!((&run()["value"], model.requests().len()), (&json!({"n": 3}), 3));
}

#[test]
fn structured_output_works_in_every_format() {
    let gateway = Server::gateway("[gateway]\nfirst_token = '1ms'\ntokens_per_s = 100000");
    let project = project(
        "return agent('a', { schema: { properties: { n: { const: 7 }, m: { type: 'integer', minimum: 8, maximum: 8 } }, type: 'object' } })",
    );
    for api in ["anthropic", "openai", "openai-responses"] {
        assert_eq!(
            result_of(&mut run(&project, &gateway.url(), api, "m"), 0)["value"],
            json!({"n": 7, "m": 8}),
            "{api}"
        );
    }
}

#[test]
fn a_pattern_finds_the_users_models_and_otherwise_keeps_the_runs_own() {
    let project =
        project("for (const model of ['BIG', 'haiku', 'other-1']) await agent('a', { model })");
    project.write("fanout.toml", "[models.my-big-2]");
    let model = Model::obedient();
    result_of(&mut run(&project, &model.url, "openai", "m"), 0);
    let asked: Vec<_> = model.requests().iter().map(|request| request["model"].clone()).collect();
    assert_eq!(asked, ["my-big-2", "m", "other-1"]);
}

#[test]
fn an_agent_types_model_is_found_alike_in_plans_and_scripts() {
    let project =
        project("for (const agentType of ['far', 'near']) await agent('a', { agentType })");
    let task = |id| json!({"id": id, "goal": "a", "agentType": id});
    project.write("plan.json", &json!({"tasks": [task("far"), task("near")]}).to_string());
    project.write("fanout.toml", "[models.my-big-2]");
    project.sh("mkdir -p .claude/agents");
    project.write(".claude/agents/far.md", "---\nmodel: sonnet\n---\nWork.");
    project.write(".claude/agents/near.md", "---\nmodel: big\n---\nWork.");
    for job in ["plan.json", "s.js"] {
        let model = Model::obedient();
        let line = format!("run {job} -c 1 --model m --base-url {}", model.url);
        let stderr = output_of(&mut project.command(&line), 0).1;
        assert!(stderr.contains("no model here matches `sonnet`"), "{stderr}");
        let asked: Vec<_> = model.requests().iter().map(|it| it["model"].clone()).collect();
        assert_eq!(asked, ["m", "my-big-2"], "{job}");
    }
}

#[test]
#[ignore = "needs llama-server; .ci/run installs it"]
fn a_real_model_hands_in_a_value_that_fits() {
    let schema =
        json!({"type": "object", "properties": {"legs": {"enum": [2, 4]}}, "required": ["legs"]});
    let project = project(&format!(
        "return agent('How many legs has a dog? Begin your reply with <tool_call>', {{ schema: {schema} }})"
    ));
    project.write("fanout.toml", "[role.worker]\ntools = []\nmax_tokens = 200");
    let llama = Server::llama(&[]);
    let result = result_of(&mut run(&project, &llama.url(), "openai", "smol"), 0);
    assert!([json!(2), json!(4)].contains(&result["value"]["legs"]), "{result}");
}

#[test]
fn a_run_warns_of_a_crash_on_null() {
    let gateway = Server::gateway("[gateway]\nfirst_token = '1ms'\ntokens_per_s = 100000");
    let project = project("return (await agent('a', { label: 'first' })).length");
    let output = run(&project, &gateway.url(), "openai", "m").output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{stderr}");
    assert!(stderr.contains("on null if agent `first` failed"), "{stderr}");
}

#[test]
fn a_child_that_an_agent_writes_is_found() {
    let child = r#"export const meta = { name: "made", description: "new" }; return 7"#;
    let write = json!([[["write", {"path": ".claude/workflows/made.js", "content": child}]]]);
    let project =
        project(&format!("await agent(JSON.stringify({write})); return workflow('made')"));
    let model = Model::obedient();
    let result = result_of(&mut run(&project, &model.url, "openai", "m"), 0);
    assert_eq!(result["value"], 7);
}
