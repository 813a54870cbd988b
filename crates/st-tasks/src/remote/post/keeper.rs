//! The detached process that stays with an agent, so that it carries on without a connection. It keeps
//! the launch's standing and its time, and holds a lock for as long as it lives.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use st_agents::{Event, Exit, Running};

use super::Post;
use crate::error::{Error, Result};
use crate::home::{load_json, save_json};
use crate::lease::Lease;
use crate::remote::wire::{Order, Phase, Standing};

fn standing_field(launch: u32) -> String {
    format!("standing/{launch}")
}

impl Standing {
    fn take(&mut self, event: Event, since: &mut Option<Instant>) {
        let phase = match event {
            Event::Session(session) => return self.session = Some(session),
            Event::Usage(tokens) => return self.tokens = tokens,
            Event::Said(text) => return self.said = Some(text),
            Event::Working => Phase::Working,
            Event::Idle => Phase::Idle,
            Event::NeedsPerson(why) => Phase::NeedsPerson(why),
            Event::Exited(exit) => Phase::Exited(exit),
            _ => return,
        };
        if phase == Phase::Working {
            self.turns += u32::from(self.phase != Phase::Working);
            since.get_or_insert_with(Instant::now);
        } else {
            self.worked += since.take().map(|it| it.elapsed()).unwrap_or_default();
        }
        self.phase = phase;
    }
}

impl Post {
    pub(super) fn latest(&self) -> Result<Option<u32>> {
        Ok(self.get("launch")?.flatten())
    }

    pub(super) fn is_busy(&self) -> Result<bool> {
        let standing = self
            .latest()?
            .map(|launch| self.standing(launch))
            .transpose()?;
        Ok(standing.is_some_and(|standing| !standing.phase.is_over()))
    }

    pub(super) fn keeper_lock(&self, launch: u32) -> std::path::PathBuf {
        self.home().lock_named(format!("keeper-{launch}"))
    }

    /// How a launch stands. Without its keeper, as after a reboot, the agent counts as vanished.
    pub(super) fn standing(&self, launch: u32) -> Result<Standing> {
        let is_kept = Lease::is_held(&self.keeper_lock(launch))?;
        let mut standing = self
            .get::<Standing>(&standing_field(launch))?
            .unwrap_or_default();
        if !is_kept && !standing.phase.is_over() {
            standing.phase = Phase::Exited(Exit::Vanished);
        }
        Ok(standing)
    }

    /// Starts a keeper for the order, unless this launch has been started or stopped.
    pub(super) fn launch(&self, launch: u32, order: &Order) -> Result<()> {
        let _turn = Lease::take(&self.home().lock_named("launch"))?;
        if self.latest()?.max(self.get("stopped")?) >= Some(launch) {
            return Ok(());
        }
        self.end_launch()?;
        self.end_job()?;
        save_json(&self.home().order(), order)?;
        let lease = Lease::take(&self.keeper_lock(launch))?;
        let (replica, life) = (&order.replica, &order.replica.life);
        let limit = replica
            .spec
            .timeout
            .map(|it| it.saturating_sub(replica.attempt.worked));
        self.project.store.write(|change| {
            change.set_field(self.key, "limit", &limit)?;
            change.set_field(self.key, "handed", &life.handed)?;
            Ok(change.set_field(self.key, "launch", &launch)?)
        })?;
        self.detach(&["keep", &launch.to_string()], lease)
    }

