//! The life of a worker's pod, seen from here: it is made when there is something to run, and given up when
//! there is not or when it dies. The worker's copy is what lasts, so a new pod needs nothing from the old one.

use st_agents::Host;
use st_graph::SubjectId;

use super::connection::Connection;
use super::conversation::Conversation;
use super::executor::RemoteExecutor;
use super::kubernetes::has_job;
use super::pending::PendingRequest;
use super::transfer::coordinator_name;
use super::transport::Purpose;
use super::wire::{MachineInfo, PodPreparation, Request};
use crate::model::{Error, Machine, Remote, Result, Task, TreeState};
use crate::services::{Executor, RecordLoss, Services};
use crate::store::news;
use crate::sys::{FileLock, load_json, save_json};

/// Returns once commands can be run where `remote` lies. Meanwhile the task at `key` shows what it waits for.
pub(super) async fn provide(
    services: &Services,
    key: Option<SubjectId>,
    label: &str,
    remote: &Remote,
) -> Result<()> {
    if !remote.machine.has_pods() {
        return Ok(());
    }
    let key = key.filter(|_| services.is_supervisor());
    let show = |why: Option<&str>| {
        let Some(key) = key else {
            why.iter()
                .for_each(|why| services.show_progress(&format!("waiting for a pod: {why}")));
            return Ok(());
        };
        services.store.update(key, |task, change| {
            let why = why.filter(|_| task.state().is_active());
            let pending = &mut task.worker_mut()?.activity.pending_pod;
            match (std::mem::replace(pending, why.map(String::from)), why) {
                (None, Some(why)) => news::add(change, task, format!("waits for its pod: {why}")),
                _ => Ok(()),
            }
        })
    };
    let purpose = Purpose {
        coordinator: &coordinator_name(&services.store)?,
        task: label,
        on_wait: &|why| show(Some(why)),
    };
    let connection = Connection::to(services, remote)?;
    let started = connection
        .transport
        .start(&purpose)
        .await
        .inspect_err(|it| connection.note(it));
    // This supervisor or an earlier one may have waited.
    let is_shown = |key| {
        services
            .store
            .task(key)
            .is_ok_and(|it| it.activity().is_some_and(|it| it.pending_pod.is_some()))
    };
    if key.is_some_and(is_shown) {
        show(None)?;
    }
    started
}

pub(super) fn preparation_for(services: &Services, task: &Task) -> Result<PodPreparation> {
    let worker = task.worker()?;
    let saved = load_json::<Conversation>(&services.home.logs(&task.id).conversation())?;
    Ok(PodPreparation {
        agents: Vec::from_iter(worker.agent.iter().map(|it| it.agent.clone())),
        conversation: saved.filter(|it| worker.activity.session.as_ref() == Some(&it.session)),
        ..PodPreparation::default()
    })
}

/// Refuses a new pod whose image lacks what the worker needs, and does without a window if it has to.
pub(super) fn require_fit(
    services: &Services,
    task: &Task,
    connection: &Connection,
    info: &MachineInfo,
) -> Result<()> {
    let (machine, worker) = (&connection.machine.name, task.worker()?);
    let agent = worker.agent.as_ref().map(|it| it.agent.name());
    let lack = match (&info.git, agent) {
        (Err(why), _) => format!("the git in its image is {why}"),
        (_, Some(agent)) if !info.agents.contains(agent) => {
            format!("its image has no {agent} on the PATH")
        }
        _ if info.has_tmux || worker.host == Host::Headless => return Ok(()),
        _ => {
            return services.store.update(task.key, |task, change| {
                task.worker_mut()?.host = Host::Headless;
                news::add(
                    change,
                    task,
                    format!("{machine} has no tmux, so it runs headless"),
                )
            });
        }
    };
    connection.ask::<()>(
        task.remote().map_or("none", |it| &it.remote_home),
        &Request::Remove,
    )?;
    connection.transport.remove()?;
    Err(Error::PodRefused {
        machine: machine.clone(),
        why: lack,
    })
}

