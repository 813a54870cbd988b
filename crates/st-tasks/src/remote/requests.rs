//! The short requests to a worker's post, and trying again until a machine answers.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use st_agents::Host;
use st_graph::{SubjectId, View};

use super::Remote;
use super::wire::{Replica, Request, Terms};
use crate::error::{Error, Result};
use crate::machine::Stage;
use crate::project::Project;
use crate::reader::Answer;
use crate::task::{AgentSetup, Task};
use crate::{mission, news, owns, store};

/// The pause before the next try, for a machine that has been out of reach `since` then.
pub(super) fn pause(since: Instant) -> Duration {
    (since.elapsed() / 8).clamp(Duration::from_millis(250), Duration::from_secs(30))
}

impl Terms {
    pub(super) fn of(view: &View<'_>, task: &Task) -> Result<Self> {
        let mut neighbours = Vec::new();
        let tree = task.worker.as_ref().and_then(|worker| worker.tree.as_ref());
        if let Some(tree) = tree.filter(|_| !task.spec.owns.is_empty()) {
            for (id, dir, owns) in owns::neighbours(view, task)? {
                let inner = dir.strip_prefix(tree.worktree.checkout().root());
                neighbours.extend(inner.map(|inner| (id, inner.to_owned(), owns)));
            }
        }
        Ok(Self {
            version: view.log_position()?,
            owns: task.spec.owns.clone(),
            neighbours,
        })
    }
}

impl Replica {
    pub(super) fn of(view: &View<'_>, task: &Task) -> Result<Self> {
        let worker = task.worker()?;
        Ok(Self {
            id: task.id.clone(),
            spec: task.spec.clone(),
            progress: task.progress,
            attempt: task.attempt.clone(),
            agent: worker.agent.clone(),
            seat: worker.seat.clone(),
            in_window: worker.host != Host::Headless,
            life: worker.life.clone(),
            text: store::text(view, task.key)?,
            mission: mission::record(view, task.id.run())?,
            terms: Terms::of(view, &store::load_key(view, task.key)?)?,
        })
    }
}

impl Project {
    pub(super) fn ask_post<T: DeserializeOwned>(
        &self,
        remote: &Remote,
        request: &Request,
    ) -> Result<T> {
        self.link(&remote.machine)?.ask(&remote.post, request)
    }

    /// Whether a caller that can do without the machine should try it.
    pub(super) fn is_worth_trying(&self, task: &Task, remote: &Remote) -> Result<bool> {
        let is_cut_off = task.life().is_some_and(|life| life.unreachable.is_some());
        Ok(self.caller.is_none() && !is_cut_off && !self.link(&remote.machine)?.was_down())
    }

    /// In a supervisor, tries again for as long as a machine is out of reach, and shows the task as
    /// unreachable meanwhile. A command tries once.
    pub(super) async fn persist<T>(
        &self,
        key: Option<SubjectId>,
        mut attempt: impl AsyncFnMut() -> Result<T>,
    ) -> Result<T> {
        let (mut since, Some(key)) = (None, key.filter(|_| self.is_supervisor)) else {
            return attempt().await;
        };
        loop {
            match attempt().await {
                Err(error) if error.is_out_of_reach() => self.note_contact(key, Some(&error))?,
                outcome => return self.note_contact(key, None).and(outcome),
            }
            tokio::time::sleep(pause(*since.get_or_insert_with(Instant::now))).await;
        }
    }

    /// Records that contact was lost, or with `None` that there is some.
    pub(super) fn note_contact(&self, key: SubjectId, lost: Option<&Error>) -> Result<()> {
        let why = lost.map(ToString::to_string);
        if self
            .store
            .task(key)?
            .life()
            .is_none_or(|life| life.unreachable == why)
        {
            return Ok(());
        }
        self.store.update(key, |task, change| {
            let why = why.filter(|_| task.state().is_active());
            let told = match (
                std::mem::replace(&mut task.worker_mut()?.life.unreachable, why.clone()),
                why,
            ) {
                (None, Some(why)) => format!("is unreachable, and carries on: {why}"),
                (Some(_), None) => "is within reach again".to_owned(),
                _ => return Ok(()),
            };
            news::tell(change, task, told)
        })
    }

    /// Gives messages to a remote agent in a window, and says whether it took them. Those that are
    /// `queued` in the task arrive once, however often this is tried.
    pub(crate) fn send_afar(
        &self,
        task: &Task,
        remote: &Remote,
        texts: &[String],
        queued: bool,
    ) -> Result<bool> {
        let worker = task.worker()?;
        if worker.host == Host::Headless {
            return Ok(false);
        }
        self.furnish(task, false)?;
        let request = Request::Send {
            launch: worker.life.launch,
            first: queued.then_some(worker.life.handed),
            texts: texts.to_vec(),
            time_left: (task.spec.timeout.filter(|_| task.stage() == Stage::Due))
                .map(|limit| limit.saturating_sub(task.attempt.worked)),
        };
        self.ask_post(remote, &request)
    }

    /// Puts a remote worker's new bounds into force. It gives a warning if that has to wait.
    pub(crate) fn bound_afar(&self, key: SubjectId) -> Result<Option<String>> {
        let task = self.store.task(key)?;
        let Some(remote) = task
            .remote()
            .filter(|it| it.dir.is_some() && task.tree().is_some())
        else {
            return Ok(None);
        };
        let terms = self
            .store
            .read(|view| Terms::of(view, &store::load_key(view, key)?))?;
        match self.ask_post(remote, &Request::Bound(terms)) {
            Err(error) if error.is_out_of_reach() => Ok(Some(format!(
                "this holds there from the next contact on; {error}"
            ))),
            bound => bound.map(|()| None),
        }
    }

    /// The text in a remote worker's window, if that is open and within reach.
    pub(crate) fn screen_afar(&self, task: &Task, remote: &Remote) -> Option<String> {
        let worker = task.worker().ok().filter(|it| it.host != Host::Headless)?;
        self.is_worth_trying(task, remote).ok().filter(|&it| it)?;
        self.ask_post(remote, &Request::Screen(worker.life.launch))
            .ok()?
    }

    pub(crate) fn attach_afar(&self, task: &Task, remote: &Remote) -> Result<()> {
        let (worker, no_window) = (task.worker()?, Error::NoWindow(task.id.clone()));
        let screen =
            || self.ask_post::<Option<String>>(remote, &Request::Screen(worker.life.launch));
        if worker.host == Host::Headless || screen()?.is_none() {
            return Err(no_window);
        }
        self.link(&remote.machine)?.in_terminal(&[
            "attach",
            &remote.post,
            &worker.life.launch.to_string(),
        ])
    }

    /// `worker ask`, with an agent that is installed only there.
    pub(crate) fn ask_afar(
        &self,
        task: &Task,
        remote: &Remote,
        agent: AgentSetup,
        question: &str,
        model: Option<String>,
    ) -> Result<Answer> {
        self.furnish(task, false)?;
        let replica = Box::new(self.store.read(|view| Replica::of(view, task))?);
        let question = question.to_owned();
        self.ask_post(
            remote,
            &Request::Ask {
                replica,
                agent,
                question,
                model,
            },
        )
    }
}
