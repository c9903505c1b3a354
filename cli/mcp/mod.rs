//! `fanout mcp`: workflows as tools for coding agents, over stdio.

mod forecast;
mod job;
mod stored;
mod text;
mod tools;
mod workflow;

use std::sync::Arc;

use fanout_core::source::Kind;
use fanout_history::{Archive, shown};
use fanout_lab::Defaults;
use fanout_live::CancellationToken;
use fanout_live::config::Layer;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, MetaObject, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::RwLock;

use crate::exit::{Error, Exit, Outcome};
use crate::flags::EngineFlags;
use crate::live::{self, ModelFlags, Setup, StoreFlag};
use tools::input;

#[derive(Clone, clap::Args)]
pub struct Args {
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

pub fn run(args: &Args) -> Outcome {
    let server =
        Server { flags: args.clone(), closing: CancellationToken::new(), runs: Arc::default() };
    live::block_on(server.serve_stdio())
}

#[derive(Clone)]
struct Server {
    flags: Args,
    /// Cancels every run.
    closing: CancellationToken,
    /// Each run holds this for reading until its work is stored.
    runs: Arc<RwLock<()>>,
}

/// What a tool tells the model.
struct Answer {
    text: String,
    is_error: bool,
}

impl From<String> for Answer {
    fn from(text: String) -> Self {
        let is_error = false;
        Self { text, is_error }
    }
}

impl Server {
    /// Serves until the client leaves or a signal comes, then stops every run cleanly.
    async fn serve_stdio(self) -> Outcome {
        let (closing, runs) = (self.closing.clone(), self.runs.clone());
        live::cancel_on_signals(closing.clone())?;
        let transport = (stdin_until(closing.clone()), tokio::io::stdout());
        let served = match self.serve(transport).await {
            Ok(service) => service.waiting().await.map(drop).map_err(Error::failed),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(Error::invalid(error)),
        };
        closing.cancel();
        drop(runs.write().await);
        served.map(|()| Exit::Success)
    }

    /// Read for each call, so that a change to `fanout.toml` needs no restart.
    fn setup(&self) -> Result<Setup, Error> {
        let flags = Layer {
            store: self.flags.store.place(),
            engine: self.flags.engine.table(),
            ..Layer::default()
        };
        let built_in = Defaults::of(Kind::Script).settings;
        self.flags.model.load(built_in, flags)
    }

    fn archive(&self) -> Result<Archive, Error> {
        self.flags.store.open().map(Archive::new)
    }

    /// `text` without control sequences, the user's keys, or any other credential.
    fn shown(&self, text: &str) -> String {
        let secrets = self.setup().map(|setup| setup.config.tools.masked());
        shown(&secrets.unwrap_or_default().mask(text))
    }

    async fn answer(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Option<Answer>, Error> {
        let arguments = request.arguments.unwrap_or_default();
        Ok(Some(match &*request.name {
            "workflow" => self.workflow(input(arguments)?, context).await?,
            "forecast" => self.forecast(input(arguments)?, &context.ct).await?.into(),
            "workflow_status" => self.status(input(arguments)?, &context.ct).await?.into(),
            "workflow_abort" => self.abort(input(arguments)?).await?.into(),
            _ => return Ok(None),
        }))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("fanout", env!("CARGO_PKG_VERSION")))
            .with_instructions(
                "Splits a large task among many agents. Write a script as `workflow` describes, \
                 `forecast` its time and cost for free, then run it.",
            )
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown = format!("there is no tool `{}`", request.name);
        // A mistake is a result, not a protocol error, so that the model can read and mend it.
        let (text, is_error) = match self.answer(request, &context).await {
            Ok(Some(answer)) => (answer.text, answer.is_error),
            Ok(None) => return Err(ErrorData::invalid_params(unknown, None)),
            // It may quote a line of whatever file was named as the script.
            Err(error) => (self.shown(&error.to_string()), true),
        };
        // The model works on with a script's result, so that stays exact. People get the other form.
        let for_people = Some(self.shown(&text)).filter(|shown| *shown != text);
        let content = vec![ContentBlock::text(text)];
        let mut result = match is_error {
            true => CallToolResult::error(content),
            false => CallToolResult::success(content),
        };
        result.meta = for_people.map(|shown| {
            let mut meta = MetaObject::default();
            meta.0.insert("fanout/shown".into(), shown.into());
            meta
        });
        Ok(result.into())
    }
}

/// Standard input, which ends when `closing` is cancelled, and cancels it by ending.
///
/// rmcp alone would let calls go on, and spend, for some seconds after their client has left.
fn stdin_until(closing: CancellationToken) -> tokio::io::DuplexStream {
    let (mut writer, reader) = tokio::io::duplex(1 << 16);
    tokio::spawn(async move {
        let mut stdin = tokio::io::stdin();
        let copying = tokio::io::copy(&mut stdin, &mut writer);
        closing.run_until_cancelled(copying).await;
        closing.cancel();
    });
    reader
}
