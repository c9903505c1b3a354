//! `fanout run` as a process: its output, signals, crashes, keys and exit codes.

use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::harness::{FANOUT, Project, Server, finish, output_of, result_of, signal, start, stop};
use crate::scripted::{Model, Say, shell_agent, texts};

const KEY: &str = "FAKE-key-0001";

/// One agent for each order, named `a0`, `a1` and so on.
pub fn project(orders: &[&str]) -> Project {
    let agent = |(n, order)| json!({"id": format!("a{n}"), "tools": [], "prompt": order});
    Project::of(orders.iter().enumerate().map(agent))
}

/// A prompt's last line is its order: `say TEXT`, `wait` (until released), `deny` or `leak`.
pub fn servant() -> Model {
    Model::saying(|request| match (order(request), request["bearer"].as_str().unwrap_or("")) {
        ("deny", key) => Say::Error(401, json!({"message": format!("Incorrect API key: {key}")})),
        ("leak", key) => Say::Deltas(key.chars().map(|it| json!({"content": it})).collect()),
        ("wait", _) => Say::Deltas(json!([{"content": "Partly"}, null, {"content": " done"}])),
        (order, _) => Say::Text(order.trim_start_matches("say ").into()),
    })
}

fn order(request: &Value) -> &str {
    texts(request, "user")[0].lines().last().unwrap()
}

pub fn orders(model: &Model) -> Vec<String> {
    model.requests().iter().map(|request| order(request).into()).collect()
}

/// Runs the project's plan as `test`, one agent at a time.
pub fn run(project: &Project, model: &Model) -> Command {
    let run = "run plan.json --id test --concurrency 1 --model m --events events.jsonl";
    project.command(&format!("{run} --base-url {}", model.url))
}

