//! The environment of a test: a scratch project, home and `ST_HOME`, and the built `st` to run in it.

use std::fmt;
use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use st_test_support::{Scratch, wait_for};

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

    /// Whatever `scratch` holds.
    pub(crate) fn around(mut scratch: Scratch) -> Self {
        scratch.prepend_path(PathBuf::from(ST).parent().unwrap());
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

    /// `st` with the words of `line`, split as a shell would.
    pub(crate) fn st_command(&self, line: &str) -> Command {
        let mut command = self.command(ST);
        command.args(shlex::split(line).expect("balanced quotes"));
        command
    }

    pub(crate) fn st(&self, line: &str) -> Ran {
        self.ran(self.st_command(line).output().unwrap())
    }

    pub(crate) fn ran(&self, output: Output) -> Ran {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            code: output.status.code().unwrap_or(-1),
            out: text(&output.stdout),
            err: text(&output.stderr),
            scratch: self.path().display().to_string(),
        }
    }

    /// The data of a command that must succeed.
    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        self.st(&format!("--json {line}")).ok().json()
    }

    /// Saves a task's text outside the project, and returns its path.
    pub(crate) fn text(&self, name: &str, text: &str) -> String {
        let path = self.write(format!("texts/{name}"), text);
        shlex::try_quote(path.to_str().unwrap()).unwrap().into()
    }

    #[track_caller]
    pub(crate) fn task(&self, name: &str, text: &str, options: &str) {
        let text = self.text(name, text);
        self.st(&format!("task create {name} --task {text} {options}"))
            .ok();
    }

    /// Starts a worker, and returns its folder.
    #[track_caller]
    pub(crate) fn worker(&self, name: &str, text: &str, options: &str) -> PathBuf {
        let text = self.text(name, text);
        let started = self.json(&format!(
            "worker start --name {name} --task {text} {options}"
        ));
        started[0]["dir"].as_str().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn show(&self, task: &str) -> Value {
        self.json(&format!("task show {task}"))
    }

    /// The task's report, once `reached` holds of it.
    #[track_caller]
    pub(crate) fn until(&self, task: &str, reached: impl Fn(&Value) -> bool) -> Value {
        wait_for(task, || Some(self.show(task)).filter(&reached))
    }

    #[track_caller]
    pub(crate) fn until_state(&self, task: &str, state: &str) -> Value {
        self.until(task, |report| report["state"] == state)
    }

    pub(crate) fn latch(&self, name: &str) -> Latch {
        Latch(self.path().join(format!("latch-{name}")))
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

/// What a command printed, and its exit code. It displays for a snapshot.
#[derive(Debug)]
pub(crate) struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
    scratch: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{self}");
        self
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        let found = self.out.contains(text) || self.err.contains(text);
        assert!(found, "{text:?} is not in:\n{self}");
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}:\n{self}"))
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}{}[exit {}]", self.out, self.err, self.code);
        f.write_str(&text.replace(&self.scratch, "$SCRATCH"))
    }
}

/// Holds a script at a known point until the test lets it go on.
pub(crate) struct Latch(PathBuf);

impl Latch {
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
