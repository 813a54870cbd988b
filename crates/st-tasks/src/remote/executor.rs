//! The executor for a worker on another machine.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use st_agents::Host;
use st_gates::async_trait;
use st_graph::View;

use super::agent::RemoteAgent;
use super::connection::Connection;
use super::contact::retry_until_reached;
use super::copy::WorktreeSync;
use super::gates::run_remote_setup;
use super::pending::PendingRequest;
use super::pods;
use super::wire::{Ownership, Replica, Request};
use crate::model::{Error, Remote, Resolving, Result, Stage, Task, TreeState, headline, quoted};
use crate::services::{
    Answer, Executor, OnEvent, Question, RecordLoss, Rejoined, Removal, RunningAgent, Services,
};
use crate::{agent, control, ownership, store, verify};

/// Fails with the paths that are still in conflict. A commit that is refused leaves the merge open, which the
/// verification then reports.
const FINISH_MERGE: &str = "git rev-parse --quiet --verify MERGE_HEAD >/dev/null || exit 0
git diff --name-only --diff-filter=U | grep . && exit 1
git commit --quiet --no-edit --cleanup=strip || true";

pub(super) struct RemoteExecutor<'a> {
    pub services: &'a Services,
    pub task: &'a Task,
    pub remote: &'a Remote,
}

impl<'a> RemoteExecutor<'a> {
    fn connection(&self) -> Result<Connection> {
        Connection::to(self.services, self.remote)
    }

