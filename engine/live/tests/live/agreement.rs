//! A run against the gateway's HTTP face takes the time that the simulator says. Both ends share
//! one paused clock, so the machine's load plays no part.

use std::sync::Arc;
use std::time::Duration;

use fanout_core::Summary;
use fanout_core::plan::WORKER;
use fanout_core::source::Source;
use fanout_gateway::http::{Server, Setup};
use fanout_lab::{DEFAULT_MODEL, Overrides, Scenario, Workload, stand_in_value};
use fanout_live::config::{Environment, Place};
use fanout_live::{Config, Providers, Run};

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

async fn run(scenario: &Scenario, model: &str) -> Summary {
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
    let run = Run::new(Arc::new(Providers::new(&config, &Environment::default()))).config(config);
    let Workload::Plan(plan) = scenario.with_filler(|agent| run.preamble_tokens(agent).unwrap())
    else {
        panic!("phases make a plan")
    };
    // A paused clock jumps to the next timer even while bytes are on their way, so one is kept near.
    let ticks = async {
        loop {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::select! {
        report = run.execute(plan) => report.unwrap().summary,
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
        let real = run(&scenario, model).await;
        assert_eq!(real.agents, simulated.agents, "{limit}");
        let ratio = real.elapsed.0 as f64 / simulated.elapsed.0 as f64;
        println!("{limit}: run {}, sim {}", real.elapsed, simulated.elapsed);
        assert!((0.9..1.1).contains(&ratio), "{limit}: {ratio}");
    }
}
