//! Exit codes, which scripts depend on, and which failure leads to which.

use std::io;
use std::process::ExitCode;

use st_tasks::ErrorKind;

use crate::{ui, view};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// Done as asked.
    Success = 0,
    /// Refused or failed.
    Failed = 1,
    /// Bad input. Nothing was changed.
    BadInput = 2,
    /// `task wait`: every task is done.
    AllDone = 3,
    /// `task wait`: a failed or cancelled task holds back the rest.
    HeldBack = 4,
    /// Not decided yet. The work carries on.
    Undecided = 5,
    /// `task wait`: nothing can start until the caller acts.
    Blocked = 6,
    /// Ctrl-C. The work carries on.
    Interrupted = 130,
}

impl Exit {
    pub(crate) fn success_if(passed: bool) -> Self {
        if passed { Self::Success } else { Self::Failed }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        (exit as u8).into()
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Engine(#[from] st_tasks::Error),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error(transparent)]
    Web(st_web::Error),
    #[error("cannot speak MCP: {0}")]
    Mcp(String),
    #[error("cannot catch Ctrl-C: {0}")]
    Signal(#[from] ctrlc::Error),
}

impl From<st_web::Error> for Failure {
    fn from(error: st_web::Error) -> Self {
        match error {
            st_web::Error::Project(error) => Self::Engine(error),
            error => Self::Web(error),
        }
    }
}

impl Failure {
    /// Tells the user, and gives the exit code.
    pub(crate) fn report(self) -> Exit {
        let Self::Engine(error) = &self else {
            ui::error(&self, &[], None);
            return Exit::Failed;
        };
        match (error, error.kind()) {
            (st_tasks::Error::Invalid(problems), _) => ui::styled_line(&view::problems(problems)),
            (_, ErrorKind::TimedOut | ErrorKind::Interrupted) => ui::explain(error),
            _ => ui::error(error, &error.details(), error.hint()),
        }
        match error.kind() {
            ErrorKind::BadInput => Exit::BadInput,
            ErrorKind::TimedOut => Exit::Undecided,
            ErrorKind::Interrupted => Exit::Interrupted,
            _ => Exit::Failed,
        }
    }
}
