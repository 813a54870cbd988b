//! What is wrong with a file, each problem with its place and a suggestion.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Serialize;

/// How many bytes of a long line are shown on either side of a problem.
const CONTEXT: usize = 100;

/// One mistake in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// Its line, from 1.
    pub line: usize,
    /// Its column, in characters from 1.
    pub column: usize,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: String,
    #[serde(skip)]
    excerpt: String,
    #[serde(skip)]
    marked: Range<usize>,
}

/// Every problem in a file, in the order of the file. It displays each with its line and a caret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems {
    file: String,
    problems: Vec<Problem>,
}

/// A problem with its place in bytes, before its line and column are worked out.
#[derive(Debug, PartialEq)]
pub(super) struct SpanProblem {
    pub span: Range<usize>,
    pub message: String,
    pub help: String,
}

impl Problems {
    /// Places all problems in one pass over `text`.
    pub(super) fn new(file: &str, text: &str, mut found: Vec<SpanProblem>) -> Self {
        found.sort_by_key(|found| found.span.start);
        found.dedup();
        let (mut line, mut column, mut seen) = (1, 1, 0);
        let mut place = |found: SpanProblem| {
            let Range { start, end } = found.span;
            for c in text[seen..start].chars() {
                (line, column) = match c {
                    '\n' => (line + 1, 1),
                    _ => (line, column + 1),
                };
            }
            seen = start;
            let before = &text[text.floor_char_boundary(start.saturating_sub(CONTEXT))..start];
            let before = before.rsplit('\n').next().unwrap_or_default();
            let after = &text[start..text.ceil_char_boundary(start + CONTEXT)];
            let after = after.lines().next().unwrap_or_default();
            Problem {
                line,
                column,
                message: found.message,
                help: found.help,
                excerpt: format!("{before}{after}"),
                marked: before.len()..before.len() + after.len().min(end - start),
            }
        };
        Self {
            file: file.to_owned(),
            problems: found.into_iter().map(&mut place).collect(),
        }
    }

    /// The name of the file.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The problems. There is at least one.
    pub fn as_slice(&self) -> &[Problem] {
        &self.problems
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, problem) in self.problems.iter().enumerate() {
            let place = annotate_snippets::Origin::path(&self.file)
                .line(problem.line)
                .char_column(problem.column);
            let excerpt = Snippet::source(&problem.excerpt)
                .line_start(problem.line)
                .annotation(AnnotationKind::Primary.span(problem.marked.clone()));
            let title = Level::ERROR.primary_title(&problem.message);
            // The excerpt of a long line starts late, and would give the wrong column.
            let before = &problem.excerpt[..problem.marked.start];
            let report = if before.chars().count() + 1 == problem.column {
                title.element(excerpt.path(&self.file))
            } else {
                title.element(place).element(excerpt)
            };
            let report = report.element(Level::HELP.message(&problem.help));
            let gap = if index == 0 { "" } else { "\n\n" };
            write!(f, "{gap}{}", Renderer::plain().render(&[report]))?;
        }
        Ok(())
    }
}

impl std::error::Error for Problems {}

/// Advice for a name that is none of `known`.
pub fn suggest<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> String {
    /// More than this are no help to read.
    const LISTED: usize = 24;
    let known = Vec::from_iter(known);
    let typed: String = typed.chars().take(100).collect();
    let score = |name: &S| strsim::jaro(&typed, name.as_ref());
    let scored = known.iter().map(|name| (score(name), name.as_ref()));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        None => "remove it".to_owned(),
        Some((score, best)) if score > 0.75 || known.len() > LISTED => {
            format!("did you mean `{best}`?")
        }
        Some(_) => {
            let names = Vec::from_iter(known.iter().map(AsRef::as_ref));
            format!("use one of: {}", names.join(", "))
        }
    }
}
