//! Pausing an agent's or a gate's script, so that a test can act at a known moment.

use std::fs;
use std::path::{Path, PathBuf};

use super::World;

impl World {
    pub(crate) fn latch(&self, name: &str) -> Latch {
        Latch::in_folder(self.path(), name)
    }
}

/// Holds a script at a known point until the test lets it go on.
pub(crate) struct Latch(PathBuf);

impl Latch {
    pub(super) fn in_folder(folder: &Path, name: &str) -> Self {
        Self(folder.join(format!("latch-{name}")))
    }

    /// The shell command that waits. It gives up once the test's folder is gone.
    pub(crate) fn hold(&self) -> String {
        let path = shlex::try_quote(self.0.to_str().unwrap()).unwrap();
        format!(
            "{{ : >{path}.reached; until [ -e {path} ]; do [ -e {path}.reached ] || exit 9; sleep 0.02; done; }}"
        )
    }

    #[track_caller]
    pub(crate) fn until_reached(&self) {
        let reached = self.0.with_added_extension("reached");
        st_test_support::wait_until("a script at its latch", || reached.exists());
    }

    pub(crate) fn open(&self) {
        fs::write(&self.0, "").unwrap();
    }
}
