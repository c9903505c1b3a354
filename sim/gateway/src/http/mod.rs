//! The gateway in real time on loopback, in Anthropic's format and both of OpenAI's.
//!
//! Every decision is the [`Gateway`](crate::Gateway)'s. This module only measures requests, waits
//! as long as it is told to, and writes the outcome as the real APIs would.

mod body;
mod limits;
mod prompt;
mod refusal;
mod reply;
mod routes;
mod state;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use fanout_core::Price;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::{TcpListener, TcpSocket};

use crate::{GatewayConfig, Quantity};
use state::Shared;

/// Room for a whole fan-out to connect at once.
const BACKLOG: u32 = 4096;

/// What to serve.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The gateway that all models share, but for those in `models`.
    pub gateway: GatewayConfig,
    /// Models with limits of their own, by name.
    pub models: Vec<(String, GatewayConfig)>,
    /// The list prices of `models` and then of all others, for replies that name their cost.
    pub prices: Vec<Price>,
    /// The length of a reply.
    pub output_tokens: Quantity,
    /// The longest reply, and the output cap of a request that sets none.
    pub max_tokens: u64,
    /// The seed of lengths, latencies and faults.
    pub seed: u64,
    /// Makes up arguments that fit a JSON Schema, for a request that forces a tool call.
    pub tool_arguments: fn(schema: &Value, seed: u64) -> Value,
}

/// A gateway that is listening.
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    setup: Setup,
}

impl Server {
    /// Listens on 127.0.0.1; port 0 picks a free one. It must be called within a tokio runtime.
    pub fn bind(port: u16, setup: Setup) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        // On Windows this flag would let two servers share a port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        Ok(Self { listener: socket.listen(BACKLOG)?, setup })
    }

    /// Where it listens.
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves until dropped. The gateway's clock, and so its incidents, start at the first call.
    pub async fn serve(self) -> Infallible {
        let shared = Arc::new(Shared::new(self.setup));
        loop {
            let Ok((socket, _)) = self.listener.accept().await else {
                // Out of file descriptors, most likely; calls that end will free some.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            // Without it, tokens would wait for acknowledgements.
            let _ = socket.set_nodelay(true);
            let shared = shared.clone();
            let service = service_fn(move |request| routes::respond(shared.clone(), request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
        }
    }
}

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Anthropic,
    Chat,
    Responses,
}
