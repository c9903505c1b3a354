//! From a goal to a plan or an answer: `plan`, `ask` and `init`.

use std::process::Command;

use serde_json::json;

use crate::harness::{Project, Server, output_of, result_of};
use crate::scripted::{Model, Say, texts};

/// Plans a worker and a synth, finds one round enough, and answers with the prompt's first line.
fn model() -> Model {
    Model::saying(|request| {
        let (system, prompt) = (texts(request, "system")[0], texts(request, "user")[0]);
        let plan = json!({"phases": [
            {"agents": [{"id": "w", "tools": [], "prompt": "Work"}]},
            {"agents": [{"id": "s", "role": "synth", "inputsFrom": ["w"], "prompt": "Sum up"}]}]});
        Say::Text(match system.starts_with("You are a planner") {
            true if prompt.contains("<input") => json!({"done": true}).to_string(),
            true if prompt.contains("garbage") => "I would rather not.".to_owned(),
            true => format!("Here:\n```json\n{plan}\n```"),
            false if prompt.ends_with("Sum up") => "the sum".to_owned(),
            false => format!("re: {}", prompt.lines().next().unwrap()),
        })
    })
}

fn fanout(project: &Project, url: &str, args: &[&str]) -> Command {
    let mut command = project.fanout();
    command.args(args).args(["--model", "smol", "--base-url", url]);
    command
}

#[test]
fn a_written_plan_can_be_forecast_and_run() {
    for (flags, key) in [(&[][..], "phases"), (&["--tasks"], "tasks")] {
        let (project, model) = (Project::of([]), model());
        let command = |args| fanout(&project, &model.url, args);
        let (printed, notes) = output_of(command(&["plan", "Do it"]).args(flags), 0);
        assert!(printed.contains(key) && notes.contains("1 worker, 1 synth"), "{notes}");

        output_of(command(&["plan", "Do it", "--out", "new/p.json"]).args(flags), 0);
        assert_eq!(project.sh("cat new/p.json"), printed);
        output_of(&mut command(&["plan", "Do it", "--out", "new/p.json"]), 2);
        assert_eq!(model.requests().len(), 2);

        output_of(project.fanout().args(["sim", "new/p.json"]), 0);
        assert_eq!(output_of(&mut command(&["run", "new/p.json"]), 0).0, "the sum\n");
    }
}

#[test]
fn a_plan_falls_back_and_says_so() {
    let (project, model) = (Project::of([]), model());
    let (plan, notes) = output_of(&mut fanout(&project, &model.url, &["plan", "garbage"]), 0);
    assert!(plan.contains(r#""label": "garbage""#) && notes.contains("one worker takes the goal"));
    output_of(&mut fanout(&project, &model.url, &["plan", " "]), 2);
}

#[test]
fn the_tiers_differ_in_effort_and_agents() {
    let (project, model) = (Project::of([]), model());
    let ask = |flags: &[&str], code| {
        output_of(fanout(&project, &model.url, &["ask", "Why?"]).args(flags), code)
    };
    assert_eq!(ask(&[], 0).0, "re: Why?\n");
    assert_eq!(ask(&["--mode", "extended"], 0).0, "re: Why?\n");
    let efforts: Vec<_> =
        model.requests().iter().map(|it| it["reasoning_effort"].clone()).collect();
    assert_eq!(efforts, [json!(null), json!("high")]);

    let (answer, notes) = ask(&["--mode", "ultra"], 0);
    assert!(answer == "the sum\n" && notes.contains("forecast: "), "{notes}");
    assert_eq!(model.requests().len(), 2 + 3);
    assert_eq!(ask(&["--rounds", "4", "--tasks"], 0).0, "the sum\n");
    assert_eq!(model.requests().len(), 5 + 4);
    ask(&["--mode", "normal", "--rounds", "2"], 2);
}

#[test]
fn a_follow_up_is_given_the_earlier_exchange() {
    let (project, model) = (Project::of([]), model());
    let ask = |args: &[&str]| {
        output_of(fanout(&project, &model.url, &["ask"]).args(args), 0);
        texts(model.requests().last().unwrap(), "user")[0].to_owned()
    };
    ask(&["One?", "--id", "one"]);
    ask(&["Two?"]);
    let latest = ask(&["--continue", "Three?", "--id", "three"]);
    assert!(
        latest.starts_with("Three?") && latest.contains("re: Two?") && !latest.contains("One?")
    );
    assert!(ask(&["Four?", "--continue", "one"]).contains("re: One?"));

    ask(&["--continue", "Three?", "--id", "three"]);
    assert_eq!(model.requests().len(), 4, "a follow-up resumes like any run");
    let chained = ask(&["--continue", "Five?", "--id", "three"]);
    assert!(chained.contains("re: Two?") && chained.contains("re: Three?"));

    project.sh("mkdir elsewhere");
    let mut elsewhere = fanout(&project, &model.url, &["ask", "--continue", "Six?"]);
    output_of(elsewhere.current_dir(project.folder.path().join("elsewhere")), 2);
}

#[test]
fn starting_points_can_be_forecast_and_overwrite_nothing() {
    let project = Project::of([]);
    project.sh("echo '{\"goal\": \"Mine\"}' > single.json; rm plan.json");
    project.printed("init", 0);
    let forecast = |file| project.json(&format!("sim {file} --json"))["agents"]["total"].clone();
    let files = project.sh("ls");
    let agents: Vec<_> = files.lines().map(forecast).collect();
    assert_eq!(agents, [4, 81, 9, 3, 5], "{files}");

    project.printed("init single --dir new", 0);
    assert_eq!(forecast("new/single.json"), 1);
}

#[test]
fn the_vote_loop_costs_more_than_planned_fan_out() {
    let cost = |name| {
        let path = format!("{}/scenarios/{name}", env!("CARGO_MANIFEST_DIR"));
        let mut sim = Project::of([]).command("sim --seeds 20 --json");
        let lines = output_of(sim.arg(path).current_dir("."), 0).0;
        let runs = lines.lines().map(|line| line.parse::<serde_json::Value>().unwrap());
        runs.map(|run| run["totalCostUsd"].as_f64().unwrap()).sum::<f64>()
    };
    assert!(cost("vote-loop.toml") > 2.0 * cost("seven-agents.json"));
}

#[test]
#[ignore = "needs llama-server; .ci/run installs it"]
fn a_real_model_too_small_to_plan_still_answers() {
    let (project, llama) = (Project::of([]), Server::llama(&[]));
    project.write(
        "fanout.toml",
        "[role.planner]\nmax_tokens = 40\n[role.worker]\nmax_tokens = 40\ntools = []",
    );
    let ask = ["ask", "What is the capital of France?", "--mode", "ultra", "--json"];
    let result = result_of(&mut fanout(&project, &llama.url(), &ask), 0);
    assert!(result["calls"]["ok"] == 3 && result["results"]["worker"]["ok"] == true, "{result}");
}
