//! The inbox: whatever cannot go on without a person. It is read off the state, so an item is there
//! exactly as long as its cause.

mod notify;
mod pulls;

use serde::Serialize;
use st_graph::View;

pub(crate) use self::notify::{announce, announce_end};
pub(crate) use self::pulls::{dismiss_pull, open_need};
use crate::model::{Id, Name, PauseReason, Result, Task, TaskState, Text, cut};
use crate::services::Services;
use crate::store::{self, Ask, Run, Scope, asks, order, pauses, runs};
use crate::workspace;

/// Why an item is in the inbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ItemKind {
    /// A human gate waits for its reviewer.
    Gate,
    /// A worker waits for input, or for something that only a person can mend.
    Worker,
    /// A run cannot go on.
    Run,
    /// A worker has asked a question.
    Question,
    /// A worker has stopped at its budget, or at its run's.
    Budget,
    /// A task has failed.
    Failed,
    /// Work cannot get into its pull request, or that cannot be mended or was closed.
    Pull,
    /// A run has ended. Only `notify` gets this.
    End,
}

/// Something that needs a person.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Item {
    /// What to pass to [`Project::answer`](crate::Project::answer) for a gate, or to
    /// [`Project::answer_question`](crate::Project::answer_question).
    pub id: String,
    /// Why it is here.
    pub kind: ItemKind,
    /// Its run.
    pub run: Name,
    /// Its task.
    pub task: Option<Id>,
    /// Who has to act: a gate's reviewer, or else the user.
    pub reviewer: String,
    /// The gate's question, or what is wrong and what to do.
    pub question: String,
    /// The gate's name.
    pub gate: Option<String>,
    /// The subjects that the gate asks the reviewer to look at.
    pub review: Vec<String>,
    /// Whether a rejection's reason goes back to the worker as a new attempt.
    pub feedback: bool,
    /// The command that approves it. Empty unless it is a gate.
    pub approve: Vec<String>,
    /// The command that rejects it. Empty unless it is a gate.
    pub reject: Vec<String>,
    /// The command that answers it, but for the text. Empty unless it is a question.
    pub answer: Vec<String>,
    /// `warning` or `error`, if a loop's `attention` says so.
    pub severity: Option<String>,
}

impl Item {
    fn new(kind: ItemKind, id: String, run: &Name, reviewer: &str, question: String) -> Self {
        Self {
            id,
            kind,
            run: run.clone(),
            task: None,
            reviewer: reviewer.to_owned(),
            question,
            gate: None,
            review: Vec::new(),
            feedback: false,
            approve: Vec::new(),
            reject: Vec::new(),
            answer: Vec::new(),
            severity: None,
        }
    }

    /// Its text, with the command that deals with it.
    pub(crate) fn with_command(&self) -> String {
        let line = crate::model::command_line;
        match self.kind {
            ItemKind::Gate => format!(
                "{} is asked: {} To approve: {}",
                self.reviewer,
                self.question,
                line(&self.approve)
            ),
            ItemKind::Question => format!(
                "it asks: {}\nTo answer: {} TEXT",
                self.question,
                line(&self.answer)
            ),
            _ => self.question.clone(),
        }
    }

    pub(crate) fn of_ask(task: &Id, ask: Ask) -> Self {
        let id = ask.id(task);
        let command =
            |verb| ["st", "attention", verb, &id, "--as", &ask.reviewer].map(String::from);
        Self {
            task: Some(task.clone()),
            approve: command("approve").into(),
            reject: command("reject").into(),
            gate: Some(ask.gate),
            review: ask.review,
            feedback: ask.feedback,
            ..Self::new(ItemKind::Gate, id, task.run(), &ask.reviewer, ask.question)
        }
    }

