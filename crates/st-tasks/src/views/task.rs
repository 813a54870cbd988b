//! `task show`: everything on record about one task.

use serde::Serialize;
use st_agents::Tokens;
use st_gates::kdl::Registry;
use st_graph::View;

use super::ReportedRound;
use super::gates::GateReport;
use super::pulls::PullRequest;
use super::summaries::TaskSummary;
use crate::control::inbox::Item;
use crate::model::{Activity, Id, Result, Stage, Task, TaskState, command_line, timestamp};
use crate::ownership::{self, Refusal};
use crate::store::SentMessage;
use crate::store::{self, News, asks, fans, order};

/// One attempt at a task.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AttemptReport {
    /// Its number, from 1.
    pub number: u32,
    /// When it began, in RFC 3339.
    pub started: Option<String>,
    /// When it ended, in RFC 3339.
    pub ended: Option<String>,
    /// What the worker said about its work.
    pub summary: Option<String>,
    /// Why it failed.
    pub failure: Option<String>,
    /// Every verdict, in order.
    pub gates: Vec<GateReport>,
}

/// Everything on record about a task.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TaskReport {
    /// `<run>/<name>`.
    pub id: Id,
    /// Its name, state, dependencies and worker.
    #[serde(flatten)]
    pub task: TaskSummary,
    /// What the worker is asked to do.
    pub text: String,
    /// The number of the current or last attempt; 0 before the first.
    pub attempt: u32,
    /// What has to happen before it can move on.
    pub waiting_for: Vec<String>,
    /// Each declared gate, with its verdict in the latest verification.
    pub gates: Vec<GateReport>,
    /// Every attempt.
    pub attempts: Vec<AttemptReport>,
    /// The reason, if it is done by `task accept`.
    pub accepted: Option<String>,
    /// Whether it is done, and a gate passed only when it was run again.
    pub flaky: bool,
    /// What its worker said about the work.
    pub summary: Option<String>,
    /// What its worker has used.
    pub tokens: Tokens,
    /// The patterns of the paths that it may change. None means its whole folder.
    pub owns: Vec<String>,
    /// The paths that its worker was kept from changing.
    pub refusals: Vec<Refusal>,
    /// Temporary files that its worker made outside what it owns, and that are still there.
    pub leftovers: Vec<String>,
    /// What happened to it, in order.
    pub history: Vec<String>,
    /// For a fan, its workers.
    pub workers: Vec<Id>,
    /// For a fan, the worker that was picked. The gates, attempts and summary are then that one's.
    pub picked: Option<Id>,
    /// The pull request that holds its work.
    pub pull_request: Option<PullRequest>,
    /// What its worker was last sent with `worker send`, oldest first.
    pub messages: Vec<SentMessage>,
    /// For a loop, its rounds.
    pub rounds: Vec<ReportedRound>,
    /// Of the tasks that are ready, one with a higher number starts first.
    pub priority: i32,
    /// Whether its failure holds nothing back.
    pub optional: bool,
}

impl TaskReport {
    pub(crate) fn of(view: &View<'_>, registry: &Registry, task: &Task) -> Result<Self> {
        let (own, members) = (
            Self::alone(view, registry, task)?,
            fans::members(view, task)?,
        );
        if members.is_empty() {
            return Ok(own);
        }
        let picked = members.iter().find(|member| member.is_picked());
        let judged =
            picked.map_or_else(|| Ok(own.clone()), |it| Self::alone(view, registry, it))?;
        // A fan has no verdicts of its own.
        let failed = members.iter().find(|it| it.state() == TaskState::Failed);
        let failed = failed.filter(|_| picked.is_none() && task.state() == TaskState::Failed);
        Ok(Self {
            gates: failed.map_or(Ok(judged.gates), |it| {
                Self::alone(view, registry, it).map(|it| it.gates)
            })?,
            attempt: judged.attempt,
            attempts: judged.attempts,
            accepted: judged.accepted,
            flaky: judged.flaky,
            summary: judged.summary,
            picked: picked.map(|member| member.id.clone()),
            workers: members.iter().map(|member| member.id.clone()).collect(),
            ..own
        })
    }