    pub(super) fn keep(&self, launch: u32) -> Result<()> {
        let (mut standing, mut since) = (Standing::default(), None);
        let (sender, events) = mpsc::channel();
        let mut running = match self.start_agent(launch, sender) {
            Ok(running) => Some(running),
            Err(error) => {
                standing.phase = Phase::NotStarted(error.to_string());
                None
            }
        };
        standing.pane = running.as_ref().and_then(Running::pane).cloned();
        if running.is_some() {
            standing.take(Event::Working, &mut since);
        }
        while !standing.phase.is_over() {
            self.set(&standing_field(launch), &standing)?;
            let limit = self
                .get::<Option<Duration>>("limit")?
                .flatten()
                .filter(|_| running.is_some());
            let left = limit
                .zip(since)
                .map(|(limit, since)| limit.saturating_sub(standing.worked + since.elapsed()));
            standing.is_out_of_time |= left == Some(Duration::ZERO);
            if standing.is_out_of_time || self.get("stopped")? >= Some(launch) {
                running.take().into_iter().for_each(Running::stop);
            }
            match events.recv_timeout(left.filter(|_| running.is_some()).unwrap_or(Duration::MAX)) {
                Ok(event) => standing.take(event, &mut since),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    standing.take(Event::Exited(Exit::Vanished), &mut since)
                }
            }
        }
        self.set(&standing_field(launch), &standing)
    }

    fn start_agent(&self, launch: u32, sender: mpsc::Sender<Event>) -> Result<Running> {
        let order: Order = load_json(&self.home().order())?.ok_or(Error::NoPost)?;
        let task = self.install(order.replica)?;
        let mut outfit = self.project.outfit(&task, order.reports)?;
        outfit.log = self.home().launch_log(launch);
        let (host, title) = (&task.worker()?.host, task.id.name().as_str());
        Ok(outfit.start(host, title, move |event| drop(sender.send(event)))?)
    }

    fn launch_folder(&self, launch: u32) -> Result<Option<std::path::PathBuf>> {
        let task = self.project.store.read(|view| self.replica(view))?;
        Ok(task.map(|task| self.home().logs(&task.id).launch(launch)))
    }

    /// Ends the latest launch, and waits for its keeper.
    fn end_launch(&self) -> Result<()> {
        let Some(launch) = self.latest()? else {
            return Ok(());
        };
        self.set("stopped", &self.get("stopped")?.max(Some(launch)))?;
        if let Some(dir) = self.launch_folder(launch)? {
            st_agents::end_launch(&dir)?;
        }
        Lease::take(&self.keeper_lock(launch)).map(drop)
    }

    pub(super) fn stop(&self, up_to: u32) -> Result<()> {
        let _turn = Lease::take(&self.home().lock_named("launch"))?;
        if self.latest()? > Some(up_to) {
            return Ok(());
        }
        self.set("stopped", &up_to)?;
        self.end_launch()?;
        self.end_job()
    }

    pub(super) fn send(
        &self,
        launch: u32,
        first: Option<u32>,
        texts: &[String],
        time_left: Option<Duration>,
    ) -> Result<bool> {
        let _turn = Lease::take(&self.home().lock_named("launch"))?;
        let (handed, standing) = (
            self.get::<u32>("handed")?.unwrap_or_default(),
            self.standing(launch)?,
        );
        let skipped = first.map_or(0, |first| handed.saturating_sub(first) as usize);
        let (Some(new @ [_, ..]), Some(dir)) = (texts.get(skipped..), self.launch_folder(launch)?)
        else {
            return Ok(skipped > 0);
        };
        let Some(running) = Running::rejoin(&dir, drop)?.filter(|_| !standing.phase.is_over())
        else {
            return Ok(false);
        };
        if let Some(left) = time_left {
            self.set("limit", &(standing.worked + left))?;
        }
        // First, since the agent may act on them at once.
        self.set(
            "handed",
            &first.map_or(handed, |first| first + texts.len() as u32),
        )?;
        let is_taken = running.send(&new.join("\n\n")).is_ok();
        if !is_taken {
            self.set("handed", &handed)?;
        }
        Ok(is_taken)
    }

    pub(super) fn screen(&self, launch: u32) -> Result<Option<String>> {
        Ok(self
            .standing(launch)?
            .pane
            .and_then(|pane| pane.capture().ok()))
    }

    pub(super) fn attach(&self, launch: u32) -> Result<()> {
        Ok(self.standing(launch)?.pane.ok_or(Error::NoPost)?.attach()?)
    }
}
