//! Splits a text into words, counts them and lays the counts out.

mod counts;
mod report;
mod words;

pub use counts::counts;
pub use report::report;
pub use words::words;
