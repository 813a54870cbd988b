//! Pull requests.

use std::time::Duration;

use super::Project;
use crate::commands::{self, DeliveredPlan, FollowOptions, Followed};
use crate::model::{PullScope, Result};
use crate::schedule::{RunEvent, RunOptions};
use crate::store::News;
use crate::views::PullRequest;

impl Project {
    /// As [`Self::run_plan`]. With a `scope`, work that passes is pushed and gets pull requests. A mission keeps the
    /// scope that it was started with.
    pub fn deliver_plan(
        &self,
        options: &RunOptions,
        scope: Option<PullScope>,
        on_event: impl FnMut(RunEvent<'_>),
    ) -> Result<DeliveredPlan> {
        let services = self.as_coordinator()?;
        let Some(run) = self.current_run()? else {
            let (outcome, delivery) = (self.run_plan(options, on_event)?, None);
            return Ok(DeliveredPlan { outcome, delivery });
        };
        let config = self.caller.config(services)?;
        commands::deliver_plan(services, &config, run, options, scope, on_event)
    }

    /// Pushes a worker's passed work and what it builds on, and opens its pull request or updates that. It waits for
    /// work that is still to pass.
    pub fn open_pull_request(
        &self,
        worker: &str,
        timeout: Option<Duration>,
        on_news: impl FnMut(&News),
    ) -> Result<PullRequest> {
        let services = self.as_coordinator()?;
        commands::open_pull(services, self.find_worker_or_fan(worker)?, timeout, on_news)
    }

    /// Sends the comments and failed checks of the current run's pull requests to their workers, and pushes what
    /// passes, until all are merged or need a person.
    pub fn follow_pull_requests(
        &self,
        options: &FollowOptions,
        on_news: impl FnMut(&News),
    ) -> Result<Followed> {
        let (services, run) = (self.as_coordinator()?, self.current_run()?);
        commands::follow(services, run.map(|it| it.name), options, on_news)
    }
}
