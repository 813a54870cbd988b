//! One ownership pattern, as a small automaton over characters. The same automaton says whether a
//! path matches and whether two patterns have a path in common, so the two cannot disagree.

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
    Deep,
    /// The next two tokens may be left out.
    Maybe,
}

/// A pattern for absolute paths.
#[derive(Clone, Debug)]
pub(super) struct Pattern {
    tokens: Vec<Token>,
    /// The path that it names, if it has no wildcard.
    pub literal: Option<String>,
}

impl Pattern {
    /// `glob` as it reads from the folder `base`, whose own characters are all literal.
    pub(super) fn new(base: &Path, glob: &str) -> Self {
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
                tokens.extend([Token::Maybe, Token::Char('/'), Token::Deep]);
                continue;
            }
            tokens.push(Token::Char('/'));
            let mut chars = part.chars().peekable();
            while let Some(c) = chars.next() {
                tokens.push(match c {
                    '*' if wild && chars.next_if_eq(&'*').is_some() => Token::Deep,
                    '*' if wild => Token::Star,
                    '?' if wild => Token::One,
                    _ => Token::Char(c),
                });
            }
        }
        let literal = path.iter().all(|(_, wild)| !wild);
        if literal {
            tokens.extend([Token::Maybe, Token::Char('/'), Token::Deep]);
        }
        let literal = literal.then(|| path.iter().flat_map(|(part, _)| ["/", part]).collect());
        Self { tokens, literal }
    }

    /// The places that `at` stands for without reading a character.
    fn around(&self, at: usize, places: &mut Vec<usize>) {
        let mut open = vec![at];
        while let Some(at) = open.pop() {
            if !places.contains(&at) {
                places.push(at);
                match self.tokens.get(at) {
                    Some(Token::Star | Token::Deep) => open.push(at + 1),
                    Some(Token::Maybe) => open.extend([at + 1, at + 3]),
                    _ => {}
                }
            }
        }
    }

    fn read(&self, at: usize, c: char) -> Option<usize> {
        match self.tokens.get(at)? {
            Token::Char(own) => (*own == c).then_some(at + 1),
            Token::One => (c != '/').then_some(at + 1),
            Token::Star => (c != '/').then_some(at),
            Token::Deep => Some(at),
            Token::Maybe => None,
        }
    }

    fn after(&self, text: &str) -> Vec<usize> {
        // Most of a pattern is the folder that it starts from.
        let common = (self.tokens.iter().zip(text.chars()))
            .take_while(|(token, c)| **token == Token::Char(*c))
            .count();
        let mut places = Vec::new();
        self.around(common, &mut places);
        for c in text.chars().skip(common) {
            for at in std::mem::take(&mut places) {
                if let Some(next) = self.read(at, c) {
                    self.around(next, &mut places);
                }
            }
        }
        places
    }

    pub(super) fn matches(&self, path: &str) -> bool {
        self.after(path).contains(&self.tokens.len())
    }

    /// Whether something below the folder could match.
    pub(super) fn reaches_into(&self, folder: &str) -> bool {
        let places = self.after(&format!("{folder}/"));
        places.iter().any(|&at| at < self.tokens.len())
    }

    /// The shortest path that both match, if there is one.
    pub(super) fn common_path(&self, other: &Self) -> Option<String> {
        let (mut seen, mut open) = (HashSet::new(), VecDeque::from([(0, 0, String::new())]));
        while let Some((ours, theirs, path)) = open.pop_front() {
            // A name is never empty.
            let after_slash = path.ends_with('/');
            let mut places = (Vec::new(), Vec::new());
            self.around(ours, &mut places.0);
            other.around(theirs, &mut places.1);
            for (&a, &b) in places
                .0
                .iter()
                .flat_map(|a| places.1.iter().map(move |b| (a, b)))
            {
                if (a, b) == (self.tokens.len(), other.tokens.len())
                    && !after_slash
                    && !path.is_empty()
                {
                    return Some(path);
                }
                let named = [self.tokens.get(a), other.tokens.get(b)].map(|token| match token {
                    Some(Token::Char(c)) => *c,
                    _ => 'x',
                });
                for c in named.into_iter().chain(['/']) {
                    if let (Some(a), Some(b)) = (self.read(a, c), other.read(b, c))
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
            let pattern = Pattern::new(Path::new("/p*"), glob);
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
            let [a, b] = [a, b].map(|glob| Pattern::new(Path::new("/"), &glob));
            let both = |path: &String| a.matches(path) && b.matches(path);
            match a.common_path(&b) {
                Some(path) => prop_assert!(both(&path) && !path.contains("//"), "{path}"),
                None => prop_assert_eq!(short_paths().into_iter().find(both), None),
            }
        }
    }
}
