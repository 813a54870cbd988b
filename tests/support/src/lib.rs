//! A scripted model and scratch environments for the tests of st.
//!
//! Tests run real git, tmux and agent CLIs; only the [`Model`] and [`GitHub`] are scripted. A [`Scratch`]
//! gives them a home of their own, [`isolated`] takes the network away, [`Agents`] points
//! the CLIs at the model, and [`Tmux`], [`Sshd`], [`Gitea`] and [`Cluster`] are private servers. Everything here
//! panics on failure, since its only callers are tests.
//!
//! ```no_run
//! use st_test_support::{Agents, Model, Scratch, Turn, isolated};
//!
//! isolated(|| {
//!     let model = Model::start();
//!     let marker = model.script("greet", [Turn::write("hi.txt", "hi\n"), Turn::say("Done.")]);
//!     let mut scratch = Scratch::new();
//!     Agents::install(&mut scratch, &model);
//!
//!     let status = scratch.command("pi").args(["-p", &marker]).status().unwrap();
//!     assert!(status.success());
//!     assert!(scratch.project().join("hi.txt").exists());
//! });
//! ```

mod agents;
mod browser;
mod cluster;
mod gitea;
mod github;
mod github_pulls;
mod http;
mod isolation;
mod model;
mod scratch;
mod sshd;
mod tmux;
mod wait;

pub use agents::Agents;
pub use browser::Browser;
pub use cluster::{Cluster, on_cluster};
pub use gitea::Gitea;
pub use github::{GitHub, PullRequest};
pub use github_pulls::{GitHubPulls, Hosted};
pub use isolation::isolated;
pub use model::{Fault, Hold, Model, Request, Turn, Usage};
pub use scratch::Scratch;
pub use sshd::Sshd;
pub use tmux::Tmux;
pub use wait::{wait_for, wait_until};
