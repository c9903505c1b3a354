//! What the tests and benchmarks of fanout share. This crate is not published.

pub mod cases;
#[cfg(all(unix, feature = "store-servers"))]
pub mod store_server;
#[cfg(feature = "trials")]
pub mod trial;
