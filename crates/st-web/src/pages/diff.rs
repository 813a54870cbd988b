//! Diffs. A page holds only the files' names, and each patch comes a stretch at a time as it is scrolled to,
//! so the first screen costs the same for a change of any size.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde::Deserialize;
use st_tasks::{Change, Error, Review};

use super::Named;
use super::parts::{self, count, grouped};
use crate::highlight::Highlighter;
use crate::links::Links;
use crate::patch::{Kind, Line, Stretch};
use crate::routes::Visit;

/// Lines in one stretch.
const STRETCH: usize = 300;
/// A file with more changed lines than this goes on only at a click, so that one can scroll past it.
const HUGE: u64 = 3_000;
const MOST_FILES: usize = 1_000;
/// A longer list of files starts out closed.
const SHORT_LIST: usize = 12;

/// A column's title, and its change unless there is none to show.
pub(super) type Side<'a> = (&'a str, Option<&'a Review>);

/// The list of files, and then each file with a cell for each side. `prefix` makes their ids unique.
pub(super) fn files(links: &Links, sides: &[Side<'_>], prefix: &str) -> Markup {
    let mut rows = BTreeMap::<&Path, Vec<Option<&Change>>>::new();
    for (index, (_, review)) in sides.iter().enumerate() {
        for change in review.iter().flat_map(|review| &review.files) {
            rows.entry(&change.path)
                .or_insert_with(|| vec![None; sides.len()])[index] = Some(change);
        }
    }
    if rows.is_empty() {
        return parts::empty(
            "No changes to show",
            html! { p { "They appear here once a worker has written something in its worktree." } },
        );
    }
    let shown = || rows.iter().take(MOST_FILES).enumerate();
    html! {
        details.file-list open[(2..=SHORT_LIST).contains(&rows.len())] {
            summary { (count(rows.len(), "file")) }
            table {
                thead {
                    tr {
                        th scope="col" { "File" }
                        @for (title, review) in sides {
                            th scope="col" { @if sides.len() > 1 { (title) " " } (total(review.iter().flat_map(|it| &it.files))) }
                        }
                    }
                }
                @for (number, (path, cells)) in shown() {
                    tr {
                        th scope="row" { a href={ "#" (prefix) "-" (number) } { (path.display()) } }
                        @for cell in cells { td { @if let Some(change) = cell { (size(change)) } } }
                    }
                }
            }
        }
        @for (number, (path, cells)) in shown() {
            section.file id={ (prefix) "-" (number) } tabindex="-1" {
                h3 { (path.display()) @if let [Some(change)] = cells[..] { (size(change)) } }
                .cells {
                    @for ((title, review), cell) in sides.iter().zip(cells) {
                        .cell {
                            @if sides.len() > 1 { p.whose { (title) @if let Some(change) = cell { (size(change)) } } }
                            @match review.zip(*cell) {
                                Some((review, change)) => (patch(links, review, change)),
                                None => p.remark { "Not changed" },
                            }
                        }
                    }
                }
            }
        }
        @if rows.len() > MOST_FILES {
            p.remark { (count(rows.len() - MOST_FILES, "more file")) " are not shown. " code { "st worker diff" } " has them all." }
        }
    }
}

fn total<'a>(changes: impl Iterator<Item = &'a Change> + Clone) -> Markup {
    parts::size(
        changes.clone().filter_map(|it| it.added).sum(),
        changes.filter_map(|it| it.removed).sum(),
    )
}

fn size(change: &Change) -> Markup {
    match change.added.zip(change.removed) {
        Some((0, 0)) if change.renamed_from.is_some() => html! { span.size { "renamed" } },
        Some((added, removed)) => parts::size(added, removed),
        None => html! { span.size { "binary" } },
    }
}

fn patch(links: &Links, review: &Review, change: &Change) -> Markup {
    let lines = change
        .added
        .zip(change.removed)
        .map(|(added, removed)| added + removed);
    let wanted = Wanted {
        id: review.id.to_string(),
        base: review.base.to_string(),
        tree: review.tree.to_string(),
        path: encode(&change.path),
        old: change
            .renamed_from
            .as_deref()
            .map(encode)
            .unwrap_or_default(),
        from: 0,
        huge: lines > Some(HUGE),
    };
    html! {
        @if let Some(old) = &change.renamed_from { p.remark { "Renamed from " code { (old.display()) } } }
        @if let Some(lines) = lines.filter(|_| wanted.huge) { p.remark { "A large change of " (grouped(lines)) " lines, shown in parts" } }
        @match lines {
            None => p.remark { "A binary file, or one of over 16 MB" },
            Some(lines) => .patch { .pending.tall[lines > 20] data-src=(wanted.link(links)) {} },
        }
    }
}

