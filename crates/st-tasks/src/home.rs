//! The layout of `ST_HOME`. No other module spells a path in it.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use st_graph::SubjectId;

use crate::error::{Doing, Error, Result};
use crate::name::{Id, Name};

/// Holds the posts of other machines' coordinators, each of which is a home of its own.
const POSTS: &str = "guests/posts";

#[derive(Clone, Debug)]
pub(crate) struct Home {
    root: PathBuf,
}

impl Home {
    /// One that has been opened before.
    pub(crate) fn at(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
        }
    }

    /// Makes what is missing, readable by the user alone.
    pub(crate) fn open(root: &Path) -> Result<Self> {
        let given = Self::at(root);
        for dir in [given.bells(), given.state().join("locks"), given.intents()] {
            if !dir.is_dir() {
                make_private(&dir)?;
            }
        }
        let root = root.canonicalize().at("open", root)?;
        Ok(Self { root })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// All that `st` writes when it is called from inside a worker.
    pub(crate) fn state(&self) -> PathBuf {
        self.root.join("state")
    }

    /// What a worker's processes write here, which no guard may stop.
    pub(crate) fn own_folders(&self) -> Vec<PathBuf> {
        vec![self.state(), self.root.join("logs"), self.judges()]
    }

    /// Links to the bounds of the workers that are at work in shared folders.
    pub(crate) fn claims(&self) -> PathBuf {
        self.state().join("claims")
    }

    /// A link to the bounds of the worker in an adopted pane.
    pub(crate) fn pane(&self, key: &str) -> PathBuf {
        self.state().join("panes").join(key)
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.state().join("st.db")
    }

    pub(crate) fn bells(&self) -> PathBuf {
        self.state().join("bells")
    }

    /// Held by whoever is in a transaction that writes.
    pub(crate) fn pen(&self) -> PathBuf {
        self.state().join("pen")
    }

    /// Holds a file for each piece of work that a kill could leave half done.
    pub(crate) fn intents(&self) -> PathBuf {
        self.state().join("intents")
    }

    pub(crate) fn lock(&self, task: SubjectId) -> PathBuf {
        self.lock_named(task.to_string())
    }

    pub(crate) fn lock_named(&self, name: impl AsRef<Path>) -> PathBuf {
        self.state().join("locks").join(name)
    }

    /// Held by whoever picks one of this fan's workers.
    pub(crate) fn pick_lock(&self, fan: SubjectId) -> PathBuf {
        self.lock(fan).with_extension("pick")
    }

    /// Held by whoever moves work between a remote worker and its copy.
    pub(crate) fn copy_lock(&self, task: SubjectId) -> PathBuf {
        self.lock(task).with_extension("copy")
    }

    pub(crate) fn errands_lock(&self) -> PathBuf {
        self.state().join("locks/errands")
    }

    /// Holds the sockets of the connections to other machines.
    pub(crate) fn connections(&self) -> PathBuf {
        self.state().join("ssh")
    }

    pub(crate) fn post(&self, name: &str) -> PathBuf {
        self.root.join(POSTS).join(name)
    }

    pub(crate) fn twin(&self, name: &str) -> PathBuf {
        self.root.join("guests/repositories").join(name)
    }

    pub(crate) fn is_post(&self) -> bool {
        self.root.parent().is_some_and(|it| it.ends_with(POSTS))
    }

    /// What a post's latest launch was started with.
    pub(crate) fn order(&self) -> PathBuf {
        self.root.join("order.json")
    }

    /// The same for its latest gate or setup.
    pub(crate) fn job(&self) -> PathBuf {
        self.root.join("job.json")
    }

    /// The output of one launch in a post.
    pub(crate) fn launch_log(&self, launch: u32) -> PathBuf {
        self.root.join(format!("output-{launch}.log"))
    }

    /// All posts share their worktrees' folder and their spares.
    fn common(&self) -> &Path {
        let guests = self.root.ancestors().nth(2).filter(|_| self.is_post());
        guests.unwrap_or(&self.root)
    }

    pub(crate) fn spares(&self) -> PathBuf {
        self.common().join("spares")
    }

    pub(crate) fn worktrees(&self) -> PathBuf {
        self.common().join("worktrees")
    }

    pub(crate) fn worktree(&self, id: &Id) -> PathBuf {
        self.worktrees().join(id.to_string())
    }

    /// Where the result of a merge is checked. No run's name starts with a dot.
    pub(crate) fn scratch(&self, task: SubjectId) -> PathBuf {
        self.worktrees().join(format!(".merging/{task}"))
    }

    pub(crate) fn has_runs(&self) -> bool {
        fs::read_dir(self.root.join("logs")).is_ok_and(|mut runs| runs.next().is_some())
    }

    pub(crate) fn run_logs(&self, run: &Name) -> PathBuf {
        self.root.join("logs").join(run.as_str())
    }

    /// No task's name starts with a dot either.
    pub(crate) fn notify_log(&self, run: &Name) -> PathBuf {
        self.run_logs(run).join(".notify.log")
    }

    /// Where agent CLIs run as judges.
    pub(crate) fn judges(&self) -> PathBuf {
        self.root.join("judges")
    }

    pub(crate) fn logs(&self, id: &Id) -> Logs {
        Logs(self.run_logs(id.run()).join(id.name().as_str()))
    }
}

