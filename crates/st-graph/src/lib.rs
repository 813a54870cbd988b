//! Subjects, their fields, dependency edges and an append-only log, on SQLite.
//!
//! A [`Subject`] has a unique name, a state and any number of JSON fields. A [`View`] reads one
//! consistent snapshot of a [`Graph`]. A [`Change`] writes: each thing it does is logged in the same
//! transaction, so the state and the log never disagree, and none of it counts before
//! [`Change::commit`].
//!
//! A subject's dependencies must exist, and [`Change::set_dependencies`] refuses a cycle, so no
//! sequence of calls can make one.
//!
//! ```
//! use st_graph::Graph;
//!
//! let mut graph = Graph::in_memory()?;
//! let change = graph.write()?;
//! let schema = change.create("task/schema", "ready", &[])?;
//! let api = change.create("task/api", "waiting", &[schema])?;
//! change.set_field(api, "agent", "codex")?;
//! change.set_state(schema, "done")?;
//! change.commit()?;
//!
//! let view = graph.read()?;
//! assert_eq!(view.dependencies(api)?[0].state, "done");
//! assert_eq!(view.field::<String>(api, "agent")?.as_deref(), Some("codex"));
//! assert_eq!(view.log(schema)?.len(), 2);
//! # Ok::<(), st_graph::Error>(())
//! ```
//!
//! The log outlives a removed subject. To delete one for good, call [`Change::purge`], commit, and
//! call [`Graph::scrub`].
//!
//! Any number of processes may open one file. Readers never wait, and writers take turns.

mod change;
mod error;
mod format;
mod graph;
mod order;
mod view;

pub use change::Change;
pub use error::Error;
pub use format::FORMAT_VERSION;
pub use graph::Graph;
pub use view::{Entry, Subject, SubjectId, View};
