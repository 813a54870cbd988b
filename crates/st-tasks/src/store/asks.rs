//! The questions of human gates, and their answers. Each is bound to the work that it was asked
//! about, and its id changes with that, so a pasted approval cannot land on anything else.

use std::io;

use serde::{Deserialize, Serialize};
use st_gates::{Answer, People, Question, async_trait};
use st_graph::{Change, SubjectId, View};
use st_worktree::TreeId;

use super::tasks::nudge;
use super::{Store, news};
use crate::model::{Error, Id, Result, Task, TaskState, Text, headline};

/// One question of a human gate, with its answer once there is one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ask {
    pub token: String,
    pub gate: String,
    pub reviewer: String,
    pub question: String,
    pub review: Vec<String>,
    pub feedback: bool,
    about: AskedAbout,
    round: u32,
    answer: Option<Reply>,
}

/// The gate and the version of the work that a question is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct AskedAbout {
    definition: String,
    attempt: u32,
    tree: Option<TreeId>,
    /// Where there is no tree, this tells whether the agent has been at work since.
    #[serde(rename = "stint")]
    work_version: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Reply {
    approved: bool,
    reason: Option<String>,
}

impl Ask {
    pub(crate) fn id(&self, task: &Id) -> String {
        format!("{task}:{}", self.token)
    }

    /// An approval lasts as long as the work is the same. After a rejection, `task verify` asks anew.
    fn applies_to(&self, about: &AskedAbout, round: u32) -> bool {
        let rejected = self.answer.as_ref().is_some_and(|it| !it.approved);
        self.about == *about && (!rejected || self.round == round)
    }
}

fn all(view: &View<'_>, key: SubjectId) -> Result<Vec<Ask>> {
    Ok(view.field(key, "asks")?.unwrap_or_default())
}

/// The questions that the task waits on now.
pub(crate) fn open(view: &View<'_>, task: &Task) -> Result<Vec<Ask>> {
    let Some(activity) = task.activity().filter(|activity| !activity.asks.is_empty()) else {
        return Ok(Vec::new());
    };
    let mut asks = all(view, task.key)?;
    asks.retain(|ask| ask.answer.is_none() && activity.asks.contains(&ask.token));
    Ok(asks)
}

/// The tokens of the questions that these gates have asked about this work.
pub(crate) fn tokens(
    view: &View<'_>,
    task: &Task,
    tree: Option<&TreeId>,
    definitions: &[&str],
) -> Result<Vec<String>> {
    let asks = all(view, task.key)?;
    let token = |definition: &&str| {
        let about = about(task, tree, definition);
        let ask = asks
            .iter()
            .rfind(|ask| ask.applies_to(&about, task.attempt.round))?;
        Some(ask.token.clone())
    };
    Ok(definitions.iter().filter_map(token).collect())
}

fn about(task: &Task, tree: Option<&TreeId>, definition: &str) -> AskedAbout {
    AskedAbout {
        definition: definition.to_owned(),
        attempt: task.progress.attempt,
        tree: tree.cloned(),
        work_version: tree.is_none().then_some(task.attempt.work_version),
    }
}

/// Stores the questions that human gates ask about one piece of work, and looks up their answers.
#[derive(Debug)]
pub(crate) struct Reviewers {
    pub store: Store,
    pub task: Task,
    pub tree: Option<TreeId>,
}

impl Reviewers {
    fn find_or_add(&self, change: &Change<'_>, question: &Question) -> Result<Option<Reply>> {
        let (key, round) = (self.task.key, self.task.attempt.round);
        let about = about(&self.task, self.tree.as_ref(), &question.definition);
        let mut asks = all(change, key)?;
        if let Some(ask) = asks.iter().rfind(|ask| ask.applies_to(&about, round)) {
            return Ok(ask.answer.clone());
        }
        asks.push(Ask {
            token: format!("{:08x}", fastrand::u32(..)),
            gate: question.gate.clone(),
            reviewer: question.reviewer.clone(),
            question: question.text.clone(),
            review: question.review.clone(),
            feedback: question.feedback,
            about,
            round,
            answer: None,
        });
        change.set_field(key, "asks", &asks)?;
        Ok(None)
    }
}

#[async_trait]
impl People for Reviewers {
    async fn ask(&self, question: &Question) -> io::Result<Option<Answer>> {
        let reply = self
            .store
            .write(|change| self.find_or_add(change, question));
        let answer = |reply: Reply| Answer::new(reply.approved, &question.reviewer, reply.reason);
        Ok(reply.map_err(io::Error::other)?.map(answer))
    }
}

