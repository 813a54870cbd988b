//! How far a long copy has come.

use std::fmt;

/// How far a long copy has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, such as `checking out`.
    pub doing: &'static str,
    /// How many files are done.
    pub done: usize,
    /// How many there are, if that is known.
    pub total: Option<usize>,
}

/// Hears of progress, possibly for each file.
pub type OnProgress<'a> = &'a dyn Fn(Progress);

impl Progress {
    pub(crate) fn new(doing: &'static str, done: usize, total: Option<usize>) -> Self {
        Self { doing, done, total }
    }

    /// Reads git's `Updating files:  45% (9000/20000)`.
    pub(crate) fn of_checkout(line: &str) -> Option<Self> {
        let (_, counts) = line.split_once("% (")?;
        let (done, total) = counts.split_once(')')?.0.split_once('/')?;
        Some(Self::new(
            "checking out",
            done.parse().ok()?,
            total.parse().ok(),
        ))
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.total {
            Some(total) => write!(f, "{}: {} of {total} files", self.doing, self.done),
            None => write!(f, "{}: {} files", self.doing, self.done),
        }
    }
}
