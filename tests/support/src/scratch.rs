//! A folder and an environment that keep a test away from the developer's own settings.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use tempfile::TempDir;

const GIT_CONFIG: &str = "\
[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
";

/// The workspace's `target` folder.
pub(crate) fn target() -> PathBuf {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    workspace
        .expect("this crate lies in tests/support")
        .join("target")
}

/// A folder holding an empty `project`, a `HOME` with a git identity, and room for `ST_HOME`.
///
/// It is removed on drop, unless the test is failing.
#[derive(Debug)]
pub struct Scratch {
    folder: TempDir,
    env: BTreeMap<OsString, OsString>,
}

impl Scratch {
    /// A scratch folder under `target/tmp`. The system's temporary folder would hide faults,
    /// because agents' sandboxes may write anywhere in it.
    ///
    /// Its [`env`](Self::env) stops git from finding the repository around it.
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self::under(&target().join("tmp"))
    }

    /// A scratch folder with no repository above it, whatever the environment: for tests of
    /// plain folders. It lies in the system's temporary folder.
    pub fn plain() -> Self {
        let scratch = Self::under(&env::temp_dir());
        let repository = scratch
            .path()
            .ancestors()
            // While a command runs, Codex's sandbox keeps an empty `.git` in the temporary folder.
            .find(|dir| dir.join(".git").is_file() || dir.join(".git/HEAD").exists());
        assert_eq!(repository, None, "TMPDIR lies in a git repository");
        scratch
    }

    fn under(parent: &Path) -> Self {
        fs::create_dir_all(parent).expect("make the scratch folder's parent");
        let parent = parent
            .canonicalize()
            .expect("resolve the scratch folder's parent");
        let folder = TempDir::with_prefix_in("st-", &parent).expect("make a scratch folder");
        let mut scratch = Self {
            folder,
            env: BTreeMap::new(),
        };
        let tmp = scratch.path().join("tmp");
        for dir in [&scratch.project(), &tmp] {
            fs::create_dir(dir).expect("fill the scratch folder");
        }
        scratch.write("home/.gitconfig", GIT_CONFIG);

        // Rustup's `cargo` would otherwise look for its toolchain in the scratch home.
        for name in ["PATH", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"] {
            if let Some(value) = env::var_os(name) {
                scratch.set_env(name, value);
            }
        }
        scratch.prepend_path(target().join("test-tools/bin"));
        scratch.set_env("HOME", scratch.home());
        scratch.set_env("ST_HOME", scratch.st_home());
        scratch.set_env("TMPDIR", &tmp);
        scratch.set_env("TMUX_TMPDIR", &tmp);
        // Go would otherwise build its standard library anew in each scratch home.
        scratch.set_env("GOCACHE", target().join("test-tools/go-cache"));
        scratch.set_env("LANG", "C.UTF-8");
        scratch.set_env("GIT_CEILING_DIRECTORIES", parent);
        scratch.set_env("GIT_CONFIG_NOSYSTEM", "1");
        scratch
    }

    /// The folder that holds all the rest.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The folder in which commands start.
    pub fn project(&self) -> PathBuf {
        self.path().join("project")
    }

    /// `HOME`.
    pub fn home(&self) -> PathBuf {
        self.path().join("home")
    }

    /// `ST_HOME`, which is left for `st` to create.
    pub fn st_home(&self) -> PathBuf {
        self.path().join("st-home")
    }

    /// The whole environment of a command in this scratch folder.
    pub fn env(&self) -> &BTreeMap<OsString, OsString> {
        &self.env
    }

    /// Sets a variable for later commands.
    pub fn set_env(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.env.insert(name.into(), value.into());
    }

    /// Puts `dir` first on the `PATH` of later commands.
    pub fn prepend_path(&mut self, dir: impl Into<PathBuf>) {
        let rest = self
            .env
            .get(OsStr::new("PATH"))
            .into_iter()
            .flat_map(env::split_paths);
        let path = env::join_paths([dir.into()].into_iter().chain(rest));
        self.set_env("PATH", path.expect("join PATH"));
    }

    /// Writes a file, relative to [`path`](Self::path), and the folders above it.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().expect("a file has a parent")).expect("make folders");
        fs::write(&path, content).expect("write a scratch file");
        path
    }

    /// A command that starts in the project, with no stdin and only [`env`](Self::env).
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(self.project())
            .stdin(Stdio::null());
        command
    }

    /// Runs git in the project and returns what it printed, less the last newline.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        stdout_of(self.command("git").args(args))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("kept {}", self.path().display());
        }
    }
}

/// Runs a command that must succeed.
#[track_caller]
pub(crate) fn stdout_of(command: &mut Command) -> String {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {program} ({error}); run cargo xtask test"));
    assert!(
        output.status.success(),
        "{program} {:?} failed: {}",
        command.get_args().collect::<Vec<_>>(),
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout)
        .trim_end_matches('\n')
        .to_owned()
}
