//! Scripts, run against a scripted executor.

mod harness;
mod language;
mod limits;
mod saved;
mod schema;
mod source;
