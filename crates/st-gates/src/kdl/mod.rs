//! Gates declared in KDL 1 or 2.
//!
//! A [`Registry`] turns `gate` and `produces` nodes into gates. To put them in a larger language of
//! your own, parse a [`Source`], take your parts from its [`Node`]s, and hand the rest to
//! [`Registry::gates`]. Every problem comes at once, as [`Problems`], and a node or property that
//! nobody read is one of them.
//!
//! ```
//! let text = r#"gate "tests" { exec "make"; time-limt "1m" }"#;
//! let problems = st_gates::kdl::Registry::new().parse("ci.kdl", text, &[]).unwrap_err();
//!
//! let problem = &problems.as_slice()[0];
//! assert_eq!((problem.line, problem.column), (1, 29));
//! assert_eq!(problem.help, "did you mean `time-limit`?");
//! ```

mod literal;
mod node;
mod problems;
mod registry;
mod source;
mod syntax;

pub use node::{Entry, Node};
pub use problems::{Problem, Problems, suggest};
pub use registry::{Declared, Registry};
pub use source::Source;

/// The most bytes that a file may have.
pub const LONGEST: usize = 16 << 20;
/// How deep nodes may be nested.
const MAX_DEPTH: usize = 32;
