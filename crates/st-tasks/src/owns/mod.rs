//! Ownership: which paths a worker may change, and the three layers that hold it to that.

mod audit;
mod bounds;
mod guard;
mod hook;
mod own;
mod pattern;
mod refusals;

use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use st_worktree::Checkout;

use self::pattern::Pattern;
use crate::error::{Error, Result};
use crate::task::Task;
pub(crate) use audit::Litter;
pub(crate) use bounds::Bounds;
pub use guard::guard;
pub use hook::edit_hook;
pub use refusals::{Layer, Refusal};
pub(crate) use refusals::{NEIGHBOURS, leftovers, neighbours, record_refusal, refusals};

const MOST_PATTERNS: usize = 1000;
const LONGEST_PATTERN: usize = 1024;
/// Comparing two patterns costs the product of these.
const MOST_WILDCARDS: usize = 32;

/// One or more patterns of paths, separated by commas. None of them is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owns(Vec<String>);

impl FromStr for Owns {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |why| Err(Error::unreadable("these ownership patterns", why));
        let globs = Vec::from_iter(text.split(',').map(|glob| glob.trim().to_owned()));
        if globs.iter().any(|glob| glob.is_empty()) {
            refuse("one is empty; `.` means the whole folder")
        } else if text.contains(char::is_control) {
            refuse("one holds a control character; separate them with commas")
        } else if globs.len() > MOST_PATTERNS {
            refuse("they are over the limit of 1000")
        } else if globs.iter().any(|glob| {
            glob.len() > LONGEST_PATTERN || glob.matches(['*', '?']).count() > MOST_WILDCARDS
        }) {
            refuse("one is over the limit of 1024 bytes or 32 wildcards")
        } else {
            Ok(Self(globs))
        }
    }
}

impl Owns {
    /// The patterns to store for a task in `dir`. An absolute one inside the project becomes
    /// relative, so that it maps into a worktree.
    pub(crate) fn anchored(&self, dir: &Path) -> Result<Vec<String>> {
        let checkout = Checkout::discover(dir)?;
        let top = checkout.as_ref().map_or(dir, Checkout::root);
        Ok(self.0.iter().map(|glob| anchor(glob, dir, top)).collect())
    }
}

fn anchor(glob: &str, dir: &Path, top: &Path) -> String {
    let Some(mut rest) = glob.strip_prefix('/') else {
        return glob.to_owned();
    };
    // Links are resolved on the way to the project. Inside it, a link grants only itself.
    let mut here = PathBuf::from("/");
    while !here.starts_with(top) || rest.starts_with("..") {
        let (part, after) = rest.split_once('/').unwrap_or((rest, ""));
        match here.join(part).canonicalize() {
            Ok(real) if !rest.is_empty() && !part.contains(['*', '?']) => {
                (here, rest) = (real, after)
            }
            _ => return here.join(rest).display().to_string(),
        }
    }
    relative(&here.join(rest), dir).display().to_string()
}

/// The way from the folder `from` to `path`.
pub(crate) fn relative(path: &Path, from: &Path) -> PathBuf {
    let way = pathdiff::diff_paths(path, from).unwrap_or_else(|| path.to_owned());
    match way.as_os_str().is_empty() {
        true => Component::CurDir.as_os_str().into(),
        false => way,
    }
}

/// Patterns, as they read from one folder. None at all means everything.
#[derive(Clone, Debug, Default)]
pub(crate) struct Territory(Vec<Pattern>);

impl Territory {
    pub(crate) fn new(dir: &Path, globs: &[String]) -> Self {
        Self(globs.iter().map(|glob| Pattern::new(dir, glob)).collect())
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn holds(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        self.is_everything() || self.0.iter().any(|pattern| pattern.matches(&path))
    }

    /// Whether the folder is needed for something that it holds.
    fn reaches_into(&self, folder: &Path) -> bool {
        let folder = folder.to_string_lossy();
        self.0.iter().any(|pattern| pattern.reaches_into(&folder))
    }

    /// Whether it could hold a file directly in the folder.
    fn has_files_in(&self, folder: &Path) -> bool {
        let files = Pattern::new(folder, "*");
        let is_folder =
            |it: &&Pattern| it.literal.as_ref().is_some_and(|it| Path::new(it).is_dir());
        let mut patterns = self.0.iter().filter(|pattern| !is_folder(pattern));
        patterns.any(|pattern| pattern.common_path(&files).is_some())
    }

    fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Pattern, b: &Pattern| match (&a.literal, &b.literal) {
            (Some(a), Some(b)) => crate::base::folders_overlap(a.as_ref(), b.as_ref()),
            _ => a.common_path(b).is_some(),
        };
        (self.is_everything() || other.is_everything())
            || self.0.iter().any(|a| other.0.iter().any(|b| meet(a, b)))
    }
}

/// What a task may write in a folder that it shares.
#[derive(Clone, Debug)]
pub(crate) struct Share {
    dir: PathBuf,
    territory: Territory,
}

impl Share {
    pub(crate) fn of(task: &Task) -> Option<Self> {
        let dir = task.shared_folder()?;
        Some(Self {
            dir: dir.to_owned(),
            territory: Territory::new(dir, &task.spec.owns),
        })
    }

    /// Whether the two could write one file.
    pub(crate) fn clashes(&self, other: &Self) -> bool {
        let bounded = !self.territory.is_everything() && !other.territory.is_everything();
        (bounded || crate::base::folders_overlap(&self.dir, &other.dir))
            && self.territory.overlaps(&other.territory)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn no_list_of_patterns_comes_to_mean_everything(text in "[a*?/., \n]{0,12}") {
            if let Ok(Owns(globs)) = text.parse() {
                assert!(globs.iter().all(|glob| !glob.is_empty() && !glob.contains([',', '\n'])));
                assert!(!Territory::new("/project".as_ref(), &globs).is_everything());
            }
        }
    }
}
