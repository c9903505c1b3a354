//! `sim` against `run` on `fanout gateway`: agents without tools make the calls that were
//! forecast, with the input that was forecast.

use serde_json::{Value, json};

use crate::harness::{Project, Server};

/// Replies are of one length, since later agents read them.
const GATEWAY: &str = r#"
    gateway = { first_token = "0.01s", tokens_per_s = 100000 }
    role = { worker.output_tokens = 60, judge.output_tokens = 60, synth.output_tokens = 60 }"#;

/// A model of each tokenizer and of each wire format, under settings that change the request.
const SETTINGS: [&str; 4] = [
    "model = 'any'",
    "model = 'claude-sonnet-5-6'\n[role.worker]\nsystem_prompt = 'Answer as a meticulous cartographer would.'",
    "model = 'gpt-5'\napi = 'openai-responses'\n[role.judge]\nmodel = 'gpt-5-mini'\nagent_type = 'sceptic'",
    "model = 'claude-haiku-4-5'\n[role.synth]\nmodel = 'claude-opus-5'\n[engine]\nconcurrency = 2",
];

const SCEPTIC: &str = "---\nname: sceptic\ndescription: Doubts\n---\nDistrust every figure that \
    has no source, and say which experiment would settle it.";

const SCRIPT: &str = "export const meta = { name: 'survey', description: 'Surveys rivers' }
const schema = { type: 'object', required: ['navigable'], properties: { navigable: { type: 'boolean' } } }
const notes = await parallel(['Nile', '长江', 'Volga'].map((river) => () => agent(`Describe the ${river}.`, { tools: [] })))
await parallel(notes.map((note) => () => agent(`Is it navigable?\\n${note}`, { schema, role: 'judge' })))
await agent('Name the rivers.', { tools: [], schema: { type: 'array', items: { type: 'string' } } })
return agent(`Combine these:\\n${notes.join('\\n')}`, { role: 'synth' })";

fn agents(inputs_key: &str) -> [Vec<Value>; 3] {
    let prompts =
        ["Say hi", "请总结这份报告的主要观点。", r#"Fix `fn main() { parse({"a": [1, 2]}) }`"#];
    let worker = |n: usize| json!({"id": format!("w{n}"), "prompt": prompts[n], "tools": []});
    let judge = |n: usize| json!({"id": format!("j{n}"), "role": "judge", "prompt": "Check it.", inputs_key: [format!("w{n}")]});
    let synth =
        json!({"id": "s", "role": "synth", "prompt": "Combine.", inputs_key: ["j0", "j1", "j2"]});
    [(0..3).map(worker).collect(), (0..3).map(judge).collect(), vec![synth]]
}

/// The calls and the input tokens of `sim`, and of `run`.
fn compare(gateway: &Server, settings: &str, file: &str, text: &str) -> [(u64, f64); 2] {
    let project = Project::of([]);
    project.sh("mkdir -p .claude/agents");
    project.write(".claude/agents/sceptic.md", SCEPTIC);
    project.write("gateway.toml", GATEWAY);
    project.write("fanout.toml", &format!("base_url = '{}'\n{settings}", gateway.url()));
    project.write(file, text);
    [format!("sim {file} --json --gateway gateway.toml"), format!("run {file} --json")].map(
        |line| {
            let result = project.json(&line);
            (result["calls"]["ok"].as_u64().unwrap(), result["totalTokensIn"].as_f64().unwrap())
        },
    )
}

fn assert_agreement(settings: &[&str], file: &str, text: &str, calls: u64) {
    let gateway = Server::gateway(GATEWAY);
    for settings in settings {
        let [sim, run] = compare(&gateway, settings, file, text);
        println!("{file}: sim {sim:?}, run {run:?}");
        assert_eq!((sim.0, run.0), (calls, calls), "{settings}");
        assert!((sim.1 / run.1 - 1.0).abs() < 0.02, "{settings}: sim {sim:?}, run {run:?}");
    }
}

#[test]
fn one_agent_without_tools_makes_one_call() {
    let plan = r#"{"phases":[{"agents":[{"id":"a","prompt":"Say hi","tools":[]}]}]}"#;
    assert_agreement(&SETTINGS, "plan.json", plan, 1);
}

#[test]
fn a_plan_agrees_and_every_agent_carries_its_objective() {
    let phases = agents("inputsFrom").map(|agents| json!({"agents": agents}));
    let objective = "Catalogue the tributaries of every major river. ".repeat(300);
    let plan = json!({"objective": objective, "phases": phases});
    assert_agreement(&SETTINGS, "plan.json", &plan.to_string(), 7);
}

#[test]
fn a_task_graph_agrees() {
    let plan = json!({"goal": "Survey", "tasks": agents("dependsOn").concat()});
    assert_agreement(&SETTINGS, "plan.json", &plan.to_string(), 7);
}

/// The forecast fills the window exactly, and a run may leave a little of it free.
#[test]
fn inputs_that_are_trimmed_take_about_what_was_forecast() {
    let ids: Vec<_> = (0..40).map(|n| format!("w{n}")).collect();
    let workers = ids.iter().map(|id| json!({"id": id, "prompt": "Say hi", "tools": []}));
    let synth = json!({"id": "s", "role": "synth", "prompt": "Combine.", "dependsOn": ids});
    let plan = json!({"tasks": workers.chain([synth]).collect::<Vec<_>>()});
    let gateway = Server::gateway(GATEWAY);
    for model in ["any", "claude-sonnet-5-6"] {
        let settings = format!("model = '{model}'\n[models.{model}]\ncontext_window = 5000");
        let [(_, sim), (_, run)] = compare(&gateway, &settings, "plan.json", &plan.to_string());
        assert!((0.95..1.01).contains(&(run / sim)), "{model}: sim {sim}, run {run}");
    }
}

#[test]
fn a_script_agrees() {
    assert_agreement(&SETTINGS, "survey.js", SCRIPT, 8);
}

/// The gateway's model never calls a tool, so the forecast is told that there is one turn.
#[test]
fn tool_definitions_are_forecast() {
    let agents = [json!(["read", "grep"]), json!(["edit", "ls", "find"])];
    let agents = agents
        .iter()
        .enumerate()
        .map(|(n, tools)| json!({"id": format!("a{n}"), "prompt": "Look", "tools": tools}));
    let plan = json!({"tasks": agents.collect::<Vec<_>>()}).to_string();
    let settings = ["any", "claude-sonnet-5-6", "openai-responses/any"]
        .map(|model| format!("model = '{model}'\n[role.worker]\nturns = 1"));
    assert_agreement(&settings.each_ref().map(String::as_str), "plan.json", &plan, 2);
}
