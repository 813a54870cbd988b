//! What has to be done on a machine, and can wait until it is within reach: stopping an agent, and removing
//! a post. An errand is on record before it is tried, and a detached process keeps trying.

use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use st_graph::{Change, Subject, SubjectId, View};
use st_worktree::{Checkout, Parcel};

use super::copy::fetched_ref;
use super::requests::pause;
use super::wire::{Holding, Request, VERSION, holding_ref};
use super::{Attendance, Remote};
use crate::error::{Error, Result};
use crate::lease::Lease;
use crate::project::Project;
use crate::task::Task;
use crate::trash::stamp;

const PREFIX: &str = "errand/";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// One that has not been done by then is dropped.
const LIFE: Duration = DAY.saturating_mul(30);
/// How long the detached process tries. The next command starts another.
const SHIFT: Duration = Duration::from_secs(60 * 60);

/// Part of the format on disk. The subject's state is the time from which it is due.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Errand {
    remote: Remote,
    /// Without a launch to stop, the post is removed.
    stop: Option<u32>,
    salvage: Option<Salvage>,
    made: SystemTime,
}

/// Where work goes that turns out to be only there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Salvage {
    pub checkout: Checkout,
    /// Its name in the trash.
    pub name: String,
    pub known: Option<Parcel>,
}

fn is_due(errand: &Subject) -> bool {
    errand.state <= stamp(SystemTime::now())
}

impl Errand {
    fn stop(remote: &Remote, launch: u32) -> Self {
        Self {
            stop: Some(launch),
            ..Self::remove(remote, None)
        }
    }

    pub(crate) fn remove(remote: &Remote, salvage: Option<Salvage>) -> Self {
        Self {
            remote: remote.clone(),
            stop: None,
            salvage,
            made: SystemTime::now(),
        }
    }

    fn name(&self) -> String {
        let what = if self.stop.is_some() {
            "stop"
        } else {
            "remove"
        };
        format!(
            "{PREFIX}{}/{}/{what}",
            self.remote.machine.name, self.remote.post
        )
    }

    /// Whether one of its kind for the same post is being tried.
    pub(crate) fn is_due(&self, view: &View<'_>) -> Result<bool> {
        Ok(view.find(&self.name())?.as_ref().is_some_and(is_due))
    }

    /// It replaces an earlier one of its kind for the same post.
    pub(crate) fn record(&self, change: &Change<'_>, delay: Duration) -> Result<SubjectId> {
        let name = self.name();
        if let Some(earlier) = change.find(&name)? {
            change.remove(earlier.id)?;
        }
        let key = change.create(&name, &stamp(SystemTime::now() + delay), &[])?;
        change.set_field(key, "errand", self)?;
        Ok(key)
    }
}

impl Project {
    /// Ends a remote worker's agent and gates, now or at the next contact.
    pub(crate) fn stop_afar(
        &self,
        task: &Task,
        remote: &Remote,
        line: Option<Attendance>,
    ) -> Result<()> {
        let worker = task.worker()?;
        if self.dispatch(&Errand::stop(remote, worker.life.launch))? {
            let is_window = worker.host != st_agents::Host::Headless;
            let line = match line {
                None if is_window && task.tree().is_some() => {
                    Attendance::join(self, task, false, drop)?
                }
                line => line,
            };
            line.into_iter().for_each(Attendance::finish);
        }
        Ok(())
    }

    /// Records an errand and tries it. It says whether that is done.
    pub(crate) fn dispatch(&self, errand: &Errand) -> Result<bool> {
        let key = self
            .store
            .write(|change| errand.record(change, Duration::ZERO))?;
        self.try_errand(key, errand)
    }

    /// Tries an errand that is on record, and leaves it to the background if the machine is out of reach.
    pub(crate) fn try_errand(&self, key: SubjectId, errand: &Errand) -> Result<bool> {
        let is_done =
            !self.link(&errand.remote.machine)?.was_down() && self.run_errand(key, errand)?;
        if !is_done {
            self.ensure_errands()?;
        }
        Ok(is_done)
    }