    fn alone(view: &View<'_>, registry: &Registry, task: &Task) -> Result<Self> {
        let judgements = store::judgements(view, task.key)?;

        let attempt = |number| {
            let attempt = store::attempt(view, task.key, number)?;
            let its = judgements.iter().filter(|it| it.attempt == number);
            Ok(AttemptReport {
                number,
                started: attempt.started.map(timestamp),
                ended: attempt.ended.map(timestamp),
                summary: attempt.summary().map(String::from),
                failure: attempt.failure.map(|failure| failure.reason),
                gates: its.map(GateReport::from).collect(),
            })
        };
        Ok(Self {
            id: task.id.clone(),
            task: TaskSummary::of(view, task.key)?,
            text: store::text(view, task.key)?,
            attempt: task.progress.attempt,
            waiting_for: waiting_for(view, task)?,
            gates: GateReport::latest(registry, task, &judgements)?,
            attempts: (1..=task.progress.attempt)
                .map(attempt)
                .collect::<Result<_>>()?,
            accepted: task.remarks.accepted.clone(),
            flaky: task.proof().is_some() && task.attempt.is_flaky,
            summary: task.attempt.summary().map(String::from),
            tokens: store::rounds::helpers(view, task)?
                .iter()
                .chain([task])
                .filter_map(Task::activity)
                .map(Activity::tokens)
                .sum(),
            owns: task.spec.owns.clone(),
            refusals: ownership::refusals(view, task)?,
            leftovers: ownership::leftovers(view, task)?,
            history: News::about(view, task.key)?
                .into_iter()
                .map(|news| news.text)
                .collect(),
            workers: Vec::new(),
            picked: None,
            pull_request: PullRequest::of_task(view, &task.id)?,
            messages: store::sent::list(view, task)?,
            rounds: ReportedRound::all_of(task),
            priority: task.spec.priority,
            optional: task.spec.optional,
        })
    }
}

pub(super) fn waiting_for(view: &View<'_>, task: &Task) -> Result<Vec<String>> {
    let activity = task.worker.as_ref().map(|worker| &worker.activity);
    let needs =
        activity.and_then(|activity| Some(format!("a person: {}", activity.needs.as_ref()?)));
    Ok(match task.state() {
        _ if let Some(why) = activity.and_then(|activity| activity.unreachable.as_ref()) => {
            vec![format!("its machine: {why}")]
        }
        _ if let Some(why) = activity.and_then(|activity| activity.pending_pod.as_ref()) => {
            vec![format!("its pod: {why}")]
        }
        _ if let (Some(pause), None) = (task.pause(), &needs) => {
            vec![format!("the end of its pause: {}", pause.text)]
        }
        TaskState::Waiting => {
            let unmet = order::unmet(view, task)?;
            let held = task.remarks.held.iter().cloned().map(Ok);
            unmet
                .iter()
                .map(store::describe)
                .chain(held)
                .collect::<Result<_>>()?
        }
        TaskState::Ready => {
            let failed = |why| format!("another start; the last one failed: {why}");
            task.remarks.start_error.iter().map(failed).collect()
        }
        TaskState::Running | TaskState::Verifying if task.has_fanned_out() => match needs {
            Some(needs) => vec![needs],
            None => {
                let members = fans::members(view, task)?.into_iter();
                let active = members.filter(|member| member.state().is_active());
                active
                    .map(|it| format!("its worker {}, which is {}", it.id.name(), it.state()))
                    .collect()
            }
        },
        TaskState::Running if task.is_looping() && needs.is_none() => {
            let mut waits = Vec::from_iter(activity.and_then(|it| it.checking.clone()));
            for open in store::rounds::current(view, task)?
                .iter()
                .filter(|it| it.state().is_active())
            {
                waits.extend(
                    waiting_for(view, open)?
                        .iter()
                        .map(|it| format!("{}, which waits for {it}", open.id.name())),
                );
            }
            waits
        }
        TaskState::Running if task.stage() == Stage::Due && task.is_displaced(view)? => {
            vec!["its slot, its seat or its folder, where another task is at work".to_owned()]
        }
        TaskState::Running => vec![needs.unwrap_or_else(|| "its worker's report".to_owned())],
        TaskState::Verifying => {
            let checking = activity.and_then(|activity| activity.checking.clone());
            let mut waits = activity
                .map(|activity| activity.waits.clone())
                .unwrap_or_default();
            for ask in asks::open(view, task)? {
                let item = Item::of_ask(&task.id, ask);
                let (yes, no) = (command_line(&item.approve), command_line(&item.reject));
                waits.push(format!("an answer: `{yes}` or `{no}`"));
            }
            let otherwise = if task.spec.is_agentless() {
                "its gates"
            } else {
                "its agent to end its turn"
            };
            match needs.or(checking) {
                None if !waits.is_empty() => waits,
                other => vec![other.unwrap_or_else(|| otherwise.to_owned())],
            }
        }
        _ => Vec::new(),
    })
}
