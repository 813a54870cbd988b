//! Patterns that say which paths a worker may change, and whether two workers could change the same.
//!
//! [`Patterns`] is a checked list, read from the text that a person types. Its items are plain
//! strings, fit for storing. A [`Matcher`] ties such strings to the folder that they start from, and
//! answers questions about absolute paths. [`literal`] and [`join`] lead back from paths to text.
//!
//! ```
//! use std::path::Path;
//! use st_owns::{Matcher, Patterns};
//!
//! let patterns: Patterns = "web/**/*.{ts,tsx}, docs".parse()?;
//! assert_eq!(patterns.as_slice(), ["web/**/*.ts", "web/**/*.tsx", "docs"]);
//!
//! let project = Path::new("/project");
//! let frontend = Matcher::new(project, patterns.as_slice());
//! assert!(frontend.matches(&project.join("web/pages/home.tsx")));
//! assert!(!frontend.matches(&project.join("web/style.css")));
//!
//! // Both could write `web/a.test.ts`.
//! let tester = Matcher::new(project, &["**/*.test.*".into()]);
//! assert!(frontend.overlaps(&tester));
//! # Ok::<(), st_owns::Error>(())
//! ```
//!
//! | Pattern | Matches |
//! |---|---|
//! | `src/*.rs` | `*` is any characters but `/`. |
//! | `src/**` | `**` is any characters, to any depth. `a/**/z` also matches `a/z`. |
//! | `v?.md` | `?` is one character but `/`. |
//! | `docs` | With no wildcard: that file, or that folder and all that is in it. |
//! | `*.{ts,tsx}` | Each alternative. Braces without a comma, or without a partner, are literal. |
//! | `app/[id]/**` | Every other character is literal, the backslash too. |

mod automaton;
mod braces;
mod error;
mod matcher;
mod patterns;

pub use error::Error;
pub use matcher::Matcher;
pub use patterns::{Patterns, join, literal};
