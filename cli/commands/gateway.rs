//! `fanout gateway`

use fanout_core::plan::{Role, WORKER};
use fanout_gateway::http::{Server, Setup};
use fanout_lab::words::limits_in_words;
use fanout_lab::{DEFAULT_MODEL, Environment, stand_in_value};

use crate::setup::scenario::SeedFlag;
use crate::{Error, Exit, Outcome, output};

#[derive(clap::Args)]
pub struct Args {
    /// A scenario (.toml) or a preset's name [default: a typical hosted API]
    scenario: Option<String>,
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 8787)]
    port: u16,
    #[command(flatten)]
    seed: SeedFlag,
    /// Print the address as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: &Args) -> Outcome {
    let environment = match &args.scenario {
        Some(name) => Environment::named(name)?,
        None => Environment::typical(),
    };
    serve(args, setup(&environment, args.seed.seed)).await
}

fn setup(environment: &Environment, seed: u64) -> Setup {
    let roles = environment.roles();
    let worker = roles.get(WORKER).cloned().unwrap_or_else(|| Role::named(WORKER));
    let models = environment.model_names().map(|name| (name.to_owned(), environment.gateway(name)));
    Setup {
        gateway: environment.gateway(DEFAULT_MODEL),
        models: models.collect(),
        prices: environment
            .model_names()
            .chain([DEFAULT_MODEL])
            .map(|it| environment.price(it))
            .collect(),
        output_tokens: environment.sizes(WORKER).output_tokens,
        max_tokens: worker.max_tokens.get().into(),
        seed,
        tool_arguments: stand_in_value,
    }
}

async fn serve(args: &Args, setup: Setup) -> Outcome {
    let limits = limits_in_words(&setup.gateway);
    let port = args.port;
    let cannot_listen = |cause| {
        Error::Invalid(format!("cannot listen on 127.0.0.1:{port}: {cause}; try another --port"))
    };
    let server = Server::bind(port, setup).map_err(cannot_listen)?;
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
