//! What a server really bills stays within the budget, and the budget buys finished work.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Project, Server, output_of, result_of, start, stop};
use crate::scripted::{Model, Say, texts};

const QUICK: &str = "first_token = 0, tokens_per_s = 1_000_000";

fn run(project: &Project, gateway: &Server, api: &str, budget: f64) -> Command {
    let mut command = project.run(gateway, api, "m");
    command.args(["--id", "run", "--price", "3,15", "--budget-usd", &budget.to_string()]);
    command
}

/// The gateway's bill at $3 and $15 a million tokens, with Anthropic's rates for the cache.
fn billed(gateway: &Server) -> f64 {
    let usage = &gateway.ledger()["usage"];
    let tokens = |key: &str| usage[key].as_f64().unwrap();
    let input =
        tokens("tokensIn") - 0.9 * tokens("tokensCached") + 0.25 * tokens("tokensCacheWrite");
    (input * 3.0 + tokens("tokensOut") * 15.0) / 1e6
}

fn dollars(result: &Value, key: &str) -> f64 {
    result[key].as_f64().unwrap()
}

fn asking(prompts: impl Iterator<Item = String>) -> Project {
    let agent = |(n, prompt)| json!({"id": format!("w{n}"), "tools": [], "prompt": prompt});
    Project::of(prompts.enumerate().map(agent))
}

fn slow_and_billing() -> Server {
    Server::gateway(
        "role.worker.output_tokens = 3000\ngateway = { first_token = '1h', bills_abandoned = true }",
    )
}

#[test]
fn calls_that_stall_count_at_their_worst_and_are_shown_apart() {
    let (project, gateway) = (Project::of_workers(30), slow_and_billing());
    project.write("fanout.toml", "engine.stall_timeout = '0.1s'");
    let (result, said) = output_of(&mut run(&project, &gateway, "openai", 0.5), 1);
    let result: Value = result.parse().unwrap();
    assert!(dollars(&result, "totalCostUsd") < 0.01 && dollars(&result, "doubtfulCostUsd") > 0.4);
    assert!(billed(&gateway) <= 0.5 && said.contains("more in doubt"), "{said}");
}

#[test]
fn a_502_that_comes_late_may_have_been_served() {
    let model = Model::saying(|request| match texts(request, "user")[0] {
        "Describe the number 0." => {
            std::thread::sleep(std::time::Duration::from_millis(600));
            Say::Error(502, json!("Bad gateway"))
        }
        _ => Say::Text("Fine.".into()),
    });
    let result = result_of(model.run(&Project::of_workers(1)).args(["--price", "3,15"]), 1);
    assert!(dollars(&result, "doubtfulCostUsd") > 4.0 * 0.06, "{result}");
}

#[test]
fn calls_that_were_cancelled_count_against_later_tries() {
    let (project, gateway) = (Project::of_workers(30), slow_and_billing());
    let mut doubtful = 0.0;
    for _ in 0..5 {
        project.write("events.jsonl", "");
        let child = start(&mut run(&project, &gateway, "openai", 1.0));
        project.wait_until("grep -qE 'call_start|run_end' events.jsonl");
        doubtful += dollars(&stop(child, "INT"), "doubtfulCostUsd");
    }
    assert!(doubtful <= 1.0 && billed(&gateway) <= doubtful, "{doubtful}");
}

#[test]
fn a_price_of_input_and_output_alone_keeps_the_rates_of_the_cache() {
    let project = asking((0..40).map(|n| format!("{n} {}", "the ".repeat(10_000))));
    let gateway = Server::gateway(&format!("gateway = {{ {QUICK}, cache_ttl = '5m' }}"));
    let result = result_of(&mut run(&project, &gateway, "anthropic", 1.0), 1);
    assert!((0.85..=1.0).contains(&billed(&gateway)), "{}", billed(&gateway));
    assert!((dollars(&result, "totalCostUsd") - billed(&gateway)).abs() < 1e-9);
    assert!(dollars(&result, "costToFinishUsd") > 0.5, "{result}");
}

