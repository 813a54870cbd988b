//! What worktrees are made from: the git checkout around a task's folder, or else a shadow of the
//! project's folder, which lasts for as long as it is in use.

use std::path::PathBuf;

use st_worktree::{Checkout, Pin, Spares};

use crate::model::{Result, Spec, Task, TaskState, path_strings};
use crate::services::Services;
use crate::store::{self, Scope, Store};
use crate::sys::{Home, Intent, IntentGuard, existing_folder, paced};

/// How many of the paths that a snapshot leaves out are named.
const MAX_NAMED: usize = 8;

/// A shadow that is up to date, and cannot be removed until this is dropped. Hold it until the
/// start is recorded. Dropping it reads the store, so do that outside a transaction.
pub(crate) struct PinnedShadow<'p> {
    store: &'p Store,
    checkout: Checkout,
    pin: Option<Pin>,
    left_out: Vec<PathBuf>,
    _intent: IntentGuard,
}

impl PinnedShadow<'_> {
    /// A warning about the paths that the snapshot leaves out, if there are any.
    pub(crate) fn note(&self) -> Option<String> {
        let mut names =
            path_strings(&self.left_out[..self.left_out.len().min(MAX_NAMED)]).join(", ");
        if self.left_out.len() > MAX_NAMED {
            names += &format!(" and {} more", self.left_out.len() - MAX_NAMED);
        }
        let folder = self.checkout.root().display();
        (!names.is_empty()).then(|| {
            format!(
                "{folder} has no git, so worktrees come from a snapshot, which leaves out {names}"
            )
        })
    }
}

impl Drop for PinnedShadow<'_> {
    fn drop(&mut self) {
        self.pin = None;
        remove_unused_shadow(self.store, &self.checkout);
    }
}

/// The checkout or shadow that the task's worktrees come from. This makes nothing, and does not
/// read the graph.
pub(crate) fn checkout_of(home: &Home, spec: &Spec) -> Result<Checkout> {
    if let Some(checkout) = Checkout::discover(&spec.dir)? {
        return match &spec.branches.into {
            Some(branch) => Ok(checkout.fixed_to(branch)?),
            None => Ok(checkout),
        };
    }
    let inside = spec.top.is_absolute() && spec.dir.starts_with(&spec.top);
    let folder = if inside { &spec.top } else { &spec.dir };
    Ok(Checkout::shadow(folder, home.root())?)
}

/// Refuses a folder from which no worktree can be made, before anything is stored.
pub(crate) fn require_checkout(home: &Home, spec: &Spec) -> Result<()> {
    let checkout = checkout_of(home, spec)?;
    if !checkout.is_shadow() {
        checkout.head()?;
    } else if !spec.any_size {
        checkout.check_size()?;
    }
    Ok(())
}

/// Takes a new snapshot, if the task's worktree is to come from one.
pub(crate) fn refresh_shadow<'a>(
    services: &'a Services,
    task: &Task,
) -> Result<Option<PinnedShadow<'a>>> {
    // A round starts from its loop's worktree, which keeps the shadow.
    if !task.spec.worktree
        || task.spec.round.is_some()
        || task.tree().is_some_and(|tree| tree.worktree.exists())
    {
        return Ok(None);
    }
    existing_folder(&task.spec.dir)?;
    let checkout = checkout_of(&services.home, &task.spec)?;
    checkout
        .is_shadow()
        .then(|| pin_shadow(services, checkout, &task.spec))
        .transpose()
}

pub(crate) fn pin_shadow<'a>(
    services: &'a Services,
    checkout: Checkout,
    spec: &Spec,
) -> Result<PinnedShadow<'a>> {
    let mut shadow = PinnedShadow {
        store: &services.store,
        _intent: Intent::Snapshot(checkout.clone()).note(&services.home)?,
        pin: Some(checkout.pin()?),
        checkout,
        left_out: Vec::new(),
    };
    let progress = paced(|line| services.show_progress(&line));
    shadow.left_out = shadow.checkout.refresh(spec.any_size, &progress)?;
    Ok(shadow)
}

/// Deletes a shadow that nothing uses any more. One that cannot be deleted only takes up room.
pub(crate) fn remove_unused_shadow(store: &Store, checkout: &Checkout) {
    let uses_it = |task: &Task| {
        (task.checkout()).is_some_and(|own| own.common_dir() == checkout.common_dir())
    };
    let _ = checkout.remove_unused_shadow(|| {
        let active = store.read(|view| store::tasks(view, Scope::All, None, &TaskState::ACTIVE));
        active.map_or(true, |tasks| tasks.iter().any(uses_it))
    });
}

pub(crate) fn spares(home: &Home, spec: &Spec) -> Spares {
    let mut spares = Spares::new(home.spares());
    spares.warm.clone_from(&spec.warm);
    spares
}
