//! What a release offered, stored or said to another machine keeps working. See `docs/compatibility.md`.

mod commands;
mod formats;
mod mcp;
mod pins;
mod stored;
mod web;
mod wire;

/// The folder `tests`.
const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests");