/// A file's name need not be UTF-8, which a query has to be.
fn encode(path: &Path) -> String {
    percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC).to_string()
}

fn decode(path: &str) -> PathBuf {
    OsString::from_vec(percent_decode_str(path).collect()).into()
}

#[derive(Deserialize)]
pub(crate) struct Wanted {
    id: String,
    base: String,
    tree: String,
    path: String,
    /// Its earlier path, or nothing.
    old: String,
    from: usize,
    huge: bool,
}

impl Wanted {
    fn link(&self, links: &Links) -> String {
        let Self {
            id,
            base,
            tree,
            path,
            old,
            from,
            huge,
        } = self;
        links.to(
            "/lines",
            &[
                ("id", id),
                ("base", base),
                ("tree", tree),
                ("path", path),
                ("old", old),
                ("from", from),
                ("huge", huge),
            ],
        )
    }
}

/// One stretch of a file's patch, and the way to the next.
pub(crate) fn lines(visit: &Visit<'_>, mut wanted: Wanted) -> Result<Markup, Error> {
    let (path, mut stretch) = (decode(&wanted.path), Stretch::new(wanted.from, STRETCH));
    let paths = Vec::from_iter(
        [&wanted.path, &wanted.old]
            .into_iter()
            .filter(|it| !it.is_empty())
            .map(|it| decode(it)),
    );
    let read = (visit.project).patch(
        &wanted.id,
        &wanted.base.parse()?,
        &wanted.tree.parse()?,
        &paths,
        &mut stretch,
    );
    read.or_else(|error| if stretch.has_more { Ok(()) } else { Err(error) })?;

    let header = stretch.header.iter().filter(|_| wanted.from == 0);
    let remarks = Vec::from_iter(header.filter_map(|line| remark(line)));
    wanted.from += stretch.lines.len();
    let mut versions = [Highlighter::new(&path), Highlighter::new(&path)];
    Ok(html! {
        @for remark in remarks { p.remark { (remark) } }
        @if !stretch.lines.is_empty() { .lines { @for it in &stretch.lines { (line(it, &path, &mut versions)) } } }
        @if stretch.has_more && wanted.huge {
            button.more type="button" data-more=(wanted.link(visit.links)) { "Show more" }
        } @else if stretch.has_more {
            .pending.tall data-src=(wanted.link(visit.links)) {}
        }
    })
}

/// Git's words on a file as a whole, in ours.
fn remark(header: &str) -> Option<&'static str> {
    Some(match header.rsplit_once(' ')? {
        ("new file mode", "120000") => "New link",
        ("new file mode", "160000") => "New submodule",
        ("new file mode", "100755") => "New file, executable",
        ("new file mode", _) => "New file",
        ("deleted file mode", _) => "Deleted",
        ("new mode", "100755") => "Now executable",
        ("new mode", _) => "No longer executable",
        _ => return None,
    })
}

/// The old and the new version are coloured apart, since each is a text of its own.
fn line(line: &Line, path: &Path, versions: &mut [Highlighter; 2]) -> Markup {
    let text = line.text.strip_suffix('\r').unwrap_or(&line.text);
    let (class, code) = match line.kind {
        Kind::Hunk | Kind::Remark => {
            if line.kind == Kind::Hunk {
                *versions = [Highlighter::new(path), Highlighter::new(path)];
            }
            return html! { .hunk { (text) } };
        }
        Kind::Removed => ("removed", versions[0].line(text)),
        Kind::Added => ("added", versions[1].line(text)),
        Kind::Same => {
            versions[0].line(text);
            ("same", versions[1].line(text))
        }
    };
    html! {
        div class=(class) data-n=(line.number) {
            code { (code) @if line.cut > 0 { span.quiet { " … and " (count(line.cut, "more byte")) } } }
        }
    }
}

/// The change that a human gate asks about.
pub(crate) fn change(visit: &Visit<'_>, Named { id }: Named) -> Result<Markup, Error> {
    Ok(match visit.project.review(&id) {
        Ok(review) => files(
            visit.links,
            &[(review.id.name().as_str(), Some(&review))],
            &format!("file-{}", review.id),
        ),
        Err(Error::NoWorktree(_)) => {
            html! { p.remark { "The work is in your own folder, so there is no separate change to show." } }
        }
        Err(error) => return Err(error),
    })
}
