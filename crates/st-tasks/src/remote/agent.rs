//! A supervisor's connection to an agent on another machine. It turns the launch's status into the events
//! of a local agent, copies its log, and connects again whenever the connection drops.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use st_agents::{Event, Exit};
use st_graph::{SubjectId, View};
use st_worktree::WorktreeState;

use super::connection::{Connection, HangUp, RemoteCall};
use super::contact::{note_contact, retry_pause};
use super::copy::WorktreeSync;
use super::executor::RemoteExecutor;
use super::notes::take_response;
use super::wire::{LaunchRequest, LaunchStatus, Ownership, Phase, Replica, Request, Response};
use crate::model::{Error, IoContext, Remote, Result, Stage, Task};
use crate::services::{RunningAgent, Services};
use crate::sys::{Topic, load_json, save_json};
use crate::{agent, store};

/// How long to wait for the last events and output of an agent that was stopped.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(5);

/// What a later supervisor needs to carry a launch on.
#[derive(Serialize, Deserialize)]
struct SavedLaunch {
    /// Where its output begins in the worker's log.
    log_start: u64,
    #[serde(rename = "order")]
    launch_request: LaunchRequest,
}

/// Dropping it leaves the agent alone.
pub(crate) struct RemoteAgent {
    services: Services,
    remote: Remote,
    shared: Arc<Shared>,
    /// Why the agent did not start, if that is known by now.
    pub refusal: Option<Error>,
    /// Closes when the thread ends.
    ended: mpsc::Receiver<Option<Error>>,
    _keep_alive: mpsc::Sender<()>,
}

#[derive(Default)]
struct Shared {
    is_out_of_time: AtomicBool,
    is_dismissed: AtomicBool,
    call: Mutex<Option<HangUp>>,
    pod_loss: Mutex<Option<Error>>,
}

impl Shared {
    fn hold(&self, call: Option<HangUp>) {
        let mut held = self.call.lock().unwrap_or_else(PoisonError::into_inner);
        *held = call.filter(|_| !self.is_dismissed.load(Ordering::SeqCst));
    }
}

impl Drop for RemoteAgent {
    fn drop(&mut self) {
        self.shared.is_dismissed.store(true, Ordering::SeqCst);
        self.shared.hold(None);
    }
}

impl RemoteAgent {
    /// Saves the request for the task's latest launch. Call it in the transaction that records that.
    pub(crate) fn save_launch(services: &Services, view: &View<'_>, task: &Task) -> Result<()> {
        let logs = services.home.logs(&task.id);
        let saved_launch = SavedLaunch {
            log_start: logs.output().metadata().map_or(0, |log| log.len()),
            launch_request: LaunchRequest {
                replica: Replica::of(view, task)?,
                reports: agent::dependency_reports(&store::reporting_to(view, task)?),
            },
        };
        save_json(
            &logs.saved_launch(task.worker()?.activity.launch),
            &saved_launch,
        )
    }

    /// Follows the task's latest launch, and with `start` starts it if need be. Returns once the
    /// first status has come, or the machine has proved to be out of reach.
    pub(crate) fn join(
        services: &Services,
        task: &Task,
        start: bool,
        on_event: impl Fn(Event) + Send + 'static,
    ) -> Result<Option<Self>> {
        let launch = task.worker()?.activity.launch;
        let saved_launch =
            load_json::<SavedLaunch>(&services.home.logs(&task.id).saved_launch(launch))?;
        let (Some(remote), Some(saved_launch)) = (task.remote(), saved_launch) else {
            return Ok(None);
        };
        let ((first, ended), (keep_alive, dismissed)) = (mpsc::channel(), mpsc::channel());
        let shared = Arc::<Shared>::default();
        let follower = Follower {
            services: services.clone(),
            key: task.key,
            remote: remote.clone(),
            launch,
            log_start: saved_launch.log_start,
            launch_request: start.then(|| Box::new(saved_launch.launch_request)),
            known: None,
            on_event: Box::new(on_event),
            first,
            shared: shared.clone(),
        };
        std::thread::spawn(move || follower.run(&dismissed));
        Ok(Some(Self {
            services: services.clone(),
            remote: remote.clone(),
            shared,
            refusal: ended.recv().ok().flatten(),
            ended,
            _keep_alive: keep_alive,
        }))
    }

