//! `run report`: what became of each task of a run, with what needs a look first.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::Serialize;
use st_graph::View;

use super::ReportedRound;
use super::change::WorkerChange;
use super::pulls::PullRequest;
use super::spending::Spending;
use super::task::waiting_for;
use crate::control::inbox::ItemKind;
use crate::control::inbox::{self, Item};
use crate::model::{
    Attempt, Budget, Doing, Id, Name, PauseReason, Prices, Proof, Result, Spent, Task, TaskState,
    Times, count, timestamp,
};
use crate::ownership;
use crate::services::Services;
use crate::store::{self, Run, Scope, budgets, fans, runs};
use std::collections::HashSet;
use std::time::SystemTime;

/// An account of a run.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RunReport {
    /// The run, if the project has one.
    pub run: Option<Name>,
    /// How many tasks of its plan are in each state.
    pub counts: BTreeMap<TaskState, usize>,
    /// What needs a person.
    pub attention: Vec<Item>,
    /// Its tasks, and the workers outside its plan. Those that need a look come first.
    pub tasks: Vec<ReportedTask>,
    /// What it may spend.
    pub budget: Option<Budget>,
    /// What it has spent.
    #[serde(flatten)]
    pub spending: Spending,
}

/// What became of one task. For a fan, the work is that of the worker that was picked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReportedTask {
    /// `<run>/<name>`.
    pub id: Id,
    /// Its name in the run.
    pub name: Name,
    /// Where it stands.
    pub state: TaskState,
    /// Why it needs a look. Empty if it does not.
    pub concerns: Vec<String>,
    /// Why it is paused.
    pub paused: Option<PauseReason>,
    /// What has to happen before it can move on.
    pub waiting_for: Vec<String>,
    /// What its pass is worth, once it is done.
    pub proof: Option<Proof>,
    /// The agent that worked on it last.
    pub agent: Option<String>,
    /// What that said about its work.
    pub summary: Option<String>,
    /// Whether its files are those that were merged.
    pub merged: bool,
    /// Whether it has passed with work in a worktree that is still to be merged.
    pub awaits_merge: bool,
    /// The pull request that holds its work.
    pub pull_request: Option<PullRequest>,
    /// What it changed. `None` if that cannot be told, as in a shared folder.
    pub files: Option<Vec<ReportedFile>>,
    /// Its own commits, oldest first. `None` in the same cases.
    pub commits: Option<Vec<ReportedCommit>>,
    /// Every attempt.
    pub attempts: Vec<ReportedAttempt>,
    /// Where the time of those went. `None` if they were made by a release that did not keep it.
    pub time: Option<TimeSpent>,
    /// What it has spent, with all workers of a fan.
    #[serde(flatten)]
    pub spending: Spending,
    /// For a fan, its workers.
    pub workers: Vec<ReportedTask>,
    /// For a loop, its rounds.
    pub rounds: Vec<ReportedRound>,
    /// Whether its failure holds nothing back.
    pub optional: bool,
}

/// A file that a task changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReportedFile {
    /// From the top of the project.
    pub path: String,
    /// Lines added; `None` for a binary file.
    pub added: Option<u64>,
    /// Lines removed.
    pub removed: Option<u64>,
}

/// A commit that a worker made, or that was made of its work.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReportedCommit {
    /// Its hash.
    pub id: String,
    /// The first line of its message.
    pub subject: String,
}

/// One attempt, in short.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReportedAttempt {
    /// Its number, from 1.
    pub number: u32,
    /// When it began, in RFC 3339.
    pub started: Option<String>,
    /// When it ended, in RFC 3339.
    pub ended: Option<String>,
    /// Why it failed.
    pub failure: Option<String>,
    /// What it did when. An earlier release did not keep that.
    pub timeline: Vec<Span>,
}

/// A stretch of an attempt's time, in seconds since 1970.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Span {
    /// What the task was doing.
    pub doing: Doing,
    /// Its start.
    pub from: f64,
    /// Its end, or now.
    pub to: f64,
}

impl Span {
    fn all_of(attempt: &Attempt) -> Vec<Self> {
        let seconds = |time: SystemTime| {
            time.duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
                .as_millis() as f64
                / 1e3
        };
        let ends = attempt
            .switches
            .iter()
            .skip(1)
            .map(|it| it.1)
            .chain([SystemTime::now()]);
        let span = |(&(doing, from), to): (&(Option<Doing>, _), _)| {
            Some(Self {
                doing: doing?,
                from: seconds(from),
                to: seconds(to),
            })
        };
        attempt.switches.iter().zip(ends).filter_map(span).collect()
    }
}

