//! What has to be done on a machine, and can wait until it is within reach: stopping an agent, and removing
//! a remote home. A request is on record before it is tried, and a detached process keeps trying.

use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use st_graph::{Change, Subject, SubjectId, View};
use st_worktree::{Checkout, WorktreeState};

use super::connection::Connection;
use super::contact::retry_pause;
use super::transfer::fetched_ref;
use super::wire::{CollectedWork, PROTOCOL, Request};
use crate::model::{Error, Remote, Result, timestamp};
use crate::services::{MACHINE_COMMAND, Removal, Services};
use crate::store::Store;
use crate::sys::FileLock;

const PREFIX: &str = "errand/";

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A request that is older than this is dropped.
const GIVE_UP_AFTER: Duration = DAY.saturating_mul(30);

/// A temporary home that a crash left is removed after this long.
const ABANDONED: Duration = DAY.saturating_mul(2);

/// How long the detached process tries. The next command starts another.
const RETRY_FOR: Duration = Duration::from_secs(60 * 60);

/// Part of the format on disk. The subject's state is the time from which it is due.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PendingRequest {
    remote: Remote,
    /// The launch to stop. `None` removes the remote home.
    stop: Option<u32>,
    salvage: Option<Salvage>,
    made: SystemTime,
}

impl PendingRequest {
    pub(super) fn stop(remote: &Remote, launch: u32) -> Self {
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

    /// Records this and tries it. It says whether that is done.
    pub(super) fn send(&self, services: &Services) -> Result<bool> {
        let key = services
            .store
            .write(|change| self.record_after(change, Duration::ZERO))?;
        try_request(services, key, self)
    }

    fn name(&self) -> String {
        let what = if self.stop.is_some() {
            "stop"
        } else {
            "remove"
        };
        format!(
            "{PREFIX}{}/{}/{what}",
            self.remote.machine.name, self.remote.remote_home
        )
    }

    /// Whether a request of this kind for the same remote home is on record and due.
    pub(crate) fn is_due(&self, view: &View<'_>) -> Result<bool> {
        Ok(view.find(&self.name())?.as_ref().is_some_and(is_due))
    }

    /// For a removal that its process means to make itself, in case that is killed.
    pub(super) fn record_for_later(&self, change: &Change<'_>) -> Result<()> {
        self.record_after(change, ABANDONED).map(drop)
    }

    /// Records this as due after `delay`, replacing one of its kind for the same remote home.
    pub(crate) fn record_after(&self, change: &Change<'_>, delay: Duration) -> Result<SubjectId> {
        let name = self.name();
        if let Some(earlier) = change.find(&name)? {
            change.remove(earlier.id)?;
        }
        let key = change.create(&name, &timestamp(SystemTime::now() + delay), &[])?;
        change.set_field(key, "errand", self)?;
        Ok(key)
    }
}

/// Where to save work that exists only on the other machine, before its home is removed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Salvage {
    pub checkout: Checkout,
    /// Its name in the trash.
    pub name: String,
    pub known: Option<WorktreeState>,
}

fn is_due(pending: &Subject) -> bool {
    pending.state <= timestamp(SystemTime::now())
}

/// Tries a request that is on record, and leaves it to the background if the machine is out of
/// reach.
fn try_request(services: &Services, key: SubjectId, pending: &PendingRequest) -> Result<bool> {
    let is_done = !Connection::to(services, &pending.remote)?.was_down()
        && run_request(services, key, pending)?;
    if !is_done {
        ensure_retries(services)?;
    }
    Ok(is_done)
}

/// Returns `false` if the machine is out of reach. Any other failure is recorded, and the request
/// is put off for a day.
fn run_request(services: &Services, key: SubjectId, pending: &PendingRequest) -> Result<bool> {
    let is_stale = pending.made.elapsed().is_ok_and(|age| age > GIVE_UP_AFTER);
    let outcome = if is_stale {
        Ok(())
    } else {
        carry_out(services, pending)
    };
    if outcome.as_ref().is_err_and(Error::is_out_of_reach) {
        return Ok(false);
    }
    let _ = std::fs::remove_file(services.home.pod_lock(&pending.remote.remote_home));
    services.store.write(|change| {
        match (change.get(key)?, outcome) {
            (None, _) => {}
            (Some(_), Ok(())) => change.remove(key)?,
            (Some(_), Err(error)) => {
                change.set_field(key, "failure", &error.to_string())?;
                change.set_state(key, &timestamp(SystemTime::now() + DAY))?;
            }
        }
        Ok(true)
    })
}

