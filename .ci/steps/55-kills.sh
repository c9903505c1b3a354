# The kill soak, in short. docs/stores.md has the whole.
cargo build --locked
python3 benches/stores/kills.py target/debug/fanout --kills 20
