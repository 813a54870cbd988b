//! The environment of a test: a scratch project, home and `ST_HOME`, and the built `st` to run in it.
//!
//! This file sets up a [`World`] and its files. The others add methods to it, one job each.

mod cluster;
mod commands;
mod consistency;
mod latch;
mod machine;
mod mcp;
mod process;
mod reports;
mod starting;

use std::fs;
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use st_test_support::{Scratch, Tmux};

pub(crate) use self::cluster::{Ci, with_cluster};
pub(crate) use self::commands::{Ran, Running, steady_snapshots};
pub(crate) use self::latch::Latch;
pub(crate) use self::machine::{Machine, with_machine};
pub(crate) use self::mcp::McpClient;
pub(crate) use self::process::Process;
pub(crate) use self::reports::{assert_holds, names_in, states_in};
pub(crate) use self::starting::in_turn;

pub(crate) const ST: &str = env!("CARGO_BIN_EXE_st");

/// A project whose default agent is `sh`. Whatever still runs in it is cancelled on drop.
pub(crate) struct World(Scratch);

impl World {
    /// A git repository on `main`, with `README.md` committed.
    pub(crate) fn new() -> Self {
        let world = Self::around(Scratch::new());
        world.git(&["init", "--quiet"]);
        world.commit("README.md", "hello\n");
        world
    }

    /// A folder without git, with a `README.md`, for a user who has no git identity.
    pub(crate) fn plain() -> Self {
        let world = Self::around(Scratch::plain());
        world.write("home/.gitconfig", "[user]\nuseConfigOnly = true\n");
        world.put("README.md", "hello\n");
        world
    }

    /// Whatever `scratch` holds.
    pub(crate) fn around(mut scratch: Scratch) -> Self {
        scratch.prepend_path(PathBuf::from(ST).parent().unwrap());
        scratch.set_env("USER", "user");
        let world = Self(scratch);
        world.config("");
        world
    }

    /// Replaces the user's `config.toml`.
    pub(crate) fn config(&self, text: &str) {
        let text = format!("agent = 'sh'\n{text}");
        self.write("home/.config/st/config.toml", text);
    }

    /// Writes a file of the project.
    pub(crate) fn put(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        self.write(self.project().join(path), content)
    }

    /// Reads a file of the project.
    #[track_caller]
    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.project().join(path)).unwrap()
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.project().join(path).exists()
    }

    pub(crate) fn commit(&self, path: &str, content: &str) {
        self.put(path, content);
        self.git(&["add", "--", path]);
        self.git(&["commit", "--quiet", "-m", &format!("Write {path}")]);
    }

    /// Defines an agent in the user's config, which runs `script` with the prompt's file as `$1`.
    pub(crate) fn agent(&self, name: &str, script: &str) {
        let script = self.write(format!("agents/{name}"), script);
        let command = serde_json::json!(["sh", script, "{task_file}"]);
        self.config(&format!("[agents.{name}]\ncommand = {command}\n"));
    }

    /// Writes an executable file outside the project.
    pub(crate) fn program(&self, name: &str, text: &str) -> PathBuf {
        let path = self.write(name, text);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Defines the agent `broken`, which is installed and cannot be started.
    pub(crate) fn broken_agent(&self) {
        let command = serde_json::json!([self.program("broken", "#!/no/such/interpreter\n")]);
        self.config(&format!("[agents.broken]\ncommand = {command}\n"));
    }

    /// Takes the folders that have this program off the `PATH`, so that the developer's own is not found.
    pub(crate) fn hide_program(&mut self, name: &str) {
        let path = self.env()[std::ffi::OsStr::new("PATH")].clone();
        let others = std::env::split_paths(&path).filter(|dir| !dir.join(name).exists());
        self.set_env("PATH", std::env::join_paths(others).unwrap());
    }

    /// Starts a private tmux server, and has later commands run as if in its first pane.
    pub(crate) fn enter_tmux(&mut self) -> Tmux {
        let tmux = Tmux::start(self);
        for (name, value) in tmux.env() {
            self.set_env(name, value);
        }
        tmux
    }
}

impl Deref for World {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

impl DerefMut for World {
    fn deref_mut(&mut self) -> &mut Scratch {
        &mut self.0
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let runs = fs::read_dir(self.st_home().join("logs"));
        for run in runs.into_iter().flatten().flatten() {
            let mut cancel = self.st_command("run cancel --run");
            let _ = cancel
                .arg(run.file_name())
                .current_dir(self.path())
                .output();
        }
    }
}
