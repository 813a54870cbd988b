//! Starts coding agents, headless or in tmux, and reports what they do.
//!
//! An [`Agent`] is a command-line program: Claude Code, Codex, OpenCode, pi, `sh`, one that speaks
//! the Agent Client Protocol, or one of your own. A [`Launch`] gives it a folder and a prompt, and a [`Host`] is the place where it runs.
//! Starting a launch gives a [`Running`], and a short stream of [`Event`]s that reads the same for
//! every agent and ends with [`Event::Exited`].
//!
//! ```
//! use st_agents::{Agent, Event, Exit, Host, Launch};
//!
//! let folder = tempfile::tempdir()?;
//! let script = folder.path().join("task.sh");
//! std::fs::write(&script, "echo all done")?;
//!
//! let sh = Agent::builtin("sh").expect("sh is built in");
//! let launch = Launch::new(sh, folder.path(), script, folder.path().join("launch"));
//! let (sender, events) = std::sync::mpsc::channel();
//! let _running = launch.start(&Host::Headless, "demo", move |event| drop(sender.send(event)))?;
//!
//! assert_eq!(events.recv()?, Event::Working);
//! assert_eq!(events.recv()?, Event::Said("all done".into()));
//! assert_eq!(events.recv()?, Event::Exited(Exit::Success));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A window outlives the process that opened it, so something of this crate has to run inside it.
//! A program that uses tmux hosts forwards one hidden command to [`helper`] and names that command
//! in [`Launch::helper`].
//!
//! Each launch, tmux command and refused write is a `tracing` event at the debug level. No event
//! holds a prompt, a message or the value of an environment variable.

mod acp;
mod adapter;
mod adopted;
mod agent;
mod deprecated;
mod error;
mod event;
mod event_file;
mod folder;
pub mod guard;
mod headless;
pub mod hook;
mod interruption;
mod launch;
mod lines;
mod log;
mod os;
mod processes;
mod prompt;
mod running;
mod settings_file;
mod silence;
mod status;
mod tmux;
mod window;

pub use adapter::ProjectCopy;
pub use adopted::Adopted;
pub use agent::Agent;
pub use error::{Error, Result};
pub use event::{Event, Exit, Tokens};
pub use interruption::{Cause, Interruption};
pub use launch::{Host, Launch};
pub use processes::LAUNCH_MARK;
pub use prompt::MAX_PROMPT_BYTES;
pub use running::{Running, end_launch};
pub use tmux::{Pane, Tmux};
pub use window::helper;
