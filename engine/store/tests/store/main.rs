//! The conformance suite on every back end, and what is particular to each.

#[macro_use]
mod conformance;
mod file;
#[cfg(all(unix, feature = "servers"))]
mod leased;

mod memory {
    conformance!(((), fanout_store::open("memory").unwrap()));
}