    /// Says whether it has been dealt with.
    fn run_errand(&self, key: SubjectId, errand: &Errand) -> Result<bool> {
        let is_stale = errand.made.elapsed().is_ok_and(|age| age > LIFE);
        let outcome = if is_stale {
            Ok(())
        } else {
            self.carry_out(errand)
        };
        if outcome.as_ref().is_err_and(Error::is_out_of_reach) {
            return Ok(false);
        }
        self.store.write(|change| {
            match (change.get(key)?, outcome) {
                (None, _) => {}
                (Some(_), Ok(())) => change.remove(key)?,
                (Some(_), Err(error)) => {
                    change.set_field(key, "failure", &error.to_string())?;
                    change.set_state(key, &stamp(SystemTime::now() + DAY))?;
                }
            }
            Ok(true)
        })
    }

    fn carry_out(&self, errand: &Errand) -> Result<()> {
        let (link, post) = (self.link(&errand.remote.machine)?, &errand.remote.post);
        if errand.stop.is_some() || errand.salvage.is_some() {
            link.ask::<()>(post, &Request::Stop(errand.stop.unwrap_or(u32::MAX)))?;
        }
        if let Some(Salvage {
            checkout,
            name,
            known,
        }) = &errand.salvage
        {
            let request = Request::Collect {
                known: known.clone(),
                strict: false,
            };
            let held = link.ask::<Option<Holding>>(post, &request)?;
            if let Some(held) = held.filter(|held| Some(&held.parcel) != known.as_ref()) {
                let _pin = checkout.pin()?;
                link.git(&held.repository, |via| {
                    checkout.fetch(via, &holding_ref(post), &fetched_ref(post))
                })?;
                checkout.put_in_trash(name, &held.parcel, errand.made)?;
            }
            // The repository may be gone, and a ref that stays does no harm.
            let _ = checkout.forget(&fetched_ref(post));
        }
        match errand.stop {
            Some(_) => Ok(()),
            None => link.ask(post, &Request::Remove),
        }
    }

    fn due_errands(&self) -> Result<Vec<Subject>> {
        let mut all = self.store.read(|view| Ok(view.list(PREFIX)?))?;
        all.retain(is_due);
        Ok(all)
    }

    /// What waits to be done on a machine, in words.
    pub(super) fn errands_for(&self, machine: &str) -> Result<Vec<String>> {
        self.store.read(|view| {
            let describe = |subject: Subject| {
                let failure = view.field::<String>(subject.id, "failure")?;
                Ok(match (failure, subject.name.ends_with("/stop")) {
                    (Some(why), _) => format!("one failed {why}"),
                    (None, true) => "an agent is to be stopped".to_owned(),
                    (None, false) => "a worktree is to be removed".to_owned(),
                })
            };
            view.list(&format!("{PREFIX}{machine}/"))?
                .into_iter()
                .map(describe)
                .collect()
        })
    }

    /// Whether a remote worker's agent is still to be stopped.
    pub(crate) fn owes_stop(&self, remote: &Remote) -> Result<bool> {
        self.store.read(|view| Errand::stop(remote, 0).is_due(view))
    }

    /// Starts the detached process, if there is work for one and none is at it.
    pub(crate) fn ensure_errands(&self) -> Result<()> {
        if self.caller.is_some() || self.due_errands()?.is_empty() {
            return Ok(());
        }
        let Some(lease) = Lease::try_take(&self.home.errands_lock())? else {
            return Ok(());
        };
        let mut command = self.detached(crate::MACHINE_COMMAND, VERSION);
        command
            .arg("errands")
            .stdin(lease.into_stdin())
            .stderr(Stdio::null());
        self.spawn_detached(command)
    }

    pub(super) fn run_errands(&self, lease: Lease) -> Result<()> {
        let began = Instant::now();
        while began.elapsed() < SHIFT && self.home.database().exists() {
            let (due, mut down) = (self.due_errands()?, Vec::new());
            if due.is_empty() {
                drop(lease);
                return self.ensure_errands();
            }
            for subject in due {
                let errand = self
                    .store
                    .read(|view| Ok(view.field::<Errand>(subject.id, "errand")?))?;
                if let Some(errand) = errand.filter(|it| !down.contains(&it.remote.machine.name))
                    && !self.run_errand(subject.id, &errand)?
                {
                    down.push(errand.remote.machine.name);
                }
            }
            if !down.is_empty() {
                std::thread::sleep(pause(began));
            }
        }
        Ok(())
    }
}
