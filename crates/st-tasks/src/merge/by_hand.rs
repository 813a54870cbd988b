//! `run merge`: the tasks that are done, in batches as in the queue. Nobody is at work to take a culprit back, so
//! that is only reported.

use std::collections::HashSet;

use st_graph::SubjectId;

use super::Merged;
use super::batch::{Batch, kind_of};
use super::commit::{Audited, Committed};
use crate::control;
use crate::model::{Error, Result, Task};
use crate::services::Services;
use crate::store::order;
use crate::sys::Intent;
use crate::workspace::Message;

/// What became of one batch.
#[derive(Default)]
struct Round {
    merged: Vec<Merged>,
    failed: Option<(SubjectId, Error)>,
}

/// Merges all that can be of `tasks`, which are in the plan's order. What is built on a task that cannot be merged
/// stays too. The error is that of the first such task.
pub(crate) async fn merge_all(
    services: &Services,
    tasks: Vec<Task>,
    mut on_merged: impl FnMut(Merged),
) -> Result<()> {
    let mut open = Vec::new();
    for task in tasks {
        let sources = services.store.read(|view| order::sources(view, &task))?;
        open.push((
            Vec::from_iter(sources.iter().map(|it| it.key)),
            kind_of(&task)?,
            task,
        ));
    }
    let mut unmerged = HashSet::<_>::from_iter(open.iter().map(|it| it.2.key));
    let mut first_error = None;
    loop {
        let mut ready = open
            .iter()
            .filter(|it| !it.0.iter().any(|key| unmerged.contains(key)));
        let Some((_, kind, first)) = ready.next() else {
            return first_error.map_or(Ok(()), Err);
        };
        let others = Vec::from_iter(ready.filter(|it| it.1 == *kind).map(|it| it.2.key));
        let merge = async |first| merge_batch(services, first, &others).await;
        let Round { merged, failed } =
            match control::while_idle(services, first.key, "merge", merge).await {
                Err(error @ (Error::Graph(_) | Error::Interrupted)) => return Err(error),
                Err(error) => Round {
                    merged: Vec::new(),
                    failed: Some((first.key, error)),
                },
                Ok(round) => round,
            };
        for (.., task) in open.extract_if(.., |it| merged.iter().any(|merged| merged.id == it.2.id))
        {
            unmerged.remove(&task.key);
        }
        merged.into_iter().for_each(&mut on_merged);
        if let Some((key, error)) = failed {
            open.retain(|it| it.2.key != key);
            first_error.get_or_insert(error);
        }
    }
}

async fn merge_batch(services: &Services, first: Task, others: &[SubjectId]) -> Result<Round> {
    let others = others.iter().map(|key| services.store.task(*key));
    let others = others.collect::<Result<Vec<_>>>()?;
    let mut batch = Batch::new(services, audited(services, &first)?, None, None)?;
    for part in others.iter().filter_map(|it| audited(services, it).ok()) {
        batch.try_add(part);
    }
    batch.keep_clear_of_the_user()?;
    let culprit = match batch.test().await {
        Ok(()) => None,
        Err(error) => Some(batch.bisect(error, 1).await?),
    };
    for key in batch.keys() {
        services.store.set_checking(key, None)?;
    }
    let count = culprit.as_ref().map_or(batch.len(), |it| it.at);
    // Only the first is kept from being put back to work meanwhile.
    let last_look = || {
        let is_same = |at| {
            Ok::<_, Error>(
                services.store.task(batch.task(at).key)?.position() == batch.task(at).position(),
            )
        };
        let all = (0..count).map(is_same).collect::<Result<Vec<_>>>()?;
        Ok((!all.contains(&false)).then_some(()))
    };
    let merged = match count {
        0 => Some(Vec::new()),
        _ => batch.land(count, last_look).await?,
    };
    let Some(merged) = merged else {
        return Ok(Round::default());
    };
    let failed = culprit.map(|it| it.blame(&services.store, batch.task(count)));
    Ok(Round {
        merged,
        failed: failed
            .transpose()?
            .map(|error| (batch.task(count).key, error)),
    })
}

fn audited<'t>(services: &Services, task: &'t Task) -> Result<Audited<'t>> {
    super::require_passed(task)?;
    services.executor(task).fetch_work()?;
    let _intent = Intent::Judge(task.id.clone()).note(&services.home)?;
    let (work, message) = (task.require_tree()?.work()?, Message::of(services, task)?);
    Committed::with_everything(task, work, &message)?.audit(services)
}