    /// Takes the last events and output of an agent that has been stopped.
    pub(crate) fn finish(self) {
        let end = Instant::now() + LAST_OUTPUT_WAIT;
        while self
            .ended
            .recv_timeout(end.saturating_duration_since(Instant::now()))
            .is_ok()
        {}
    }
}

struct Follower {
    services: Services,
    key: SubjectId,
    remote: Remote,
    launch: u32,
    log_start: u64,
    launch_request: Option<Box<LaunchRequest>>,
    known: Option<LaunchStatus>,
    on_event: Box<dyn Fn(Event) + Send>,
    first: mpsc::Sender<Option<Error>>,
    shared: Arc<Shared>,
}

impl Follower {
    fn run(mut self, dismissed: &mpsc::Receiver<()>) {
        let mut since = None;
        loop {
            let began = Instant::now();
            let Err(error) = self.listen() else { return };
            if self.shared.is_dismissed.load(Ordering::SeqCst) {
                return;
            } else if error.is_pod_lost() {
                *self
                    .shared
                    .pod_loss
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner) = Some(error);
                (self.on_event)(Event::Exited(Exit::Vanished));
                return drop(self.first.send(None));
            } else if let Error::OnMachine { .. } = error {
                (self.on_event)(Event::Exited(Exit::Failed(format!("an error {error}"))));
                return drop(self.first.send(Some(error)));
            }
            // Trouble on this side, such as a full disk, is no fault of the agent's either.
            let _ = note_contact(&self.services, self.key, Some(&error));
            let _ = self.first.send(None);
            since.take_if(|_| began.elapsed() > Duration::from_secs(30));
            let wait = retry_pause(*since.get_or_insert_with(Instant::now));
            if dismissed.recv_timeout(wait) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    }

    fn listen(&mut self) -> Result<()> {
        let task = self.services.store.task(self.key)?;
        let path = self.services.home.logs(&task.id).output();
        let mut log = (File::options()
            .create(true)
            .truncate(false)
            .write(true)
            .open(&path))
        .at("open", &path)?;
        let end = log.metadata().at("read", &path)?.len().max(self.log_start);
        log.seek(SeekFrom::Start(end)).at("write", &path)?;
        let request = Request::Attend {
            launch: self.launch,
            launch_request: self.launch_request.clone(),
            ownership: self
                .services
                .store
                .read(|view| Ownership::of(view, &store::load_key(view, self.key)?))?,
            offset: end - self.log_start,
        };
        let call = Connection::to(&self.services, &self.remote)?
            .call(&self.remote.remote_home, &request)?;
        self.shared.hold(Some(call.hang_up()));
        call.answer(|call: &mut RemoteCall, response| match response {
            Response::Output(bytes) => io::copy(&mut call.reader().take(bytes), &mut log)
                .map(drop)
                .at("write", &path),
            Response::Changed(state) => self.collect(&state),
            Response::LaunchStatus(status) => self.take(*status),
            response => {
                // Wake the supervisor, which holds messages back while the machine is out of reach.
                self.services.store.notifier.notify(Topic::Task(self.key));
                take_response(
                    &self.services,
                    Some(self.key),
                    &self.remote.remote_home,
                    call,
                    response,
                )
            }
        })
    }

