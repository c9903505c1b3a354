//! The conformance suite on every back end, and what is particular to each.

#[macro_use]
mod conformance;
mod file;

mod memory {
    async fn place() -> Option<((), std::sync::Arc<dyn fanout_store::Store>)> {
        Some(((), fanout_store::open("memory").await.unwrap()))
    }

    conformance!(place);
}
