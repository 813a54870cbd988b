//! The detached process that stays with an agent, so that it carries on without a connection. This
//! *monitor* records the launch's status and its time, and holds a lock for as long as it lives.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use st_agents::{Event, Exit, Running};

use super::RemoteHome;
use crate::agent;
use crate::model::{Error, Result};
use crate::remote::wire::{LaunchRequest, LaunchStatus, Phase};
use crate::sys::{FileLock, load_json, save_json};

impl LaunchStatus {
    fn take(&mut self, event: Event, since: &mut Option<Instant>) {
        let phase = match event {
            Event::Session(session) => return self.session = Some(session),
            Event::Usage(tokens) => return self.tokens = tokens,
            Event::Said(text) => return self.said = Some(text),
            Event::Model(model) => return self.model = Some(model),
            Event::Cost(cost) => return self.cost = Some(cost),
            Event::Denied(call) => return self.denied.push(call),
            Event::Retrying(error) => return self.retrying = Some(error),
            Event::InBackground => return self.is_in_background = true,
            Event::Interrupted(met) => return self.interruption = Some(met),
            Event::Working => {
                (self.retrying, self.is_in_background, self.interruption) = (None, false, None);
                Phase::Working
            }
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

impl RemoteHome {
    pub(super) fn latest(&self) -> Result<Option<u32>> {
        Ok(self.get("launch")?.flatten())
    }

    pub(super) fn is_busy(&self) -> Result<bool> {
        let status = self
            .latest()?
            .map(|launch| self.status(launch))
            .transpose()?;
        Ok(status.is_some_and(|status| !status.phase.is_over()))
    }

    pub(super) fn monitor_lock(&self, launch: u32) -> std::path::PathBuf {
        self.home().lock_named(format!("keeper-{launch}"))
    }

    /// A launch's status. If its monitor is gone, as after a reboot, the agent counts as vanished.
    pub(super) fn status(&self, launch: u32) -> Result<LaunchStatus> {
        let is_monitored = FileLock::is_held(&self.monitor_lock(launch))?;
        let mut status = self
            .get::<LaunchStatus>(&status_field(launch))?
            .unwrap_or_default();
        if !is_monitored && !status.phase.is_over() {
            status.phase = Phase::Exited(Exit::Vanished);
        }
        Ok(status)
    }

    /// Starts a monitor for the request, unless this launch has been started or stopped.
    pub(super) fn launch(&self, launch: u32, launch_request: &LaunchRequest) -> Result<()> {
        let _lock = self.lock_launches()?;
        if self.latest()?.max(self.get("stopped")?) >= Some(launch) {
            return Ok(());
        }
        self.end_launch()?;
        self.end_job()?;
        save_json(&self.home().launch_request(), launch_request)?;
        let lock = FileLock::take(&self.monitor_lock(launch))?;
        let (replica, activity) = (&launch_request.replica, &launch_request.replica.activity);
        let limit = replica
            .spec
            .timeout
            .map(|it| it.saturating_sub(replica.attempt.worked));
        self.services.store.write(|change| {
            change.set_field(self.key, "limit", &limit)?;
            change.set_field(self.key, "handed", &activity.messages_taken)?;
            Ok(change.set_field(self.key, "launch", &launch)?)
        })?;
        self.detach(&["keep", &launch.to_string()], lock)
    }

    pub(super) fn monitor(&self, launch: u32) -> Result<()> {
        let (mut status, mut since) = (LaunchStatus::default(), None);
        let (sender, events) = mpsc::channel();
        let mut running = match self.start_agent(launch, sender) {
            Ok(running) => Some(running),
            Err(error) => {
                status.phase = Phase::NotStarted(error.to_string());
                None
            }
        };
        status.pane = running.as_ref().and_then(Running::pane).cloned();
        if running.is_some() {
            status.take(Event::Working, &mut since);
        }
        while !status.phase.is_over() {
            self.set(&status_field(launch), &status)?;
            let limit = self
                .get::<Option<Duration>>("limit")?
                .flatten()
                .filter(|_| running.is_some());
            let left = limit
                .zip(since)
                .map(|(limit, since)| limit.saturating_sub(status.worked + since.elapsed()));
            status.is_out_of_time |= left == Some(Duration::ZERO);
            if status.is_out_of_time || self.get("stopped")? >= Some(launch) {
                running.take().into_iter().for_each(Running::stop);
            }
            match events.recv_timeout(left.filter(|_| running.is_some()).unwrap_or(Duration::MAX)) {
                Ok(event) => status.take(event, &mut since),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    status.take(Event::Exited(Exit::Vanished), &mut since)
                }
            }
        }
        self.set(&status_field(launch), &status)
    }

    fn start_agent(&self, launch: u32, sender: mpsc::Sender<Event>) -> Result<Running> {
        let launch_request: LaunchRequest =
            load_json(&self.home().launch_request())?.ok_or(Error::NoPost)?;
        let task = self.install(launch_request.replica)?;
        let mut start = agent::prepare_launch(&self.services, &task, launch_request.reports)?;
        start.log = self.home().launch_log(launch);
        let (host, title) = (&task.worker()?.host, task.id.name().as_str());
        Ok(start.start(host, title, move |event| drop(sender.send(event)))?)
    }

    fn launch_folder(&self, launch: u32) -> Result<Option<std::path::PathBuf>> {
        let task = self.services.store.read(|view| self.replica(view))?;
        Ok(task.map(|task| self.home().logs(&task.id).launch(launch)))
    }

    /// Ends the latest launch, and waits for its monitor to exit.
    fn end_launch(&self) -> Result<()> {
        let Some(launch) = self.latest()? else {
            return Ok(());
        };
        self.set("stopped", &self.get("stopped")?.max(Some(launch)))?;
        if let Some(dir) = self.launch_folder(launch)? {
            st_agents::end_launch(&dir)?;
        }
        FileLock::take(&self.monitor_lock(launch)).map(drop)
    }

    pub(super) fn stop(&self, up_to: u32) -> Result<()> {
        let _lock = self.lock_launches()?;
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
        let _lock = self.lock_launches()?;
        let (messages_taken, status) = (
            self.get::<u32>("handed")?.unwrap_or_default(),
            self.status(launch)?,
        );
        let skipped = first.map_or(0, |first| messages_taken.saturating_sub(first) as usize);
        let (Some(new @ [_, ..]), Some(dir)) = (texts.get(skipped..), self.launch_folder(launch)?)
        else {
            return Ok(skipped > 0);
        };
        let Some(running) = Running::rejoin(&dir, drop)?.filter(|_| !status.phase.is_over()) else {
            return Ok(false);
        };
        if let Some(left) = time_left {
            self.set("limit", &(status.worked + left))?;
        }
        // Count the messages before sending them, since the agent may act on them at once.
        self.set(
            "handed",
            &first.map_or(messages_taken, |first| first + texts.len() as u32),
        )?;
        let is_taken = running.send(&new.join("\n\n")).is_ok();
        if !is_taken {
            self.set("handed", &messages_taken)?;
        }
        Ok(is_taken)
    }

    pub(super) fn screen(&self, launch: u32) -> Result<Option<String>> {
        Ok(self
            .status(launch)?
            .pane
            .and_then(|pane| pane.capture().ok()))
    }

    pub(super) fn attach(&self, launch: u32) -> Result<()> {
        Ok(self.status(launch)?.pane.ok_or(Error::NoPost)?.attach()?)
    }
}

fn status_field(launch: u32) -> String {
    format!("standing/{launch}")
}