impl RemoteExecutor<'_> {
    pub(super) fn has_job(&self) -> bool {
        let tree = self.task.worker.as_ref().and_then(|it| it.tree.as_ref());
        self.remote.machine.has_pods()
            && tree.is_some_and(|it| it.presence != TreeState::Cleaned)
            && has_job(&self.services.home, self.remote.pod())
    }

    /// Without `record`, the pod stays for as long as it has work that the copy lacks.
    pub(super) fn give_up_pod(&self, record: Option<&RecordLoss<'_>>) -> Result<()> {
        let (services, task) = (self.services, self.task);
        // A worker that goes on could make nothing of half a rebase, so that is left for the trash.
        let taken = self.take_everything(record.is_some());
        let Some((is_complete, kept)) = self.sync()?.map(|it| (it.is_complete(), it.kept_work()))
        else {
            return Ok(());
        };
        let remark = match &taken {
            Err(error) if record.is_none() && !is_complete => {
                if !error.is_pod_lost() {
                    return services
                        .store
                        .add_news(task, format!("its pod stays until it is cleaned: {error}"));
                }
                Some(format!(
                    "{error}, so its files are as they were last collected"
                ))
            }
            _ => None,
        };
        let mut removal = self.plan_removal()?;
        let recorded = services.store.update(task.key, |task, change| {
            let worker = task.worker_mut()?;
            worker.remote = Some(Remote::new(self.remote.machine.clone()));
            (worker.activity.is_exit_used, worker.activity.unreachable) = (true, None);
            if !matches!(taken, Ok(true)) {
                worker.activity.session = None;
            }
            remark.map_or(Ok(()), |line| news::add(change, task, line))?;
            record.map_or(Ok(()), |record| record(task, change, kept))?;
            removal.as_mut().map(|it| it.record(change)).transpose()
        })?;
        st_worktree::fail_point("a pod has been given up");
        recorded.zip(removal).map_or(Ok(()), |(recorded, removal)| {
            removal.try_now(services, recorded)
        })
    }

    /// Ends what runs in the pod and collects its work. It says whether the agent can go on with its conversation.
    fn take_everything(&self, strict: bool) -> Result<bool> {
        let (file, worker) = (
            self.services.home.logs(&self.task.id).conversation(),
            self.task.worker()?,
        );
        if self.remote.lacks_pod() {
            return Ok(file.exists());
        }
        self.request::<()>(&Request::Stop(u32::MAX))?;
        self.sync()?
            .map(|mut sync| sync.collect(strict))
            .transpose()?;
        // The agent may have named its session as it was stopped.
        let session = self
            .services
            .store
            .task(self.task.key)?
            .worker()?
            .activity
            .session
            .clone();
        let Some((setup, session)) = worker.agent.as_ref().zip(session) else {
            return Ok(false);
        };
        match self
            .request::<Option<Conversation>>(&Request::Conversation(setup.agent.clone(), session))?
        {
            Some(conversation) => save_json(&file, &conversation).map(|()| true),
            None => Ok(false),
        }
    }
}

/// A pod that belongs to no worker. It is deleted when the last of those with its name is dropped, or else by
/// the first command after their process has ended.
pub(super) struct TemporaryPod<'a> {
    services: &'a Services,
    pub remote: Remote,
    share: Option<FileLock>,
}

impl<'a> TemporaryPod<'a> {
    /// It is not started yet.
    pub(super) fn plan(services: &'a Services, machine: Machine, name: String) -> Result<Self> {
        let share = Some(FileLock::share(&services.home.pod_lock(&name))?);
        let remote = Remote {
            remote_home: name,
            ..Remote::new(machine)
        };
        services
            .store
            .write(|change| PendingRequest::remove(&remote, None).record_for_later(change))?;
        Ok(Self {
            services,
            remote,
            share,
        })
    }
}

impl Drop for TemporaryPod<'_> {
    fn drop(&mut self) {
        let lock = self.services.home.pod_lock(&self.remote.remote_home);
        self.share = None;
        if let Some(_last) = FileLock::try_take_existing(&lock) {
            // If this fails, it is on record, and is tried again.
            let _ = PendingRequest::remove(&self.remote, None).send(self.services);
        }
    }
}
