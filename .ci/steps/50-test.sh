# Ignored tests are those that need more than Rust and git, which the set-up steps provide.
cargo test --workspace --locked --no-fail-fast -- --include-ignored
cargo test -p fanout-live --no-default-features --test features --locked
