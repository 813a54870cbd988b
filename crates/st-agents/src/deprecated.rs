//! Earlier names of public items, which forward to the current ones.

use std::process::ExitStatus;

use crate::guard::{self, Policy};
use crate::{Adopted, Agent, Result};

impl Agent {
    /// The earlier name of [`Self::has_sessions`].
    #[deprecated(note = "renamed to `has_sessions`")]
    pub fn converses(&self) -> bool {
        self.has_sessions()
    }
}

impl Adopted {
    /// The earlier name of [`Self::wait_for_exit`].
    #[deprecated(note = "renamed to `wait_for_exit`")]
    pub fn outlast(&self) -> Result<()> {
        self.wait_for_exit()
    }
}

/// The earlier name of [`guard::take_over`].
#[deprecated(note = "renamed to `take_over`")]
pub fn inherit(policy: &mut dyn Policy) -> Result<()> {
    guard::take_over(policy)
}

/// The earlier name of [`guard::forward_status`].
#[deprecated(note = "renamed to `forward_status`")]
pub fn pass_on(status: ExitStatus) -> u8 {
    guard::forward_status(status)
}
