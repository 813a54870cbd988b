//! Working out a worker's folder, without making anything that would have to be undone.

use std::path::PathBuf;

use st_graph::{Change, SubjectId};
use st_worktree::{Checkout, CommitId};

use crate::error::Result;
use crate::name::Id;
use crate::project::Project;
use crate::remote::{Berth, Remote};
use crate::task::{Survey, Target, Task, Tree};
use crate::{base, fan, store};

/// The folder that a worker is to get.
#[derive(Default)]
pub(crate) struct Site {
    pub dir: PathBuf,
    pub tree: Option<Tree>,
    built_on: Vec<SubjectId>,
    pub follows: Vec<String>,
    pub survey: Option<Survey>,
    pub remote: Option<Remote>,
    /// Its machine has no tmux.
    pub headless: bool,
}

impl Site {
    pub(crate) fn at(dir: PathBuf) -> Self {
        Self {
            dir,
            ..Self::default()
        }
    }

    /// The worktree of an earlier attempt, which a later one keeps.
    pub(crate) fn kept(task: &Task) -> Option<Self> {
        let tree = task.tree().filter(|tree| tree.worktree.exists())?;
        Some(Self {
            tree: Some(tree.clone()),
            remote: task.remote().cloned(),
            ..Self::at(task.worker.as_ref()?.dir.clone())
        })
    }

    /// A worktree that is kept has its post already.
    pub(crate) fn at_berth(self, berth: &Berth) -> Self {
        Self {
            remote: self.remote.or(berth.remote.clone()),
            headless: berth.lacks_tmux,
            ..self
        }
    }

    /// Notes on each result that the worktree starts from that it does.
    pub(crate) fn mark_built_on(&self, change: &Change<'_>) -> Result<()> {
        for &key in &self.built_on {
            let mut needed = store::load_key(change, key)?;
            if let Some(result) = &mut needed.tree_mut()?.result {
                result.built_on = true;
            }
            store::save(change, &needed)?;
        }
        Ok(())
    }
}

/// Where a task's new worktrees start.
pub(crate) struct Origin {
    checkout: Checkout,
    /// The task's folder, from the checkout's top.
    inner: PathBuf,
    base: CommitId,
    from_branch: Option<String>,
    built_on: Vec<SubjectId>,
}

impl Project {
    pub(crate) fn site(&self, task: &Task, target: Option<&Target>) -> Result<Site> {
        if let Some(kept) = Site::kept(task) {
            return Ok(kept);
        } else if task.spec.worktree {
            return self.site_from(&self.origin(task, target)?, &task.id);
        }
        let dir = self.folder(&task.spec.dir)?;
        let sources = self.store.read(|view| base::sources(view, task))?;
        if !task.spec.is_agentless() {
            base::require_merged(task, &sources)?;
            return Ok(Site::at(dir));
        }
        let tip = self.pinned(task, target)?.map(|(tip, _)| tip);
        Ok(Site {
            follows: base::versions(&sources),
            survey: base::survey(task, &sources, tip)?,
            ..Site::at(dir)
        })
    }

    /// What is merged into a branch must start from that branch, wherever the user has gone.
    fn pinned(
        &self,
        task: &Task,
        target: Option<&Target>,
    ) -> Result<Option<(CommitId, Option<String>)>> {
        let Some(branch) = target.and_then(|target| target.branch.as_deref()) else {
            return Ok(None);
        };
        let checkout = Checkout::discover(&task.spec.dir)?;
        let tip = checkout.map(|checkout| checkout.tip(branch)).transpose()?;
        Ok(tip.flatten().map(|tip| (tip, Some(branch.to_owned()))))
    }

    pub(crate) fn origin(&self, task: &Task, target: Option<&Target>) -> Result<Origin> {
        let (dir, checkout) = (self.folder(&task.spec.dir)?, self.checkout_of(&task.spec)?);
        let (sources, kin) =
            (self.store).read(|view| Ok((base::sources(view, task)?, fan::kin(view, task)?)))?;
        // A fan's workers are compared, so one that starts late starts where the others did.
        let (base, from_branch, built_on) = match kin.iter().find_map(Task::tree) {
            Some(tree) => (tree.base.clone(), tree.from_branch.clone(), Vec::new()),
            None => {
                let (start, from_branch) = match self.pinned(task, target)? {
                    Some(pinned) => pinned,
                    None => (checkout.head()?, checkout.branch()?),
                };
                let (base, built_on) = base::combine(task, &sources, &checkout, start)?;
                (base, from_branch, built_on)
            }
        };
        Ok(Origin {
            inner: dir
                .strip_prefix(checkout.root())
                .unwrap_or("".as_ref())
                .to_owned(),
            checkout,
            base,
            from_branch,
            built_on,
        })
    }

    pub(crate) fn site_from(&self, origin: &Origin, id: &Id) -> Result<Site> {
        let earlier = self.store.read(|view| store::load_id(view, id))?;
        if let Some(tree) = earlier.as_ref().and_then(Task::tree) {
            // It was not kept, so this says what has become of it.
            tree.worktree.git_dir()?;
        }
        let worktree = (origin.checkout).worktree(self.home.worktree(id), &format!("st/{id}"))?;
        Ok(Site {
            dir: worktree.path().join(&origin.inner).components().collect(),
            tree: Some(Tree::planned(
                worktree,
                origin.base.clone(),
                origin.from_branch.clone(),
            )),
            built_on: origin.built_on.clone(),
            ..Site::default()
        })
    }
}
