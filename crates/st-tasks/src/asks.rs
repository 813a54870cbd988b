//! The questions of human gates, and their answers. Each is bound to the work that it was asked
//! about, and its id changes with that, so a pasted approval cannot land on anything else.

use std::io;

use serde::{Deserialize, Serialize};
use st_gates::{Answer, People, Question, async_trait};
use st_graph::{Change, SubjectId, View};
use st_worktree::TreeId;

use crate::error::{Error, Result};
use crate::machine::TaskState;
use crate::name::Id;
use crate::project::Project;
use crate::store::{self, Store};
use crate::task::Task;
use crate::text::{Text, headline};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ask {
    pub token: String,
    pub gate: String,
    pub reviewer: String,
    pub question: String,
    pub review: Vec<String>,
    pub feedback: bool,
    about: About,
    round: u32,
    answer: Option<Reply>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct About {
    definition: String,
    attempt: u32,
    tree: Option<TreeId>,
    /// Where there is no tree, this tells whether the agent has been at work since.
    stint: Option<u32>,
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
    fn stands(&self, about: &About, round: u32) -> bool {
        let rejected = self.answer.as_ref().is_some_and(|it| !it.approved);
        self.about == *about && (!rejected || self.round == round)
    }
}

fn all(view: &View<'_>, key: SubjectId) -> Result<Vec<Ask>> {
    Ok(view.field(key, "asks")?.unwrap_or_default())
}

/// The questions that the task waits on now.
pub(crate) fn open(view: &View<'_>, task: &Task) -> Result<Vec<Ask>> {
    let Some(life) = task.life().filter(|life| !life.asks.is_empty()) else {
        return Ok(Vec::new());
    };
    let mut asks = all(view, task.key)?;
    asks.retain(|ask| ask.answer.is_none() && life.asks.contains(&ask.token));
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
            .rfind(|ask| ask.stands(&about, task.attempt.round))?;
        Some(ask.token.clone())
    };
    Ok(definitions.iter().filter_map(token).collect())
}

fn about(task: &Task, tree: Option<&TreeId>, definition: &str) -> About {
    About {
        definition: definition.to_owned(),
        attempt: task.progress.attempt,
        tree: tree.cloned(),
        stint: tree.is_none().then_some(task.attempt.stint),
    }
}

/// The way to reviewers for the gates of one piece of work.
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
        if let Some(ask) = asks.iter().rfind(|ask| ask.stands(&about, round)) {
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

impl Project {
    /// Answers the human gate that [`Project::attention`] lists as `id`, as `person` or else as the
    /// user. Only the gate's reviewer can, and only while the work is what was asked about.
    pub fn answer(
        &self,
        id: &str,
        person: Option<&str>,
        approved: bool,
        reason: Option<&Text>,
    ) -> Result<Answered> {
        self.coordinator_only()?;
        let person = self.person(person)?;
        let unknown = || Error::UnknownItem(id.to_owned());
        let (task, token) = id.rsplit_once(':').ok_or_else(unknown)?;
        let seen = self.resolve(task, "task").map_err(|_| unknown())?;
        let now = seen.tree().map(|tree| tree.work()).transpose()?;
        let closed = |why| Error::ItemClosed {
            id: id.to_owned(),
            why,
        };
        let answered = self.store.update(seen.key, |task, change| {
            let mut asks = all(change, task.key)?;
            let ask = asks.iter_mut().find(|ask| ask.token == token);
            let ask = ask.ok_or_else(unknown)?;
            let is_open = task.life().is_some_and(|it| it.asks.contains(&ask.token));
            if ask.reviewer != person {
                let reviewer = ask.reviewer.clone();
                return Err(Error::NotTheReviewer { person, reviewer });
            } else if ask.answer.is_some() {
                return Err(closed("it has been answered"));
            } else if task.state() != TaskState::Verifying || !is_open {
                return Err(closed("the task has moved on"));
            }
            store::nudge(change, task.key)?;
            if now.is_some_and(|now| Some(now.tree) != ask.about.tree) {
                return Ok(None);
            }
            let reason = reason.map(|reason| reason.as_str().to_owned());
            (ask.answer, ask.round) = (Some(Reply { approved, reason }), task.attempt.round);
            let answered = Answered {
                id: id.to_owned(),
                task: task.id.clone(),
                gate: ask.gate.clone(),
                reviewer: person,
                approved,
            };
            let (who, gate) = (&answered.reviewer, headline(&answered.gate));
            let verb = if approved { "approved" } else { "rejected" };
            crate::news::tell(change, task, format!("{who} {verb} {gate:?}"))?;
            change.set_field(task.key, "asks", &asks)?;
            Ok(Some(answered))
        })?;
        self.wake(seen.key)?;
        answered.ok_or_else(|| closed("the work has changed since, and is checked again"))
    }
}
