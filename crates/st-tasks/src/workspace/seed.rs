//! `--from`: starting a task with another's change. It counts as the new worker's own, so the audit and the gates
//! judge it.

use st_owns::Matcher;
use st_worktree::WorktreeState;

use super::given::given;
use super::shadow::checkout_of;
use crate::model::{Error, Id, Result, Seed, Spec, Task};
use crate::store::Store;
use crate::sys::Home;

/// The name under `refs/st/` that keeps a seed from being collected.
fn seed_ref(id: &Id) -> String {
    format!("seeds/{id}")
}

/// Keeps what `from` has changed of the files that the task `id`, declared by `spec`, owns.
pub(crate) fn take_seed(home: &Home, from: &Task, id: &Id, spec: &Spec) -> Result<Seed> {
    let tree = from.require_tree()?;
    let checkout = tree.worktree.checkout();
    if checkout_of(home, spec)?.common_dir() != checkout.common_dir() {
        return Err(Error::unusable(
            "--from",
            "that task works in another repository",
        ));
    }
    let base = given(tree)?;
    let (before, after) = (
        checkout.files(&checkout.tree_of(&base)?)?,
        checkout.files(&tree.work()?.tree)?,
    );
    let (owned, mut files) = (Matcher::new(&spec.dir, &spec.owns), before.clone());
    for path in before
        .changed(&after)
        .filter(|it| spec.owns.is_empty() || owned.matches(&checkout.root().join(it)))
    {
        files.take_from(&after, path);
    }
    let commit = checkout.commit_state(&WorktreeState::new(base.clone(), files.write()?))?;
    checkout.keep(&seed_ref(id), &commit)?;
    Ok(Seed { base, commit })
}

/// The repository may be long gone, and a ref that stays does no harm.
pub(crate) fn forget_seed(store: &Store, id: &Id, spec: &Spec) {
    if let Some(Ok(checkout)) = spec.seed.as_ref().map(|_| checkout_of(store.home(), spec)) {
        let _ = checkout.forget(&seed_ref(id));
        super::remove_unused_shadow(store, &checkout);
    }
}

/// Writes the seed into a worktree that has just been made. Where it conflicts with what the branch has got since,
/// it leaves markers for the worker.
pub(crate) fn plant_seed(task: &Task) -> Result<()> {
    let Some((seed, tree)) = task.spec.seed.as_ref().zip(task.planned_tree()) else {
        return Ok(());
    };
    let (checkout, mut state) = (tree.worktree.checkout(), tree.worktree.state()?);
    // On top of the seed's base, so that only its own change is merged and none of its history.
    let ours =
        checkout.commit_state(&WorktreeState::new(seed.base.clone(), state.files.clone()))?;
    state.files = checkout.merge_with_markers(&ours, &seed.commit)?.0;
    Ok(tree.worktree.set_state(&state)?)
}
