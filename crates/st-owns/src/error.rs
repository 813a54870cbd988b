//! The limits on a list of patterns, and the ways in which a text breaks them.

pub(crate) const MAX_PATTERNS: usize = 1000;
pub(crate) const MAX_BYTES: usize = 1024;
/// Comparing two patterns costs the product of their numbers of wildcards.
pub(crate) const MAX_WILDCARDS: usize = 32;

/// Why a text is not a list of patterns. The message is worded to follow a mention of the list, as
/// in "cannot use these patterns: one is empty".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A pattern is empty.
    #[error("one is empty; `.` means the whole folder")]
    Empty,
    /// The text holds a control character, such as a line end.
    #[error("one holds a control character; separate them with commas")]
    ControlCharacter,
    /// There are over 1,000 patterns once braces are expanded.
    #[error("they are over the limit of {MAX_PATTERNS}")]
    TooMany,
    /// A pattern has over 1,024 bytes or over 32 wildcards.
    #[error("one is over the limit of {MAX_BYTES} bytes or {MAX_WILDCARDS} wildcards")]
    TooLong,
}
