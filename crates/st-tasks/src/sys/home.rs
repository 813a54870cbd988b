//! The layout of `ST_HOME`. No other module spells a path in it.

use std::fs;
use std::path::{Path, PathBuf};

use st_graph::SubjectId;

use super::files::make_private;
use crate::model::{Id, IoContext, Name, Result};

/// Holds a home for each worker that another machine runs here.
const REMOTE_HOMES: &str = "guests/posts";

/// How many results of one batch can be tested at a time.
pub(crate) const LANES: usize = 4;

/// Where a command runs for comparison, beside the checkout at `lane`.
pub(crate) fn trial_beside(lane: &Path) -> PathBuf {
    lane.with_extension("trial")
}

#[derive(Clone, Debug)]
pub(crate) struct Home {
    root: PathBuf,
}

impl Home {
    /// A home that exists already. Unlike [`Self::open`], this makes and checks nothing.
    pub(crate) fn at(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
        }
    }

    /// Makes what is missing, readable by the user alone.
    pub(crate) fn open(root: &Path) -> Result<Self> {
        let given = Self::at(root);
        for dir in [given.pipes(), given.state().join("locks"), given.intents()] {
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
        vec![
            self.state(),
            self.root.join("logs"),
            self.judges(),
            self.planners(),
        ]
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

    /// Holds the named pipes on which waiters sleep.
    pub(crate) fn pipes(&self) -> PathBuf {
        self.state().join("bells")
    }

    /// Held by whoever is in a transaction that writes.
    pub(crate) fn write_lock(&self) -> PathBuf {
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

    /// Held by whoever delivers this run's work in pull requests.
    pub(crate) fn pulls_lock(&self, run: &Name) -> PathBuf {
        self.lock_named(format!("{run}.pulls"))
    }

    /// Held by whoever revises this run's mission.
    pub(crate) fn revision_lock(&self, run: &Name) -> PathBuf {
        self.lock_named(format!("{run}.revision"))
    }

    /// Where `st init` tries a project's commands.
    pub(crate) fn first_trial(&self, project: &Path) -> PathBuf {
        let name = super::Digest::default().path(project).finish();
        self.worktrees().join(format!(".merging/init-{name}"))
    }

    /// Holds a folder for each agent that drafts a mission.
    pub(crate) fn planners(&self) -> PathBuf {
        self.root.join("planners")
    }

    /// Held by whoever picks one of this fan's workers.
    pub(crate) fn pick_lock(&self, fan: SubjectId) -> PathBuf {
        self.lock(fan).with_extension("pick")
    }

    /// Held by whoever moves work between a remote worker and its copy.
    pub(crate) fn copy_lock(&self, task: SubjectId) -> PathBuf {
        self.lock(task).with_extension("copy")
    }

    /// Held by whoever writes the file with this task's bounds.
    pub(crate) fn bounds_lock(&self, task: SubjectId) -> PathBuf {
        self.lock(task).with_extension("bounds")
    }

    pub(crate) fn pending_requests_lock(&self) -> PathBuf {
        self.state().join("locks/errands")
    }

    /// Holds the sockets of the connections to other machines.
    pub(crate) fn connections(&self) -> PathBuf {
        self.state().join("ssh")
    }

    /// Holds a record of each Job that this machine has made in a cluster and not yet deleted.
    pub(crate) fn pods(&self) -> PathBuf {
        self.state().join("pods")
    }

    /// Shared by the gates that use this pod. Once it is free, the pod is of no more use.
    pub(crate) fn pod_lock(&self, pod: &str) -> PathBuf {
        self.lock_named(format!("pod-{pod}"))
    }

    /// For a remote home in a pod, the file that its first process makes when the cluster tells it to end.
    pub(crate) fn end_notice(&self) -> PathBuf {
        self.shared_root().join("ending")
    }

    pub(crate) fn remote_home(&self, name: &str) -> PathBuf {
        self.root.join(REMOTE_HOMES).join(name)
    }

    pub(crate) fn mirror(&self, name: &str) -> PathBuf {
        self.root.join("guests/repositories").join(name)
    }

    pub(crate) fn is_remote_home(&self) -> bool {
        self.root
            .parent()
            .is_some_and(|it| it.ends_with(REMOTE_HOMES))
    }

    /// In a remote home, what the latest launch was started with.
    pub(crate) fn launch_request(&self) -> PathBuf {
        self.root.join("order.json")
    }

    /// The same for its latest gate or setup.
    pub(crate) fn job(&self) -> PathBuf {
        self.root.join("job.json")
    }

    /// In a remote home, the output of one launch.
    pub(crate) fn launch_log(&self, launch: u32) -> PathBuf {
        self.root.join(format!("output-{launch}.log"))
    }

    /// The folder that holds worktrees and spares. All remote homes on a machine share one.
    fn shared_root(&self) -> &Path {
        let guests = self
            .root
            .ancestors()
            .nth(2)
            .filter(|_| self.is_remote_home());
        guests.unwrap_or(&self.root)
    }

    pub(crate) fn spares(&self) -> PathBuf {
        self.shared_root().join("spares")
    }

    pub(crate) fn worktrees(&self) -> PathBuf {
        self.shared_root().join("worktrees")
    }

    pub(crate) fn worktree(&self, id: &Id) -> PathBuf {
        self.worktrees().join(id.to_string())
    }

    /// Where a task's gates run outside its worktree: on the work of other steps, on its own work or the
    /// result of its merge, and on what that is compared with. No run's name starts with a dot.
    pub(crate) fn scratches(&self, task: SubjectId) -> [PathBuf; 3] {
        ["", "-work", "-trial"].map(|it| self.worktrees().join(format!(".merging/{task}{it}")))
    }

    /// Where the result of a merge is tested, for one of up to [`LANES`] at a time.
    pub(crate) fn lane(&self, task: SubjectId, number: usize) -> PathBuf {
        self.worktrees().join(format!(".merging/{task}-{number}"))
    }

    /// The checkouts of [`Self::lane`], between two merges.
    pub(crate) fn merge_spares(&self) -> PathBuf {
        self.shared_root().join("merge-spares")
    }

    /// Holds a merge queue for each repository.
    pub(crate) fn queues(&self) -> PathBuf {
        self.state().join("queues")
    }

    /// Holds what commands made of the trees that this run's tasks start from.
    pub(crate) fn baselines(&self, run: &Name) -> PathBuf {
        self.run_logs(run).join(".baselines")
    }

    pub(crate) fn has_runs(&self) -> bool {
        fs::read_dir(self.root.join("logs")).is_ok_and(|mut runs| runs.next().is_some())
    }

    pub(crate) fn run_logs(&self, run: &Name) -> PathBuf {
        self.root.join("logs").join(run.as_str())
    }

    /// The output of `notify`. No task's name starts with a dot, so this cannot collide with a
    /// task's folder.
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

    /// An empty file, made just before the first launch. What is older in the worktree is not the agent's.
    pub(crate) fn first_launch(&self) -> PathBuf {
        self.0.join("launched")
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

    /// The request that started a launch on another machine.
    pub(crate) fn saved_launch(&self, launch: u32) -> PathBuf {
        self.launch(launch).with_extension("json")
    }

    /// The state of a remote worktree and its local copy at their last sync.
    pub(crate) fn last_sync(&self) -> PathBuf {
        self.0.join("agreed.json")
    }

    /// The agent's conversation, as it was taken from the worker's last pod.
    pub(crate) fn conversation(&self) -> PathBuf {
        self.0.join("conversation.json")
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
