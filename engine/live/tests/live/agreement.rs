//! A run against the gateway's HTTP face takes the time that the simulator says. Both ends share
//! one paused clock, so the machine's load plays no part.

use std::sync::Arc;
use std::time::Duration;

use fanout_core::Summary;
use fanout_core::plan::WORKER;
use fanout_core::source::Source;
use fanout_gateway::http::{Server, Setup};
use fanout_lab::{DEFAULT_MODEL, Overrides, Scenario, stand_in_value};
use fanout_live::config::{Environment, Layer, Place};
use fanout_live::{Call, Config, Executor, Progress, Providers, Reply, Run, Usage, async_trait};
use fanout_provider::{Tokenizer, count_input_tokens};

fn scenario(limit: &str) -> Scenario {
    let text = format!(
        "phase = [{{ agents = 30 }}]
        role.worker = {{ turns = 1, prompt_tokens = 200, output_tokens = 50 }}
        [gateway]
        first_token = '0.5s'
        tokens_per_s = 100
        headers = 'openai'
        period = '2s'
        {limit}"
    );
    Scenario::parse(&Source::new("test.toml", text), &Overrides::default()).unwrap()
}

async fn run(
    scenario: &Scenario,
    model: &str,
    begin: impl FnOnce(Config) -> Run<'static>,
) -> Summary {
    let setup = Setup {
        prices: Vec::new(),
        gateway: scenario.environment.gateway(DEFAULT_MODEL),
        models: Vec::new(),
        output_tokens: scenario.environment.sizes(WORKER).output_tokens,
        max_tokens: 4096,
        seed: 1,
        tool_arguments: stand_in_value,
    };
    let server = Server::bind(0, setup).unwrap();
    let config = Config {
        engine: scenario.settings.clone(),
        model: Some(model.into()),
        base_url: Some(Place(format!("http://{}", server.address().unwrap()))),
        ..Config::default()
    };
    let run = begin(config);
    let job = scenario.job(|agent| run.preamble_tokens(agent).unwrap());
    // A paused clock jumps to the next timer even while bytes are on their way, so one is kept near.
    let ticks = async {
        loop {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::select! {
        report = run.execute_job(job) => report.unwrap().summary,
        never = server.serve() => match never {},
        never = ticks => never,
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_takes_as_long_as_its_simulation() {
    for (model, limit) in [
        ("anthropic/any", "rpm = 240"),
        ("openai/any", "rpm = 200\nlimiter = 'window'"),
        ("openai/any", "output_tpm = 9000"),
        ("openai/any", "input_tpm = 60_000"),
        ("openai-responses/any", "max_in_flight = 5\noverflow = 'queue'"),
    ] {
        let scenario = scenario(limit);
        let simulated = scenario.forecaster().run(&scenario.settings, 1).summary;
        let real = run(&scenario, model, |config| {
            Run::new(Arc::new(Providers::new(&config, &Environment::default()))).config(config)
        })
        .await;
        assert_eq!(real.agents, simulated.agents, "{limit}");
        let ratio = real.elapsed.0 as f64 / simulated.elapsed.0 as f64;
        println!("{limit}: run {}, sim {}", real.elapsed, simulated.elapsed);
        assert!((0.9..1.1).contains(&ratio), "{limit}: {ratio}");
    }
}

#[tokio::test(start_paused = true)]
async fn settings_given_after_on_providers_choose_the_model_the_server_and_the_store() {
    let folder = tempfile::tempdir().unwrap();
    let flags = Layer {
        model: Some("served-nowhere".into()),
        store: Some(Place("memory".into())),
        ..Layer::default()
    };
    let store = Some(Place(folder.path().to_string_lossy().into()));
    let begin = |config| Run::on_providers(flags).unwrap().config(Config { store, ..config });
    assert_eq!(run(&scenario(""), "openai/any", begin).await.agents.done, 30);
    assert!(folder.path().read_dir().unwrap().next().is_some());
}

/// Says yes in ten tokens, and counts its input.
struct Approver;

#[async_trait]
impl Executor for Approver {
    async fn call(&self, call: Call<'_>, _: &Progress) -> Reply {
        let input =
            count_input_tokens(call.system, call.messages, call.tools).usual(Tokenizer::O200k);
        Reply::text(
            format!("Yes{}", " yes".repeat(9)),
            Usage { input, output: 10, ..Usage::default() },
        )
    }
}

#[tokio::test(start_paused = true)]
async fn critics_are_forecast_with_the_questions_that_they_are_asked() {
    let plan = r#"{"goal": "Survey rivers", "acceptance": {"type": "llm-judge", "rubric": "Is it complete?"},
        "tasks": [{"id": "a", "goal": "Describe the Nile", "tools": [],
                   "acceptance": {"type": "llm-judge", "rubric": "It names the source"}}]}"#;
    let sizes =
        "review.rejection_rate = 0\nrole = { worker.output_tokens = 10, judge.output_tokens = 10 }";
    let gateway = fanout_lab::Environment::parse(&Source::new("sizes.toml", sizes)).ok();
    let overrides = Overrides { gateway, ..Overrides::default() };
    let scenario = Scenario::parse(&Source::new("plan.json", plan), &overrides).unwrap();
    let simulated = scenario.forecaster().run(&scenario.settings, 1).summary;
    let real = Run::new(Arc::new(Approver)).execute_job(scenario.job(|_| 0)).await.unwrap().summary;
    assert_eq!((simulated.calls.ok, real.calls.ok), (3, 3));
    let ratio = simulated.total_tokens_in as f64 / real.total_tokens_in as f64;
    assert!((0.98..1.02).contains(&ratio), "{ratio}");
}
