//! `task run --pr`, `worker pr` and `run follow`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::config::Config;
use crate::model::{Error, Name, PullError, PullScope, PullState, Result, Task, TaskState};
use crate::pulls::{self, Deliverer, Until};
use crate::schedule::{self, RunEvent, RunOptions, RunOutcome};
use crate::services::Services;
use crate::store::{self, News, Run, Scope, order, runs};
use crate::views::{PullRequest, PullRequests};

/// How a plan ended, and where its pull requests stand.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DeliveredPlan {
    /// How it ended.
    #[serde(flatten)]
    pub outcome: RunOutcome,
    /// `None` unless it is delivered in pull requests.
    #[serde(flatten)]
    pub delivery: Option<PullRequests>,
}

impl DeliveredPlan {
    /// Whether every task is done, and nothing keeps its work out of a pull request.
    pub fn is_complete(&self) -> bool {
        self.outcome.done && self.delivery.iter().all(|it| it.needs.is_empty())
    }
}

/// How to follow a run's pull requests.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FollowOptions {
    /// Deal with what there is now, and wait for no review, check or merge.
    pub once: bool,
    /// Stop waiting after this long.
    pub timeout: Option<Duration>,
}

/// Where following a run's pull requests ended.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Followed {
    /// Whether every one has been merged, and no work is left out.
    pub merged: bool,
    /// The pull requests.
    #[serde(flatten)]
    pub delivery: PullRequests,
}

pub(crate) fn deliver_plan(
    services: &Services,
    config: &Config,
    run: Run,
    options: &RunOptions,
    scope: Option<PullScope>,
    on_event: impl FnMut(RunEvent<'_>),
) -> Result<DeliveredPlan> {
    let (store, name) = (&services.store, run.name.clone());
    if options.merge && scope.is_some() {
        let why = "work is either merged here or delivered in pull requests";
        return Err(Error::unusable("--merge with --pr", why));
    }
    // A mission that was started with `--pr` keeps it when resumed.
    let (plan, mission) = store.read(|view| {
        Ok((
            store::pulls::plan(view, &name)?,
            runs::mission_of(view, &name)?,
        ))
    })?;
    let kept = plan.filter(|it| it.is_for_all && mission.is_some() && !options.merge);
    let Some(scope) = scope.or(kept.map(|it| it.scope)) else {
        pulls::require_no_own_checks(services, &name)?;
        let outcome = schedule::run_plan(services, config, run, options, on_event)?;
        let delivery = None;
        return Ok(DeliveredPlan { outcome, delivery });
    };

    if !options.tasks.is_empty() && (scope == PullScope::Run || mission.is_some()) {
        return Err(Error::unusable(
            "the names of tasks",
            "this run is delivered whole, in one pull request",
        ));
    }
    let names = String::from_iter(options.tasks.iter().map(|it| format!("{it} ")));
    let resume = format!("st task run {names}{} --run {name}", scope.flag());
    let delivered = run_and_deliver(services, config, &name, options, scope, on_event);
    delivered.map_err(|error| resume_with(error, &resume))
}

/// The usual hint after Ctrl-C names a command that delivers nothing.
fn resume_with(error: Error, command: &str) -> Error {
    match error {
        Error::Interrupted => PullError::interrupted(command),
        error => error,
    }
}

fn run_and_deliver(
    services: &Services,
    config: &Config,
    name: &Name,
    options: &RunOptions,
    scope: PullScope,
    mut on_event: impl FnMut(RunEvent<'_>),
) -> Result<DeliveredPlan> {
    let (store, began) = (&services.store, Instant::now());
    let left = || options.timeout.map(|it| it.saturating_sub(began.elapsed()));
    let plan = services.block_on(left(), pulls::begin_for_run(services, name, scope))?;
    let mut seen = store.log_position()?;
    loop {
        let mut options = options.clone();
        options.timeout = left();
        let run = store.read(|view| Run::named(view, name))?;
        let beside = Services {
            interrupt: Arc::default(),
            progress: None,
            ..services.clone()
        };
        // On a thread, since git and hooks would hold up the scheduler. What goes wrong there is met again below.
        let deliver = move |beside: &Services| {
            let (deliverer, mut seen) = (Deliverer::new(beside, name, plan), seen);
            beside
                .block_on(
                    None,
                    pulls::drive(&deliverer, Until::Dropped, &mut seen, &mut |_| {}),
                )
                .map(drop)
        };
        // News is read here, so that none is lost between the scheduler's last look and the delivery below.
        let pass_on = |event: RunEvent<'_>| {
            if let RunEvent::News(_) = event {
                let news = store
                    .read(|view| News::since(view, &mut seen))
                    .unwrap_or_default();
                (news.iter().filter(|it| it.id.run() == name))
                    .for_each(|it| on_event(RunEvent::News(it)));
            } else {
                on_event(event);
            }
        };
        let outcome = std::thread::scope(|threads| {
            threads.spawn(|| deliver(&beside));
            let _stop = Stop(&beside);
            schedule::run_plan(services, config, run, &options, pass_on)
        })?;
        let deliverer = Deliverer::new(services, name, plan);
        let mut on_news = |news: &News| on_event(RunEvent::News(news));
        services.block_on(
            left(),
            pulls::drive(&deliverer, Until::Settled, &mut seen, &mut on_news),
        )?;
        // A pick, or a task that was verified again, may have changed how the plan stands.
        let tally = store.read(|view| runs::tally_for(view, name, &options.tasks))?;
        if tally
            .iter()
            .eq(outcome.counts.iter().filter(|it| *it.1 > 0))
        {
            let delivery = Some(store.read(|view| PullRequests::of(view, name))?);
            return Ok(DeliveredPlan { outcome, delivery });
        }
    }
}

/// Ends the wait of the thread beside the scheduler, also if that panics.
struct Stop<'a>(&'a Services);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.interrupt.notify_one();
    }
}

