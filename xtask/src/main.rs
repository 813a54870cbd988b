//! The demo, tests, lints and benchmarks of this workspace.

fn main() {}
