//! One ownership pattern, as a small automaton over characters. The same automaton says whether a
//! path matches and whether two patterns have a path in common, so the two cannot disagree. Glob
//! libraries answer only the first question.
//!
//! A state is the index of the next token to match; the index after the last token accepts.

use std::collections::{HashSet, VecDeque};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token {
    Char(char),
    /// `?`.
    One,
    /// `*`.
    Star,
    /// `**`.
    AnyDepth,
    /// The next two tokens may be left out.
    SkipTwo,
}

impl Token {
    fn as_char(&self) -> Option<char> {
        match self {
            Self::Char(c) => Some(*c),
            _ => None,
        }
    }
}

/// A pattern for absolute paths.
#[derive(Clone, Debug)]
pub(crate) struct Automaton {
    tokens: Vec<Token>,
    literal: Option<String>,
}

impl Automaton {
    /// `glob` as it reads from the folder `base`, whose own characters are all literal.
    pub(crate) fn new(base: &Path, glob: &str) -> Self {
        let base = base.to_string_lossy();
        let fixed = base.split('/').filter(|_| !glob.starts_with('/'));
        let parts = fixed.map(|part| (part, false));
        let mut path = Vec::new();
        for (part, wild) in parts.chain(glob.split('/').map(|part| (part, true))) {
            match part {
                "" | "." => {}
                ".." => drop(path.pop()),
                _ => path.push((part, wild && part.contains(['*', '?']))),
            }
        }
        let mut tokens = Vec::new();
        for (index, &(part, wild)) in path.iter().enumerate() {
            if wild && part == "**" && index + 1 < path.len() {
                tokens.extend([Token::SkipTwo, Token::Char('/'), Token::AnyDepth]);
                continue;
            }
            tokens.push(Token::Char('/'));
            let mut chars = part.chars().peekable();
            while let Some(c) = chars.next() {
                tokens.push(match c {
                    '*' if wild && chars.next_if_eq(&'*').is_some() => Token::AnyDepth,
                    '*' if wild => Token::Star,
                    '?' if wild => Token::One,
                    _ => Token::Char(c),
                });
            }
        }
        let literal = path.iter().all(|(_, wild)| !wild);
        // A plain name covers all that is below it.
        if literal {
            tokens.extend([Token::SkipTwo, Token::Char('/'), Token::AnyDepth]);
        }
        let literal = literal.then(|| path.iter().flat_map(|(part, _)| ["/", part]).collect());
        Self { tokens, literal }
    }

    /// The path that it names, if it has no wildcard.
    pub(crate) fn literal(&self) -> Option<&Path> {
        self.literal.as_deref().map(Path::new)
    }

    /// The text that every matching path starts with.
    pub(crate) fn prefix(&self) -> String {
        self.tokens.iter().map_while(Token::as_char).collect()
    }

    /// False if the two cannot match one path, by the text that each has to end with.
    pub(crate) fn may_end_like(&self, other: &Self) -> bool {
        let [ours, theirs] =
            [self, other].map(|it| it.tokens.iter().rev().map_while(Token::as_char));
        ours.zip(theirs).all(|(a, b)| a == b)
    }

    /// Adds the state `at` to `states`, with all that it leads to without reading a character.
    fn enter(&self, at: usize, states: &mut Vec<usize>) {
        let mut open = vec![at];
        while let Some(at) = open.pop() {
            if !states.contains(&at) {
                states.push(at);
                match self.tokens.get(at) {
                    Some(Token::Star | Token::AnyDepth) => open.push(at + 1),
                    Some(Token::SkipTwo) => open.extend([at + 1, at + 3]),
                    _ => {}
                }
            }
        }
    }

    /// The state that reading `c` leads to.
    fn step(&self, at: usize, c: char) -> Option<usize> {
        match self.tokens.get(at)? {
            Token::Char(own) => (*own == c).then_some(at + 1),
            Token::One => (c != '/').then_some(at + 1),
            Token::Star => (c != '/').then_some(at),
            Token::AnyDepth => Some(at),
            Token::SkipTwo => None,
        }
    }