    fn of_worker(task: &Task, user: &str) -> Option<Self> {
        let activity = task.activity()?;
        let owed =
            (activity.owes_products && activity.asks.is_empty()).then(|| activity.waits.join("; "));
        let question = activity.needs.clone().or(owed)?;
        let Some(pause) = task.pause() else {
            return Some(Self::of_task(
                ItemKind::Worker,
                task,
                "input",
                user,
                question,
            ));
        };
        let of = |kind, question| Self::of_task(kind, task, &pause.item, user, question);
        Some(match pause.reason {
            PauseReason::Question => {
                let item = of(ItemKind::Question, pause.text.clone());
                Self {
                    answer: ["st", "attention", "answer", &item.id]
                        .map(String::from)
                        .into(),
                    ..item
                }
            }
            PauseReason::Budget => of(ItemKind::Budget, question),
            _ => of(ItemKind::Worker, question),
        })
    }

    /// A fan or a loop answers for its workers.
    fn of_failure(task: &Task, user: &str) -> Option<Self> {
        let (id, attempt) = (&task.id, task.progress.attempt);
        if task.spec.member.is_some()
            || task.spec.round.is_some()
            || task.remarks.dismissed == Some(attempt)
        {
            return None;
        }
        let why = cut(
            task.attempt.failure.as_ref().map_or("", |it| &it.reason),
            2_000,
        );
        let again = if task.planned {
            format!("st task retry {id}")
        } else {
            format!("st task retry {id} && st task start {id}")
        };
        let question = format!(
            "{} failed: {why}; see st task show {id}; to try again: {again}",
            id.name()
        );
        let attention = task
            .spec
            .rounds
            .as_ref()
            .and_then(|it| it.attention.as_ref());
        let reviewer = attention
            .and_then(|it| it.reviewer.as_deref())
            .unwrap_or(user);
        Some(Self {
            severity: attention.and_then(|it| it.severity.clone()),
            ..Self::of_task(
                ItemKind::Failed,
                task,
                &format!("failed-{attempt}"),
                reviewer,
                question,
            )
        })
    }

    fn of_task(kind: ItemKind, task: &Task, label: &str, user: &str, question: String) -> Self {
        Self {
            task: Some(task.id.clone()),
            ..Self::new(
                kind,
                format!("{}:{label}", task.id),
                task.id.run(),
                user,
                question,
            )
        }
    }
}

pub(crate) fn items_of(view: &View<'_>, run: &Run, user: &str) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    let active = store::tasks(view, Scope::All, Some(&run.name), &TaskState::ACTIVE)?;
    for task in &active {
        let asks = asks::open(view, task)?.into_iter();
        items.extend(asks.map(|ask| Item::of_ask(&task.id, ask)));
        items.extend(Item::of_worker(task, user));
    }
    for task in store::tasks(view, Scope::All, Some(&run.name), &[TaskState::Failed])? {
        items.extend(Item::of_failure(&task, user));
    }
    for (id, bring_back) in workspace::undone_tasks(view, run)? {
        let question = format!(
            "you have undone the merged work of {}; to keep it out: st task revert {id}; to bring it back: {bring_back}",
            id.name()
        );
        let item = Item::new(
            ItemKind::Run,
            format!("{id}:undone"),
            &run.name,
            user,
            question,
        );
        items.push(Item {
            task: Some(id),
            ..item
        });
    }
    pulls::add_items(view, &run.name, &active, user, &mut items)?;
    // A fallback may have taken all the work, which must not hide the login.
    for hold in pauses::holds_in_force(view)? {
        let is_shown = active
            .iter()
            .filter_map(Task::pause)
            .any(|it| it.reason == PauseReason::Login && it.holds.contains(&hold.name));
        if hold.reason == PauseReason::Login && hold.run == run.name && !is_shown {
            let (id, why) = (
                format!("{}:login-{}", run.name, hold.name.replace(' ', "-")),
                hold.describe(),
            );
            let question = format!("{why}; once that is done: st task run --run {}", run.name);
            items.push(Item::new(ItemKind::Run, id, &run.name, user, question));
        }
    }
    if !active.iter().any(|task| task.planned && !task.is_blocked())
        && let Some(why) = why_stuck(view, run)?
    {
        let id = format!("{}:stuck", run.name);
        items.push(Item::new(ItemKind::Run, id, &run.name, user, why));
    }
    Ok(items)
}

