//! The environment of a test: a scratch project, home and `ST_HOME`, and the built `st` to run in it.

use std::fmt;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use st_test_support::{Scratch, Tmux, wait_for};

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

    /// Starts the worker `w` with the gates in `kdl`, and returns its folder.
    #[track_caller]
    pub(crate) fn gated(&self, text: &str, kdl: &str, options: &str) -> PathBuf {
        let gates = self.text("gates.kdl", kdl);
        self.worker("w", text, &format!("--gates {gates} {options}"))
    }

    #[track_caller]
    pub(crate) fn gate_check(&self, kdl: &str) -> Ran {
        self.st(&format!(
            "--json gate check {}",
            self.text("gates.kdl", kdl)
        ))
    }

    /// The command line that runs `kdl` as the mission `m`.
    pub(crate) fn mission(&self, kdl: &str, options: &str) -> String {
        format!(
            "mission run {} --timeout 3m {options}",
            self.text("m.kdl", kdl)
        )
    }

    /// The task's report, once something that it waits for holds `text`. It need not exist yet.
    #[track_caller]
    pub(crate) fn until_waiting(&self, task: &str, text: &str) -> Value {
        wait_for(text, || {
            let shown = self.st(&format!("--json task show {task}"));
            let report = (shown.code == 0).then(|| shown.json())?;
            let mut waits = report["waiting_for"].as_array()?.iter();
            waits
                .any(|it| it.as_str().unwrap().contains(text))
                .then_some(report)
        })
    }

    /// The first item of this kind in the inbox, once there is one.
    #[track_caller]
    pub(crate) fn item(&self, kind: &str) -> Value {
        wait_for(kind, || {
            let items = self.json("attention ls");
            items
                .as_array()?
                .iter()
                .find(|it| it["kind"] == kind)
                .cloned()
        })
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

    /// Each task's name and state, as `a=done b=ready`.
    #[track_caller]
    pub(crate) fn states(&self) -> String {
        states_in(&self.json("task list"))
    }

    /// The worker's entry in `worker list`.
    #[track_caller]
    pub(crate) fn listed(&self, worker: &str) -> Value {
        let list = self.json("worker list");
        let found = list
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == worker);
        found
            .unwrap_or_else(|| panic!("no {worker} in {list}"))
            .clone()
    }

    /// Runs a worker until it has passed, and returns its folder.
    #[track_caller]
    pub(crate) fn passed(&self, name: &str, text: &str, options: &str) -> PathBuf {
        let dir = self.worker(name, text, options);
        self.st(&format!("worker wait {name} --timeout 2m")).ok();
        dir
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

    /// A shell script in the project, with `st` on its `PATH`.
    pub(crate) fn sh(&self, script: &str) -> Ran {
        self.ran(self.command("sh").args(["-c", script]).output().unwrap())
    }

    /// Starts `st` in a process group of its own, as a shell would. See [`Self::finish`].
    pub(crate) fn spawn(&self, line: &str) -> Child {
        let mut command = self.st_command(line);
        command.process_group(0);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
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

    pub(crate) fn finish(&self, child: Child) -> Ran {
        self.ran(child.wait_with_output().unwrap())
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

    /// Starts a private tmux server, and has later commands run as if in its first pane.
    pub(crate) fn enter_tmux(&mut self) -> Tmux {
        let tmux = Tmux::start(self);
        for (name, value) in tmux.env() {
            self.set_env(name, value);
        }
        tmux
    }

    /// The process whose id a script wrote to a file of the project.
    #[track_caller]
    pub(crate) fn process(&self, path: &str) -> Process {
        let id = || {
            fs::read_to_string(self.project().join(path))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        Process(wait_for(path, id))
    }

    /// Asserts that the repository has no worktree or branch of `st`'s.
    #[track_caller]
    pub(crate) fn assert_no_worktrees(&self) {
        assert_eq!(self.git(&["branch", "--list", "st/*"]), "");
        assert_eq!(self.git(&["worktree", "list"]).lines().count(), 1);
        assert_eq!(self.json("worker trees"), serde_json::json!([]));
    }

    /// The names of the workers that have a worktree.
    #[track_caller]
    pub(crate) fn trees(&self) -> String {
        names_in(&self.json("worker trees"))
    }

    /// How many entries a folder of `ST_HOME` has.
    pub(crate) fn stored(&self, folder: &str) -> usize {
        fs::read_dir(self.st_home().join(folder)).map_or(0, Iterator::count)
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

/// A process that a test has started, directly or through `st`; if negative, a process group.
pub(crate) struct Process(pub i32);

impl Process {
    #[track_caller]
    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0), signal).unwrap();
    }

    /// The processes whose environment has `name` set to `path`.
    pub(crate) fn with_variable(name: &str, path: &Path) -> Vec<Self> {
        let wanted = format!("{name}={}", path.display());
        let has_it = |process: &Self| process.read("environ").split('\0').any(|it| it == wanted);
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        all.map(Self).filter(has_it).collect()
    }

    /// A file of its folder in `/proc`. It is empty once the process has ended.
    fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(format!("/proc/{}/{file}", self.0)).unwrap_or_default())
            .into_owned()
    }

    /// Its arguments, each followed by a NUL.
    pub(crate) fn command_line(&self) -> String {
        self.read("cmdline")
    }

    pub(crate) fn is_supervisor(&self) -> bool {
        self.command_line()
            .starts_with(&format!("{ST}\0__supervise\0"))
    }

    /// The supervisor that this process is, or runs under.
    #[track_caller]
    pub(crate) fn supervisor(self) -> Self {
        if self.is_supervisor() {
            return self;
        }
        let stat = self.read("stat");
        let parent = stat.rsplit(") ").next().unwrap().split(' ').nth(1);
        Self(parent.unwrap().parse().unwrap()).supervisor()
    }

    /// A zombie counts as ended, since a container may have nobody to reap it.
    pub(crate) fn is_running(&self) -> bool {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0));
        kill(Pid::from_raw(self.0), None).is_ok() && !stat.is_ok_and(|it| it.contains(") Z "))
    }
}

