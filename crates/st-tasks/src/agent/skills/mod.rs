//! The guides that teach an agent to drive `st`, and to work under it.

use std::str::FromStr;

use crate::model::{Error, Result};

/// A guide in the agents' skill format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Skill {
    /// For the agent that coordinates.
    Orchestrate,
    /// For an agent that does one task.
    Worker,
}

impl Skill {
    /// Every guide.
    pub const ALL: &[Self] = &[Self::Orchestrate, Self::Worker];

    /// `orchestrate` or `worker`. It is installed as `st-` and that.
    pub fn name(self) -> &'static str {
        match self {
            Self::Orchestrate => "orchestrate",
            Self::Worker => "worker",
        }
    }

    /// Its `SKILL.md`.
    pub fn text(self) -> &'static str {
        match self {
            Self::Orchestrate => include_str!("orchestrate.md"),
            Self::Worker => include_str!("worker.md"),
        }
    }
}

impl FromStr for Skill {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|skill| skill.name() == name);
        let unknown = || {
            Error::unusable(
                &format!("the skill {name}"),
                "there are orchestrate and worker",
            )
        };
        found.copied().ok_or_else(unknown)
    }
}
