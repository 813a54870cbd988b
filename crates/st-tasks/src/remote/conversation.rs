//! Carrying an agent's conversation from one pod to the next.

use std::fs;
use std::path::{Component, PathBuf};

use serde::{Deserialize, Serialize};
use st_agents::Agent;

use crate::model::{IoContext, Result};
use crate::sys::make_private;

/// In bytes. With a larger one, the agent begins anew.
const LARGEST: u64 = 64 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Conversation {
    pub agent: Agent,
    pub session: String,
    /// Each with its path in the agent's folder of conversations.
    files: Vec<(PathBuf, String)>,
}

impl Conversation {
    /// `None` unless this machine has all of it, in files of text.
    pub(super) fn read(agent: Agent, session: String) -> Option<Self> {
        let (folder, mut files, mut size) = (agent.conversations()?, Vec::new(), 0);
        for entry in walkdir::WalkDir::new(&folder).into_iter().flatten() {
            let path = entry.path().strip_prefix(&folder).ok()?;
            if entry.file_type().is_file() && path.to_str()?.contains(&session) {
                size += entry.metadata().ok()?.len();
                let text = (size <= LARGEST).then(|| fs::read_to_string(entry.path()).ok())??;
                files.push((path.to_owned(), text));
            }
        }
        (!files.is_empty()).then_some(Self {
            agent,
            session,
            files,
        })
    }

    pub(super) fn write(&self) -> Result<()> {
        let is_inside = |path: &PathBuf| {
            path.components()
                .all(|it| matches!(it, Component::Normal(_)))
        };
        for (path, text) in self.files.iter().filter(|it| is_inside(&it.0)) {
            if let Some(file) = self.agent.conversations().map(|it| it.join(path)) {
                make_private(file.parent().unwrap_or(&file))?;
                fs::write(&file, text).at("write", &file)?;
            }
        }
        Ok(())
    }
}
