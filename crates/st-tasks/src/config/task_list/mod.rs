//! Files that list tasks: a Markdown checklist, JSON lines, and what `gh issue list` and beads print.

mod checklist;
mod json;
mod trackers;

use std::io::Read;

pub(crate) use self::json::OwnOptions;
use crate::model::{Error, Name, Result};
use crate::sys::decode;

const MOST_BYTES: usize = 64 << 20;
const MOST_ENTRIES: usize = 100_000;

/// One item of such a file.
#[derive(Debug, Default)]
pub(crate) struct Entry {
    /// Where it is, as in `line 7`.
    pub place: String,
    /// Without one, it is named after its title.
    pub name: Option<Name>,
    pub title: String,
    pub text: String,
    /// Each is a name or a title.
    pub after: Vec<String>,
    /// As `after`, from a tracker, whose lists leave out what is closed.
    pub after_if_listed: Vec<String>,
    pub standing: Standing,
    pub options: Option<Box<OwnOptions>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Standing {
    #[default]
    Open,
    /// Nothing has to wait for it.
    Done,
    /// It is not to be done now, and neither is what waits for it.
    Deferred,
    /// It only stands for what it comes after, as an epic does.
    Group,
}

/// Errors call the source `what`.
pub(crate) fn read_task_list(source: impl Read, what: &str) -> Result<Vec<Entry>> {
    let text = decode(source, what, MOST_BYTES)?
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let start = String::from_iter(text.chars().filter(|it| !it.is_whitespace()).take(3));
    let is_json = start.starts_with('{') || start.starts_with("[{") || start == "[]";
    let mut faults = Vec::new();
    let entries = if is_json {
        json::entries(&text, &mut faults)
    } else {
        checklist::entries(&text, &mut faults)
    };
    if entries.len() > MOST_ENTRIES {
        faults = vec![format!("it is over the limit of {MOST_ENTRIES} items")];
    } else if entries.is_empty() && faults.is_empty() && !is_json {
        faults.push("it has no item like `- [ ] name: what to do`, and is not JSON".to_owned());
    }
    if faults.is_empty() {
        Ok(entries)
    } else {
        Err(Error::Import {
            file: what.to_owned(),
            faults,
        })
    }
}

/// A task's text. As a heading, the title is a comment to a script.
fn text_of(title: &str, body: &str) -> String {
    match (title.trim(), body.trim_end().trim_start_matches('\n')) {
        (only, "") | ("", only) => only.to_owned(),
        (title, body) => format!("# {title}\n\n{body}\n"),
    }
}

/// `line` without each `(after: a, b)` in it, whose names go to `after`.
fn take_after(line: &str, after: &mut Vec<String>) -> String {
    const OPENING: &str = "(after:";
    let (lower, mut kept, mut from) = (line.to_ascii_lowercase(), String::new(), 0);
    while let Some(start) = lower[from..].find(OPENING).map(|at| from + at) {
        let end = line[start..].find(')').map_or(line.len(), |at| start + at);
        let names = line[start + OPENING.len()..end]
            .split(',')
            .map(without_emphasis);
        after.extend(names.filter(|it| !it.is_empty()).map(String::from));
        kept += line[from..start].trim_end();
        from = line.len().min(end + 1);
    }
    (kept + &line[from..]).trim().to_owned()
}

fn without_emphasis(text: &str) -> &str {
    text.trim().trim_matches(['*', '`']).trim()
}
