//! Pull requests, as `st` last saw them.

use serde::Serialize;
use st_graph::View;

use crate::control::inbox;
use crate::model::{Id, Name, PullRecord, PullState, Result};
use crate::store::pulls;

/// A pull request that `st` has opened.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PullRequest {
    /// Its number on the forge.
    pub number: u64,
    /// Its page.
    pub url: String,
    /// Where it stood when `st` last asked.
    pub state: PullState,
    /// The tasks whose work it holds.
    pub tasks: Vec<Id>,
    /// Its branch on the remote.
    pub branch: String,
    /// The branch that it is to be merged into, which may be another pull request's.
    pub base: String,
    /// The commit that was last pushed.
    pub head: String,
}

/// Where a run's pull requests stand.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct PullRequests {
    /// Oldest first.
    pub pull_requests: Vec<PullRequest>,
    /// What keeps work out of a pull request, or a pull request from being mended, each with what to do.
    pub needs: Vec<String>,
}

impl PullRequest {
    fn of(run: &Name, record: &PullRecord) -> Option<Self> {
        let (pull, pushed) = (record.pull.as_ref()?, record.pushed()?);
        let tasks = pushed.parts.iter();
        Some(Self {
            number: pull.number,
            url: pull.url.clone(),
            state: pull.state,
            tasks: Vec::from_iter(tasks.map(|it| Id::new(run.clone(), it.task.clone()))),
            branch: record.branch.as_ref()?.name.clone(),
            base: pull.base.clone(),
            head: pushed.head.to_string(),
        })
    }

    /// The task's own, or else the run's if that holds its work.
    pub(crate) fn of_task(view: &View<'_>, id: &Id) -> Result<Option<Self>> {
        let of = |task| Ok(Self::of(id.run(), &pulls::load(view, id.run(), task)?));
        match of(Some(id.name()))? {
            Some(own) => Ok(Some(own)),
            None => of(None).map(|whole: Option<Self>| whole.filter(|it| it.tasks.contains(id))),
        }
    }
}

impl PullRequests {
    pub(crate) fn of(view: &View<'_>, run: &Name) -> Result<Self> {
        let mut delivery = Self::default();
        for (_, record) in pulls::all(view, run)? {
            (delivery.pull_requests).extend(PullRequest::of(run, &record));
            (delivery.needs).extend(inbox::open_need(&record).map(String::from));
        }
        delivery.pull_requests.sort_by_key(|it| it.number);
        Ok(delivery)
    }
}
