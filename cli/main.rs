//! The `fanout` command.

fn main() {}
