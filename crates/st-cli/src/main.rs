//! Runs many coding agents on one project, checks their work and merges it.

fn main() {}
