//! What worktrees are made from: the git checkout around a task's folder, or else a shadow of the
//! project's folder, which lasts for as long as it is in use.

use std::path::PathBuf;

use st_worktree::{Checkout, Pin, Spares};

use crate::error::{Result, lossy};
use crate::intent::{Intent, Noted};
use crate::machine::TaskState;
use crate::progress::paced;
use crate::project::Project;
use crate::store::{self, Scope};
use crate::task::{Spec, Task};

/// How many of the paths that a snapshot leaves out are named.
const NAMED: usize = 8;

/// A checkout that is up to date, and stays until a start is on record. Drop it outside a transaction.
pub(crate) struct Ground<'p> {
    project: &'p Project,
    checkout: Checkout,
    pin: Option<Pin>,
    left_out: Vec<PathBuf>,
    _intent: Noted,
}

impl Ground<'_> {
    /// What the user should know about a shadow.
    pub(crate) fn note(&self) -> Option<String> {
        let mut names = lossy(&self.left_out[..self.left_out.len().min(NAMED)]).join(", ");
        if self.left_out.len() > NAMED {
            names += &format!(" and {} more", self.left_out.len() - NAMED);
        }
        let folder = self.checkout.root().display();
        (!names.is_empty()).then(|| {
            format!(
                "{folder} has no git, so worktrees come from a snapshot, which leaves out {names}"
            )
        })
    }
}

impl Drop for Ground<'_> {
    fn drop(&mut self) {
        self.pin = None;
        self.project.retire(&self.checkout);
    }
}

impl Project {
    /// Makes nothing, and does not read the graph.
    pub(crate) fn checkout_of(&self, spec: &Spec) -> Result<Checkout> {
        if let Some(checkout) = Checkout::discover(&spec.dir)? {
            return Ok(checkout);
        }
        let inside = spec.top.is_absolute() && spec.dir.starts_with(&spec.top);
        let folder = if inside { &spec.top } else { &spec.dir };
        Ok(Checkout::shadow(folder, self.home.root())?)
    }

    /// Refuses a folder from which no worktree can be made, before anything is stored.
    pub(crate) fn require_ground(&self, spec: &Spec) -> Result<()> {
        let checkout = self.checkout_of(spec)?;
        match checkout.is_shadow() {
            true if spec.any_size => Ok(()),
            true => Ok(checkout.check_size()?),
            false => Ok(checkout.head().map(drop)?),
        }
    }

    /// Takes a new snapshot, if the task's worktree is to come from one.
    pub(crate) fn ground(&self, task: &Task) -> Result<Option<Ground<'_>>> {
        if !task.spec.worktree || task.tree().is_some_and(|tree| tree.worktree.exists()) {
            return Ok(None);
        }
        self.folder(&task.spec.dir)?;
        let checkout = self.checkout_of(&task.spec)?;
        checkout
            .is_shadow()
            .then(|| self.ground_in(checkout, &task.spec))
            .transpose()
    }

    pub(crate) fn ground_in(&self, checkout: Checkout, spec: &Spec) -> Result<Ground<'_>> {
        let mut ground = Ground {
            project: self,
            _intent: Intent::Snapshot(checkout.clone()).note(&self.home)?,
            pin: Some(checkout.pin()?),
            checkout,
            left_out: Vec::new(),
        };
        let progress = paced(|line| self.show_progress(&line));
        ground.left_out = ground.checkout.refresh(spec.any_size, &progress)?;
        Ok(ground)
    }

    /// Deletes a shadow that nothing uses any more. One that cannot be deleted only takes up room.
    pub(crate) fn retire(&self, checkout: &Checkout) {
        let uses_it = |task: &Task| {
            (task.checkout()).is_some_and(|own| own.common_dir() == checkout.common_dir())
        };
        let _ = checkout.retire(|| {
            let active =
                (self.store).read(|view| store::tasks(view, Scope::All, None, &TaskState::ACTIVE));
            active.map_or(true, |tasks| tasks.iter().any(uses_it))
        });
    }

    pub(crate) fn spares(&self, spec: &Spec) -> Spares {
        let mut spares = Spares::new(self.home.spares());
        spares.warm.clone_from(&spec.warm);
        spares
    }
}