    /// A failure that is the worktree's is left for its verification to report.
    fn collect(&self, state: &WorktreeState) -> Result<()> {
        let task = self.services.store.task(self.key)?;
        match WorktreeSync::begin(&self.services, &task, &self.remote)? {
            Some(mut sync) if !sync.has_collected(state) => match sync.collect(false) {
                Err(error) if error.is_out_of_reach() || error.is_pod_lost() => Err(error),
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    fn take(&mut self, now: LaunchStatus) -> Result<()> {
        self.launch_request = None;
        self.services.store.update(self.key, |task, _| {
            let counts = matches!(task.stage(), Stage::Working | Stage::Verifying);
            let activity = &mut task.worker_mut()?.activity;
            if activity.launch == self.launch {
                let more = now
                    .worked
                    .saturating_sub(std::mem::replace(&mut activity.launch_worked, now.worked));
                task.attempt.worked += if counts { more } else { Duration::ZERO };
            }
            Ok(())
        })?;
        self.shared
            .is_out_of_time
            .store(now.is_out_of_time, Ordering::SeqCst);
        events(self.known.as_ref(), &now)
            .into_iter()
            .for_each(&self.on_event);
        let _ = self.first.send(match &now.phase {
            Phase::NotStarted(why) => {
                Some(Connection::to(&self.services, &self.remote)?.failed(why))
            }
            _ => None,
        });
        self.known = Some(now);
        Ok(())
    }
}

/// What has happened between two statuses.
fn events(before: Option<&LaunchStatus>, now: &LaunchStatus) -> Vec<Event> {
    let blank = LaunchStatus {
        turns: now.turns,
        ..LaunchStatus::default()
    };
    let before = before.unwrap_or(&blank);
    let has_worked = now.turns != before.turns;
    let phase = match now.phase.clone() {
        Phase::Starting | Phase::Working => Event::Working,
        Phase::Idle => Event::Idle,
        Phase::NeedsPerson(why) => Event::NeedsPerson(why),
        Phase::NotStarted(why) => Event::Exited(Exit::Failed(format!("no start: {why}"))),
        Phase::Exited(exit) => Event::Exited(exit),
    };
    let all = [
        now.session
            .clone()
            .filter(|_| now.session != before.session)
            .map(Event::Session),
        now.model
            .clone()
            .filter(|_| now.model != before.model)
            .map(Event::Model),
        now.cost
            .filter(|_| now.cost != before.cost)
            .map(Event::Cost),
        (now.tokens != before.tokens).then_some(Event::Usage(now.tokens)),
        (has_worked && phase != Event::Working).then_some(Event::Working),
        now.said
            .clone()
            .filter(|_| has_worked || now.said != before.said)
            .map(Event::Said),
    ];
    let has_recovered =
        before.retrying.is_some() && now.retrying.is_none() && phase == Event::Working;
    let phase = (has_worked || has_recovered || now.phase != before.phase).then_some(phase);
    let remarks = [
        now.retrying
            .clone()
            .filter(|_| now.retrying != before.retrying)
            .map(Event::Retrying),
        (now.is_in_background && (has_worked || !before.is_in_background))
            .then_some(Event::InBackground),
        now.interruption
            .clone()
            .filter(|_| has_worked || now.interruption != before.interruption)
            .map(Event::Interrupted),
    ];
    let denied = now
        .denied
        .iter()
        .skip(before.denied.len())
        .cloned()
        .map(Event::Denied);
    // Remarks follow the beginning of a turn, and come before its end.
    let (begins, ends) = if phase == Some(Event::Working) {
        (phase, None)
    } else {
        (None, phase)
    };
    all.into_iter()
        .chain([begins])
        .chain(remarks)
        .flatten()
        .chain(denied)
        .chain(ends)
        .collect()
}

impl RunningAgent for RemoteAgent {
    fn keeps_own_time(&self) -> bool {
        true
    }

    fn is_out_of_time(&self) -> bool {
        self.shared.is_out_of_time.load(Ordering::SeqCst)
    }

    fn take_pod_loss(&self) -> Option<Error> {
        self.shared
            .pod_loss
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
    }

    fn send(&self, task: &Task, texts: &[String], queued: bool) -> Result<bool> {
        let executor = RemoteExecutor {
            services: &self.services,
            task,
            remote: &self.remote,
        };
        match executor.send(texts, queued) {
            Err(error) if error.is_out_of_reach() => Err(error),
            taken => Ok(taken.unwrap_or(false)),
        }
    }

    fn stop(self: Box<Self>, task: &Task) -> Result<()> {
        let (services, remote) = (self.services.clone(), self.remote.clone());
        RemoteExecutor {
            services: &services,
            task,
            remote: &remote,
        }
        .stop(Some(*self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    fn status(phase: Phase, turns: u32, said: &str) -> LaunchStatus {
        LaunchStatus {
            phase,
            turns,
            said: Some(said.to_owned()),
            session: Some("s".to_owned()),
            ..LaunchStatus::default()
        }
    }

    #[test]
    fn a_status_gives_its_events_once_with_the_exit_last() {
        let now = status(Phase::Exited(Exit::Success), 1, "done");
        let expected = [
            Event::Session("s".into()),
            Event::Said("done".into()),
            Event::Exited(Exit::Success),
        ];
        assert_eq!(events(None, &now), expected);
        assert_eq!(events(Some(&now), &now), []);
    }

    #[test]
    fn a_whole_turn_during_an_outage_is_not_missed() {
        let (before, now) = (status(Phase::Idle, 1, "ok"), status(Phase::Idle, 2, "ok"));
        assert_eq!(
            events(Some(&before), &now),
            [Event::Working, Event::Said("ok".into()), Event::Idle]
        );
    }
}
