//! Choosing among a fan's workers that passed every gate: by proof, then by score, then by size.

use st_worktree::Change;

use super::judge::{Jury, choose};
use crate::model::{Error, Proof, Result, Score, Task, TaskState, WorkerState, count, headline};
use crate::services::Services;
use crate::{control, verify, workspace};

/// What a binary file counts as. It has no lines, and would otherwise make a change look small.
const LINES_OF_A_BINARY: u64 = 100;

/// The order of the fields is that of the comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Size {
    /// Doing nothing passes many gates, so it comes last.
    is_empty: bool,
    weight: u64,
    files: usize,
    binaries: usize,
}

impl Size {
    fn of(changes: &[Change]) -> Self {
        let lines = |change: &Change| {
            (change.added.zip(change.removed)).map_or(LINES_OF_A_BINARY, |(a, r)| a + r)
        };
        Self {
            is_empty: changes.is_empty(),
            weight: changes.iter().map(lines).sum(),
            binaries: changes.iter().filter(|it| it.added.is_none()).count(),
            files: changes.len(),
        }
    }

    fn describe(self) -> String {
        let lines = self.weight - self.binaries as u64 * LINES_OF_A_BINARY;
        let (lines, texts) = (count(lines as usize, "line"), self.files - self.binaries);
        let parts = [
            (texts > 0).then(|| format!("{lines} in {}", count(texts, "file"))),
            (self.binaries > 0).then(|| count(self.binaries, "binary file")),
            self.is_empty.then(|| "nothing".to_owned()),
        ];
        format!(
            "changed {}",
            Vec::from_iter(parts.into_iter().flatten()).join(" and ")
        )
    }
}

/// The size of a member's change, or why it cannot be picked.
fn weigh(member: &Task) -> Result<Size, String> {
    let tree = match (member.state(), member.tree(), member.failure()) {
        (TaskState::Done, ..) if member.remarks.accepted.is_some() => {
            Err("was accepted without its gates".to_owned())
        }
        (TaskState::Done, Some(tree), _) => Ok(tree),
        (TaskState::Done, None, _) => Err("was cleaned".to_owned()),
        (TaskState::Ready, ..) => Err("did not start".to_owned()),
        (TaskState::Failed, _, Some(failure)) => {
            Err(format!("failed: {}", headline(&failure.reason)))
        }
        _ => Err(format!("is {}", WorkerState::of(member))),
    }?;
    let changes = workspace::baseline(tree).and_then(|base| Ok(tree.worktree.changes(&base)?));
    changes
        .map(|changes| Size::of(&changes))
        .map_err(|error| format!("cannot be read: {error}"))
}

/// A member that can be picked.
pub(super) struct Candidate {
    pub task: Task,
    size: Size,
    /// Its score, or why it has none, if a score was asked for.
    score: Option<Result<f64, String>>,
}

impl Candidate {
    /// Lower is better. With no baseline there is no telling a pass from a better one, so it loses to none.
    fn rank(&self) -> u8 {
        match self.task.proof() {
            Some(Proof::KeptGreen) => 1,
            Some(Proof::OwnChecks) => 2 + u8::from(!self.task.attempt.removed_tests.is_empty()),
            Some(Proof::NoChange) => 4,
            _ => 0,
        }
    }

    /// Lower is better.
    fn cost(&self, score: Option<&Score>) -> f64 {
        match (&self.score, score) {
            (Some(Ok(number)), Some(score)) if score.higher_wins => -number,
            (Some(Ok(number)), _) => *number,
            _ => f64::INFINITY,
        }
    }

    pub(super) fn describe(&self) -> String {
        let proof = self
            .task
            .proof()
            .filter(|it| matches!(it, Proof::Fixed | Proof::KeptGreen | Proof::OwnChecks));
        let score = self.score.as_ref().map(|score| match score {
            Ok(number) => format!(", and scored {number}"),
            Err(why) => format!(", and has no score: the command {why}"),
        });
        let proof = proof.map(|it| format!(" ({it})"));
        format!(
            "{}{}{}",
            self.size.describe(),
            proof.unwrap_or_default(),
            score.unwrap_or_default()
        )
    }
}

/// The members that can be picked, and a line on each of the others.
fn candidates(fan: &Task, members: Vec<Task>) -> Result<(Vec<Candidate>, Vec<String>)> {
    let (mut candidates, mut others) = (Vec::new(), Vec::new());
    for task in members {
        match weigh(&task) {
            Ok(size) => candidates.push(Candidate {
                task,
                size,
                score: None,
            }),
            Err(why) => others.push(format!("{} {why}", task.id.name())),
        }
    }
    if candidates.is_empty() {
        return Err(Error::NonePassed {
            id: fan.id.clone(),
            workers: others,
        });
    }
    Ok((candidates, others))
}

