//! The hooks of a private git: copies of the user's, and two of our own where they have none of that name.

use std::fs;
use std::path::Path;

use super::{PrivateGit, UP};
use crate::error::Context;
use crate::{Result, disk, os};

const OWN: [(&str, &str); 2] = [
    ("reference-transaction", include_str!("publish-branch.sh")),
    ("pre-push", include_str!("check-push.sh")),
];

impl PrivateGit {
    pub(super) fn copy_hooks(&self) -> Result<()> {
        for (name, script) in OWN {
            let file = self.dir.join("hooks").join(name);
            if !disk::present(&file) {
                write_script(&file, script.as_bytes(), 0o755)?;
            }
        }
        self.copy_hooks_in(Path::new("hooks"))
    }

    fn copy_hooks_in(&self, folder: &Path) -> Result<()> {
        for path in disk::children(&self.shared, folder).unwrap_or_default() {
            let from = self.shared.join(&path);
            if disk::is_folder(&from) {
                self.copy_hooks_in(&path)?;
            } else if from.is_file() && path.extension().is_none_or(|it| it != "sample") {
                let meta = from.metadata().at("read", &from)?;
                let mode = os::mode(&meta).unwrap_or(0o755);
                let mut text = fs::read(&from).at("read", &from)?;
                // Installers look for their own text in a hook, so a copy is best. But a link, or a script that
                // finds files above itself, works only where it lies.
                let is_bound = from.is_symlink() || text.windows(3).any(|it| it == b"../");
                if is_bound && mode & 0o100 != 0 && folder == Path::new("hooks") {
                    text =
                        format!("#!/bin/sh\nexec \"${{0%/*}}/../{UP}/hooks/${{0##*/}}\" \"$@\"\n")
                            .into();
                }
                write_script(&self.dir.join(&path), &text, mode)?;
            }
        }
        Ok(())
    }
}

fn write_script(file: &Path, text: &[u8], mode: u32) -> Result<()> {
    if fs::read(file).ok().as_deref() != Some(text) {
        disk::replace(file, text)?;
    }
    os::set_mode(file, mode).at("set the mode of", file)
}
