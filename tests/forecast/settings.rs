//! What a forecast takes from the settings and from the request, and what it only assumes.

use fanout_core::source::Source;
use fanout_core::{EventKind, Micros, Policy, Settings, Summary};
use fanout_job::Config;
use fanout_job::config::{Author, Environment, Layer};
use fanout_lab::{Overrides, Row, Scenario, SweepSetting, Verdict, simulate};
use serde_json::{Value, json};

fn scenario(settings: &str, name: &str, text: &str) -> Scenario {
    let mut config =
        Config::standalone(&Environment { folder: Some(".".into()), ..Environment::default() });
    config.apply(
        Layer::parse(&Source::new("fanout.toml", settings), Author::User).unwrap(),
        Author::User,
    );
    let overrides = Overrides { config: Some(config), ..Overrides::default() };
    Scenario::parse(&Source::new(name, text), &overrides).unwrap()
}

fn workers(settings: &str, count: usize, tools: Value) -> Scenario {
    let agent = |n| json!({"id": format!("w{n}"), "prompt": "Say hi", "tools": tools});
    let plan = json!({"tasks": (0..count).map(agent).collect::<Vec<_>>()});
    scenario(settings, "plan.json", &plan.to_string())
}

fn summary(scenario: &Scenario) -> Summary {
    scenario.forecaster().run(&scenario.settings, 1).summary
}

#[test]
fn the_limits_of_a_model_bind_its_forecast() {
    let time = |model: &str, rpm: u32| {
        let settings = format!("model = '{model}'\n[models.{model}]\nlimits.rpm = {rpm}");
        summary(&workers(&settings, 60, json!([]))).elapsed
    };
    for model in ["sonnet", "my-own"] {
        assert!(time(model, 6) > Micros::secs(8 * 60), "{model}");
        assert!(time(model, 6000) < Micros::secs(2 * 60), "{model}");
    }
}

#[test]
fn sizes_in_the_settings_replace_the_typical_ones() {
    let settings = "[role.worker]\nturns = 3\noutput_tokens = 40\ntool_time = 1\ntool_tokens = 9";
    let job = workers(settings, 5, json!(["read"]));
    let Summary { calls, total_tokens_out, .. } = summary(&job);
    assert_eq!((calls.ok, total_tokens_out), (15, 600));
    assert!(job.assumptions().iter().all(|line| !line.starts_with("worker")));
    assert_eq!(job.size_range(&job.settings), None);
    assert_eq!(summary(&workers(settings, 5, json!([]))).calls.ok, 5);
}

#[test]
fn assumed_sizes_give_a_range_round_the_forecast() {
    let job = workers("", 40, json!([]));
    assert!(job.assumptions().contains(&"worker: 220 tokens a reply (medians)".to_owned()));
    let (range, row) = (job.size_range(&job.settings).unwrap(), job.forecast());
    let [least, cost, most] =
        [range.cost_usd[0], row.cost_usd, range.cost_usd[1]].map(|it| it.unwrap().dollars());
    assert!(least < cost / 2.0 && most > cost * 2.0, "{least}, {cost}, {most}");
    assert!(range.elapsed[0] < row.elapsed.p50 && row.elapsed.p50 < range.elapsed[1]);
    assert!(range.in_words("fanout run plan.json").ends_with("`fanout run plan.json --pilot 10`."));
}

#[test]
fn a_schema_bounds_its_reply_unless_it_has_free_text() {
    let output = |field: Value| {
        let schema = json!({"type": "object", "properties": {"verdict": field}});
        let script = format!(
            "export const meta = {{ name: 'a', description: 'b' }}
            for (let n = 0; n < 20; n++) await agent(`Judge ${{n}}`, {{ tools: [], schema: {schema} }})"
        );
        summary(&scenario("", "a.js", &script)).total_tokens_out / 20
    };
    assert!(output(json!({"enum": ["spam", "ham"]})) < 40);
    assert!(output(json!({"type": "array", "items": {"type": "boolean"}, "maxItems": 3})) < 40);
    assert!(output(json!({"type": "string"})) > 150);
    assert!(output(json!({"$ref": "#"})) > 150);
}

#[test]
fn inputs_are_trimmed_to_the_context_window_as_in_a_run() {
    let settings =
        "model = 'small'\nmodels.small.context_window = 10000\nrole.worker.output_tokens = 4000";
    let worker = |id| json!({"id": id, "prompt": "Write", "tools": []});
    let synth = json!({"id": "s", "role": "synth", "prompt": "Join", "dependsOn": ["a", "b"]});
    let plan = json!({"tasks": [worker("a"), worker("b"), synth]}).to_string();
    let job = scenario(settings, "plan.json", &plan);
    let (_, events) = job.forecaster().record(&job.settings, 1);
    let inputs = events.iter().filter_map(|event| match &event.kind {
        EventKind::AgentEnd { tally, .. } => Some(tally.usage.input),
        _ => None,
    });
    assert_eq!(inputs.max(), Some(10_000 - 4096));
}

#[test]
fn an_agent_type_is_read_once_and_its_prompt_is_measured() {
    let folder = tempfile::tempdir().unwrap();
    let types = folder.path().join(".claude/agents");
    std::fs::create_dir_all(&types).unwrap();
    let definition = format!("---\nname: wordy\ndescription: Talks\n---\n{}", "the ".repeat(5000));
    std::fs::write(types.join("wordy.md"), definition).unwrap();
    let config = Config::standalone(&Environment {
        folder: Some(folder.path().into()),
        ..Environment::default()
    });
    let plan = r#"{"tasks": [{"id": "a", "goal": "Say hi", "tools": [], "agentType": "wordy"}]}"#;
    let overrides = Overrides { config: Some(config), ..Overrides::default() };
    let job = Scenario::parse(&Source::new("plan.json", plan), &overrides).unwrap();
    drop(folder);
    assert_eq!(summary(&job).total_tokens_in, 5002);
}

#[test]
fn a_stated_limit_below_the_gateways_is_named_and_never_advised_against() {
    let settings = "model = 'sonnet'\n[models.sonnet]\nlimits.rpm = 10";
    let text =
        "[[phase]]\ntitle = 'a'\nagents = 30\n[role.worker]\nturns = 1\n[gateway]\nrpm = 5000";
    let scenario = scenario(settings, "job.toml", text);
    let job = scenario.forecaster();
    let rows = Policy::ALL.map(|policy| {
        let settings = Settings { policy, ..scenario.settings.clone() };
        Row::of(SweepSetting::from(&settings), &simulate(&*job, &settings, 1..4, &|| {}))
    });
    let verdict = Verdict::new(&rows, &*job, &scenario.environment);
    assert_eq!(verdict.recommended.setting.policy, Policy::Paced);
    assert!(verdict.bottleneck.ends_with("stated limit of 10 requests a minute"));
}

#[test]
fn a_dollar_budget_needs_the_price_that_a_run_would_need() {
    let is_missing = |settings: &str| {
        let settings = format!("{settings}\n[engine]\nbudget_usd = 5");
        workers(&settings, 2, json!([])).missing_price().is_some()
    };
    assert!(is_missing("model = 'mystery'"));
    assert!(!is_missing("model = 'mystery'\nprice = { input = 1, output = 2 }"));
    assert!(!is_missing("model = 'sonnet'") && !is_missing(""));
}

#[test]
fn a_job_of_one_agent_is_offered_no_pilot() {
    let job = workers("", 1, json!([]));
    assert!(!job.size_range(&job.settings).unwrap().in_words("fanout run").contains("pilot"));
}
