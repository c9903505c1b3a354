//! The clients, tested on streams as servers send them and against a scripted loopback server.

mod bills;
mod calls;
mod errors;
mod limits;
mod models;
mod requests;
mod server;
mod streams;
mod tool_calls;
mod wire;
