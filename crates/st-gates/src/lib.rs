//! Gates that decide whether work is done, with evidence for every verdict.
//!
//! A [`Gate`] is one condition that work must meet. Checked in a [`Context`], which says
//! where the work lies and how commands are run, it gives an [`Outcome`]: a [`Verdict`], a
//! one-line reason, and the [`Evidence`]. [`check_all`] checks many gates, from cheap to costly.
//!
//! [`Exec`] is the gate that runs a shell command. It needs a Unix system and a Tokio runtime
//! with I/O and time enabled.
//!
//! ```
//! use std::{sync::Arc, time::Duration};
//! use st_gates::{Context, Exec, Gate, Verdict, check_all};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let gates: [Arc<dyn Gate>; 2] = [
//!     Arc::new(Exec::new("has a manifest", "test -f Cargo.toml")),
//!     Arc::new(Exec::new("tests", "echo 2 failed; exit 1").time_limit(Duration::from_secs(600))),
//! ];
//! let report = check_all(&gates, &Context::new(".")).await;
//!
//! assert_eq!(report.verdict(), Verdict::Fail);
//! let (name, outcome) = report.failure().unwrap();
//! assert_eq!((name, outcome.reason.as_str()), ("tests", "exited with status 1"));
//! assert_eq!(outcome.evidence["output"], "2 failed\n");
//! # }
//! ```
//!
//! # A gate of your own
//!
//! A check has no error type. A gate that cannot do its job fails and says why, so that no
//! caller can mistake trouble for a pass.
//!
//! ```
//! use st_gates::{Context, Evidence, Gate, Outcome, Stage, Verdict, async_trait};
//!
//! #[derive(Debug)]
//! struct Published(&'static str);
//!
//! #[async_trait]
//! impl Gate for Published {
//!     fn name(&self) -> &str { "published" }
//!     fn stage(&self) -> Stage { Stage::Product }
//!     fn definition(&self) -> String { format!("published {}", self.0) }
//!
//!     async fn check(&self, context: &Context) -> Outcome {
//!         let outcome = match context.workspace().join(self.0).try_exists() {
//!             Ok(true) => Outcome::pass("the file is there"),
//!             Ok(false) => Outcome::pending("the file is not there yet"),
//!             Err(error) => Outcome::fail(format!("cannot look for the file: {error}")),
//!         };
//!         outcome.with_evidence(Evidence::new().with("path", self.0))
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let outcome = Published("notes.html").check(&Context::new(".")).await;
//! assert_eq!(outcome.verdict, Verdict::Pending);
//! # }
//! ```
//!
//! # Running commands elsewhere
//!
//! Commands go through the context's [`Runner`], by default a [`LocalRunner`]. Your own can
//! send them to a container or another machine, or stand in for them in a test.
//!
//! ```
//! use std::{io, sync::Arc};
//! use st_gates::{Command, Context, Ending, Exec, Finished, Gate, Runner, async_trait};
//!
//! #[derive(Debug)]
//! struct Stuck;
//!
//! #[async_trait]
//! impl Runner for Stuck {
//!     async fn run(&self, command: &Command) -> io::Result<Finished> {
//!         Ok(Finished::new(Ending::TimedOut, command.time_limit, "Compiling…"))
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let context = Context::new(".").with_runner(Arc::new(Stuck));
//! let outcome = Exec::new("build", "make").check(&context).await;
//! assert_eq!(outcome.reason, "did not finish within 2m");
//! # }
//! ```

mod context;
mod evidence;
mod exec;
mod gate;
pub mod github;
pub mod kdl;
pub mod llm;
mod local;
mod outcome;
mod report;
mod runner;

/// The attribute that implementations of [`Gate`] and [`Runner`] need.
pub use async_trait::async_trait;

pub use context::Context;
pub use evidence::Evidence;
pub use exec::Exec;
pub use gate::{Gate, Stage};
pub use local::LocalRunner;
pub use outcome::{Outcome, Verdict};
pub use report::{Report, check_all};
pub use runner::{Command, Ending, Finished, Runner};