#[test]
fn a_routers_own_cost_is_the_cost() {
    let scenario =
        format!("price = {{ input = 3, output = 15 }}\ngateway = {{ {QUICK}, cost_factor = 2 }}");
    for api in ["anthropic", "openai", "openai-responses"] {
        let gateway = Server::gateway(&scenario);
        let result = result_of(&mut run(&Project::of_workers(100), &gateway, api, 0.3), 1);
        let cost = dollars(&result, "totalCostUsd");
        assert!(cost <= 0.3 && (cost - 2.0 * billed(&gateway)).abs() < 1e-9, "{api}: {result}");
    }
}

#[test]
fn a_server_that_reports_no_usage_stays_within_the_budget_in_any_language() {
    for word in ["问题", "вопрос ", "प्रश्न "] {
        let (project, reply) = (asking((0..60).map(|_| word.repeat(300))), word.repeat(300));
        let reply_tokens = reply.chars().filter(|&c| c != ' ').count();
        let model = Model::saying(move |_| Say::Text(reply.clone()));
        result_of(model.run(&project).args(["--price", "3,15", "--budget-usd", "0.4"]), 1);
        // This server makes a token of each letter.
        let bill = |request: &Value| {
            let input = texts(request, "user")[0].chars().filter(|&c| c != ' ').count();
            (input * 3 + reply_tokens * 15) as f64 / 1e6
        };
        let billed: f64 = model.requests().iter().map(bill).sum();
        assert!((0.08..=0.4).contains(&billed), "{word}: {billed}");
    }
}

#[test]
fn a_job_with_a_long_objective_finishes_on_a_budget_that_it_fills_to_four_fifths() {
    let agents = |role: &str, reads: &dyn Fn(usize) -> Vec<String>, count| -> Value {
        let agent = |n| json!({"id": format!("{role}{n}"), "role": role, "tools": [], "prompt": "Go on.", "inputsFrom": reads(n)});
        json!({"agents": Value::from_iter((0..count).map(agent))})
    };
    let phases = [
        agents("worker", &|_| Vec::new(), 15),
        agents("judge", &|n| vec![format!("worker{n}")], 15),
        agents("synth", &|_| (0..15).map(|n| format!("judge{n}")).collect(), 1),
    ];
    let plan = json!({"objective": "Review the design. ".repeat(1000), "phases": phases});
    let cost_under = |budget| {
        let project = Project::of([]);
        project.write("plan.json", &plan.to_string());
        let gateway =
            Server::gateway(&format!("role.worker.output_tokens = 1500\ngateway = {{ {QUICK} }}"));
        dollars(&result_of(&mut run(&project, &gateway, "anthropic", budget), 0), "totalCostUsd")
    };
    let cost = cost_under(1000.0);
    assert!(cost_under(cost / 0.8) <= cost * 1.01);
}

#[test]
fn a_budget_stop_names_a_budget_under_which_the_resume_finishes() {
    let agent = |n| json!({"id": format!("a{n}"), "tools": [], "prompt": "Go on."});
    let project = Project::of([]);
    let agents = Value::from_iter((0..60).map(agent));
    project.write("plan.json", &json!({"phases": [{"agents": agents}]}).to_string());
    let gateway =
        Server::gateway(&format!("role.worker.output_tokens = 1500\ngateway = {{ {QUICK} }}"));
    // The figure allows for what the first try spent.
    output_of(&mut run(&project, &gateway, "anthropic", 0.4), 1);
    let advice = output_of(&mut run(&project, &gateway, "anthropic", 0.8), 1).1;
    let budget = advice.trim_end().rsplit_once("--budget-usd ").unwrap().1.parse().unwrap();
    output_of(&mut run(&project, &gateway, "anthropic", budget), 0);
    assert!(budget < 1.5 * billed(&gateway), "{advice}");
}

#[test]
fn an_alias_on_another_server_has_no_price_and_the_error_gives_the_full_name() {
    let (project, gateway) = (Project::of([]), Server::gateway(""));
    project.write("plan.json", r#"{"phases": [{"agents": [{"id": "a", "prompt": "Go on."}]}]}"#);
    let mut command = project.run(&gateway, "anthropic", "sonnet");
    let error = output_of(command.args(["--budget-usd", "1"]), 2).1;
    assert!(
        error.contains("only on Anthropic's own") && error.contains("claude-sonnet-"),
        "{error}"
    );
}