/// An answer that was recorded.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Answered {
    /// The item's id.
    pub id: String,
    /// The task.
    pub task: Id,
    /// The gate's name.
    pub gate: String,
    /// Who answered.
    pub reviewer: String,
    /// Yes or no.
    pub approved: bool,
}

/// Records a reviewer's reply to the question with this token. `tree` is what the worktree holds
/// now. If that is not what was asked about, no reply is recorded and the result is `None`.
pub(crate) fn answer(
    change: &Change<'_>,
    task: &Task,
    token: &str,
    tree: Option<TreeId>,
    person: String,
    approved: bool,
    reason: Option<&Text>,
) -> Result<Option<Answered>> {
    let id = format!("{}:{token}", task.id);
    let closed = |why| Error::ItemClosed {
        id: id.clone(),
        why,
    };
    let mut asks = all(change, task.key)?;
    let ask = asks.iter_mut().find(|ask| ask.token == token);
    let ask = ask.ok_or_else(|| Error::UnknownItem(id.clone()))?;
    let is_open = task
        .activity()
        .is_some_and(|it| it.asks.contains(&ask.token));
    if ask.reviewer != person {
        let reviewer = ask.reviewer.clone();
        return Err(Error::NotTheReviewer { person, reviewer });
    } else if ask.answer.is_some() {
        return Err(closed("it has been answered"));
    } else if task.state() != TaskState::Verifying || !is_open {
        return Err(closed("the task has moved on"));
    }
    nudge(change, task.key)?;
    if tree.is_some() && tree != ask.about.tree {
        return Ok(None);
    }
    let reason = reason.map(|reason| reason.as_str().to_owned());
    (ask.answer, ask.round) = (Some(Reply { approved, reason }), task.attempt.round);
    let answered = Answered {
        id,
        task: task.id.clone(),
        gate: ask.gate.clone(),
        reviewer: person,
        approved,
    };
    let (who, gate) = (&answered.reviewer, headline(&answered.gate));
    let verb = if approved { "approved" } else { "rejected" };
    news::add(change, task, format!("{who} {verb} {gate:?}"))?;
    change.set_field(task.key, "asks", &asks)?;
    Ok(Some(answered))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Event;
    use crate::store::testing::{START, TestRun, spec};

    fn tree(digit: &str) -> TreeId {
        digit.repeat(40).parse().unwrap()
    }

    /// The task `a`, which waits for `person/ann` to answer `token` about `tree("1")`.
    fn asked() -> TestRun {
        let run = TestRun::new();
        run.add("a", &[], spec());
        run.play("a", &START);
        run.play("a", &[Event::Reported]);
        run.edit("a", |task| {
            task.worker_mut().unwrap().activity.asks = vec!["token".into()]
        });
        let task = run.task("a");
        let ask = Ask {
            token: "token".into(),
            gate: "review".into(),
            reviewer: "person/ann".into(),
            question: "Good?".into(),
            review: Vec::new(),
            feedback: false,
            about: about(&task, Some(&tree("1")), "definition"),
            round: task.attempt.round,
            answer: None,
        };
        run.write(|change| Ok(change.set_field(task.key, "asks", &[ask])?));
        run
    }

    fn reply(run: &TestRun, person: &str, now: TreeId, approved: bool) -> Result<Option<Answered>> {
        let task = run.task("a");
        run.store.write(|change| {
            answer(
                change,
                &task,
                "token",
                Some(now),
                person.into(),
                approved,
                None,
            )
        })
    }

    #[test]
    fn only_the_reviewer_answers_only_once_and_only_for_the_work_that_was_asked_about() {
        let run = asked();
        let approve = |person, digit| reply(&run, person, tree(digit), true);
        assert!(matches!(
            approve("person/bob", "1"),
            Err(Error::NotTheReviewer { .. })
        ));
        assert!(approve("person/ann", "2").unwrap().is_none());
        assert!(approve("person/ann", "1").unwrap().unwrap().approved);
        assert!(matches!(
            approve("person/ann", "1"),
            Err(Error::ItemClosed { .. })
        ));
    }

    #[test]
    fn verifying_the_same_work_again_keeps_an_approval_and_drops_a_rejection() {
        for approved in [true, false] {
            let run = asked();
            reply(&run, "person/ann", tree("1"), approved).unwrap();
            run.play("a", &[Event::Verify]);
            let task = run.task("a");
            let applies = |digit| {
                !run.read(|view| tokens(view, &task, Some(&tree(digit)), &["definition"]))
                    .is_empty()
            };
            assert_eq!((applies("1"), applies("2")), (approved, false));
        }
    }
}
