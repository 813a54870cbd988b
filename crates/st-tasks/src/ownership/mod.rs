//! Which paths a worker may change, and the three layers that hold it to that: the agent's hook, the
//! write guard and the audit. The patterns themselves are in `st-owns`.

mod audit;
mod bounds;
mod guard;
mod hard_links;
mod hook;
mod recorder;
mod refusals;

use std::path::{Path, PathBuf};
use std::str::FromStr;

use st_worktree::Checkout;

pub(crate) use self::audit::{audit, note_generated};
pub(crate) use self::bounds::Bounds;
pub use self::guard::guard;
pub use self::hook::edit_hook;
pub use self::refusals::{Layer, Refusal};
pub(crate) use self::refusals::{NEIGHBOURS, leftovers, neighbours, record_refusal, refusals};
use crate::model::{Error, Result};
use crate::sys::relative;

/// One or more patterns of paths, separated by commas. None of them is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owns(Vec<String>);

impl FromStr for Owns {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let patterns = text.parse::<st_owns::Patterns>();
        let patterns = patterns.map_err(|why| Error::unusable("these ownership patterns", why))?;
        Ok(Self(patterns.into_vec()))
    }
}

impl Owns {
    pub(crate) fn of(pattern: crate::config::Pattern) -> Self {
        Self(pattern.0.into_vec())
    }
}

/// Turns patterns into those to store for a task in one folder. An absolute one inside the project becomes
/// relative, so that it maps into a worktree.
pub(crate) struct Anchor {
    dir: PathBuf,
    top: PathBuf,
}

impl Anchor {
    pub(crate) fn new(dir: &Path) -> Result<Self> {
        let checkout = Checkout::discover(dir)?;
        let top = checkout.as_ref().map_or(dir, Checkout::root).to_owned();
        Ok(Self {
            dir: dir.to_owned(),
            top,
        })
    }

    pub(crate) fn patterns(&self, owns: &Owns) -> Vec<String> {
        owns.0
            .iter()
            .map(|glob| anchor(glob, &self.dir, &self.top))
            .collect()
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