/// Delivers one task, after all that it builds on.
pub(crate) fn open_pull(
    services: &Services,
    task: Task,
    timeout: Option<Duration>,
    mut on_news: impl FnMut(&News),
) -> Result<PullRequest> {
    let store = &services.store;
    let (named, task) = (
        task.clone(),
        store.read(|view| pulls::owner_of(view, task))?,
    );
    if named.key != task.key && !named.is_picked() {
        let why = format!(
            "{} is a worker of the fan {}, which has not picked it",
            named.id.name(),
            task.id.name()
        );
        return Err(PullError::new(why).hint(format!("st worker pr {} takes the best", task.id)));
    }
    let (mut seen, id) = (store.log_position()?, &task.id);
    let pass = services.block_on(timeout, async {
        let deliverer = pulls::begin_for_task(services, &task).await?;
        pulls::drive(&deliverer, Until::Pushed, &mut seen, &mut on_news).await
    });
    let pass = pass.map_err(|error| resume_with(error, &format!("st worker pr {id}")))?;
    let (mut obstacles, is_published) = (pass.obstacles, pass.published.contains(id.name()));
    let own = obstacles
        .iter()
        .position(|it| it.0.as_ref() == Some(id.name()));
    if let Some(at) = own.or((!is_published && !obstacles.is_empty()).then_some(0)) {
        return Err(obstacles.swap_remove(at).1);
    }
    store.read(|view| {
        let task = store::load_key(view, task.key)?;
        let worker = store::fans::picked_or_self(view, task.clone())?;
        let pull = PullRequest::of_task(view, id)?;
        match pull.filter(|_| is_published || worker.is_merged_on_forge()) {
            Some(pull) => Ok(pull),
            None => Err(why_not_pushed(view, &task, &worker)?),
        }
    })
}

fn why_not_pushed(view: &st_graph::View<'_>, task: &Task, worker: &Task) -> Result<Error> {
    let (name, run) = (task.id.name(), task.id.run());
    let is_whole = runs::mission_of(view, run)?.is_some()
        || store::pulls::plan(view, run)?.is_some_and(|it| it.scope == PullScope::Run);
    let mut needed = vec![task.clone()];
    needed.extend(store::dependencies(view, task.key)?);
    needed.extend(order::sources(view, task)?);
    if is_whole {
        needed.extend(store::tasks(view, Scope::Plan, Some(run), &TaskState::ALL)?);
    }
    if let Some(open) = needed
        .iter()
        .find(|it| it.state() != TaskState::Done && !it.is_passed_over())
    {
        let why = format!(
            "{} has not passed its gates: it is {}; nothing was pushed",
            open.id.name(),
            open.state()
        );
        return Ok(PullError::new(why).hint(format!("st task show {}", open.id)));
    }
    let result = worker
        .worker()?
        .tree
        .as_ref()
        .and_then(|it| it.result.as_ref());
    let why = if result.is_some_and(|it| it.merged_as.is_some()) {
        format!("{name} has been merged here, so its work goes with your own branch")
    } else {
        format!(
            "{name} has nothing to push: it changes nothing, or builds on work that has not passed"
        )
    };
    Ok(PullError::new(why).hint(format!("st task show {}", task.id)))
}

pub(crate) fn follow(
    services: &Services,
    run: Option<Name>,
    options: &FollowOptions,
    mut on_news: impl FnMut(&News),
) -> Result<Followed> {
    let store = &services.store;
    let plan = run
        .as_ref()
        .map(|run| store.read(|view| store::pulls::plan(view, run)));
    let Some((run, plan)) = run.zip(plan.transpose()?.flatten()) else {
        return Err(PullError::bad_input("the run has no pull requests").hint("st task run --pr"));
    };
    let deliverer = Deliverer::new(services, &run, plan).mending();
    let until = if options.once {
        Until::Pushed
    } else {
        Until::Merged
    };
    let mut seen = store.log_position()?;
    let driven = pulls::drive(&deliverer, until, &mut seen, &mut on_news);
    let pass = services.block_on(options.timeout, driven);
    let pass = pass.map_err(|error| resume_with(error, &deliverer.follow_command()))?;
    let mut delivery = store.read(|view| PullRequests::of(view, &run))?;
    delivery
        .needs
        .extend(pass.unfinished.iter().map(|(id, state)| {
            format!(
                "{} is {state}, so its work is not delivered; st task show {id}",
                id.name()
            )
        }));
    let is_open = |it: &PullRequest| it.state == PullState::Open;
    Ok(Followed {
        merged: delivery.needs.is_empty()
            && !pass.is_busy()
            && !delivery.pull_requests.iter().any(is_open),
        delivery,
    })
}
