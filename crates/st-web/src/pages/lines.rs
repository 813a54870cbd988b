//! One chunk of a file's patch. A page loads them as they are scrolled to.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde::Deserialize;
use st_tasks::{Change, Comment, Error, Preview};

use super::parts::count;
use crate::excerpt::{self, LINE_BYTES, spelled_out};
use crate::highlight::Highlighter;
use crate::links::Links;
use crate::patch::{Chunk, Kind};
use crate::routes::Context;

const CHUNK_LINES: usize = 300;

/// Names one file's patch for good.
#[derive(Deserialize)]
pub(crate) struct FileParams {
    pub id: String,
    base: String,
    tree: String,
    path: String,
    /// Its earlier path, or nothing.
    old: String,
}

impl FileParams {
    pub(super) fn of(preview: &Preview, change: &Change) -> Self {
        // A file's name need not be UTF-8, which a query has to be.
        let encode =
            |path: &Path| percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC).to_string();
        Self {
            id: preview.id.to_string(),
            base: preview.base.to_string(),
            tree: preview.result.to_string(),
            path: encode(&change.path),
            old: change
                .renamed_from
                .as_deref()
                .map(encode)
                .unwrap_or_default(),
        }
    }

    pub(crate) fn path(&self) -> PathBuf {
        decode(&self.path)
    }

    /// As a query or a form has them.
    pub(super) fn encoded(&self) -> String {
        let pairs = [
            ("id", &self.id),
            ("base", &self.base),
            ("tree", &self.tree),
            ("path", &self.path),
            ("old", &self.old),
        ];
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .finish()
    }

    /// The address of the chunk that starts at line `from` of the patch.
    pub(super) fn link(&self, links: &Links, from: usize, is_huge: bool) -> String {
        format!(
            "{}&{}",
            links.to("/lines", &[("from", &from), ("huge", &is_huge)]),
            self.encoded()
        )
    }

    pub(crate) fn read(&self, context: &Context<'_>, mut chunk: Chunk) -> Result<Chunk, Error> {
        let old = (!self.old.is_empty()).then(|| decode(&self.old));
        let (base, tree) = (self.base.parse()?, self.tree.parse()?);
        match context.project.file_patch(
            &self.id,
            &base,
            &tree,
            (&self.path(), old.as_deref()),
            &mut chunk,
        ) {
            Err(error) if !chunk.has_more => Err(error),
            _ => Ok(chunk),
        }
    }
}

fn decode(path: &str) -> PathBuf {
    OsString::from_vec(percent_decode_str(path).collect()).into()
}

#[derive(Deserialize)]
pub(crate) struct Params {
    #[serde(flatten)]
    file: FileParams,
    from: usize,
    /// Each further chunk is loaded only on a click.
    huge: bool,
    /// Only the text of that one line, however long.
    #[serde(default)]
    whole: bool,
}

pub(crate) fn lines(
    context: &Context<'_>,
    Params {
        file,
        from,
        huge,
        whole,
    }: Params,
) -> Result<Markup, Error> {
    let chunk = file.read(
        context,
        Chunk::new(from, if whole { 1 } else { CHUNK_LINES }),
    )?;
    if whole {
        return Ok(html! { @for line in &chunk.lines { code { (spelled_out(&line.text)) } } });
    }
    let (path, mut comments) = (
        file.path(),
        context.project.review_notes(&file.id)?.comments,
    );
    comments.retain(|it| it.path == path.to_string_lossy());
    let header = chunk.header.iter().filter(|_| from == 0);
    let (mut versions, next) = (
        [Highlighter::new(&path), Highlighter::new(&path)],
        file.link(context.links, from + chunk.lines.len(), huge),
    );
    Ok(html! {
        @for remark in header.filter_map(|line| remark(line)) { p.remark { (remark) } }
        @if !chunk.lines.is_empty() {
            .lines {
                @for (at, line) in chunk.lines.iter().enumerate() {
                    @if matches!(line.kind, Kind::Hunk | Kind::Remark) {
                        @let () = if line.kind == Kind::Hunk { versions = [Highlighter::new(&path), Highlighter::new(&path)] };
                        .hunk { (line.code()) }
                    } @else {
                        @let class = match line.kind { Kind::Added => "added", Kind::Removed => "removed", _ => "same" };
                        div class=(class) data-n=(line.number) data-at=(from + at) {
                            (code(&chunk, at, &mut versions, || file.link(context.links, from + at, huge) + "&whole=true"))
                        }
                        @let is_here = |it: &&Comment| (it.line, it.is_removed) == (line.number, line.kind == Kind::Removed) && it.code == line.code();
                        @for comment in comments.iter().filter(is_here) { (note(&file.id, comment)) }
                    }
                }
            }
        }
        @if chunk.has_more && huge {
            button.more type="button" data-more=(next) { "Show more" }
        } @else if chunk.has_more {
            .pending.tall data-src=(next) {}
        }
    })
}

/// A comment below its line.
pub(crate) fn note(worker: &str, comment: &Comment) -> Markup {
    html! { p.note.prose data-comment={ "comment-" (worker) "-" (comment.number) } { (comment.text) } }
}

/// Translates one of git's header lines into a remark for the reader.
fn remark(header: &str) -> Option<&'static str> {
    Some(match header.rsplit_once(' ')? {
        ("new file mode", "120000") => "A link",
        ("new file mode", "160000") => "A submodule",
        ("new file mode", "100755") => "Executable",
        ("new mode", "100755") => "Now executable",
        ("new mode", _) => "No longer executable",
        _ => return None,
    })
}

/// The old and the new version are coloured apart, since each is a text of its own.
fn code(
    chunk: &Chunk,
    at: usize,
    [old, new]: &mut [Highlighter; 2],
    whole: impl Fn() -> String,
) -> Markup {
    let (line, other) = (&chunk.lines[at], chunk.counterpart(at));
    if line.text.len() > LINE_BYTES {
        return long_line(&line.text, other.map(|it| &*it.text), &whole());
    }
    // Colours need none of what ends a line, and a change of just that has to show.
    let (text, end) = line.text.split_at(line.text.trim_ascii_end().len());
    let coloured = excerpt::plain(text).map(|text| match line.kind {
        Kind::Removed => old.line(text),
        Kind::Added => new.line(text),
        _ => {
            old.line(text);
            new.line(text)
        }
    });
    html! { code { (coloured.unwrap_or_else(|| spelled_out(text))) @if !end.is_empty() && line.kind != Kind::Same { mark { (spelled_out(end)) } } } }
}

fn long_line(text: &[u8], other: Option<&[u8]>, whole: &str) -> Markup {
    let difference = other.map(|it| excerpt::difference(text, it));
    let shown = excerpt::window(text, difference.as_ref());
    let marked = difference.clone().map_or(shown.end..shown.end, |it| {
        it.start.min(shown.end)..it.end.min(shown.end)
    });
    html! {
        code data-replaced {
            @if shown.start > 0 { span.quiet { (count(shown.start, "byte")) " … " } }
            (spelled_out(&text[shown.start..marked.start]))
            @if !marked.is_empty() { mark { (spelled_out(&text[marked.clone()])) } }
            (spelled_out(&text[marked.end..shown.end]))
            @if shown.end < text.len() {
                span.quiet { " … and " (count(text.len() - shown.end, "more byte")) @if difference.is_some_and(|it| it.end > shown.end) { ", which differ too" } }
            }
            " " button.small type="button" data-more=(whole) { "Show the whole line" }
        }
    }
}
