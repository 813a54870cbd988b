//! The gate that asks a language model.
//!
//! A [`Judge`] puts its prompt to one of the context's [`Models`], runs the [`Tool`]s that the
//! model calls, and ends at a structured verdict, its token budget or its time limit. With the
//! feature `llm-http`, `Api` reaches Anthropic and any OpenAI-compatible server. A [`FakeModel`]
//! stands in for them in tests:
//!
//! ```
//! use std::{sync::Arc, time::Duration};
//! use st_gates::llm::{Error, FakeModel, Judge, Tool};
//! use st_gates::{Context, Gate, Verdict};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
//! let five_minutes = Duration::from_secs(300);
//! let gate = Judge::new("clear", "any", "Is the README clear?", 40_000, five_minutes)
//!     .tools([Tool::Read]);
//! let model = FakeModel::new()
//!     .errs(Error::outage("overloaded"))
//!     .waits(Duration::from_secs(200))
//!     .fails("It never says how to install.");
//!
//! let outcome = gate.check(&Context::new(".").with_models(Arc::new(model))).await;
//! assert_eq!(outcome.verdict, Verdict::Fail);
//! assert_eq!(outcome.reason, "It never says how to install.");
//! # }
//! ```

#[cfg(feature = "llm-http")]
mod api;
mod fake;
mod judge;
mod model;
mod prompt;
mod review;
mod tools;
mod transcript;
mod verdict;

use std::sync::Arc;

#[cfg(feature = "llm-http")]
pub use api::Api;
pub use fake::FakeModel;
pub use judge::{Brief, Judge};
pub use model::{Call, Conversation, Error, Function, Message, Models, Reply, Role};
pub use tools::Tool;

impl crate::Context {
    /// Sets the models that a [`Judge`] may name. Without any, it fails.
    #[must_use]
    pub fn with_models(self, models: Arc<dyn Models>) -> Self {
        self.with_service(models)
    }
}
