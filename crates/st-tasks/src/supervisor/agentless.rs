//! Verifying a step that has no agent. It judges the work that it follows, in a scratch worktree
//! if that work lies in worktrees.

use std::path::PathBuf;

use st_gates::Stage;
use st_worktree::{Scratch, TreeId};

use super::Desk;
use super::park::Hold;
use super::verdict::Decision;
use crate::error::Result;
use crate::task::{Survey, Task};
use crate::verify::{Judged, Work, result_ref};
use crate::{base, gates, order, store};

/// A scratch worktree, kept for as long as its tree is the one to judge.
pub(super) struct Bench {
    tree: TreeId,
    dir: PathBuf,
    _scratch: Scratch,
}

pub(super) async fn decide(
    desk: &Desk<'_>,
    task: &Task,
    bench: &mut Option<Bench>,
) -> Result<Decision> {
    let (project, worker) = (desk.project, task.worker()?);
    let (unmet, sources) = project
        .store
        .read(|view| Ok((order::unmet(view, task)?, base::sources(view, task)?)))?;
    if !unmet.is_empty() {
        let waits = unmet.iter().map(store::describe).collect::<Result<_>>()?;
        return Ok(Decision::Hold(Hold::Work(waits)));
    }
    let follows = base::versions(&sources);
    if follows != worker.follows {
        // From the same commit as before, so that only a change of the work asks people again.
        let start = worker.survey.as_ref().map(|survey| survey.start.clone());
        let survey = base::survey(task, &sources, start)?;
        desk.advance(task, |task, _| {
            let worker = task.worker_mut()?;
            (worker.follows, worker.survey) = (follows, survey);
            worker.life.unpark();
            task.attempt.renew();
            Ok(())
        })?;
        return Ok(Decision::Again);
    }
    let tree = worker.survey.as_ref().map(|survey| &survey.tree);
    bench.take_if(|bench| Some(&bench.tree) != tree);
    if let (Some(survey), None) = (&worker.survey, &bench) {
        *bench = prepare(desk, task, survey).await?;
    }
    let work = Work {
        dir: bench.as_ref().map_or(&worker.dir, |bench| &bench.dir),
        tree,
        merged: false,
    };
    Ok(match project.judge(task, work).await? {
        Judged::Passed => Decision::Pass(worker.merge_into.clone()),
        Judged::Failed(failed) => Decision::Fail(failed.failure()),
        Judged::Pending(pending) => Decision::Hold(Hold::Gates(pending, tree.cloned())),
    })
}

/// Makes the scratch worktree, unless no gate would look at it.
async fn prepare(desk: &Desk<'_>, task: &Task, survey: &Survey) -> Result<Option<Bench>> {
    let project = desk.project;
    survey.checkout.keep(&result_ref(task), &survey.commit)?;
    let gates = gates::of(&task.spec)?;
    let stages = Vec::from_iter(gates.iter().map(|gate| gate.stage()));
    if (stages.iter()).all(|stage| matches!(stage, Stage::Product | Stage::Person)) {
        return Ok(None);
    }
    let scratch = (survey.checkout).scratch(project.home.scratch(task.key), &survey.commit)?;
    let dir = task.dir_in(scratch.path(), &survey.checkout)?;
    match project.runs_commands_here(task, &gates)? {
        true => project.set_up(task, scratch.path(), &dir).await?,
        false => crate::home::make_private(&dir)?,
    }
    Ok(Some(Bench {
        tree: survey.tree.clone(),
        dir,
        _scratch: scratch,
    }))
}
