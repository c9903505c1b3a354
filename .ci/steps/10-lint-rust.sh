cargo fmt --all --check
cargo clippy --workspace --all-targets --locked -- -D warnings
for features in '' scripts tools; do
  cargo clippy -p fanout-live --no-default-features --features "$features" --locked -- -D warnings
done
RUSTDOCFLAGS='-D warnings' cargo doc --workspace --no-deps --locked
cp Cargo.lock fuzz/ && cargo check --manifest-path fuzz/Cargo.toml --target-dir target