/// The names and states in a JSON list of tasks or workers, as `a=done b=ready`.
pub(crate) fn states_in(list: &Value) -> String {
    let pair = |it: &Value| format!("{}={}", it["name"], it["state"]).replace('"', "");
    Vec::from_iter(list.as_array().unwrap().iter().map(pair)).join(" ")
}

/// The last parts of the ids in a JSON list, as `a b`.
pub(crate) fn names_in(list: &Value) -> String {
    let name = |it: &Value| {
        it["id"]
            .as_str()
            .unwrap()
            .rsplit('/')
            .next()
            .unwrap()
            .to_owned()
    };
    Vec::from_iter(list.as_array().unwrap().iter().map(name)).join(" ")
}

/// A script for a fan, in which each worker runs its own part.
pub(crate) fn in_turn(parts: &[&str]) -> String {
    let case = |(index, part)| format!("*-{}) {part};;\n", index + 1);
    let cases = String::from_iter(parts.iter().enumerate().map(case));
    format!("case $ST_WORKER in\n{cases}esac")
}

/// Asserts that `object` has each key of `expected`, with that value. Further keys are allowed.
#[track_caller]
pub(crate) fn assert_holds(object: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(object.get(key), Some(value), "{key} in {object:#}");
    }
}

/// While the result lives, snapshots hide what differs from one run to the next.
pub(crate) fn steady_snapshots() -> impl Drop {
    let mut settings = insta::Settings::clone_current();
    settings.add_filter(r"\d{4}-\d\d-\d\dT\S+Z", "TIME");
    settings.add_filter(r"duration_ms: \d+", "duration_ms: N");
    settings.add_filter(r"ports from \d+ to \d+", "ports from PORT to PORT");
    settings.bind_to_scope()
}
