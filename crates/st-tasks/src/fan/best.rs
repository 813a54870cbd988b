//! Choosing among a fan's workers: of those that passed every gate, the smallest change.

use st_worktree::Change;

use crate::error::{Error, Result, count};
use crate::machine::TaskState;
use crate::report::WorkerState;
use crate::task::Task;
use crate::text::headline;
use crate::trees::baseline;

/// A binary file has no lines, and must not come for free.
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

    fn words(self) -> String {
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

/// A member's size, or why it is out.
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
    let changes = baseline(tree).and_then(|base| Ok(tree.worktree.changes(&base)?));
    changes
        .map(|changes| Size::of(&changes))
        .map_err(|error| format!("cannot be read: {error}"))
}

/// The best of a fan's `members`, and why, with a line on each of the others. Of equals, it is the first.
pub(super) fn best(fan: &Task, members: Vec<Task>) -> Result<(Task, String)> {
    let mut weighed = Vec::from_iter(members.into_iter().map(|member| (weigh(&member), member)));
    let line = |(size, member): &(Result<Size, String>, Task)| {
        format!(
            "{} {}",
            member.id.name(),
            size.clone().map_or_else(|why| why, Size::words)
        )
    };
    let sizes = weighed.iter().enumerate();
    let sizes =
        Vec::from_iter(sizes.filter_map(|(index, (size, _))| Some((*size.as_ref().ok()?, index))));
    let Some(&(size, index)) = sizes.iter().min() else {
        return Err(Error::NonePassed {
            id: fan.id.clone(),
            workers: weighed.iter().map(line).collect(),
        });
    };
    let (_, winner) = weighed.remove(index);
    let rank = match (sizes.len(), winner.spec.gates.is_empty()) {
        (1, false) => "it alone passed every gate",
        (1, true) => "it alone finished",
        (_, false) => "it is the smallest change that passed every gate",
        (_, true) => "there are no gates, and it is the smallest change",
    };
    let others = Vec::from_iter(weighed.iter().map(line)).join("\n");
    Ok((winner, format!("{rank}: it {}\n{others}", size.words())))
}
