//! Colouring code by its language. Each piece gets one of a few classes, which the style sheet colours
//! for light and for dark.

use std::path::Path;
use std::sync::LazyLock;

use maud::{Markup, html};
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

/// Some grammars take very long over a long line.
const LONGEST_LINE: usize = 400;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);

static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let classes = [
        ("comment", "c"),
        ("string", "s"),
        ("constant", "n"),
        ("keyword.operator", ""),
        ("keyword", "k"),
        ("storage", "k"),
        ("markup.heading", "k"),
        ("entity.name.tag", "k"),
        ("entity.name.function", "f"),
        ("support.function", "f"),
        ("support.macro", "f"),
        ("variable.function", "f"),
        ("entity", "t"),
        ("support", "t"),
    ];
    let parse = |(scope, class)| Some((Scope::new(scope).ok()?, class));
    classes.into_iter().filter_map(parse).collect()
});

/// Loads the grammars' index before the first diff needs it.
pub(crate) fn warm_up() {
    LazyLock::force(&SYNTAXES);
}

/// Follows one version of a file from line to line.
pub(crate) struct Highlighter(Option<(ParseState, ScopeStack)>);

impl Highlighter {
    pub(crate) fn new(path: &Path) -> Self {
        let by =
            |part: Option<&std::ffi::OsStr>| SYNTAXES.find_syntax_by_extension(part?.to_str()?);
        let start = |syntax: &SyntaxReference| (ParseState::new(syntax), ScopeStack::new());
        Self(
            by(path.file_name())
                .or_else(|| by(path.extension()))
                .map(start),
        )
    }

    /// What cannot be parsed is plain text.
    pub(crate) fn line(&mut self, text: &str) -> Markup {
        match self.pieces(text) {
            Some(pieces) => html! {
                @for (class, piece) in pieces {
                    @if class.is_empty() { (piece) } @else { span class=(class) { (piece) } }
                }
            },
            None => html! { (text) },
        }
    }

    fn pieces(&mut self, text: &str) -> Option<Vec<(&'static str, String)>> {
        let (state, stack) = self.0.as_mut().filter(|_| text.len() <= LONGEST_LINE)?;
        let (steps, mut pieces) = (
            state.parse_line(text, &SYNTAXES).ok()?,
            Vec::<(_, String)>::new(),
        );
        for (range, step) in ScopeRangeIterator::new(&steps, text) {
            stack.apply(step).ok()?;
            let class_of =
                |scope: &Scope| CLASSES.iter().find(|(known, _)| known.is_prefix_of(*scope));
            let class = stack
                .as_slice()
                .iter()
                .rev()
                .find_map(class_of)
                .map_or("", |it| it.1);
            match (pieces.last_mut(), text.get(range)?) {
                (_, "") => {}
                (Some((last, before)), piece) if *last == class => before.push_str(piece),
                (_, piece) => pieces.push((class, piece.to_owned())),
            }
        }
        Some(pieces)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_coloured_and_stays_text() {
        let line = Highlighter::new("a.rs".as_ref())
            .line(r#"let x = "<b>";"#)
            .0;
        assert_eq!(
            line,
            r#"<span class="k">let</span> x = <span class="s">&quot;&lt;b&gt;&quot;</span>;"#
        );
        assert_eq!(
            Highlighter::new("a.unknown".as_ref()).line("<b>").0,
            "&lt;b&gt;"
        );
    }
}
