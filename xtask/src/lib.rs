//! What the tasks share with the benchmarks. Those are the example `bench`, because they use the tests'
//! support, and only a dev-dependency may be left out of a package.

mod shell;
mod tools;

use std::path::PathBuf;

use anyhow::{Context, Result};

pub use shell::Shell;
pub use tools::Tools;

/// The workspace's folder. It is read now and not when compiling, so that a checkout that has moved finds itself.
pub fn root() -> Result<PathBuf> {
    let xtask = std::env::var_os("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
    let mut root = PathBuf::from(xtask);
    root.pop();
    Ok(root)
}