/// Seconds, by what a task was doing.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct TimeSpent {
    /// Its folder was being made, or its agent was at work.
    pub working: f64,
    /// It was paused, or waited for a person, a pending gate or its machine.
    pub waiting: f64,
    /// Its gates or its merge ran.
    pub verifying: f64,
}

impl TimeSpent {
    fn of(attempts: &[Attempt]) -> Option<Self> {
        let times: Vec<_> = attempts
            .iter()
            .map(|it| it.times.map(Times::stopped))
            .collect::<Option<_>>()?;
        let sum = |part: fn(&Times) -> Duration| {
            times.iter().map(part).sum::<Duration>().as_millis() as f64 / 1e3
        };
        Some(Self {
            working: sum(|it| it.working),
            waiting: sum(|it| it.waiting),
            verifying: sum(|it| it.verifying),
        })
    }
}

pub(crate) fn run_report(services: &Services, run: Run) -> Result<RunReport> {
    // Git runs afterwards, so that the rest is of one moment.
    let (mut report, owners) = from_the_record(services, run)?;
    for task in &mut report.tasks {
        add_change(services, task, &owners);
    }
    report.tasks.sort_by_key(rank);
    Ok(report)
}

pub(crate) fn brief_report(services: &Services, run: Run) -> Result<RunReport> {
    let (mut report, owners) = from_the_record(services, run)?;
    let undone = HashSet::<_>::from_iter(
        report
            .attention
            .iter()
            .filter(|it| it.kind == ItemKind::Run)
            .filter_map(|it| it.task.as_ref()),
    );
    for task in &mut report.tasks {
        let owner = owners.get(&task.id).filter(|it| !undone.contains(&it.id));
        task.merged = task.state == TaskState::Done
            && owner.is_some_and(|it| it.has_merged_work() && !it.awaits_merge());
    }
    report.tasks.sort_by_key(rank);
    Ok(report)
}

/// Also gives, for each task, the one whose worktree holds its change.
fn from_the_record(services: &Services, run: Run) -> Result<(RunReport, HashMap<Id, Task>)> {
    let (prices, user) = (
        services.user_settings()?.prices,
        inbox::person(services, None)?,
    );
    services.store.read(|view| {
        let attention = inbox::items_of(view, &run, &user)?;
        let mut reporter = Reporter {
            view,
            prices: &prices,
            items: HashMap::new(),
            owners: HashMap::new(),
        };
        for item in &attention {
            reporter
                .items
                .entry(item.task.as_ref())
                .or_default()
                .push(item);
        }
        let (mut tasks, mut spent) = (Vec::new(), Spent::default());
        for task in store::tasks(view, Scope::All, Some(&run.name), &TaskState::ALL)? {
            spent += task.spent(&prices);
            if task.spec.member.is_none() && task.spec.round.is_none() {
                tasks.push(reporter.task(&task)?);
            }
        }
        let owners = reporter.owners;
        let report = RunReport {
            counts: runs::tally(view, &run.name)?,
            run: Some(run.name.clone()),
            budget: run.record.budget(),
            spending: Spending::of(&spent),
            attention,
            tasks,
        };
        Ok((report, owners))
    })
}

fn rank(task: &ReportedTask) -> u8 {
    match (task.state, task.concerns.is_empty()) {
        (TaskState::Failed, _) => 0,
        (TaskState::Done, false) => 2,
        (_, false) => 1,
        (TaskState::Done, true) => 4,
        (_, true) => 3,
    }
}

struct Reporter<'a> {
    view: &'a View<'a>,
    prices: &'a Prices,
    items: HashMap<Option<&'a Id>, Vec<&'a Item>>,
    /// For each reported task, the one whose worktree holds its change.
    owners: HashMap<Id, Task>,
}

