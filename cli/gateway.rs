//! `fanout gateway`

use fanout_core::plan::{Role, WORKER};
use fanout_gateway::GatewayConfig;
use fanout_gateway::http::{Server, Setup};
use fanout_lab::{DEFAULT_MODEL, Environment, stand_in_value};

use crate::exit::{Error, Exit, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// A scenario (.toml) or a preset's name [default: a typical hosted API]
    scenario: Option<String>,
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 8787)]
    port: u16,
    /// The seed of reply lengths, latencies and faults
    #[arg(long, value_name = "S", default_value_t = 1)]
    seed: u64,
    /// Print the address as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Outcome {
    let environment = match &args.scenario {
        Some(name) => Environment::named(name)?,
        None => Environment::typical(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(Error::failed)?.block_on(serve(args, setup(&environment, args.seed)))
}

fn setup(environment: &Environment, seed: u64) -> Setup {
    let roles = environment.roles();
    let worker = roles.get(WORKER).cloned().unwrap_or_else(|| Role::named(WORKER));
    let models = environment.model_names().map(|name| (name.to_owned(), environment.gateway(name)));
    Setup {
        gateway: environment.gateway(DEFAULT_MODEL),
        models: models.collect(),
        output_tokens: environment.sizes(WORKER).output_tokens,
        max_tokens: worker.max_tokens.get().into(),
        seed,
        tool_arguments: stand_in_value,
    }
}

async fn serve(args: &Args, setup: Setup) -> Outcome {
    let limits = limits(&setup.gateway);
    let cannot_listen = |cause| {
        Error::invalid(format!(
            "cannot listen on 127.0.0.1:{}: {cause}; try another --port",
            args.port
        ))
    };
    let server = Server::bind(args.port, setup).map_err(cannot_listen)?;
    let address = server.address().map_err(cannot_listen)?;
    let url = format!("http://{address}");
    if args.json {
        output::print_json(&serde_json::json!({"url": url, "port": address.port()}))?;
    } else {
        output::print(format_args!("listening on {url}"))?;
        output::note(format_args!(
            "  limits     {limits}\n  OpenAI     base URL {url}/v1\n  Anthropic  base URL {url}\nAny model and key will do. Ctrl-C stops it."
        ));
    }
    tokio::select! {
        never = server.serve() => match never {},
        _ = tokio::signal::ctrl_c() => Ok(Exit::Cancelled),
    }
}

fn limits(config: &GatewayConfig) -> String {
    let rates =
        config.per_minute.iter().map(|(dimension, limit)| format!("{limit} {dimension} a minute"));
    let limits: Vec<_> =
        rates.chain(config.max_in_flight.map(|calls| format!("{calls} at once"))).collect();
    if limits.is_empty() { "none".into() } else { limits.join(", ") }
}
