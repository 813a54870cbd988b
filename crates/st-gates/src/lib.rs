//! Gates that decide whether work is done, with evidence for every verdict.
//!
//! A [`Gate`] is one condition that work must meet. Checked in a [`Context`], which says where the
//! work lies and how the world is reached, it gives an [`Outcome`]: a [`Verdict`], a one-line
//! reason, and the [`Evidence`]. [`check_all`] checks many gates, in the
//! [`Order`] from cheap to costly.
//!
//! | Kind | In Rust | Reaches the world through |
//! |---|---|---|
//! | Products and predicates | from [`kdl`] | [`Facts`] |
//! | A pull request's checks | `github::ChecksPass` | GitHub, with the feature `github` |
//! | A command | [`Exec`] | [`Runner`] |
//! | A model's verdict | [`llm::Judge`] | [`llm::Models`]; over HTTP with the feature `llm-http` |
//! | A person's approval | [`Human`] | [`People`] |
//!
//! A command's outcome has the [`TestResults`] that its runner printed, or wrote as JUnit XML.
//!
//! It needs a Unix system and a Tokio runtime with I/O and time enabled. Commands and verdicts are
//! logged as debug events of [`tracing`], without variables, output or evidence.
//!
//! ```
//! use st_gates::{Context, Verdict, check_all, kdl::Registry};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), st_gates::kdl::Problems> {
//! let declared = Registry::new().parse("ci.kdl", r#"
//!     gate "tests" { exec "echo 2 failed; exit 1"; time-limit "10m" }
//!     gate "has a manifest" { exists "file/Cargo.toml" }
//! "#, &[])?;
//! let gates = Vec::from_iter(declared.into_iter().map(|it| it.gate));
//! let report = check_all(&gates, &Context::new(".")).await;
//!
//! assert_eq!(report.verdict(), Verdict::Fail);
//! let (name, outcome) = report.failure().unwrap();
//! assert_eq!((name, outcome.reason.as_str()), ("tests", "exited with status 1"));
//! assert_eq!(outcome.evidence["output"], "2 failed\n");
//! # Ok(()) }
//! ```
//!
//! # A kind of your own
//!
//! Implement [`Gate`], and tell the [`Registry`](kdl::Registry) how to read it. A check has no error
//! type: a gate that cannot do its job fails and says why, so no caller can mistake an error for a
//! pass. [`Registry::restore`](kdl::Registry::restore) makes a stored gate of your kind again.
//!
//! ```
//! use st_gates::{Context, Evidence, Gate, Outcome, Stage, Verdict, async_trait, kdl::Registry};
//!
//! #[derive(Debug)]
//! struct Small { name: String, file: String, bytes: u64 }
//!
//! #[async_trait]
//! impl Gate for Small {
//!     fn name(&self) -> &str { &self.name }
//!     fn stage(&self) -> Stage { Stage::Graph }
//!     fn definition(&self) -> String { format!("small {} {}", self.bytes, self.file) }
//!
//!     async fn check(&self, context: &Context) -> Outcome {
//!         match context.workspace().join(&self.file).metadata().map(|file| file.len()) {
//!             Ok(size) if size <= self.bytes => Outcome::pass("it fits"),
//!             Ok(size) => Outcome::fail("too large").with_evidence(Evidence::new().with("size", size)),
//!             Err(error) => Outcome::fail(format!("cannot measure it: {error}")),
//!         }
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), st_gates::kdl::Problems> {
//! let mut registry = Registry::new();
//! registry.add_kind("small", |name, gate| {
//!     let file = gate.required_child("file", "\"app.js\"")?.argument("a path")?.text()?;
//!     let bytes = gate.required_child("bytes", "1024")?.argument("a size")?.number()?;
//!     Some(Small { name: name.into(), file: file.into(), bytes })
//! });
//!
//! let text = r#"gate "tiny" type="small" { file "Cargo.toml"; bytes 10 }"#;
//! let declared = registry.parse("ci.kdl", text, &[])?;
//! assert_eq!(declared[0].gate.check(&Context::new(".")).await.verdict, Verdict::Fail);
//! # Ok(()) }
//! ```
//!
//! # Testing gate logic
//!
//! With [`MemoryFacts`], a [`FakeModel`](llm::FakeModel) and Tokio's paused clock, nothing leaves
//! the process and no time passes.
//!
//! ```
//! use std::{sync::Arc, time::Duration};
//! use st_gates::{Context, MemoryFacts, Verdict, check_all, kdl::Registry, llm::FakeModel};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), st_gates::kdl::Problems> {
//! let declared = Registry::new().parse("ci.kdl", r#"
//!     produces { resource "spec" { state "published" } }
//!     gate "clear" type="llm" {
//!         model "any"; tools "read"; token-budget 9000; time-limit "5m"; prompt "Is it clear?"
//!     }
//! "#, &[])?;
//! let gates = Vec::from_iter(declared.into_iter().map(|it| it.gate));
//! let facts = Arc::new(MemoryFacts::new());
//! let slow = FakeModel::new().waits(Duration::from_secs(3600)).passes("It is.");
//! let context = Context::new(".").with_facts(facts.clone()).with_models(Arc::new(slow));
//!
//! assert_eq!(check_all(&gates, &context).await.verdict(), Verdict::Pending);
//!
//! facts.set("resource/spec", "state", "published");
//! let report = check_all(&gates, &context).await;
//! assert_eq!(report.failure().unwrap().1.reason, "the judge did not finish within 5m");
//! # Ok(()) }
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
mod facts;
mod gate;
#[cfg(feature = "github")]
pub mod github;
#[cfg(any(feature = "llm-http", feature = "github"))]
mod http;
mod human;
pub mod kdl;
pub mod llm;
mod local;
mod order;
mod outcome;
mod predicate;
mod product;
mod report;
mod results;
mod runner;
mod script;
mod secrets;
mod template;
mod trace;
mod variables;

/// The attribute that implementations of this crate's traits need.
pub use async_trait::async_trait;

pub use context::Context;
pub use evidence::Evidence;
pub use exec::Exec;
pub use facts::{Facts, Fields, MemoryFacts};
pub use gate::{Gate, Invocation, Stage};
pub use human::{Answer, Human, People, Question};
pub use local::LocalRunner;
pub use order::Order;
pub use outcome::{Outcome, Verdict};
pub use report::{Report, check_all};
pub use results::{TestReader, TestResults, TestStatus};
pub use runner::{Command, Ending, Finished, Runner};
pub use script::{Script, Step};
pub use template::{Template, TemplateError};
pub use variables::Variables;
