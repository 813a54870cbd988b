//! Where agents and gates run. The layers above ask for an executor, and need not know whether it is
//! this machine or another.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use st_agents::{Event, Host, Pane, Tmux};
use st_gates::{Context, Gate, Outcome, async_trait};
use st_graph::{Change, SubjectId, View};
use st_worktree::{Checkout, CommitId, TreeId};

use super::Services;
use crate::model::{AgentSetup, Error, Id, Resolving, Result, Spec, Task};

pub(crate) type OnEvent = Box<dyn Fn(Event) + Send + Sync>;

/// Finds the executor for a worker or a gate.
pub(crate) trait Executors: Sync {
    fn for_worker<'a>(&self, services: &'a Services, task: &'a Task) -> Box<dyn Executor + 'a>;

    /// For the gates of one verification that run on the machine called `host`.
    fn for_gates<'a>(
        &self,
        services: &'a Services,
        host: &str,
        owner: GateOwner<'a>,
        work: Work<'a>,
    ) -> Box<dyn GateExecutor + 'a>;
}

/// The machine that one task's worker runs on.
///
/// A worker on another machine has a worktree on this one too, its *copy*. The methods about files keep the
/// two alike, and their defaults are right where there is only one.
#[async_trait(?Send)]
pub(crate) trait Executor {
    /// Has its machine make room for it, which for a pod takes a while.
    async fn get_ready(&self) -> Result<()> {
        Ok(())
    }

    /// Runs the project's setup in the worktree that has just been made.
    async fn set_up(&self) -> Result<()>;

    /// Runs it in a worktree that has been worked in.
    async fn set_up_again(&self) -> Result<()>;

    /// Saves what a later supervisor needs to carry on the task's latest launch. Call it in the
    /// transaction that records that launch.
    fn save_launch(&self, _view: &View<'_>) -> Result<()> {
        Ok(())
    }

    /// Starts the agent of the latest launch.
    fn launch(&self, on_event: OnEvent) -> Result<Option<Box<dyn RunningAgent>>>;

    /// Looks for the agent that an earlier supervisor left.
    fn rejoin(&self, on_event: OnEvent) -> Result<Rejoined>;

    /// Ends the processes and closes the window of the latest launch.
    fn stop_agent(&self) -> Result<()>;

    /// The text in the worker's window, if that is open and within reach.
    fn screen(&self) -> Option<String>;

    /// Shows the worker's window in the caller's terminal.
    fn attach(&self) -> Result<()>;

    /// Has an agent that can change nothing answer a question about the worker's change.
    fn ask(&self, question: &Question<'_>) -> Result<Answer>;

    /// Begins a merge in the worktree, for the agent to resolve.
    async fn begin_merge(&self, resolving: &Resolving) -> Result<()>;

    /// Commits the merge that is under way there, if any, or else gives the paths that are still in conflict.
    async fn finish_merge(&self) -> Result<Vec<PathBuf>>;

    /// Passes on a change of what the worker owns. It gives a warning if that has to wait.
    fn update_ownership(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// A warning, if the agent was told to stop and has not heard of that yet.
    fn pending_stop(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Brings the copy up to date if the machine is within reach, and warns the user if not.
    fn fetch_work(&self) -> Result<()> {
        Ok(())
    }

    /// Refuses while the worker may have work that the copy lacks.
    fn require_collected(&self) -> Result<()> {
        Ok(())
    }

    /// Whether the copy holds all that the latest launch did.
    fn is_collected(&self) -> Result<bool> {
        Ok(true)
    }

    /// Gives the worker any changes in its copy, before it goes back to work.
    async fn sync_for_launch(&self) -> Result<()> {
        Ok(())
    }

    /// Makes the worktree and its copy alike, if the gates need that. It says whether they did.
    async fn sync_for_gates(&self) -> Result<bool> {
        Ok(false)
    }

    /// Brings the copy up to date, however long the machine takes to answer.
    async fn collect(&self) -> Result<()> {
        Ok(())
    }

    /// Whether the worker has a pod, which keeps others out of the cluster for as long as it is there.
    fn holds_pod(&self) -> bool {
        false
    }

    /// Collects the work and gives up the pod, with any agent in it. The worker gets another when it needs one.
    /// If the work cannot be collected now, the pod stays.
    fn release_pod(&self) -> Result<()> {
        Ok(())
    }

    /// Gives up a pod that has died or is about to, with whatever can still be taken from it. `record` runs in the
    /// transaction that does so.
    fn replace_pod(&self, _record: &RecordLoss<'_>) -> Result<()> {
        Ok(())
    }

    /// Plans the removal of the worktree on the other machine, for when the copy is gone. Work that
    /// exists only there is put in the trash. Call this while the copy still exists.
    fn plan_removal(&self) -> Result<Option<Box<dyn Removal>>> {
        Ok(None)
    }
}

pub(crate) type RecordLoss<'a> = dyn Fn(&mut Task, &Change<'_>, KeptWork) -> Result<()> + 'a;

/// What the copy holds of the work in a pod that is gone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeptWork {
    /// When the two were last known to be alike. `None` if the pod never had the files.
    pub collected: Option<SystemTime>,
    /// Whether it holds all that the worker had done when it reported.
    pub is_as_reported: bool,
}

/// What a new supervisor finds of the latest launch.
pub(crate) enum Rejoined {
    Running(Box<dyn RunningAgent>),
    Gone,
    /// The supervisor before was killed after it recorded the launch, and before it made it.
    NeverLaunched,
}

/// A launched agent, whose events go to its supervisor.
pub(crate) trait RunningAgent {
    /// Its pane on this machine.
    fn pane(&self) -> Option<&Pane> {
        None
    }

