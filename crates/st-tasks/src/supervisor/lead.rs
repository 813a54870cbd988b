//! Supervising a fan: keeping its members' supervisors alive, picking where nobody else is to, and
//! removing those that were not picked.

use super::Desk;
use crate::clean::CleanOptions;
use crate::error::{Error, Result};
use crate::fan::{self, Pick};
use crate::machine::TaskState;
use crate::news;
use crate::task::Task;
use crate::watch::Watch;

pub(super) async fn lead(desk: &Desk<'_>) -> Result<()> {
    let (project, mut watch) = (desk.project, Watch::new(desk.project)?);
    loop {
        let task = desk.task()?;
        let members = project.store.read(|view| fan::members(view, &task))?;
        let has_won =
            |it: &&Task| it.state() == TaskState::Done && it.pick() == Some(Pick { clear: true });
        // Whatever ends the wait for a pick starts another supervisor.
        if !task.state().is_active() || task.awaits_pick() {
            return Ok(());
        } else if let Some(winner) = members.iter().find(has_won) {
            clear(desk, winner, &members).await?;
        } else if fan::is_undecided(&task, &members) {
            project.pick_unattended(&task).await?;
        } else {
            let active = members.iter().filter(|member| member.state().is_active());
            watch.changed(active.map(|member| member.key)).await?;
        }
    }
}

/// Puts all but the winner in the trash. One that the trash cannot hold stays.
async fn clear(desk: &Desk<'_>, winner: &Task, members: &[Task]) -> Result<()> {
    let project = desk.project;
    let options = CleanOptions {
        force: true,
        keep_branch: false,
    };
    for loser in members.iter().filter(|member| member.key != winner.key) {
        let remove = async {
            project.halting(loser.key).await?;
            match project.store.task(loser.key)?.tree() {
                Some(_) => project.clean_one(loser.key, &options).await.map(drop),
                None => Ok(()),
            }
        };
        match remove.await {
            Ok(()) => {}
            Err(error @ Error::Graph(_)) => return Err(error),
            Err(error) => project.store.update(desk.key, |fan, change| {
                news::tell(change, fan, format!("kept {}: {error}", loser.id.name()))
            })?,
        }
    }
    project.store.update(winner.key, |winner, _| {
        winner.set_pick(winner.pick().map(|_| Pick { clear: false }));
        Ok(())
    })
}
