//! Follows a shell script's quotes, to know how a variable must be written at each point.
//!
//! Values never enter the script. So if this misreads one, a value is split or left unexpanded,
//! and still not run.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::str::Chars;

#[derive(Clone, Debug, PartialEq)]
enum Inside {
    Parentheses,
    Arithmetic,
    Backticks,
    Double,
    Single,
    Comment,
    HereDocument { end: String, expands: bool },
}

#[derive(Debug, Default)]
pub(super) struct Quoting {
    stack: Vec<Inside>,
    /// Here-documents that begin on the next line.
    next_documents: VecDeque<Inside>,
    line: String,
    /// The text so far ends in a backslash that would escape what follows.
    ends_in_backslash: bool,
}

impl Quoting {
    /// What expands to the variable's value as one word here, if anything does.
    pub(super) fn reference(&mut self, name: &str) -> Option<String> {
        self.line.push('$');
        let escape = if std::mem::take(&mut self.ends_in_backslash) {
            "\\"
        } else {
            ""
        };
        Some(match self.stack.last() {
            Some(Inside::HereDocument { expands: false, .. }) => return None,
            Some(Inside::Double | Inside::Arithmetic | Inside::HereDocument { .. }) => {
                format!("{escape}${{{name}}}")
            }
            Some(Inside::Single) => format!("'\"${{{name}}}\"'"),
            _ => format!("{escape}\"${{{name}}}\""),
        })
    }

    pub(super) fn read(&mut self, text: &str) {
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            self.step(c, &mut chars);
            match c {
                '\n' => self.line.clear(),
                _ => self.line.push(c),
            }
        }
    }

    fn step(&mut self, c: char, rest: &mut Peekable<Chars<'_>>) {
        use Inside::{Arithmetic, Backticks, Comment, Double, HereDocument, Parentheses, Single};
        let starts_word = self.line.chars().next_back();
        let starts_word = starts_word.is_none_or(|last| " \t;&|(".contains(last));
        match (self.stack.last(), c) {
            (Some(HereDocument { end, .. }), '\n') if self.line.trim_start_matches('\t') == end => {
                self.stack.pop();
                self.stack.extend(self.next_documents.pop_front());
            }
            (Some(Comment), '\n') => {
                self.stack.pop();
                self.stack.extend(self.next_documents.pop_front());
            }
            (Some(Single), '\'')
            | (Some(Double), '"')
            | (Some(Backticks), '`')
            | (Some(Parentheses | Arithmetic), ')') => drop(self.stack.pop()),
            (Some(Single | Comment | HereDocument { expands: false, .. }), _) => {}
            (_, '\\') => self.ends_in_backslash = rest.next().is_none(),
            (_, '`') => self.stack.push(Backticks),
            (_, '$') if rest.next_if_eq(&'(').is_some() => {
                self.stack.push(Parentheses);
                self.stack.extend(rest.next_if_eq(&'(').map(|_| Arithmetic));
            }
            (Some(Arithmetic), '(') => self.stack.push(Arithmetic),
            (Some(Double | Arithmetic | HereDocument { .. }), _) => {}
            (_, '\'') => self.stack.push(Single),
            (_, '"') => self.stack.push(Double),
            (_, '(') => self.stack.push(Parentheses),
            (_, '#') if starts_word => self.stack.push(Comment),
            (_, '<') if rest.next_if_eq(&'<').is_some() => {
                self.next_documents.extend(here_document(rest))
            }
            (_, '\n') => self.stack.extend(self.next_documents.pop_front()),
            _ => {}
        }
    }
}

/// Reads what follows `<<`.
fn here_document(rest: &mut Peekable<Chars<'_>>) -> Option<Inside> {
    rest.next_if_eq(&'-');
    while rest.next_if(|c| " \t".contains(*c)).is_some() {}
    let word = std::iter::from_fn(|| rest.next_if(|c| !" \t\n;&|<>()".contains(*c)));
    let word = String::from_iter(word);
    let end = word.replace(['\'', '"', '\\'], "");
    let expands = end == word;
    (!end.is_empty()).then_some(Inside::HereDocument { end, expands })
}
