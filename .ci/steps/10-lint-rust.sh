cargo fmt --all --check
cargo clippy --workspace --all-targets --locked -- -D warnings
RUSTDOCFLAGS='-D warnings' cargo doc --workspace --no-deps --locked
cp Cargo.lock fuzz/ && cargo check --manifest-path fuzz/Cargo.toml --target-dir target
