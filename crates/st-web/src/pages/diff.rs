//! The files of a change, or of two side by side. A page holds only their names, so the first screen costs the same
//! for a change of any size.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use maud::{Markup, html};
use st_tasks::{Error, FileStatus, Preview, PreviewFile};

use super::IdParam;
use super::lines::FileParams;
use super::parts::{self, count, grouped};
use crate::links::Links;
use crate::routes::Context;

/// A file with more changed lines than this loads each further chunk only on a click, so that one
/// can scroll past it.
const HUGE: u64 = 3_000;
const MAX_FILES: usize = 1_000;
/// A longer list of files starts out closed.
const SHORT_LIST: usize = 12;

/// One column.
pub(super) struct Side<'a> {
    pub title: &'a str,
    /// `None` if there is nothing to show.
    pub preview: Option<&'a Preview>,
    /// The versions that have been ticked. `None` where files can be neither ticked nor commented on.
    pub seen: Option<&'a BTreeSet<String>>,
}

/// The list of files, checks first, and then each with a cell for each side. `prefix` makes their ids unique.
pub(super) fn files(links: &Links, sides: &[Side<'_>], prefix: &str) -> Markup {
    let mut rows = BTreeMap::<&Path, Vec<Option<&PreviewFile>>>::new();
    for (index, side) in sides.iter().enumerate() {
        for file in side.preview.iter().flat_map(|it| &it.files) {
            rows.entry(&file.change.path)
                .or_insert_with(|| vec![None; sides.len()])[index] = Some(file);
        }
    }
    if rows.is_empty() {
        return parts::empty(
            "No changes to show",
            html! { p { "They appear here once a worker has written something in its worktree." } },
        );
    }
    let is_check = |cells: &[Option<&PreviewFile>]| cells.iter().flatten().any(|it| it.is_check);
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|it| !is_check(&it.1));
    let checks = rows.iter().filter(|it| is_check(&it.1)).count();
    let mark = |cells: &[_]| html! { @if is_check(cells) { " " span.state.warn title="The gates trust this file" { "check" } } };
    let shown = || rows.iter().take(MAX_FILES).enumerate();
    html! {
        details.file-list open[(2..=SHORT_LIST).contains(&rows.len())] {
            summary { (count(rows.len(), "file")) @if checks > 0 { ", with " (count(checks, "changed check")) " first" } }
            table {
                thead {
                    tr {
                        th scope="col" { "File" }
                        @for side in sides { th scope="col" { @if sides.len() > 1 { (side.title) " " } (total(side.preview)) } }
                    }
                }
                @for (number, (path, cells)) in shown() {
                    tr {
                        th scope="row" { a href={ "#" (prefix) "-" (number) } { (path.display()) } (mark(cells)) }
                        @for cell in cells { td { @if let Some(file) = cell { (size(file)) } } }
                    }
                }
            }
        }
        @for (number, (path, cells)) in shown() {
            section.file id={ (prefix) "-" (number) } tabindex="-1" {
                header {
                    .title {
                        h3 { span.path { (path.display()) } (mark(cells)) }
                        @if let ([side], [Some(file)]) = (sides, &cells[..]) { (size(file)) (tick(links, side, file)) }
                    }
                    @if sides.len() > 1 {
                        .cells {
                            @for (side, cell) in sides.iter().zip(cells) {
                                .whose { b { (side.title) } @if let Some(file) = cell { (size(file)) (tick(links, side, file)) } }
                            }
                        }
                    }
                }
                .cells {
                    @for (side, cell) in sides.iter().zip(cells) {
                        .cell {
                            @match (side.preview, cell) {
                                (Some(preview), Some(file)) => (patch(links, preview, file, side.seen.is_some())),
                                (Some(_), None) => p.remark { "Not changed" },
                                (None, _) => p.remark { "Not known" },
                            }
                        }
                    }
                }
            }
        }
        @if rows.len() > MAX_FILES {
            p.notice.warn { (count(rows.len() - MAX_FILES, "more file")) " are not shown, and would be merged too. " code { "st worker diff" } " has them all." }
        }
    }
}

pub(super) fn total(preview: Option<&Preview>) -> Markup {
    let changes = preview.iter().flat_map(|it| &it.files).map(|it| &it.change);
    match preview {
        Some(_) => parts::size(
            changes.clone().filter_map(|it| it.added).sum(),
            changes.filter_map(|it| it.removed).sum(),
        ),
        None => html! { span.quiet { "not known" } },
    }
}

fn size(file: &PreviewFile) -> Markup {
    let status = match file.status {
        FileStatus::Added => "new",
        FileStatus::Deleted => "deleted",
        FileStatus::Moved => "renamed",
        FileStatus::Nested => "nested repository",
        _ => "",
    };
    html! {
        span.extent {
            span.size.status { (status) } " "
            @match file.change.added.zip(file.change.removed) {
                Some((added, removed)) => (parts::size(added, removed)),
                None => @if file.status != FileStatus::Nested { span.size { "binary" } },
            }
        }
    }
}

fn tick(links: &Links, side: &Side<'_>, file: &PreviewFile) -> Markup {
    html! {
        @if let Some((preview, seen)) = side.preview.zip(side.seen) {
            form.tick method="post" action=(links.to("/seen", &[])) data-quiet {
                input type="hidden" name="id" value=(preview.id);
                input type="hidden" name="version" value=(file.version);
                label { input type="checkbox" name="seen" checked[seen.contains(&file.version)]; " Seen" }
            }
        }
    }
}

fn patch(links: &Links, preview: &Preview, file: &PreviewFile, takes_comments: bool) -> Markup {
    let change = &file.change;
    let lines = change
        .added
        .zip(change.removed)
        .map(|(added, removed)| added + removed);
    let (params, is_huge) = (FileParams::of(preview, change), lines > Some(HUGE));
    html! {
        @if let Some(old) = &change.renamed_from { p.remark { "Renamed from " code { (old.display()) } } }
        @if let Some(lines) = lines.filter(|_| is_huge) { p.remark { "A large change of " (grouped(lines)) " lines, shown in parts" } }
        @if file.status == FileStatus::Nested {
            p.remark { "A git repository of its own, whose work can be neither shown nor merged" }
        } @else if !preview.has_patches {
            p.remark { code { "st worker diff " (preview.id) } " has its lines" }
        } @else {
            @if lines.is_none() { p.remark { "A binary file, or one of over 16 MB" } }
            .patch data-file=[takes_comments.then(|| params.encoded())] tabindex=[takes_comments.then_some(0)] role="group" aria-label={ "Lines of " (change.path.display()) } {
                .pending.tall[lines > Some(20)] data-src=(params.link(links, 0, is_huge)) {}
            }
        }
    }
}

/// The change that a human gate asks about.
pub(crate) fn change(context: &Context<'_>, IdParam { id }: IdParam) -> Result<Markup, Error> {
    Ok(match context.project.preview(&id) {
        Ok(preview) => {
            let side = Side {
                title: preview.id.name().as_str(),
                preview: Some(&preview),
                seen: None,
            };
            files(
                context.links,
                &[side],
                &format!("file-{}-{}", preview.id, preview.fingerprint),
            )
        }
        Err(Error::NoWorktree(_)) => {
            html! { p.remark { "The work is in your own folder, so there is no separate change to show." } }
        }
        Err(error) => return Err(error),
    })
}
