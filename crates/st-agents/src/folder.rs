//! The private folder of one launch. Its files are all that the starting process, the helper in
//! the window and any later process know of each other.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::error::Context;

/// What the helper is to run, environment included. The helper deletes it at once.
pub(crate) const SPEC: &str = "order.json";
/// The pane and agent of a window launch.
pub(crate) const WINDOW: &str = "window.json";
/// The current status of a window launch. Only the helper writes it.
pub(crate) const STATUS: &str = "status.json";
/// Events, as JSON lines appended by the agent's hooks or plugin.
pub(crate) const HOOK_EVENTS: &str = "feed.jsonl";
/// Locked for as long as the helper lives.
pub(crate) const HELPER_LOCK: &str = "helper.lock";
/// Why the helper could not start the agent.
pub(crate) const START_ERROR: &str = "fault.txt";
/// Written by the guard once all of the agent's processes have ended, so nobody has to search for
/// them.
pub(crate) const ALL_ENDED: &str = "deserted";
/// The id and start time of a headless agent's first process, which leads its session.
pub(crate) const LEADER: &str = "leader.json";
/// Asks the helper to end the agent. Unlike a signal, a file crosses pid namespaces.
pub(crate) const STOP: &str = "stop";

#[derive(Clone, Debug)]
pub(crate) struct Folder(PathBuf);

impl Folder {
    /// Creates the folder, and removes the files of an earlier launch in it.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .context("create", path)?;
        let folder = Self::at(path);
        for name in [
            SPEC,
            WINDOW,
            STATUS,
            HOOK_EVENTS,
            START_ERROR,
            STOP,
            ALL_ENDED,
            LEADER,
        ] {
            folder.remove(name)?;
        }
        Ok(folder)
    }

    /// The path is also the value of [`crate::LAUNCH_MARK`], so every process must spell it the
    /// same way.
    pub(crate) fn at(path: &Path) -> Self {
        Self(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Replaces a file in one step, readable by the user alone.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.file(name);
        let draft = self.file(&format!("{name}.{}.tmp", std::process::id()));
        private()
            .write(true)
            .truncate(true)
            .open(&draft)
            .and_then(|mut file| file.write_all(content.as_ref()))
            .and_then(|()| fs::rename(&draft, &path))
            .context("write", &path)?;
        Ok(path)
    }

    pub(crate) fn save(&self, name: &str, value: &impl Serialize) -> Result<PathBuf> {
        let json = serde_json::to_vec(value).map_err(io::Error::from);
        self.write(name, json.context("write", self.file(name))?)
    }

    pub(crate) fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.file(name);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read
                .and_then(|json| Ok(Some(serde_json::from_slice(&json)?)))
                .context("read", path),
        }
    }

    pub(crate) fn remove(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.file(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.context("remove", self.file(name)),
        }
    }

    /// Opens a file for appending or locking, and makes it if need be.
    pub(crate) fn open(&self, name: &str) -> Result<File> {
        private()
            .append(true)
            .open(self.file(name))
            .context("open", self.file(name))
    }

    /// Waits for an exclusive lock, which lasts as long as the returned file.
    pub(crate) fn lock(&self, name: &str) -> Result<File> {
        let file = self.open(name)?;
        file.lock().context("lock", self.file(name))?;
        Ok(file)
    }

    pub(crate) fn is_helper_running(&self) -> bool {
        File::open(self.file(HELPER_LOCK)).is_ok_and(|file| file.try_lock_shared().is_err())
    }
}

/// Options that create a file for the user alone.
pub(crate) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).mode(0o600);
    options
}
