//! A list in gitignore syntax.

use std::path::Path;

use gix_ignore::glob::pattern::{Case, Mode};
use gix_ignore::glob::{Pattern, wildmatch};

use crate::os;

const SLASHES: wildmatch::Mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;

#[derive(Clone, Debug)]
pub(crate) struct Patterns(Vec<Pattern>);

impl Patterns {
    pub(crate) fn parse(text: &[u8]) -> Self {
        Self(
            gix_ignore::parse(text, false)
                .map(|(pattern, ..)| pattern)
                .collect(),
        )
    }

    pub(crate) fn matches(&self, path: &Path, is_dir: bool) -> bool {
        self.decide(path, is_dir) == Some(true)
    }

    /// What the last pattern that matches says, if one does.
    pub(crate) fn decide(&self, path: &Path, is_dir: bool) -> Option<bool> {
        let path = os::bytes_of(path);
        let name_start = path
            .iter()
            .rposition(|&byte| byte == b'/')
            .map(|slash| slash + 1);
        self.0
            .iter()
            .rfind(|pattern| {
                pattern.matches_repo_relative_path(
                    (*path).into(),
                    name_start,
                    Some(is_dir),
                    Case::Sensitive,
                    SLASHES,
                )
            })
            .map(|pattern| !pattern.is_negative())
    }

    /// Whether some pattern could match below `dir`.
    pub(crate) fn reach_into(&self, dir: &Path) -> bool {
        let dir = os::bytes_of(dir);
        self.0
            .iter()
            .filter(|pattern| !pattern.is_negative())
            .any(|pattern| {
                if pattern.mode.contains(Mode::NO_SUB_DIR) && !pattern.mode.contains(Mode::ABSOLUTE)
                {
                    return true;
                }
                let mut parts = pattern.text.split(|&byte| byte == b'/');
                for name in dir.split(|&byte| byte == b'/') {
                    match parts.next() {
                        Some(b"**") => return true,
                        Some(part) if wildmatch(part.into(), name.into(), SLASHES) => {}
                        _ => return false,
                    }
                }
                parts.next().is_some()
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_folders_that_a_pattern_can_reach_are_entered() {
        for (list, dir, reached) in [
            ("/.env", "node_modules", false),
            ("config/*.key", "node_modules", false),
            ("config/*.key", "config", true),
            ("config/*.key", "config/old", false),
            ("apps/*/.env", "apps/web", true),
            ("apps/**/.env", "apps/web/deep", true),
            ("apps/**/.env", "target", false),
            ("!.env", "target", false),
            (".env", "target", true),
        ] {
            assert_eq!(
                Patterns::parse(list.as_bytes()).reach_into(Path::new(dir)),
                reached,
                "{list} into {dir}"
            );
        }
    }

    proptest::proptest! {
        #[test]
        fn a_folder_that_is_passed_over_holds_no_match(list in r"/?(a|b|\*|\*\*)(/(a|b|\*|\*\*)){0,2}", dir in "[ab](/[ab]){0,2}", rest in "[ab](/[ab])?") {
            let (patterns, dir) = (Patterns::parse(list.as_bytes()), Path::new(&dir));
            assert!(patterns.reach_into(dir) || !patterns.matches(&dir.join(rest), false));
        }
    }
}
