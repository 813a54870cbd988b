//! What a remote home does only in a pod, which may die at any moment: it shows that it is alive, and says when
//! there is work to collect, so that the coordinator need not ask.

use std::time::Instant;

use st_worktree::WorktreeState;

use super::RemoteHome;
use super::serve::{Coordinator, greet};
use crate::model::Result;
use crate::remote::wire::{HEARTBEAT, LaunchStatus, MachineInfo, Phase, PodPreparation, Response};

const IS_IN_POD: &str = "in-pod";

/// Tells the coordinator of an agent's changes, at the end of each turn and at intervals during one.
pub(super) struct ChangeReporter {
    last_look: Instant,
    /// The number of the last turn whose end it has seen.
    ended_turn: Option<u32>,
    reported: Option<WorktreeState>,
}

impl ChangeReporter {
    pub(super) fn new() -> Self {
        Self {
            last_look: Instant::now(),
            ended_turn: None,
            reported: None,
        }
    }

    /// Between turns it says nothing, since what gates write then is not the agent's work.
    pub(super) fn report(
        &mut self,
        home: &RemoteHome,
        status: &LaunchStatus,
        coordinator: &mut Coordinator<'_>,
    ) -> Result<()> {
        let is_due = match status.phase {
            Phase::Starting | Phase::NotStarted(_) => false,
            // The heartbeat that wakes it may come a moment before the whole interval is over.
            Phase::Working => self.last_look.elapsed() >= HEARTBEAT.mul_f32(0.9),
            _ => self.ended_turn.replace(status.turns) != Some(status.turns),
        };
        if !is_due {
            return Ok(());
        }
        self.last_look = Instant::now();
        let state = home.lock_worktree().and_then(|_lock| {
            let worktree = home.worktree()?.worktree;
            let state = worktree.state()?;
            // In the middle of a rebase, the files and the branch lack commits that are still to come.
            if status.phase == Phase::Working && self.reported.as_ref() != Some(&state) {
                worktree.snapshot()?;
            }
            Ok(state)
        });
        // Whatever is wrong with the worktree, its verification says so.
        match state.ok().filter(|it| self.reported.as_ref() != Some(it)) {
            Some(state) => {
                coordinator.send(&Response::Changed(self.reported.insert(state).clone()))
            }
            None => Ok(()),
        }
    }
}

impl RemoteHome {
    pub(super) fn move_into_pod(&self, preparation: PodPreparation) -> Result<MachineInfo> {
        self.set(IS_IN_POD, &true)?;
        preparation
            .conversation
            .iter()
            .try_for_each(|it| it.write())?;
        Ok(greet(&preparation.agents))
    }

    pub(super) fn is_in_pod(&self) -> Result<bool> {
        Ok(self.get(IS_IN_POD)?.unwrap_or_default())
    }
}
