//! What became of a revert or of a merge to resolve, and what merged worktrees still take.

use bytesize::ByteSize;
use st_tasks::{Id, Resolve, Reverted, SpaceUsed};

use super::{count, joined};

pub(crate) fn reverted(all: &[Reverted]) -> String {
    let names = |ids: &[Id]| joined(ids.iter().map(Id::name));
    let mut lines = Vec::new();
    for it in all {
        let (tasks, from) = (names(&it.tasks), &it.from);
        lines.push(match it.files.len() {
            0 => format!("{from} was without the work of {tasks} already"),
            files => format!("reverted {tasks} in {from}: {}", count(files, "file")),
        });
        if !it.dependents.is_empty() {
            lines.push(format!(
                "built on that, and left as they are: {}",
                names(&it.dependents)
            ));
        }
    }
    let ids = Vec::from_iter(all.iter().flat_map(|it| &it.tasks).map(Id::to_string));
    lines.push(match ids.join(" ") {
        ids if ids.is_empty() => "nothing to revert".to_owned(),
        ids => format!("hint: st task retry {ids}"),
    });
    lines.join("\n")
}

pub(crate) fn resolving(begun: &Resolve) -> String {
    let (id, with) = (&begun.id, &begun.with);
    let Some(folder) = &begun.by_hand else {
        return format!("{} is merging {with}\nhint: st worker wait {id}", id.name());
    };
    let job = if begun.conflicts.is_empty() {
        "make the gates pass there"
    } else {
        "resolve these there:"
    };
    let mut lines = vec![format!(
        "a merge of {with} is begun in {}; {job}",
        folder.display()
    )];
    lines.extend(begun.conflicts.iter().map(|file| format!("  {file}")));
    lines.push(format!("hint: st task verify {id}"));
    lines.join("\n")
}

pub(crate) fn space(used: &SpaceUsed) -> String {
    format!(
        "{}{} in {}\nhint: st worker clean --merged --run {}",
        if used.counted_all { "" } else { "over " },
        ByteSize(used.bytes).display().si(),
        count(used.worktrees, "merged worktree"),
        used.run,
    )
}
