//! What a script is made of.

use std::sync::{Arc, Condvar, Mutex};

use serde_json::Value;

use super::Fault;

/// One reply of the model. A tool action becomes a call of whichever tool the agent offers
/// for it, so one script serves every CLI.
#[derive(Clone, Debug)]
pub struct Turn {
    pub(super) action: Action,
    pub(super) usage: Usage,
    pub(super) hold: Option<Hold>,
    pub(super) fault: Option<Fault>,
    pub(super) is_cut_off: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Say(String),
    Shell(String),
    Read {
        path: String,
    },
    Write {
        path: String,
        content: String,
    },
    Edit {
        path: String,
        old: String,
        new: String,
    },
    Tool {
        name: String,
        input: Value,
    },
    Error {
        status: u16,
        message: String,
    },
}

/// The tokens that a turn reports: 100 in and 10 out by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Input tokens that were not cached.
    pub input: u64,
    /// Output tokens.
    pub output: u64,
    /// Input tokens read from the cache.
    pub cached: u64,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            input: 100,
            output: 10,
            cached: 0,
        }
    }
}

impl Turn {
    fn new(action: Action) -> Self {
        Self {
            action,
            usage: Usage::default(),
            hold: None,
            fault: None,
            is_cut_off: false,
        }
    }

    /// Answers with text, which ends the agent's turn.
    pub fn say(text: impl Into<String>) -> Self {
        Self::new(Action::Say(text.into()))
    }

    /// Runs a shell command.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::new(Action::Shell(command.into()))
    }

    /// Reads a file.
    pub fn read(path: impl Into<String>) -> Self {
        Self::new(Action::Read { path: path.into() })
    }

    /// Writes a file.
    pub fn write(path: impl Into<String>, content: impl Into<String>) -> Self {
        Self::new(Action::Write {
            path: path.into(),
            content: content.into(),
        })
    }

    /// Replaces whole lines of a file. Some agents insist on a [`read`](Self::read) first.
    pub fn edit(path: impl Into<String>, old: impl Into<String>, new: impl Into<String>) -> Self {
        Self::new(Action::Edit {
            path: path.into(),
            old: old.into(),
            new: new.into(),
        })
    }

    /// Calls a tool exactly as given, offered or not.
    pub fn tool(name: impl Into<String>, input: Value) -> Self {
        Self::new(Action::Tool {
            name: name.into(),
            input,
        })
    }

    /// Answers with an HTTP error. A retry gets the same answer.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self::new(Action::Error {
            status,
            message: message.into(),
        })
    }

    /// Reports these token counts.
    pub fn usage(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }

    /// Is played only once `fault` is over.
    pub fn after(self, fault: &Fault) -> Self {
        Self {
            fault: Some(fault.clone()),
            ..self
        }
    }

    /// Ends as if the model had reached its limit on length.
    pub fn cut_off(self) -> Self {
        Self {
            is_cut_off: true,
            ..self
        }
    }

    /// Keeps the agent waiting for this turn until `hold` is released.
    pub fn held(self, hold: &Hold) -> Self {
        Self {
            hold: Some(hold.clone()),
            ..self
        }
    }
}

/// Stops an agent at a known point for as long as the test needs it there.
#[derive(Clone, Debug, Default)]
pub struct Hold(Arc<(Mutex<HoldState>, Condvar)>);

#[derive(Debug, Default)]
struct HoldState {
    arrivals: usize,
    released: bool,
}

impl Hold {
    /// A hold that has not been released.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many requests have asked for a turn with this hold.
    pub fn arrivals(&self) -> usize {
        self.0.0.lock().unwrap().arrivals
    }

    /// Returns once an agent has asked for a turn with this hold.
    #[track_caller]
    pub fn wait_until_reached(&self) {
        crate::wait_until("an agent to reach the held turn", || self.arrivals() > 0);
    }

    /// Lets the held turns be played, now and from now on.
    pub fn release(&self) {
        let (state, changed) = &*self.0;
        state.lock().unwrap().released = true;
        changed.notify_all();
    }

    pub(super) fn pass(&self) {
        let (state, changed) = &*self.0;
        let mut state = state.lock().unwrap();
        state.arrivals += 1;
        drop(changed.wait_while(state, |state| !state.released));
    }
}