    pub(super) fn request<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.connection()?.ask(&self.remote.remote_home, request)
    }

    /// Whether a caller that can do without the machine should try it.
    fn is_worth_trying(&self) -> Result<bool> {
        let is_cut_off = self
            .task
            .activity()
            .is_some_and(|it| it.unreachable.is_some());
        Ok(!self.services.is_in_worker() && !is_cut_off && !self.connection()?.was_down())
    }

    pub(super) fn sync(&self) -> Result<Option<WorktreeSync<'a>>> {
        WorktreeSync::begin(self.services, self.task, self.remote)
    }

    /// A pod that has died has nothing more to give. Whatever needs it next finds that out.
    fn collect_once(&self) -> Result<()> {
        match self.sync()?.map(|mut sync| sync.collect(false)) {
            Some(Err(error)) if !error.is_pod_lost() => Err(error),
            _ => Ok(()),
        }
    }

    /// Tells the machine where the user's branch stands, so that the agent can merge it.
    fn update_upstream(&self) -> Result<()> {
        self.sync()?
            .map_or(Ok(()), |mut sync| sync.update_upstream())
    }

    /// Syncs the remote worktree and its copy, and runs the setup there if it has not run. If it is
    /// `strict`, the work has to be fit for gates.
    async fn align(&self, strict: bool) -> Result<()> {
        let (services, task) = (self.services, self.task);
        let align = async || {
            pods::provide(services, Some(task.key), &task.id.to_string(), self.remote).await?;
            let mut sync = self
                .sync()?
                .ok_or_else(|| Error::Cleaned(task.id.clone()))?;
            sync.align(strict)?;
            Ok(sync.files_before_setup())
        };
        let before = retry_until_reached(services, Some(task.key), align).await?;
        match before {
            Some(before) => self.run_setup(&before).await,
            None => Ok(()),
        }
    }

    /// Runs a script there as the setup is run, which a machine with an older `st` can do too.
    async fn run_in_worktree(&self, script: String) -> Result<()> {
        let (services, task) = (self.services, self.task);
        let mut replica = services.store.read(|view| Replica::of(view, task))?;
        replica.spec.setup = Some(script);
        run_remote_setup(services, Some(task.key), self.remote, &replica).await
    }

    /// `before` is what the worktree holds.
    async fn run_setup(&self, before: &st_worktree::TreeId) -> Result<()> {
        let (services, task) = (self.services, self.task);
        let Some(setup) = task.spec.setup.as_deref() else {
            return Ok(());
        };
        services
            .store
            .set_checking(task.key, Some(format!("setup: {}", headline(setup))))?;
        let replica = services.store.read(|view| Replica::of(view, task))?;
        run_remote_setup(services, Some(task.key), self.remote, &replica).await?;
        services.store.set_checking(task.key, None)?;
        self.collect().await?;
        ownership::note_generated(&services.store, task, before)?;
        self.sync()?.map_or(Ok(()), |mut sync| sync.mark_set_up())
    }

    /// Whether the machine has work to give, or a gate to run. A person's approval does not wait for it.
    fn is_needed_for_gates(&self) -> Result<bool> {
        let (services, task, tree) = (self.services, self.task, self.task.require_tree()?);
        let result = tree.result.as_ref().map(|result| &result.tree);
        if !self.is_collected()? || result != Some(&tree.work()?.tree) {
            return Ok(true);
        }
        let open = verify::open_gates(services, task, result)?;
        let hosts = open
            .iter()
            .map(|gate| verify::host_of(services, task, &**gate));
        Ok(hosts
            .collect::<Result<Vec<_>>>()?
            .contains(&self.remote.machine.name))
    }

    /// Ends the agent and its gates, now or at the next contact. `agent` then takes its last output.
    pub(super) fn stop(&self, agent: Option<RemoteAgent>) -> Result<()> {
        let worker = self.task.worker()?;
        if self.remote.lacks_pod()
            || !PendingRequest::stop(self.remote, worker.activity.launch).send(self.services)?
        {
            return Ok(());
        }
        let has_window = worker.host != Host::Headless && self.task.tree().is_some();
        let agent = match agent {
            None if has_window => RemoteAgent::join(self.services, self.task, false, drop)?,
            agent => agent,
        };
        agent.into_iter().for_each(RemoteAgent::finish);
        Ok(())
    }

    /// The rounds of a loop have pods of their own, which one for the loop would keep waiting.
    fn needs_pod_at_once(&self) -> bool {
        self.remote.machine.has_pods() && !self.task.is_looping()
    }

    fn ask_there(&self, question: &Question<'_>) -> Result<Answer> {
        self.update_upstream()?;
        let replica = self
            .services
            .store
            .read(|view| Replica::of(view, self.task))?;
        self.request(&Request::Ask {
            replica: Box::new(replica),
            agent: question.agent.clone(),
            question: question.text.to_owned(),
            model: question.model.clone(),
        })
    }

    /// See [`RunningAgent::send`].
    pub(super) fn send(&self, texts: &[String], queued: bool) -> Result<bool> {
        let (task, worker) = (self.task, self.task.worker()?);
        if worker.host == Host::Headless {
            return Ok(false);
        }
        self.update_upstream()?;
        let limit = task.spec.timeout.filter(|_| task.stage() == Stage::Due);
        self.request(&Request::Send {
            launch: worker.activity.launch,
            first: queued.then_some(worker.activity.messages_taken),
            texts: texts.to_vec(),
            time_left: limit.map(|limit| limit.saturating_sub(task.attempt.worked)),
        })
    }
}