fn carry_out(services: &Services, pending: &PendingRequest) -> Result<()> {
    let connection = Connection::to(services, &pending.remote)?;
    match ask_machine(&connection, pending) {
        Err(error) if !error.is_about_a_pod() => return Err(error),
        _ if pending.stop.is_some() => return Ok(()),
        _ => {}
    }
    if let Some(salvage) = &pending.salvage {
        // The repository may be gone, and a ref that stays does no harm.
        let _ = salvage
            .checkout
            .forget(&fetched_ref(&pending.remote.remote_home));
    }
    connection.transport.remove()
}

fn ask_machine(connection: &Connection, pending: &PendingRequest) -> Result<()> {
    let remote_home = &pending.remote.remote_home;
    if pending.stop.is_some() || pending.salvage.is_some() {
        connection.ask::<()>(
            remote_home,
            &Request::Stop(pending.stop.unwrap_or(u32::MAX)),
        )?;
    }
    if let Some(Salvage {
        checkout,
        name,
        known,
    }) = &pending.salvage
    {
        let request = Request::Collect {
            known: known.clone(),
            strict: false,
            with_hidden: true,
        };
        let collected = connection.ask::<Option<CollectedWork>>(remote_home, &request)?;
        if let Some(collected) =
            collected.filter(|collected| Some(&collected.state) != known.as_ref())
        {
            let _pin = checkout.pin()?;
            connection.fetch(remote_home, checkout, &collected)?;
            checkout.put_in_trash(name, &collected.state, pending.made)?;
        }
    }
    match pending.stop {
        Some(_) => Ok(()),
        None => connection.ask(remote_home, &Request::Remove),
    }
}

fn due_requests(services: &Services) -> Result<Vec<Subject>> {
    let mut all = services.store.read(|view| Ok(view.list(PREFIX)?))?;
    // A pod for gates is not left running for days once their process is gone.
    let is_abandoned = |pending: &Subject| {
        let lock = services
            .home
            .pod_lock(pending.name.rsplit('/').nth(1).unwrap_or_default());
        FileLock::try_take_existing(&lock).is_some()
    };
    all.retain(|it| is_due(it) || is_abandoned(it));
    Ok(all)
}

/// What waits to be done on a machine, in words.
pub(super) fn pending_on(store: &Store, machine: &str) -> Result<Vec<String>> {
    store.read(|view| {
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

/// Starts the detached process, if there is work for one and none is running.
pub(crate) fn ensure_retries(services: &Services) -> Result<()> {
    if services.is_in_worker() || due_requests(services)?.is_empty() {
        return Ok(());
    }
    let Some(lock) = FileLock::try_take(&services.home.pending_requests_lock())? else {
        return Ok(());
    };
    let mut command = services.detached(MACHINE_COMMAND, PROTOCOL);
    command
        .arg("errands")
        .stdin(lock.into_stdin())
        .stderr(Stdio::null());
    services.spawn_detached(command)
}

pub(super) fn retry_requests(services: &Services, lock: FileLock) -> Result<()> {
    let began = Instant::now();
    while began.elapsed() < RETRY_FOR && services.home.database().exists() {
        let (due, mut down) = (due_requests(services)?, Vec::new());
        if due.is_empty() {
            drop(lock);
            return ensure_retries(services);
        }
        for subject in due {
            let pending = services
                .store
                .read(|view| Ok(view.field::<PendingRequest>(subject.id, "errand")?))?;
            if let Some(pending) = pending.filter(|it| !down.contains(&it.remote.machine.name))
                && !run_request(services, subject.id, &pending)?
            {
                down.push(pending.remote.machine.name);
            }
        }
        if !down.is_empty() {
            std::thread::sleep(retry_pause(began));
        }
    }
    Ok(())
}

impl Removal for PendingRequest {
    fn record(&mut self, change: &Change<'_>) -> Result<SubjectId> {
        self.made = SystemTime::now();
        self.record_after(change, Duration::ZERO)
    }

    fn try_now(&self, services: &Services, recorded: SubjectId) -> Result<()> {
        try_request(services, recorded, self).map(drop)
    }
}
