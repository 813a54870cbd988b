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

/// A callback for progress, which may be called for each file.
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

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn progress_is_read_in_any_language_and_nothing_else_is(title in "[a-zé: ]{0,9}", done in 0..999_usize, noise in "[%( 1/)é]{0,9}") {
            let read = Progress::of_checkout(&format!("{title} 5% ({done}/999), done."));
            assert_eq!(read.map(|it| (it.done, it.total)), Some((done, Some(999))));
            assert!(Progress::of_checkout(&noise).is_none() || noise.contains("% (1"));
        }
    }
}
