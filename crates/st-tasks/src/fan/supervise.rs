//! Supervising a fan: keeping its members' supervisors alive, picking the best if the fan is to do
//! so itself, and removing those that were not picked.

use st_graph::SubjectId;

use super::pick::{pick_unattended, should_pick_now};
use crate::control::{self, CleanOptions, Watch};
use crate::model::{Error, Pick, Result, Task, TaskState};
use crate::services::Services;
use crate::store::{fans, news};

pub(crate) async fn supervise_fan(services: &Services, key: SubjectId) -> Result<()> {
    let mut watch = Watch::new(services)?;
    loop {
        let task = services.store.task(key)?;
        let members = services.store.read(|view| fans::members(view, &task))?;
        let has_won =
            |it: &&Task| it.state() == TaskState::Done && it.pick() == Some(Pick { clear: true });
        // No supervisor is needed while a person chooses: the pick starts a new one.
        if !services
            .store
            .read(|view| control::needs_supervisor(view, &task))?
        {
            return Ok(());
        } else if let Some(winner) = members.iter().find(has_won) {
            remove_others(services, key, winner, &members).await?;
        } else if should_pick_now(&task, &members) {
            pick_unattended(services, &task).await?;
        } else {
            let active = members.iter().filter(|member| member.state().is_active());
            watch.changed(active.map(|member| member.key)).await?;
        }
    }
}

/// Puts all but the winner in the trash. One that cannot be removed stays, with a line in the fan's
/// history.
async fn remove_others(
    services: &Services,
    fan: SubjectId,
    winner: &Task,
    members: &[Task],
) -> Result<()> {
    for loser in members.iter().filter(|member| member.key != winner.key) {
        let remove = async {
            control::stop_task(services, loser.key).await?;
            match services.store.task(loser.key)?.tree() {
                Some(_) => control::clean_one(services, loser.key, &CleanOptions::FORCE)
                    .await
                    .map(drop),
                None => Ok(()),
            }
        };
        match remove.await {
            Ok(()) => {}
            Err(error @ Error::Graph(_)) => return Err(error),
            Err(error) => services.store.update(fan, |fan, change| {
                news::add(change, fan, format!("kept {}: {error}", loser.id.name()))
            })?,
        }
    }
    services.store.update(winner.key, |winner, _| {
        winner.set_pick(winner.pick().map(|_| Pick { clear: false }));
        Ok(())
    })
}