/// One worker's folder of texts and output.
#[derive(Clone, Debug)]
pub(crate) struct Logs(PathBuf);

impl Logs {
    pub(crate) fn dir(&self) -> &Path {
        &self.0
    }

    /// Holds a link to this `st`, and nothing that could hide another program on `PATH`.
    pub(crate) fn bin(&self) -> PathBuf {
        self.0.join("bin")
    }

    pub(crate) fn bounds(&self) -> PathBuf {
        self.0.join("bounds.json")
    }

    pub(crate) fn task_file(&self) -> PathBuf {
        self.0.join("task.md")
    }

    pub(crate) fn feedback_file(&self, attempt: u32) -> PathBuf {
        self.0.join(format!("feedback-{attempt}.md"))
    }

    pub(crate) fn prompt_file(&self, launch: u32) -> PathBuf {
        self.0.join(format!("prompt-{launch}.md"))
    }

    pub(crate) fn launch(&self, launch: u32) -> PathBuf {
        self.0.join(format!("launch-{launch}"))
    }

    /// What a launch on another machine was sent off with.
    pub(crate) fn dispatch(&self, launch: u32) -> PathBuf {
        self.launch(launch).with_extension("json")
    }

    /// How a remote worktree and its copy stood when they were last alike.
    pub(crate) fn agreed(&self) -> PathBuf {
        self.0.join("agreed.json")
    }

    /// Holds a folder for each `worker ask`.
    pub(crate) fn readers(&self) -> PathBuf {
        self.0.join("readers")
    }

    pub(crate) fn output(&self) -> PathBuf {
        self.0.join("output.log")
    }

    pub(crate) fn supervisor_errors(&self) -> PathBuf {
        self.0.join("supervisor.log")
    }
}

pub(crate) fn make_private(dir: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir)
        .at("make", dir)
}

/// Replaces a file in one step.
pub(crate) fn save_json(file: &Path, value: &impl Serialize) -> Result<()> {
    make_private(file.parent().unwrap_or(file))?;
    let (draft, json) = (
        file.with_extension("new"),
        serde_json::to_vec(value).map_err(st_graph::Error::from)?,
    );
    fs::write(&draft, json)
        .and_then(|()| fs::rename(&draft, file))
        .at("write", file)
}

pub(crate) fn load_json<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let json = match fs::read(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        read => read.at("read", file)?,
    };
    let damaged = |_| Error::Damaged(file.display().to_string());
    serde_json::from_slice(&json).map(Some).map_err(damaged)
}
