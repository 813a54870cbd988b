//! Running `st` and shell scripts, and asserting on what they print.

use std::fmt;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use serde_json::Value;

use super::{ST, World};

impl World {
    /// `st` with the words of `line`, split as a shell would.
    pub(crate) fn st_command(&self, line: &str) -> Command {
        let mut command = self.command(ST);
        command.args(shlex::split(line).expect("balanced quotes"));
        command
    }

    pub(crate) fn st(&self, line: &str) -> Ran {
        self.ran(self.st_command(line).output().unwrap())
    }

    /// `st` in another folder, relative to the project.
    pub(crate) fn st_in(&self, dir: impl AsRef<Path>, line: &str) -> Ran {
        let mut command = self.st_command(line);
        self.ran(
            command
                .current_dir(self.project().join(dir))
                .output()
                .unwrap(),
        )
    }

    /// The data of a command that must succeed.
    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        self.st(&format!("--json {line}")).ok().json()
    }

    /// A shell script in the project, with `st` on its `PATH`.
    pub(crate) fn sh(&self, script: &str) -> Ran {
        self.ran(self.command("sh").args(["-c", script]).output().unwrap())
    }

    /// Runs a command from the inbox, with `more` after it.
    pub(crate) fn paste(&self, argv: &Value, more: &str) -> Ran {
        let words = argv
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it.as_str().unwrap());
        self.sh(&format!("{} {more}", shlex::try_join(words).unwrap()))
    }

    /// Starts `st` in a process group of its own, as a shell would. See [`Self::finish`].
    pub(crate) fn spawn(&self, line: &str) -> Child {
        let mut command = self.st_command(line);
        command.process_group(0);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
    }

    pub(crate) fn finish(&self, child: Child) -> Ran {
        self.ran(child.wait_with_output().unwrap())
    }

    /// Starts an `st` that goes on until the result is dropped.
    pub(crate) fn keep_running(&self, line: &str) -> Running {
        let mut command = self.st_command(line);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Running { child, output }
    }

    /// Starts `st web`, and gives its address.
    pub(crate) fn web(&self) -> (Running, String) {
        let mut server = self.keep_running("web");
        let url = server.line();
        (server, url)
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

    /// The command in the last hint that it printed.
    #[track_caller]
    pub(crate) fn hint(&self) -> String {
        let all = format!("{}{}", self.out, self.err);
        let hint = all.lines().rev().find_map(|it| it.strip_prefix("hint: "));
        hint.unwrap_or_else(|| panic!("no hint in:\n{self}"))
            .to_owned()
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
        // Whether progress is shown depends on the machine's speed.
        let signs = [
            ": setup: ",
            "looking through the folder: ",
            "taking a snapshot: ",
            "checking out: ",
        ];
        let said = self
            .err
            .split_inclusive('\n')
            .filter(|line| !signs.iter().any(|sign| line.contains(sign)));
        let text = format!(
            "{}{}[exit {}]",
            self.out,
            String::from_iter(said),
            self.code
        );
        f.write_str(&text.replace(&self.scratch, "$SCRATCH"))
    }
}

/// An `st` that is spoken to in lines.
pub(crate) struct Running {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Running {
    #[track_caller]
    pub(crate) fn line(&mut self) -> String {
        let mut line = String::new();
        assert_ne!(self.output.read_line(&mut line).unwrap(), 0, "it ended");
        line.trim_end().to_owned()
    }

    pub(crate) fn say(&mut self, line: impl fmt::Display) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// While the result lives, snapshots hide what differs from one run to the next.
pub(crate) fn steady_snapshots() -> impl Drop {
    let mut settings = insta::Settings::clone_current();
    settings.add_filter(r"\d{4}-\d\d-\d\dT\S+Z", "TIME");
    settings.add_filter(r"duration_ms: \d+", "duration_ms: N");
    settings.add_filter(r"ports from \d+ to \d+", "ports from PORT to PORT");
    settings.add_filter(r"[\d.]+ \w?B in (\d+ merged)", "SIZE in $1");
    settings.bind_to_scope()
}
