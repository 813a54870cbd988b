//! Pull requests, their reviews and their checks, on GitHub, Gitea and Forgejo.
//!
//! A [`Repository`] is what the address of a git remote stands for: a kind of server, the address of its API, and
//! where its [`Token`] comes from. [`Settings`] say so for a server that is not well known. Connecting gives a
//! [`Forge`], which opens a [`PullRequest`] and reads its [`Comment`]s and [`Check`]s.
//!
//! Lists are read to their last page. An outage or a rate limit is [`Error::Unavailable`], and the caller decides how
//! long to wait. Nothing here runs git or prints.
//!
//! ```no_run
//! use st_forge::{Proposal, Repository};
//!
//! # async fn example() -> Result<(), st_forge::Error> {
//! let repository = Repository::locate("git@github.com:acme/shop.git", &Default::default())?;
//! let forge = repository.connect(&repository.token().await?)?;
//!
//! let proposal = Proposal::new("chart", "main", "Add a chart", "It draws the counts.");
//! let pull = match forge.find_open("chart").await? {
//!     Some(open) => open,
//!     None => forge.open(&proposal).await?,
//! };
//! for comment in forge.comments(pull.number).await? {
//!     if forge.can_write(&comment.author).await? {
//!         println!("{}", comment.text);
//!     }
//! }
//! # Ok(()) }
//! ```

mod client;
mod error;
mod forge;
mod gitea;
mod github;
mod repository;
mod settings;
mod token;
mod wire;

pub use error::{Error, Result};
pub use forge::{Check, CheckState, Comment, Edit, Forge, Proposal, PullRequest, State};
pub use repository::Repository;
pub use settings::{Kind, Settings};
pub use token::Token;
