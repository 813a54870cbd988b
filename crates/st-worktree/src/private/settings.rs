//! The copies of the user's settings in a private git.

use std::fs;

use super::{PrivateGit, UP};
use crate::{Result, disk};

/// Holds each file as it was last copied, which shows whether the worker has changed it since.
const COPIED: &str = "st-copied";
const PLAIN_FILES: [&str; 4] = ["info/attributes", "info/exclude", "info/grafts", "shallow"];

/// A private git knows only some of what keeps the shared objects alive, so it must never prune or repack them.
const OVERRIDES: &str = "
[core]
\tbare = false
[extensions]
\tpreciousObjects = true
[gc]
\tauto = 0
\tpackRefs = false
\twriteCommitGraph = false
[fetch]
\twriteCommitGraph = false
[lfs]
\tpruneVerifyRemoteAlways = true
\tpruneVerifyUnreachableAlways = true
[maintenance]
\tauto = false
";

impl PrivateGit {
    /// Copies each file that the user has changed and the worker has not.
    pub(super) fn copy_settings(&self) -> Result<()> {
        self.copy_setting("config", Some(self.users_config()))?;
        for name in PLAIN_FILES {
            self.copy_setting(name, fs::read(self.shared.join(name)).ok())?;
        }
        Ok(())
    }

    fn copy_setting(&self, name: &str, text: Option<Vec<u8>>) -> Result<()> {
        let (file, copied) = (self.dir.join(name), self.dir.join(COPIED).join(name));
        let last = fs::read(&copied).ok();
        if text == last || fs::read(&file).ok() != last {
            return Ok(());
        }
        [file, copied].iter().try_for_each(|file| match &text {
            Some(text) => disk::replace(file, text),
            None => disk::remove(file),
        })
    }

    fn users_config(&self) -> Vec<u8> {
        let text = fs::read(self.shared.join("config")).unwrap_or_default();
        [&with_includes_from(UP, &text), OVERRIDES.as_bytes()].concat()
    }

    /// Runs `work` with the user's settings and hooks in place of what the worker made of them.
    pub(crate) fn as_user<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.copy_hooks()?;
        let (file, users) = (self.dir.join("config"), self.users_config());
        let Some(workers) = fs::read(&file).ok().filter(|text| *text != users) else {
            return work();
        };
        disk::replace(&file, &users)?;
        let result = work();
        disk::replace(&file, &workers).and(result)
    }
}

/// A config in which the relative paths of included files start at `folder`.
fn with_includes_from(folder: &str, config: &[u8]) -> Vec<u8> {
    let (mut copy, mut in_include) = (Vec::new(), false);
    for line in config.split_inclusive(|&byte| byte == b'\n') {
        let start = line.trim_ascii().to_ascii_lowercase();
        if start.starts_with(b"[") {
            in_include = start.starts_with(b"[include");
        }
        let equals = line.iter().position(|&byte| byte == b'=');
        let Some(equals) = equals.filter(|_| in_include && start.starts_with(b"path")) else {
            copy.extend(line);
            continue;
        };
        let (key, value) = (&line[..=equals], line[equals + 1..].trim_ascii_start());
        match value.iter().find(|&&byte| byte != b'"') {
            None | Some(b'/' | b'~' | b'%') => copy.extend(line),
            Some(_) => copy.extend([key, b" ", folder.as_bytes(), b"/", value].concat()),
        }
    }
    copy
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_relative_includes_are_moved() {
        let config = "[Include]\r\n path=\"a b\"\r\n path = ~/c\n[includeIf \"onbranch:x\"]\n\tpath = ../d\n\tpath = \"/e\"\n[f]\n\tpath = g";
        let moved = "[Include]\r\n path= up/\"a b\"\r\n path = ~/c\n[includeIf \"onbranch:x\"]\n\tpath = up/../d\n\tpath = \"/e\"\n[f]\n\tpath = g";
        assert_eq!(
            with_includes_from("up", config.as_bytes()),
            moved.as_bytes()
        );
    }
}
