//! Carrying the user's answers about a project over to a copy of it.
//!
//! Claude Code and Codex extend their trust in a checkout to its worktrees, but not to one that has a repository of
//! its own. A copy gets only what the user has given: their answer for the original, or else for another copy.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use tracing::debug;

use super::{Invocation, utf8};
use crate::error::Context;
use crate::{Result, settings_file};

const TRUSTED: &str = "hasTrustDialogAccepted";
/// Marks an entry of Claude Code's as ours, and so as no answer of the user's.
const COPIED: &str = "copiedBySt";
/// Claude Code takes a lock on its state as abandoned after this long.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// Says that an agent works in a copy of a project, which it would not recognise as such.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProjectCopy {
    /// The top folder of the project itself.
    pub original: PathBuf,
    /// The folder that holds the copy's `.git`. Those of the project's other copies lie beside it.
    pub repository: PathBuf,
}

impl ProjectCopy {
    /// A copy of `original`, whose git folder lies in `repository`.
    pub fn new(original: impl Into<PathBuf>, repository: impl Into<PathBuf>) -> Self {
        Self {
            original: original.into(),
            repository: repository.into(),
        }
    }

    fn is_of_same_project(&self, folder: &str) -> bool {
        Path::new(folder).parent() == self.repository.parent()
    }

    /// Both agents look for some of a project's settings beside its repository.
    fn link_settings(&self, name: &str) {
        if self.original.join(name).is_dir() {
            // It is there already at any launch but the first.
            let _ =
                std::os::unix::fs::symlink(self.original.join(name), self.repository.join(name));
        }
    }

    pub(super) fn prepare_codex(&self, home: &Path, invocation: &mut Invocation) -> Result<()> {
        self.link_settings(".codex");
        let text = settings_file::read(&home.join("config.toml"))?.unwrap_or_default();
        // If it does not parse, Codex says so itself.
        let config: toml::Table = text
            .trim_start_matches('\u{feff}')
            .parse()
            .unwrap_or_default();
        let projects = config.get("projects").and_then(toml::Value::as_table);
        let levels = projects.into_iter().flatten();
        let levels =
            levels.filter_map(|(folder, it)| Some((folder, it.get("trust_level")?.as_str()?)));
        let levels = Vec::from_iter(levels);
        let original = levels.iter().find(|it| Path::new(it.0) == self.original);
        let other = || levels.iter().find(|it| self.is_of_same_project(it.0));
        if let Some((_, level)) = original.or_else(other) {
            let (folder, level) = (json!(utf8(&self.repository)?), json!(level));
            invocation.args([
                "-c",
                &format!("projects={{{folder}={{trust_level={level}}}}}"),
            ]);
        }
        Ok(())
    }

    /// Claude Code has no option for this, so the entry goes into its state, `file`.
    pub(super) fn prepare_claude(&self, file: &Path) -> Result<()> {
        self.link_settings(".claude");
        if self.with_entry(file)?.is_none() {
            return Ok(());
        }
        let Some(_lock) = StateLock::take(file) else {
            debug!(
                ?file,
                "the state stays locked, so Claude Code will ask for trust"
            );
            return Ok(());
        };
        match self.with_entry(file)? {
            Some(state) => {
                settings_file::write(file, Some(&format!("{state:#}"))).context("write", file)
            }
            None => Ok(()),
        }
    }

    /// The state with an entry for this copy and none of ours for copies that are gone, if that is a change.
    fn with_entry(&self, file: &Path) -> Result<Option<Value>> {
        let text = settings_file::read(file)?.unwrap_or_default();
        let mut state: Value = serde_json::from_str(&text).unwrap_or_default();
        let Some(projects) = state.get_mut("projects").and_then(Value::as_object_mut) else {
            return Ok(None);
        };
        let (before, own) = (projects.clone(), utf8(&self.repository)?);
        let is_answer = |entry: &&Value| entry[TRUSTED] == true && entry[COPIED] != true;
        if before.get(own).filter(is_answer).is_some() {
            return Ok(None);
        }
        projects.retain(|folder, it| {
            it[COPIED] != true || (folder != own && Path::new(folder).exists())
        });
        let others = before
            .iter()
            .filter(|(folder, _)| self.is_of_same_project(folder));
        let answers = before.get(utf8(&self.original)?).into_iter();
        if let Some(answer) = answers
            .chain(others.map(|(_, entry)| entry))
            .find(is_answer)
        {
            // The rest is what else the user has set there, such as MCP servers.
            let fields = answer.as_object().into_iter().flatten();
            let fields = fields.filter(|(name, _)| !name.starts_with("last"));
            let mut entry = Map::from_iter(fields.map(|(name, it)| (name.clone(), it.clone())));
            entry.insert(COPIED.into(), true.into());
            projects.insert(own.into(), entry.into());
        }
        Ok((*projects != before).then_some(state))
    }
}

/// The folder whose existence tells Claude Code that another process is writing its state.
struct StateLock(PathBuf);

impl StateLock {
    fn take(file: &Path) -> Option<Self> {
        let (folder, began) = (file.with_added_extension("lock"), Instant::now());
        while fs::create_dir(&folder).is_err() {
            if began.elapsed() > LOCK_TIMEOUT {
                return None;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Some(Self(folder))
    }
}

impl Drop for StateLock {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_trusted_only_for_as_long_as_an_answer_of_the_users_stands() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("state.json");
        let copy = ProjectCopy::new("/project", "/copies/a");
        let after = |projects: Value| {
            fs::write(
                &file,
                json!({"theme": "dark", "projects": projects}).to_string(),
            )
            .unwrap();
            copy.prepare_claude(&file).unwrap();
            let state: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
            assert_eq!(state["theme"], "dark");
            state["projects"].clone()
        };
        let (yes, no) = (json!({TRUSTED: true}), json!({TRUSTED: false}));
        let ours = json!({TRUSTED: true, COPIED: true});
        for answered in ["/project", "/copies/b"] {
            let projects = after(json!({answered: yes, "/copies/gone": ours}));
            assert_eq!(projects, json!({answered: yes, "/copies/a": ours}));
        }
        let projects = after(json!({"/project": no, "/elsewhere": yes, "/copies/a": ours}));
        assert_eq!(projects, json!({"/project": no, "/elsewhere": yes}));
    }
}