/// Starts a run, and waits until `a1` has begun its reply.
pub fn begin(project: &Project, command: &mut Command) -> Child {
    let child = start(command.arg("--json"));
    project.wait_for_event(r#""type":"first_token","agent":"a1""#);
    child
}

#[test]
fn stdout_carries_the_exact_final_output_and_nothing_else() {
    let project = project(&["say 一\u{1b}[0m", "say two"]);
    assert_eq!(output_of(&mut run(&project, &servant()), 0).0, "一\u{1b}[0m\n\ntwo\n");
}

#[test]
fn a_scenario_runs_with_its_own_price() {
    let (project, model) = (project(&[]), servant());
    let scenario = "phase = [{role = 'judge', agents = 3}]\nprice = {input = 1e6, output = 0}";
    project.write("load.toml", scenario);
    let result = project.json(&format!("run load.toml --json --model m --base-url {}", model.url));
    assert_eq!(result["agents"]["done"], 3);
    assert_eq!(result["totalCostUsd"], result["totalTokensIn"].as_f64().unwrap());
}

#[test]
fn bad_input_exits_2_and_sends_nothing() {
    let (project, model) = (project(&["say one"]), servant());
    let cases = [
        (["--budget-usd", "1"], "price of m is unknown"),
        (["--store", "mysql://db"], "unknown store"),
        (["--store", "plan.json"], "plan.json"),
        (["--price", "3"], "two prices"),
    ];
    for (flags, complaint) in cases {
        let stderr = output_of(run(&project, &model).args(flags), 2).1;
        assert!(stderr.contains(complaint), "{stderr}");
    }
    assert!(orders(&model).is_empty());
}

#[test]
fn a_signal_keeps_partial_work_and_says_how_to_resume() {
    for name in ["INT", "TERM", "HUP"] {
        let (project, model) = (project(&["say one", "wait", "say three"]), servant());
        let child = begin(&project, &mut run(&project, &model));
        signal(&child, name);
        let (result, stderr) = finish(child, 130);
        let result: Value = result.parse().unwrap();
        assert_eq!(result["stopReason"], "cancelled");
        assert_eq!(result["results"]["a1"]["text"], "Partly");
        assert!(result["results"]["a1"]["tokensOut"].as_u64() > Some(0));
        assert!(stderr.contains("--id test"), "{stderr}");

        model.release();
        let result = result_of(run(&project, &model).arg("--json"), 0);
        assert_eq!(result["finalOutput"], "one\n\nPartly done\n\nthree");
        assert_eq!(orders(&model), ["say one", "wait", "wait", "say three"]);
    }
}

#[test]
fn a_run_has_one_process_and_a_killed_one_frees_it_at_once() {
    let (project, model) = (project(&["say one", "wait"]), servant());
    let first = begin(&project, &mut run(&project, &model));
    assert!(output_of(&mut run(&project, &model), 2).1.contains("in use by another process"));
    assert_eq!(project.events()[0]["type"], "run_start", "the first one's events are intact");
    stop(first, "KILL");

    let elsewhere = servant();
    elsewhere.release();
    assert_eq!(result_of(run(&project, &elsewhere).arg("--json"), 0)["agents"]["done"], 2);
    assert_eq!(orders(&elsewhere), ["wait"]);
}

#[test]
fn a_journal_that_cannot_grow_suspends_the_run_and_resumes() {
    let order = format!("say {}", "x".repeat(10_000));
    let (project, model) = (project(&[&*order; 10]), servant());
    let run = "run plan.json --id test --store runs --concurrency 1 --json --model m";
    let run = format!("{run} --base-url {}", model.url);
    // Files may reach 250 blocks of 512 bytes: room for the plan and two answers.
    let mut cramped = Command::new("sh");
    cramped.args(["-c", &format!("trap '' XFSZ; ulimit -f 250; exec \"$0\" {run}"), FANOUT]);
    cramped.current_dir(&project.folder).env_clear().env("HOME", project.folder.path());
    let result = result_of(&mut cramped, 3);
    assert!(result["stopDetail"].as_str().unwrap().contains("journal.jsonl"));
    assert_eq!(orders(&model).len(), 3);

    let result = project.json(&run);
    assert_eq!((&result["agents"]["replayed"], orders(&model).len()), (&json!(2), 3 + 8));
}

#[test]
fn a_key_that_the_server_echoes_is_nowhere_to_be_found() {
    let (project, model) = (project(&["leak", "deny", "say never"]), servant());
    let mut run = run(&project, &model);
    let printed = output_of(run.args(["--json", "--store", "runs"]).env("OPENAI_API_KEY", KEY), 1);
    assert_eq!(orders(&model)[..2], ["leak", "deny"]);
    assert_eq!(model.requests()[0]["bearer"].as_str(), Some(KEY));

    let everything = printed.0 + &printed.1 + &project.sh("find . -type f -exec cat {} +");
    assert!(everything.contains("Incorrect API key") && !everything.contains(KEY));
}

#[test]
fn only_a_server_that_the_user_names_is_sent_the_key() {
    for (variable, key) in
        [("UNRELATED", None), ("FANOUT_BASE_URL", Some(KEY)), ("OPENAI_BASE_URL", Some(KEY))]
    {
        let (project, model) = (project(&["say one"]), servant());
        project.write("fanout.toml", &format!("model = 'm'\nbase_url = '{}'", model.url));
        let mut run = project.command("run plan.json --json");
        result_of(run.env("OPENAI_API_KEY", KEY).env(variable, &model.url), 0);
        assert_eq!(model.requests()[0]["bearer"].as_str(), key, "{variable}");
    }
}

#[test]
fn a_refusal_for_want_of_a_withheld_key_says_why() {
    let (project, model) = (project(&["deny"]), servant());
    project.write("fanout.toml", &format!("model = 'm'\nbase_url = '{}'", model.url));
    let result = result_of(project.command("run plan.json --json").env("OPENAI_API_KEY", KEY), 1);
    assert!(result["stopDetail"].as_str().unwrap().contains("your key was not sent"));
}

#[test]
fn a_stream_that_goes_quiet_is_repeated() {
    let (project, model) = (project(&["say one", "wait"]), servant());
    project.write("fanout.toml", "engine.stall_timeout = '2s'");
    let child = begin(&project, &mut run(&project, &model));
    project.wait_for_event(r#""kind":"silent""#);
    model.release();
    assert_eq!(finish(child, 0).0.parse::<Value>().unwrap()["finalOutput"], "one\n\nPartly done");
}

#[test]
fn time_in_tools_is_not_a_stall() {
    let (project, model) =
        (Project::of([shell_agent("a", "sleep 3; echo rested")]), Model::obedient());
    project.write("fanout.toml", "engine.stall_timeout = '2s'");
    let result = result_of(model.run(&project).arg("--unconfined-shell"), 0);
    assert!(result["finalOutput"].as_str().unwrap().contains("rested"));
    assert_eq!(result["calls"]["sent"], 2);
}

#[test]
fn a_forecast_takes_a_models_price_however_its_name_is_written() {
    let project = Project::of([json!({"id": "a", "prompt": "p"})]);
    let forecast = |name: &str| {
        project.write(
            "fanout.toml",
            &format!("models.'{name}'.price = {{ input = 900, output = 900 }}"),
        );
        project.json("sim plan.json --model sonnet --json")
    };
    let full = fanout_provider::ModelInfo::aliased("sonnet").unwrap().name;
    assert_ne!(forecast("sonnet"), forecast("opus"));
    assert_eq!([forecast("Sonnet"), forecast(full)], [forecast("sonnet"), forecast("sonnet")]);
}

#[test]
fn a_roles_unknown_tool_or_type_is_blamed_on_the_settings() {
    let project = Project::of([json!({"id": "a", "prompt": "p"})]);
    for (key, blame) in [
        ("tools = ['ls', 'raed']", "fanout.toml:2:16"),
        ("agent_type = 'x'", "[role.worker] in fanout.toml"),
    ] {
        project.write("fanout.toml", &format!("[role.worker]\n{key}"));
        let said = project.printed("validate plan.json", 2);
        assert!(said.contains(blame), "{said}");
    }
}

#[test]
fn a_misspelt_role_or_model_in_the_settings_is_pointed_out() {
    let agent = |model| json!({"id": model, "prompt": "p", "role": "scout", "model": model});
    let project = Project::of(["qwen3-8b", "own", "sonnet"].map(agent));
    let roles = ["wroker", "scout", "scouts", "scanner"].map(|it| format!("role.{it}.tools = []"));
    let models =
        ["qwen3-8", "Own", "owl", "sonet", "opus", "gemma"].map(|it| format!("models.{it} = {{}}"));
    project.write("fanout.toml", &[&roles[..], &models].concat().join("\n"));
    let gateway = Server::gateway("gateway = { first_token = '1ms', tokens_per_s = 100_000 }");
    let run = format!("run plan.json --model any --base-url {}", gateway.url());
    for said in ["validate plan.json", &run].map(|line| output_of(&mut project.command(line), 0).1)
    {
        assert_eq!(said.matches("no agent has the role").count(), 2, "{said}");
        assert!(said.contains("`wroker` of your settings; did you mean `worker`?"), "{said}");
        assert!(said.contains("`scouts` of your settings; did you mean `scout`?"), "{said}");
        assert_eq!(said.matches("no agent has the model").count(), 2, "{said}");
        assert!(said.contains("`qwen3-8` of your settings; did you mean `qwen3-8b`?"), "{said}");
        assert!(said.contains("`sonet` of your settings; did you mean `sonnet`?"), "{said}");
    }
}
