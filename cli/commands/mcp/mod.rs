//! `fanout mcp`: workflows as tools for coding agents, over stdio.

mod forecast;
mod job;
mod stored;
mod text;
mod tools;
mod workflow;

use std::sync::Arc;

use fanout_history::shown;
use fanout_live::config::Layer;
use fanout_live::{CancellationToken, Config};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::RwLock;

use crate::setup::LiveFlags;
use crate::{Error, Exit, Outcome, live};
use tools::input;

pub type Args = LiveFlags;

/// Serves until the client leaves or a signal comes, then stops every run cleanly.
pub async fn run(flags: Args) -> Outcome {
    let (closing, runs) = (CancellationToken::new(), Arc::<RwLock<()>>::default());
    live::cancel_on_signals(closing.clone())?;
    let transport = (stdin_until(closing.clone()), tokio::io::stdout());
    let server = Server { flags, closing: closing.clone(), runs: runs.clone() };
    let served = match server.serve(transport).await {
        Ok(service) => service.waiting().await.map(drop).map_err(Error::failed),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error::invalid(error)),
    };
    closing.cancel();
    drop(runs.write().await);
    served.map(|()| Exit::Success)
}

struct Server {
    flags: Args,
    /// Cancels every run.
    closing: CancellationToken,
    /// Each run holds this for reading until its work is stored.
    runs: Arc<RwLock<()>>,
}

/// What a tool tells the model, as a success or as an error.
type Answer = Result<String, String>;

impl Server {
    /// Read for each call, so that a change to `fanout.toml` needs no restart.
    fn config(&self) -> Result<Config, Error> {
        self.flags.load(Layer::default())
    }

    /// `text` without control sequences, the user's keys, or any other credential.
    fn shown(&self, text: &str) -> String {
        let secrets = self.config().map(|config| config.tools.masked());
        shown(&secrets.unwrap_or_default().mask(text))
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
        let (arguments, cancel) = (request.arguments.unwrap_or_default(), &context.ct);
        let answer = async {
            Ok::<_, Error>(match &*request.name {
                // It sees to its own cancellation, so that its work is stored first.
                "workflow" => Some(self.workflow(input(arguments)?, &context).await?),
                "forecast" => Some(Ok(until(cancel, self.forecast(input(arguments)?)).await?)),
                "workflow_status" => Some(Ok(until(cancel, self.status(input(arguments)?)).await?)),
                "workflow_abort" => Some(Ok(self.abort(input(arguments)?).await?)),
                _ => None,
            })
        };
        // A mistake is a result, not a protocol error, so that the model can read and mend it.
        // It may quote a line of whatever file was named as the script.
        let answer = answer.await.unwrap_or_else(|error| Some(Err(self.shown(&error.to_string()))));
        let unknown = format!("there is no tool `{}`", request.name);
        let (mut result, text) = match answer.ok_or(ErrorData::invalid_params(unknown, None))? {
            Ok(text) => (CallToolResult::success(vec![ContentBlock::text(&text)]), text),
            Err(text) => (CallToolResult::error(vec![ContentBlock::text(&text)]), text),
        };
        // The model works on with a script's result, so that stays exact. People get the other form.
        if let Some(shown) = Some(self.shown(&text)).filter(|shown| *shown != text) {
            result.meta.get_or_insert_default().0.insert("fanout/shown".into(), shown.into());
        }
        Ok(result.into())
    }
}

async fn until<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    cancel.run_until_cancelled(work).await.ok_or(Error::failed("the call was cancelled"))?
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