#[async_trait(?Send)]
impl Executor for RemoteExecutor<'_> {
    async fn get_ready(&self) -> Result<()> {
        if !self.needs_pod_at_once() {
            return Ok(());
        }
        let (services, key, label) = (self.services, Some(self.task.key), self.task.id.to_string());
        retry_until_reached(services, key, async || {
            pods::provide(services, key, &label, self.remote).await
        })
        .await
    }

    async fn set_up(&self) -> Result<()> {
        if self.remote.machine.has_pods() && !self.needs_pod_at_once() {
            return Ok(());
        }
        self.align(false).await
    }

    async fn set_up_again(&self) -> Result<()> {
        self.align(false).await?;
        self.run_setup(&self.task.require_tree()?.worktree.snapshot()?.tree)
            .await
    }

    fn save_launch(&self, view: &View<'_>) -> Result<()> {
        RemoteAgent::save_launch(self.services, view, self.task)
    }

    fn launch(&self, on_event: OnEvent) -> Result<Option<Box<dyn RunningAgent>>> {
        let mut agent = RemoteAgent::join(self.services, self.task, true, on_event)?;
        match agent.as_mut().and_then(|agent| agent.refusal.take()) {
            Some(refusal) => Err(refusal),
            None => Ok(agent.map(|agent| Box::new(agent) as _)),
        }
    }

    fn rejoin(&self, on_event: OnEvent) -> Result<Rejoined> {
        // A remote agent outlives its supervisor, and a recorded launch may not have been sent yet.
        let worker = self.task.worker()?;
        let has_window = worker.has_sessions() && worker.host != Host::Headless;
        let is_launched = matches!(self.task.stage(), Stage::Working | Stage::Verifying);
        let is_awaited = is_launched && !worker.activity.is_exit_used;
        if (!has_window && !is_awaited) || self.remote.lacks_pod() {
            return Ok(Rejoined::Gone);
        }
        let agent = RemoteAgent::join(self.services, self.task, is_awaited, on_event)?;
        Ok(agent.map_or(Rejoined::Gone, |agent| Rejoined::Running(Box::new(agent))))
    }

    fn stop_agent(&self) -> Result<()> {
        match &self.task.worker()?.tree {
            Some(tree) if tree.presence != TreeState::Cleaned => self.stop(None),
            _ => Ok(()),
        }
    }

    fn screen(&self) -> Option<String> {
        let worker = self.task.worker().ok()?;
        if worker.host == Host::Headless
            || self.remote.lacks_pod()
            || !self.is_worth_trying().ok()?
        {
            return None;
        }
        self.request(&Request::Screen(worker.activity.launch))
            .ok()?
    }

    fn attach(&self) -> Result<()> {
        let worker = self.task.worker()?;
        let launch = worker.activity.launch;
        if worker.host == Host::Headless
            || self.remote.lacks_pod()
            || self
                .request::<Option<String>>(&Request::Screen(launch))?
                .is_none()
        {
            return Err(Error::NoWindow(self.task.id.clone()));
        }
        self.connection()?
            .in_terminal(&["attach", &self.remote.remote_home, &launch.to_string()])
    }

    /// The agent runs there only if it is not installed here.
    fn ask(&self, question: &Question<'_>) -> Result<Answer> {
        if question.agent.agent.locate().is_ok() {
            self.fetch_work()?;
            return agent::ask_reader(self.services, self.task, question);
        }
        let has_ended_in_cluster = self.remote.machine.has_pods() && !self.task.state().is_active();
        if !has_ended_in_cluster && !self.remote.lacks_pod() {
            return self.ask_there(question);
        }
        // Its lock keeps the pod, which is given up again afterwards.
        let in_new_pod = control::while_idle(self.services, self.task.key, "ask", async |task| {
            let remote = task.remote().ok_or(Error::Removed)?;
            let executor = RemoteExecutor {
                services: self.services,
                task: &task,
                remote,
            };
            executor.align(false).await?;
            executor.ask_there(question)
        });
        self.services.block_on(None, in_new_pod)
    }

    fn update_ownership(&self) -> Result<Option<String>> {
        if self.remote.dir.is_none() || self.task.tree().is_none() {
            return Ok(None);
        }
        let latest = |view: &View<'_>| Ownership::of(view, &store::load_key(view, self.task.key)?);
        match self.request(&Request::Bound(self.services.store.read(latest)?)) {
            Err(error) if error.is_out_of_reach() => Ok(Some(format!(
                "this holds there from the next contact on; {error}"
            ))),
            // The next pod is told as it starts.
            Err(error) if error.is_pod_lost() => Ok(None),
            updated => updated.map(|()| None),
        }
    }

    fn pending_stop(&self) -> Result<Option<String>> {
        let is_due = self
            .services
            .store
            .read(|view| PendingRequest::stop(self.remote, 0).is_due(view))?;
        let (name, machine) = (self.task.id.name(), &self.remote.machine.name);
        Ok(is_due.then(|| {
            format!("{machine} is out of reach; the agent of {name} is ended at the next contact")
        }))
    }

    fn fetch_work(&self) -> Result<()> {
        if self.task.tree().is_none() || self.remote.lacks_pod() {
            return Ok(());
        }
        match self.is_worth_trying()?.then(|| self.collect_once()) {
            Some(Err(error)) if error.is_out_of_reach() => {}
            Some(collected) => return collected,
            None => {}
        }
        let (name, machine) = (self.task.id.name(), &self.remote.machine.name);
        self.services.show_progress(&format!(
            "warning: {machine} is out of reach, so this is {name} as it was last collected"
        ));
        Ok(())
    }

    fn require_collected(&self) -> Result<()> {
        let Some(mut sync) = self.sync()? else {
            return Ok(());
        };
        match sync.collect(false) {
            Err(error) if error.is_out_of_reach() && sync.is_complete() => Ok(()),
            Err(error) if error.is_pod_lost() => Ok(()),
            collected => collected.map(drop),
        }
    }

    fn is_collected(&self) -> Result<bool> {
        Ok(self.sync()?.is_none_or(|sync| sync.is_complete()))
    }

    async fn begin_merge(&self, resolving: &Resolving) -> Result<()> {
        let Resolving { theirs, label, .. } = resolving;
        let message = quoted(&format!("Merge {label} into st/{}", self.task.id));
        // It exits with 1 on a conflict.
        self.run_in_worktree(format!(
            "git merge --no-commit --no-ff -m {message} {theirs} || true"
        ))
        .await
    }

    async fn finish_merge(&self) -> Result<Vec<PathBuf>> {
        let tree = self.task.require_tree()?;
        // A person resolves a merge in the copy.
        let open = tree.worktree.finish_merge()?;
        if !open.is_empty() || tree.delivery.resolving.is_none() || self.remote.lacks_pod() {
            return Ok(open);
        }
        match self.run_in_worktree(FINISH_MERGE.to_owned()).await {
            Err(Error::SetupFailed { output, .. }) => {
                Ok(output.lines().map(PathBuf::from).collect())
            }
            finished => finished.map(|()| Vec::new()),
        }
    }

    async fn sync_for_launch(&self) -> Result<()> {
        // `set_up` has just synced a new worktree. A seed is planted after that.
        if self.task.planned_tree().is_some()
            && self.task.spec.seed.is_none()
            && !self.remote.lacks_pod()
        {
            return Ok(());
        }
        self.align(false).await
    }

    async fn sync_for_gates(&self) -> Result<bool> {
        let is_needed = self.is_needed_for_gates()?;
        if is_needed {
            self.align(true).await?;
        }
        Ok(is_needed)
    }

    async fn collect(&self) -> Result<()> {
        retry_until_reached(self.services, Some(self.task.key), async || {
            self.collect_once()
        })
        .await
    }

    fn holds_pod(&self) -> bool {
        self.has_job()
    }

    fn release_pod(&self) -> Result<()> {
        if self.has_job() {
            self.give_up_pod(None)
        } else {
            Ok(())
        }
    }

    fn replace_pod(&self, record: &RecordLoss<'_>) -> Result<()> {
        self.give_up_pod(Some(record))
    }

    fn plan_removal(&self) -> Result<Option<Box<dyn Removal>>> {
        // An agent may have begun there before the connection dropped.
        let may_have_work = self.task.worker()?.activity.launch > 0;
        let sync = may_have_work.then(|| self.sync()).transpose()?.flatten();
        Ok(Some(Box::new(PendingRequest::remove(
            self.remote,
            sync.map(WorktreeSync::into_salvage),
        ))))
    }
}