/// The member that [`best`] would take. `None` where that needs a score, which takes a command to be run.
pub(crate) fn best_at_a_glance(fan: &Task, members: Vec<Task>) -> Option<Task> {
    let (candidates, _) = candidates(fan, members).ok()?;
    let is_open = fan.spec.score.is_some() && candidates.len() > 1;
    let best = candidates.into_iter().min_by_key(|it| (it.rank(), it.size));
    best.filter(|_| !is_open).map(|it| it.task)
}

/// The best of a fan's `members`, and why, with a line on each of the others. Of equals, it is the first.
pub(super) async fn best(
    services: &Services,
    fan: &Task,
    members: Vec<Task>,
    score: Option<&Score>,
    jury: Option<&Jury<'_>>,
) -> Result<(Task, String)> {
    let (mut candidates, mut others) = candidates(fan, members)?;
    if let Some(score) = score.filter(|_| candidates.len() > 1) {
        // One at a time, so that a score that is a time is not disturbed.
        for candidate in &mut candidates {
            let measure = async |task: Task| verify::score(services, &task, &score.command).await;
            candidate.score =
                Some(control::while_idle(services, candidate.task.key, "score", measure).await?);
        }
        if let [Some(Err(why)), ..] =
            Vec::from_iter(candidates.iter().map(|it| it.score.as_ref()))[..]
            && candidates.iter().all(|it| matches!(it.score, Some(Err(_))))
        {
            return Err(Error::unusable(
                "the score",
                format!("no worker has one; the command {why}"),
            ));
        }
    }
    candidates.sort_by(|a, b| {
        let by_score = a.cost(score).total_cmp(&b.cost(score));
        a.rank()
            .cmp(&b.rank())
            .then(by_score)
            .then(a.size.cmp(&b.size))
    });
    let (index, why) = match (&candidates[..], jury) {
        ([only], _) if only.task.spec.gates.is_empty() => (0, "it alone finished".to_owned()),
        ([_], _) => (0, "it alone passed every gate".to_owned()),
        (_, Some(jury)) => choose(services, fan, &candidates, jury).await?,
        ([first, second, ..], _) if first.rank() < second.rank() && !second.size.is_empty => {
            (0, "its pass proves the most".to_owned())
        }
        ([first, second, ..], _) if first.cost(score) < second.cost(score) => {
            (0, "it has the best score".to_owned())
        }
        ([first, ..], _) if first.task.spec.gates.is_empty() => (
            0,
            "there are no gates, and it is the smallest change".to_owned(),
        ),
        _ => (
            0,
            "it is the smallest change that passed every gate".to_owned(),
        ),
    };
    let winner = candidates.remove(index);
    others.extend(
        candidates
            .iter()
            .map(|it| format!("{} {}", it.task.id.name(), it.describe())),
    );
    others.sort();
    let why = format!("{why}: it {}\n{}", winner.describe(), others.join("\n"));
    Ok((winner.task, why))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::testing::{TestRun, spec};

    /// From the lines added to each file, of which `None` is a binary one.
    fn size(files: &[Option<u64>]) -> Size {
        let change = |&added: &Option<u64>| Change {
            path: "file".into(),
            renamed_from: None,
            added,
            removed: added.map(|_| 0),
        };
        Size::of(&Vec::from_iter(files.iter().map(change)))
    }

    #[test]
    fn fewer_lines_win_then_fewer_files_and_no_change_comes_last() {
        let best_first = [
            size(&[Some(2)]),
            size(&[Some(1), Some(1)]),
            size(&[Some(99)]),
            size(&[None]),
            size(&[Some(5000)]),
            size(&[]),
        ];
        assert!(best_first.is_sorted_by(|a, b| a < b), "{best_first:?}");
    }

    #[test]
    fn the_weight_of_a_binary_file_is_not_shown_as_lines() {
        assert_eq!(
            size(&[Some(3), None]).describe(),
            "changed 3 lines in 1 file and 1 binary file"
        );
        assert_eq!(size(&[]).describe(), "changed nothing");
    }

    #[test]
    fn with_no_candidate_the_error_says_why_each_is_out() {
        let (run, names) = (TestRun::new(), ["idle", "cleaned", "accepted"]);
        let fan = run.add("fan", &[], spec());
        for name in names {
            run.add(name, &[], spec());
        }
        run.pass("cleaned");
        run.pass("accepted");
        run.edit("accepted", |task| {
            task.remarks.accepted = Some("fine".into())
        });

        let members = names.map(|name| run.task(name)).into();
        let Err(Error::NonePassed { workers, .. }) = candidates(&fan, members) else {
            panic!("none of them can be picked");
        };
        assert_eq!(
            workers,
            [
                "idle did not start",
                "cleaned was cleaned",
                "accepted was accepted without its gates"
            ]
        );
    }
}
