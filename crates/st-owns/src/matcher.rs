//! Questions about paths, asked of a whole list of patterns.

use std::path::Path;

use crate::automaton::Automaton;

/// A list of patterns, as it reads from one folder. An empty list matches everything.
///
/// Paths are absolute and are compared as text: resolve `..` and symbolic links before asking.
#[derive(Clone, Debug, Default)]
pub struct Matcher(Vec<Automaton>);

impl Matcher {
    /// Reads `patterns` from the absolute folder `dir`, in whose name no character is a wildcard.
    ///
    /// A pattern that starts with `/` ignores `dir`. Braces and commas are literal here, because
    /// [`Patterns`](crate::Patterns) has expanded them already.
    pub fn new(dir: &Path, patterns: &[String]) -> Self {
        Self(patterns.iter().map(|it| Automaton::new(dir, it)).collect())
    }

    /// Whether there are no patterns, so that every path matches.
    pub fn is_everything(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `path` matches.
    pub fn matches(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        self.is_everything() || self.0.iter().any(|pattern| pattern.matches(&path))
    }

    /// Whether one of the patterns could match something below `folder`, at any depth. With no
    /// patterns, none does.
    pub fn reaches_into(&self, folder: &Path) -> bool {
        let folder = folder.to_string_lossy();
        self.0.iter().any(|pattern| pattern.reaches_into(&folder))
    }

    /// Whether one of the patterns could match a file directly in `folder`. With no patterns, none
    /// does.
    ///
    /// A pattern that names an existing folder does not count, so this method alone looks at the disk.
    pub fn has_files_in(&self, folder: &Path) -> bool {
        let files = Automaton::new(folder, "*");
        let mut patterns = self.0.iter();
        patterns.any(|pattern| {
            !pattern.literal().is_some_and(Path::is_dir) && pattern.common_path(&files).is_some()
        })
    }

    /// Whether some path, existing or not, matches both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let overlap = |a: &Automaton, b: &Automaton| match (a.literal(), b.literal()) {
            (Some(a), Some(b)) => a.starts_with(b) || b.starts_with(a),
            _ => a.may_end_like(b) && a.common_path(b).is_some(),
        };
        // Two patterns can overlap only if the fixed start of one begins with that of the other.
        let one_way = |short: &Self, long: &Self| {
            let mut by_prefix = Vec::from_iter(long.0.iter().map(|it| (it.prefix(), it)));
            by_prefix.sort_by(|a, b| a.0.cmp(&b.0));
            short.0.iter().any(|a| {
                let prefix = a.prefix();
                let later = &by_prefix[by_prefix.partition_point(|it| it.0 < prefix)..];
                later
                    .iter()
                    .take_while(|it| it.0.starts_with(&prefix))
                    .any(|it| overlap(a, it.1))
            })
        };
        self.is_everything()
            || other.is_everything()
            || one_way(self, other)
            || one_way(other, self)
    }
}