    fn states_after(&self, text: &str) -> Vec<usize> {
        // Most of a pattern is the folder that it starts from, which needs no set of states.
        let common = (self.tokens.iter().zip(text.chars()))
            .take_while(|(token, c)| **token == Token::Char(*c))
            .count();
        let mut states = Vec::new();
        self.enter(common, &mut states);
        for c in text.chars().skip(common) {
            for at in std::mem::take(&mut states) {
                if let Some(next) = self.step(at, c) {
                    self.enter(next, &mut states);
                }
            }
        }
        states
    }

    pub(crate) fn matches(&self, path: &str) -> bool {
        self.states_after(path).contains(&self.tokens.len())
    }

    /// Whether something below the folder could match.
    pub(crate) fn reaches_into(&self, folder: &str) -> bool {
        let states = self.states_after(&format!("{folder}/"));
        states.iter().any(|&at| at < self.tokens.len())
    }

    /// The shortest path that both match, if there is one: a breadth-first search over pairs of states.
    pub(crate) fn common_path(&self, other: &Self) -> Option<String> {
        let (mut seen, mut open) = (HashSet::new(), VecDeque::from([(0, 0, String::new())]));
        while let Some((ours, theirs, path)) = open.pop_front() {
            // A name is never empty.
            let after_slash = path.ends_with('/');
            let mut states = (Vec::new(), Vec::new());
            self.enter(ours, &mut states.0);
            other.enter(theirs, &mut states.1);
            for (&a, &b) in states
                .0
                .iter()
                .flat_map(|a| states.1.iter().map(move |b| (a, b)))
            {
                if (a, b) == (self.tokens.len(), other.tokens.len())
                    && !after_slash
                    && !path.is_empty()
                {
                    return Some(path);
                }
                // Characters that neither token names all lead to the same states, so `x` stands for them.
                let named = [self.tokens.get(a), other.tokens.get(b)].map(|token| match token {
                    Some(Token::Char(c)) => *c,
                    _ => 'x',
                });
                for c in named.into_iter().chain(['/']) {
                    if let (Some(a), Some(b)) = (self.step(a, c), other.step(b, c))
                        && !(after_slash && c == '/')
                        && seen.insert((a, b, c == '/'))
                    {
                        open.push_back((a, b, format!("{path}{c}")));
                    }
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_documented_patterns() {
        for (glob, yes, no) in [
            (
                "src/*.rs",
                "src/a.rs src/.rs src/.a.rs",
                "src/a/b.rs a.rs src/a.rsx",
            ),
            ("src/**", "src/a src/a/b/.c", "src srcs/a"),
            ("**/*.md", "a.md a/b/c.md", "a.mdx"),
            ("a/**/z", "a/z a/b/c/z", "az a/bz"),
            ("v?.md", "v1.md v語.md v..md", "v.md v12.md v/.md"),
            ("src/auth", "src/auth src/auth/a/b", "src/authz src"),
            ("./docs/", "docs docs/a", "doc"),
            ("app/[id]/{a}/**", "app/[id]/{a}/b", "app/i/a/b"),
            ("x/../a\\b", "a\\b", "ab x/a\\b"),
            (".", "a a/b", ""),
        ] {
            let pattern = Automaton::new(Path::new("/p*"), glob);
            for (paths, expected) in [(yes, true), (no, false)] {
                for path in paths.split_whitespace() {
                    assert_eq!(
                        pattern.matches(&format!("/p*/{path}")),
                        expected,
                        "{glob} {path}"
                    );
                    assert!(!pattern.matches(&format!("/pq/{path}")));
                }
            }
        }
    }

    /// Every path of up to six characters after the first slash.
    fn short_paths() -> Vec<String> {
        let mut paths = vec![String::from("/")];
        for start in 0.. {
            if paths[start].len() == 7 {
                break;
            }
            paths.extend(['a', 'b', '/'].map(|c| format!("{}{c}", paths[start])));
        }
        paths.retain(|path| !path.contains("//") && !path.ends_with('/'));
        paths
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

        #[test]
        fn two_overlap_exactly_if_some_path_matches_both(a in "[ab*?][ab*?/]{0,6}", b in "[ab*?][ab*?/]{0,6}") {
            let [a, b] = [a, b].map(|glob| Automaton::new(Path::new("/"), &glob));
            let both = |path: &String| a.matches(path) && b.matches(path);
            match a.common_path(&b) {
                Some(path) => prop_assert!(both(&path) && !path.contains("//"), "{path}"),
                None => prop_assert_eq!(short_paths().into_iter().find(both), None),
            }
        }
    }
}
