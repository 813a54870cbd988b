//! Noticing a worktree that needed Git LFS and did not get it. With no filter set up, git writes pointers in place
//! of the files and says nothing.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use crate::config::Config;
use crate::git::Git;
use crate::{Checkout, Error, Result};

/// `config` is that of the new worktree `git`, if it is known.
pub(crate) fn require_if_used(
    checkout: &Checkout,
    git: &Git,
    config: Option<&Config>,
) -> Result<()> {
    if config.and_then(|it| is_never_named(checkout, git, it)) == Some(true) {
        return Ok(());
    }
    let call = git.call("ls-files");
    let files = call.args(["-z", "--", ":(attr:filter=lfs)"]).bytes()?;
    if files.is_empty() || works(git)? {
        Ok(())
    } else {
        Err(Error::LfsMissing)
    }
}

/// Whether no file of attributes names the filter.
fn is_never_named(checkout: &Checkout, git: &Git, config: &Config) -> Option<bool> {
    let index = git.reader()?.index(&git.git_dir.join("index"))?;
    let is_attributes = |path: &PathBuf| {
        (path.file_name()).is_some_and(|name| name.eq_ignore_ascii_case(".gitattributes"))
    };
    let tracked = index.files().map(|(path, _)| path).filter(is_attributes);
    let mut files = (tracked.map(|path| git.root.join(path)))
        .chain([checkout.common_dir().join("info/attributes")])
        .chain(config.attribute_files());
    let lacks_filter = |file| match fs::read_to_string(file) {
        Ok(text) => !text.contains("lfs"),
        Err(error) => error.kind() == ErrorKind::NotFound,
    };
    Some(!config.names_attributes() && files.all(lacks_filter))
}

fn works(git: &Git) -> Result<bool> {
    let filter = git
        .call("config")
        .args(["--get-regexp", r"^filter\.lfs\.(process|smudge)$"])
        .optional()?;
    Ok(filter.is_some_and(|filter| {
        !filter.contains("git-lfs ") || git.call("lfs").arg("version").run().is_ok()
    }))
}