/// Why a run with no active task cannot go on, if it cannot.
fn why_stuck(view: &View<'_>, run: &Run) -> Result<Option<String>> {
    let has = |state| store::count(view, &run.name, state).map(|count| count > 0);
    if runs::mission_of(view, &run.name)?.is_some_and(|it| it.timed_out)
        && has(TaskState::Cancelled)?
    {
        return Ok(Some(format!(
            "the mission's time ran out; st run report --run {} says what is left",
            run.name
        )));
    }
    if run.record.stuck.is_some() || has(TaskState::Ready)? || !has(TaskState::Waiting)? {
        return Ok(run.record.stuck.clone());
    } else if runs::mission_of(view, &run.name)?.is_some() {
        return Ok(None);
    }
    for lost in order::lost(view, &run.name)? {
        let dependents = view.dependents(lost.id)?;
        if dependents
            .iter()
            .any(|it| it.state == TaskState::Waiting.as_str())
        {
            let (id, state) = (store::id_of(&lost)?, lost.state);
            return Ok(Some(format!(
                "{} is {state} and holds back the rest; st task retry {id}",
                id.name()
            )));
        }
    }
    Ok(None)
}

/// `person/NAME`: the one given, else the config's, else the login's.
pub(crate) fn person(services: &Services, given: Option<&str>) -> Result<String> {
    let name = match given {
        Some(given) => given.to_owned(),
        None => (services.user_settings()?.person).unwrap_or_else(login),
    };
    let name = Text::new(
        name.strip_prefix("person/").unwrap_or(&name),
        "the person's name",
    )?;
    Ok(format!("person/{}", name.as_str()))
}

fn login() -> String {
    let named = ["USER", "LOGNAME"].map(|name| std::env::var(name).ok());
    let named = named
        .into_iter()
        .flatten()
        .find(|name| !name.trim().is_empty());
    let uid = nix::unistd::getuid();
    let account = || Some(nix::unistd::User::from_uid(uid).ok()??.name);
    named.or_else(account).unwrap_or_else(|| uid.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Event;
    use crate::store::testing::{START, TestRun, spec};

    fn inbox(run: &TestRun) -> Vec<String> {
        let items = run.read(|view| items_of(view, &Run::named(view, &run.name)?, "person/me"));
        Vec::from_iter(items.iter().map(|it| format!("{}: {}", it.id, it.question)))
    }

    #[test]
    fn a_worker_is_listed_for_as_long_as_it_needs_a_person() {
        let run = TestRun::new();
        run.add("a", &[], spec());
        run.play("a", &START);
        assert!(inbox(&run).is_empty());
        run.edit("a", |task| {
            task.worker_mut().unwrap().activity.needs = Some("log in".into())
        });
        assert_eq!(inbox(&run), ["run/a:input: log in"]);
        run.play("a", &[Event::Reported]);
        assert!(inbox(&run).is_empty());
    }

    #[test]
    fn a_run_is_stuck_only_while_a_failure_holds_back_all_that_is_left() {
        let run = TestRun::new();
        run.add("a", &[], spec());
        run.add("b", &["a"], spec());
        run.add("other", &[], spec());
        run.fail("a");
        assert!(matches!(&inbox(&run)[..], [only] if only.starts_with("run/a:failed-1")));
        run.pass("other");
        assert_eq!(
            inbox(&run)[1..],
            ["run:stuck: a is failed and holds back the rest; st task retry run/a"]
        );
        run.play("a", &[Event::Retry]);
        assert!(inbox(&run).is_empty());
    }

    #[test]
    fn a_stuck_run_names_a_task_that_something_waits_for() {
        let run = TestRun::new();
        run.add("unrelated", &[], spec());
        run.add("a", &[], spec());
        run.add("b", &["a"], spec());
        run.play("unrelated", &[Event::Cancel]);
        run.fail("a");
        assert!(
            inbox(&run)[0].ends_with("st task retry run/a"),
            "{:?}",
            inbox(&run)
        );
    }
}
