//! The global git config of a process in a worktree. It takes what `git config --global` writes, and keeps git
//! from working in the user's repository or another worker's, whatever path it is given.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{ALL, PrivateGit};
use crate::{Checkout, Result, disk};

const GLOBAL: &str = "GIT_CONFIG_GLOBAL";
/// What [`GLOBAL`] was before it was replaced. Empty if it was not set.
pub(crate) const USERS_GLOBAL: &str = "ST_GIT_CONFIG_GLOBAL";
/// Git has no setting that refuses every command, but it stops at a config that it cannot parse, and prints that
/// one's name.
const REFUSAL: &str =
    "st keeps a worker's git in its own worktree, which has all the branches; run git there";

/// Gives `command` the user's own global git config, if this process has a worker's.
pub fn use_own_git_config(command: &mut Command) {
    match env::var_os(USERS_GLOBAL) {
        Some(file) if file.is_empty() => command.env_remove(GLOBAL),
        Some(file) => command.env(GLOBAL, file),
        None => return,
    }
    .env_remove(USERS_GLOBAL);
}

impl Checkout {
    /// If this is a [`Worktree`](crate::Worktree) or a [`Scratch`](crate::Scratch): the variables that keep a
    /// process's git from the user's global config, their repository and the other worktrees.
    pub fn confining_variables(&self) -> Result<Vec<(&'static str, OsString)>> {
        let Some(private) = PrivateGit::holding(self.git_dir()) else {
            return Ok(Vec::new());
        };
        let users = env::var_os(USERS_GLOBAL).or_else(|| env::var_os(GLOBAL));
        let users = users.unwrap_or_default();
        let global = private.dir.join("st-global");
        if !global.exists() {
            disk::replace(&private.dir.join(REFUSAL), b"!\n")?;
            disk::replace(&global, b"[include]\n\tpath = st-global-base\n")?;
        }
        let base = private.global_config(&users);
        disk::replace(&private.dir.join("st-global-base"), base.as_bytes())?;
        Ok(vec![(GLOBAL, global.into()), (USERS_GLOBAL, users)])
    }
}

impl PrivateGit {
    fn global_config(&self, named: &OsString) -> String {
        let files = if named.is_empty() {
            let xdg = env::var_os("XDG_CONFIG_HOME").filter(|it| !it.is_empty());
            let xdg = xdg.map_or("~/.config".into(), PathBuf::from);
            vec![xdg.join("git/config"), "~/.gitconfig".into()]
        } else {
            Vec::from_iter(std::path::absolute(named))
        };
        let include =
            |file: &PathBuf| format!("[include]\n\tpath = {}\n", quoted(&file.to_string_lossy()));
        let refuse = |pattern: String| {
            let condition = quoted(&format!("gitdir:{pattern}"));
            format!("[includeIf {condition}]\n\tpath = {}\n", quoted(REFUSAL))
        };
        let refusals = self.other_git_folders().into_iter().map(refuse);
        files.iter().map(include).chain(refusals).collect()
    }

    /// Patterns for the git folders of the user's working trees and submodules, and of every other private git.
    fn other_git_folders(&self) -> Vec<String> {
        let shared = pattern_for(&self.shared);
        let mut patterns = vec![shared.clone(), format!("{shared}/modules/")];
        // A pattern for all of `worktrees/` would match the links to private gits too.
        let listed = fs::read_dir(self.shared.join("worktrees"));
        for entry in listed.into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|it| it.is_dir()) {
                let dir = entry.path();
                patterns.extend([pattern_for(&dir), pattern_for(&dir) + "/"]);
            }
        }
        // Patterns cannot exclude, so there is one for each place at which another key may first differ.
        let key = self.key();
        let differing = |(at, digit)| format!("{shared}/{ALL}/{}[!{digit}]*/", &key[..at]);
        patterns.extend(key.char_indices().map(differing));
        patterns
    }
}

fn pattern_for(path: &Path) -> String {
    let literal = |letter| match letter {
        '*' | '?' | '[' | '\\' => format!("\\{letter}"),
        '\n' | char::REPLACEMENT_CHARACTER => "*".into(),
        _ => letter.into(),
    };
    path.to_string_lossy().chars().map(literal).collect()
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}
