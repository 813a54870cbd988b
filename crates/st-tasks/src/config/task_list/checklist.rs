//! Markdown checklists. An item's body is kept as it was typed, which a Markdown parser would not do.

use super::{Entry, Standing, take_after, text_of, without_emphasis};
use crate::model::Name;

const TAB: usize = 4;

pub(super) fn entries(text: &str, faults: &mut Vec<String>) -> Vec<Entry> {
    let (mut entries, mut lines) = (Vec::new(), text.lines().zip(1..).peekable());
    // What ends the code block or the comment that this line is in.
    let mut closing = None::<&str>;
    while let Some((line, number)) = lines.next() {
        let content = line.trim();
        if let Some(end) = closing {
            closing = closing
                .filter(|_| !(content.starts_with(end) || (end == "-->" && content.contains(end))));
        } else if let Some((is_ticked, head)) = item(content) {
            // One space more is still a sibling, as in Markdown.
            let is_inside =
                |it: &(&str, usize)| it.0.trim().is_empty() || indent(it.0) >= indent(line) + 2;
            let body =
                Vec::from_iter(std::iter::from_fn(|| lines.next_if(is_inside)).map(|it| it.0));
            let mut entry = entry(head, &body);
            entry.place = format!("line {number}");
            if is_ticked {
                entry.standing = Standing::Done;
            } else if entry.text.is_empty() {
                faults.push(format!("line {number}: the item is empty"));
            }
            entries.push(entry);
        } else if content.starts_with("<!--") && !content.contains("-->") {
            closing = Some("-->");
        } else {
            closing = fence(content);
        }
    }
    entries
}

/// The marks that open a block of code.
fn fence(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|it| matches!(it, '`' | '~'))?;
    let rest = line.trim_start_matches(mark);
    Some(&line[..line.len() - rest.len()]).filter(|it| it.len() >= 3 && !rest.contains('`'))
}

/// Whether the item is ticked, and what follows its box.
fn item(line: &str) -> Option<(bool, &str)> {
    let unnumbered = line.trim_start_matches(|it: char| it.is_ascii_digit());
    let marks: &[char] = if unnumbered.len() < line.len() {
        &['.', ')']
    } else {
        &['-', '*', '+']
    };
    let (tick, head) = unnumbered
        .strip_prefix(marks)?
        .trim_start()
        .strip_prefix('[')?
        .split_once(']')?;
    match tick.trim() {
        // `- [x](url)` is a link.
        "" | "x" | "X" if !head.starts_with('(') => Some((!tick.trim().is_empty(), head.trim())),
        _ => None,
    }
}

fn entry(head: &str, body: &[&str]) -> Entry {
    let mut after = Vec::new();
    let head = take_after(head, &mut after);
    let margin = body
        .iter()
        .filter(|it| !it.trim().is_empty())
        .map(|it| indent(it))
        .min()
        .unwrap_or(0);
    let mut lines = Vec::new();
    for line in body.iter().map(|it| unindent(it, margin)) {
        let mut more = Vec::new();
        if take_after(line, &mut more).is_empty() && !more.is_empty() {
            after.extend(more);
        } else {
            lines.push(line);
        }
    }
    let (name, title) = name_and_title(&head);
    let text = Some(text_of(title, &lines.join("\n"))).filter(|it| !it.is_empty());
    Entry {
        text: text.unwrap_or_else(|| head.clone()),
        title: title.to_owned(),
        name,
        after,
        ..Entry::default()
    }
}

/// From `name: title`, or from a single word. The name may be bold or code.
fn name_and_title(head: &str) -> (Option<Name>, &str) {
    let (first, rest) = head.split_once(char::is_whitespace).unwrap_or((head, ""));
    let word = without_emphasis(first);
    let name = word
        .strip_suffix(':')
        .map(without_emphasis)
        .or(rest.is_empty().then_some(word));
    match name.and_then(|it| it.parse().ok()) {
        Some(name) => (Some(name), rest.trim()),
        None => (None, head),
    }
}

fn column_after(column: usize, space: char) -> usize {
    if space == '\t' {
        (column / TAB + 1) * TAB
    } else {
        column + 1
    }
}

fn indent(line: &str) -> usize {
    line.chars()
        .take_while(|it| it.is_whitespace())
        .fold(0, column_after)
}

fn unindent(line: &str, margin: usize) -> &str {
    let mut column = 0;
    line.trim_start_matches(|it: char| {
        let is_margin = it.is_whitespace() && column < margin;
        column = column_after(column, it);
        is_margin
    })
}