impl Reporter<'_> {
    fn task(&mut self, task: &Task) -> Result<ReportedTask> {
        let view = self.view;
        let members = fans::members(view, task)?;
        let worked = members.iter().find(|it| it.is_picked()).unwrap_or(task);
        let numbers = 1..=worked.progress.attempt;
        let attempts = numbers
            .clone()
            .map(|it| store::attempt(view, worked.key, it))
            .collect::<Result<Vec<_>>>()?;
        let workers = members
            .iter()
            .map(|it| self.task(it))
            .collect::<Result<Vec<_>>>()?;
        let mut concerns = self.concerns(task, worked)?;
        let blocked = workers.iter().filter(|it| it.state.is_active());
        concerns.extend(blocked.flat_map(|worker| {
            worker
                .concerns
                .iter()
                .map(|it| format!("{}: {it}", worker.name))
        }));
        for helper in store::rounds::helpers(view, task)?
            .iter()
            .filter(|it| it.spec.round.is_some())
        {
            let items = self.items.get(&Some(&helper.id)).into_iter().flatten();
            concerns.extend(items.map(|it| format!("{}: {}", helper.id.name(), it.with_command())));
        }
        let has_nothing = worked.worker.as_ref().is_none_or(|it| it.agent.is_none());
        if !has_nothing {
            self.owners.insert(task.id.clone(), worked.clone());
        }
        Ok(ReportedTask {
            id: task.id.clone(),
            name: task.id.name().clone(),
            state: task.state(),
            concerns,
            paused: task.pause().map(|it| it.reason),
            waiting_for: waiting_for(view, task)?,
            proof: worked.proof(),
            agent: worked
                .worker
                .as_ref()
                .and_then(|it| Some(it.agent.as_ref()?.agent.name().to_owned())),
            summary: worked.attempt.summary().map(String::from),
            merged: false,
            awaits_merge: worked.state() == TaskState::Done && worked.awaits_merge(),
            pull_request: PullRequest::of_task(view, &task.id)?,
            files: has_nothing.then(Vec::new),
            commits: has_nothing.then(Vec::new),
            time: TimeSpent::of(&attempts),
            attempts: Vec::from_iter(numbers.zip(attempts).map(|(number, it)| ReportedAttempt {
                number,
                timeline: Span::all_of(&it),
                started: it.started.map(timestamp),
                ended: it.ended.map(timestamp),
                failure: it.failure.map(|failure| failure.reason),
            })),
            spending: Spending::of(&budgets::spent_on(view, task, self.prices)?),
            workers,
            rounds: ReportedRound::all_of(task),
            optional: task.spec.optional,
        })
    }

    fn concerns(&self, task: &Task, worked: &Task) -> Result<Vec<String>> {
        let items = self.items.get(&Some(&task.id)).into_iter().flatten();
        let mut concerns = Vec::from_iter(items.map(|item| item.with_command()));
        let (is_done, refused) = (
            task.state() == TaskState::Done,
            ownership::refusals(self.view, worked)?.len(),
        );
        let attempt = &worked.attempt;
        let others = [
            (task.state() == TaskState::Cancelled
                && !task.is_skipped()
                && task.spec.member.is_none())
            .then(|| "it was cancelled".to_owned()),
            task.remarks
                .start_error
                .as_ref()
                .map(|why| format!("it could not start: {why}")),
            worked
                .remarks
                .accepted
                .as_ref()
                .map(|why| format!("it was accepted without its gates: {why}")),
            attempt
                .no_change
                .as_ref()
                .filter(|_| is_done)
                .map(|why| format!("its worker changed nothing: {why}")),
            (is_done && attempt.is_flaky)
                .then(|| "a gate passed only when it was run again".to_owned()),
            (!attempt.removed_tests.is_empty())
                .then(|| format!("it removes {}", count(attempt.removed_tests.len(), "test"))),
            (!attempt.denied.is_empty()).then(|| {
                format!(
                    "its agent was refused a permission: {}",
                    attempt.denied.join("; ")
                )
            }),
            (refused > 0).then(|| {
                format!(
                    "it was kept from changing {} that it does not own",
                    count(refused, "path")
                )
            }),
        ];
        concerns.extend(others.into_iter().flatten());
        Ok(concerns)
    }
}

/// One worktree that cannot be read must not keep the user from the rest of the report.
fn add_change(services: &Services, reported: &mut ReportedTask, owners: &HashMap<Id, Task>) {
    reported
        .workers
        .iter_mut()
        .for_each(|it| add_change(services, it, owners));
    let has_change = |it: &&Task| {
        it.tree().is_some()
            || it
                .worker
                .as_ref()
                .is_some_and(|it| it.tree.as_ref().is_some_and(|it| it.merged.is_some()))
    };
    let Some(task) = owners.get(&reported.id).filter(has_change) else {
        return;
    };
    let mut read = || {
        let change = WorkerChange::of(services, task)?;
        let files = change.files()?.into_iter().map(|it| ReportedFile {
            path: it.path.to_string_lossy().into_owned(),
            added: it.added,
            removed: it.removed,
        });
        let commits = change
            .commits()?
            .into_iter()
            .map(|(id, subject)| ReportedCommit {
                id: id.to_string(),
                subject,
            });
        (reported.files, reported.commits) = (Some(files.collect()), Some(commits.collect()));
        reported.merged = matches!(change, WorkerChange::Merged(_));
        Ok::<_, crate::model::Error>(())
    };
    if let Err(error) = read() {
        reported
            .concerns
            .push(format!("its change cannot be read: {error}"));
    }
}