    /// Whether its machine counts its working time and ends it at the limit. Else the supervisor does.
    fn keeps_own_time(&self) -> bool {
        false
    }

    /// Whether its machine has ended it at the limit.
    fn is_out_of_time(&self) -> bool {
        false
    }

    /// Why its exit is not its own doing, if its pod has died.
    fn take_pod_loss(&self) -> Option<Error> {
        None
    }

    /// Sends it messages, and returns whether they were delivered, which only works in a window.
    /// Messages that are `queued` in the task are delivered once, however often this is called.
    fn send(&self, task: &Task, texts: &[String], queued: bool) -> Result<bool>;

    fn stop(self: Box<Self>, task: &Task) -> Result<()>;
}

/// Removing what a worker has on another machine. It is recorded first, since that may be out of reach.
pub(crate) trait Removal {
    /// Call it once the copy is in the trash, so that what is salvaged there counts as newer.
    fn record(&mut self, change: &Change<'_>) -> Result<SubjectId>;

    /// Tries it, and leaves it to the background if the machine does not answer.
    fn try_now(&self, services: &Services, recorded: SubjectId) -> Result<()>;
}

/// Runs gates on one machine. What it had to set up for them is removed when it is dropped.
#[async_trait(?Send)]
pub(crate) trait GateExecutor {
    async fn check(&mut self, gate: &dyn Gate, caution: Caution) -> Result<GateRun>;
}

/// When a worker's own folder is unfit for a command, since a fresh clone might give another verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Caution {
    #[default]
    Never,
    /// If it holds more than the commit, dependencies and build output.
    IfExtras,
    /// Also if it holds build output, which the change may have left out of date.
    IfExtrasOrOutput,
}

/// A gate's outcome, and what was seen of its folder. A machine with an older `st` gives only the outcome.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GateRun {
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(default)]
    pub folder: FolderReport,
}

impl From<Outcome> for GateRun {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            folder: FolderReport::default(),
        }
    }
}

/// The paths are from the top of the worktree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct FolderReport {
    /// How the folder differs from its commit, in words. If there is any, the gate has not run.
    pub differences: Vec<String>,
    /// Its build output may be that of files which are gone.
    pub is_stale: bool,
    /// The files that were written or removed while the gate ran.
    pub touched: Vec<PathBuf>,
    /// Those of them that are tracked and are left with another content.
    pub rewritten: Vec<PathBuf>,
}

/// Whose gates are checked.
#[derive(Clone, Copy)]
pub(crate) enum GateOwner<'a> {
    Task(&'a Task),
    /// `gate check` has no task. The file's gates are in `spec`, and `context` is theirs on this machine.
    File {
        id: &'a Id,
        spec: &'a Spec,
        context: &'a Context,
    },
}

/// What the gates are to look at.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work<'a> {
    pub dir: &'a Path,
    pub tree: Option<&'a TreeId>,
    /// It is the result of a merge, on which only commands run.
    pub merged: bool,
    /// Set if commands are to run in a checkout of `tree` that is made for them, and not in `dir`.
    pub fresh: Option<Fresh<'a>>,
    /// The repository that has `tree`, if that may be another than the task's own.
    pub checkout: Option<&'a Checkout>,
    /// The top of that fresh checkout, if this machine has it already.
    pub checked_out: Option<&'a Path>,
}

impl<'a> Work<'a> {
    pub(crate) fn in_folder(dir: &'a Path, tree: Option<&'a TreeId>) -> Self {
        Self {
            dir,
            tree,
            merged: false,
            fresh: None,
            checkout: None,
            checked_out: None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fresh<'a> {
    /// The commit that the files lie on top of.
    pub head: &'a CommitId,
    pub borrow: Borrow,
    /// It is only for comparison, and may exist beside the checkout of the work itself.
    pub is_trial: bool,
}

/// What a fresh checkout gets from the worker's folder, where the setup has not made it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Borrow {
    Nothing,
    Dependencies,
    /// Build output too.
    Output,
}

/// A question about a worker's change, and the agent that is to answer it.
pub(crate) struct Question<'a> {
    pub text: &'a str,
    pub agent: &'a AgentSetup,
    pub model: Option<String>,
    pub placement: Placement,
}

/// What came of a question.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// The worker whose change it is about.
    pub id: Id,
    /// The agent that was asked.
    pub agent: String,
    /// A headless agent's last message, up to 8 KiB of it; all the output of a plain program.
    pub answer: Option<String>,
    /// The pane of an agent in a window.
    pub pane: Option<String>,
    /// The file with all that the agent printed.
    pub log: PathBuf,
    /// Warnings for the user, such as that the write guard did not cover the agent's commands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// Where an agent runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// In a window if the caller is inside tmux, else headless.
    #[default]
    Automatic,
    /// With no interface.
    Headless,
    /// In a tmux window.
    Window,
    /// In a pane beside the caller's.
    Split,
}

impl Placement {
    pub(crate) fn host(self) -> Result<Host> {
        Ok(match (self, Tmux::current()) {
            (Self::Headless, _) | (Self::Automatic, None) => Host::Headless,
            (Self::Automatic | Self::Window, Some(tmux)) => Host::Window(tmux),
            (Self::Window, None) => Host::Window(Tmux::detached()?),
            (Self::Split, Some(tmux)) => Host::Split(tmux),
            (Self::Split, None) => {
                return Err(Error::unusable(
                    "--split",
                    "this terminal is not inside tmux",
                ));
            }
        })
    }
}
