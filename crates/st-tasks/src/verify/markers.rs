//! Refusing work that has the markers of an unresolved conflict in it.

use std::path::Path;

use st_worktree::{Checkout, CommitId, TreeId};

use super::checks::{is_fixture, read_texts};
use crate::model::{Error, Result, Task};

const MOST_LINES: usize = 50;

/// Looks only at the lines that `work` adds to `start`. Fixtures and the code blocks of Markdown may show
/// markers on purpose.
pub(crate) fn require_no_markers(
    task: &Task,
    checkout: &Checkout,
    start: &CommitId,
    work: &TreeId,
) -> Result<()> {
    let mut found = checkout.conflict_markers(&checkout.tree_of(start)?, work)?;
    found.retain(|(path, _)| !is_fixture(path));
    if found.is_empty() {
        return Ok(());
    }
    let mut paths = Vec::from_iter(found.iter().map(|it| it.0.as_path()));
    paths.dedup();
    let mut lines = Vec::new();
    for (path, text) in read_texts(&checkout.files(work)?, &paths)? {
        let is_added = |number: &usize| found.iter().any(|it| it.0 == path && it.1 == *number);
        let numbers = marker_lines(&path, &text)
            .filter(is_added)
            .take(MOST_LINES - lines.len());
        lines.extend(numbers.map(|number| format!("{}:{number}", path.display())));
    }
    if lines.is_empty() {
        Ok(())
    } else {
        Err(Error::ConflictMarkers {
            id: task.id.clone(),
            lines,
        })
    }
}

/// A line of `=` does not count, as it also underlines a heading.
fn marker_lines(path: &Path, text: &str) -> impl Iterator<Item = usize> {
    let (is_markdown, mut is_quoted) = (path.extension() == Some("md".as_ref()), false);
    text.lines().zip(1..).filter_map(move |(line, number)| {
        is_quoted ^= is_markdown && line.starts_with("```");
        (!is_quoted && (line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>")))
            .then_some(number)
    })
}
