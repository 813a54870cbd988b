//! Verifying a step that has no agent. It judges the work that it follows, in a scratch worktree
//! if that work lies in worktrees.

use st_gates::Stage;
use st_worktree::TreeId;

use super::Supervised;
use super::pending::Waiting;
use super::verdict::Decision;
use crate::model::{CombinedWork, Result, Task};
use crate::services::Work;
use crate::store::{self, order};
use crate::verify::{self, Change, ScratchFolder, Verification};
use crate::workspace;

/// A scratch worktree, kept for as long as its tree is the one to judge.
pub(super) struct StepFolder {
    tree: TreeId,
    folder: ScratchFolder,
}

/// Makes the scratch worktree, unless no gate would look at it.
async fn prepare(
    supervised: &Supervised<'_>,
    task: &Task,
    combined: &CombinedWork,
) -> Result<Option<StepFolder>> {
    let services = supervised.services;
    combined
        .checkout
        .keep(&workspace::result_ref(task), &combined.commit)?;
    let gates = services.gates_of(&task.spec)?;
    let stages = Vec::from_iter(gates.iter().map(|gate| gate.stage()));
    if (stages.iter()).all(|stage| matches!(stage, Stage::Product | Stage::Person)) {
        return Ok(None);
    }
    let needs_setup = verify::runs_commands_here(services, task, &gates)?;
    let ([path, ..], work) = (
        services.home.scratches(task.key),
        (&combined.checkout, &combined.commit),
    );
    let folder = ScratchFolder::new(services, task, work, &path, needs_setup).await?;
    Ok(Some(StepFolder {
        tree: combined.tree.clone(),
        folder,
    }))
}

pub(super) async fn decide_step(
    supervised: &Supervised<'_>,
    task: &Task,
    scratch: &mut Option<StepFolder>,
) -> Result<Decision> {
    let (services, worker) = (supervised.services, task.worker()?);
    let (unmet, sources) = services
        .store
        .read(|view| Ok((order::unmet(view, task)?, order::sources(view, task)?)))?;
    if !unmet.is_empty() {
        let waits = unmet.iter().map(store::describe).collect::<Result<_>>()?;
        return Ok(Decision::Wait(Waiting::Work(waits)));
    }
    let follows = workspace::work_versions(&sources);
    if follows != worker.follows {
        // From the same commit as before, so that only a change of the work asks people again.
        let start = worker
            .combined
            .as_ref()
            .map(|combined| combined.start.clone());
        let combined = workspace::combine_for_step(&services.home, task, &sources, start)?;
        supervised.advance(task, |task, _| {
            let worker = task.worker_mut()?;
            (worker.follows, worker.combined) = (follows, combined);
            worker.activity.clear_waits();
            task.attempt.renew();
            Ok(())
        })?;
        return Ok(Decision::Again);
    }
    let tree = worker.combined.as_ref().map(|combined| &combined.tree);
    scratch.take_if(|scratch| Some(&scratch.tree) != tree);
    if let (Some(combined), None) = (&worker.combined, &scratch) {
        *scratch = prepare(supervised, task, combined).await?;
    }
    let dir = scratch
        .as_ref()
        .map_or(&worker.dir, |scratch| &scratch.folder.dir);
    let change = (worker.combined.as_ref())
        .map(|it| Change::new(&it.checkout, it.start.clone(), &it.commit, &it.tree))
        .transpose()?;
    Ok(
        match verify::verify_work(services, task, Work::in_folder(dir, tree), change.as_ref())
            .await?
        {
            Verification::Passed(pass) => Decision::Pass(worker.merge_into.clone(), pass),
            Verification::Failed(failed) => Decision::Fail(failed.failure()),
            Verification::Pending(pending) => {
                Decision::Wait(Waiting::Gates(pending, tree.cloned()))
            }
            Verification::Edited => Decision::Again,
        },
    )
}
