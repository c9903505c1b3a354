//! Scripts, run against a scripted executor.

mod cases;
mod harness;
mod saved;
mod schema;
