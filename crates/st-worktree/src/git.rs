//! The one place that starts `git`. It pins each call to one working tree, and keeps the
//! caller's environment and the user's display settings from changing the answer.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::str::FromStr;
use std::time::{Duration, Instant};

use tracing::debug;

use crate::error::Context;
use crate::private::{self, PrivateGit};
use crate::{Error, OnProgress, Progress, Result, disk, fail_point, os};

/// The variables that git sets for a hook or an alias. They tie every git command to the repository of that
/// hook, so remove them from any process that is to work in another folder.
pub const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_EXTERNAL_DIFF",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REFLOG_ACTION",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Settings for our own calls, which must run no hook and trust no cache.
const SETTINGS: &[&str] = &[
    "checkout.workers=0",
    "core.filesRefLockTimeout=5000",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.ignoreStat=false",
    "core.packedRefsTimeout=10000",
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "diff.suppressBlankEmpty=false",
    "merge.directoryRenames=conflict",
    "merge.renames=true",
    "submodule.recurse=false",
];

/// The commands that take git's locks or write files. They keep running if we are killed, so each
/// also holds [`WRITER_LOCK`], for which the next process waits.
const WRITERS: [&str; 9] = [
    "checkout",
    "checkout-index",
    "clean",
    "commit",
    "merge",
    "read-tree",
    "reset",
    "update-index",
    "update-ref",
];
const WRITER_LOCK: &str = "st-at-work";

const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const HOOK_OUTPUT_LIMIT: u64 = 64 * 1024;

/// A working tree in which git can be run.
#[derive(Clone, Debug)]
pub(crate) struct Git {
    pub(crate) root: PathBuf,
    pub(crate) git_dir: PathBuf,
    explicit: bool,
    /// The user's git folder, if their settings are to count in place of a private git's.
    settings_from: Option<PathBuf>,
}

impl Git {
    /// Git finds the repository through `root/.git`, so its check of the owner applies.
    pub(crate) fn at(root: &Path, git_dir: &Path) -> Self {
        Self {
            root: root.into(),
            git_dir: git_dir.into(),
            explicit: false,
            settings_from: None,
        }
    }

    /// Git is told the repository, for a worktree of ours whose `.git` may be gone.
    pub(crate) fn explicit(root: &Path, git_dir: &Path) -> Self {
        Self {
            explicit: true,
            ..Self::at(root, git_dir)
        }
    }

    /// Keeps what a worker has set in its private git, such as filters, excludes and replacements, from changing
    /// the answers to our own calls. The refs stay its own.
    pub(crate) fn with_users_settings(self) -> Self {
        Self {
            settings_from: PrivateGit::holding(&self.git_dir).map(|it| it.shared),
            ..self
        }
    }

    pub(crate) fn is_explicit(&self) -> bool {
        self.explicit
    }

    pub(crate) fn settings_from(&self) -> Option<&PathBuf> {
        self.settings_from.as_ref()
    }

    /// The folder with its refs, hooks and config. For a worktree with a private git, that is the private one.
    pub(crate) fn common_dir(&self) -> Option<PathBuf> {
        common_dir_of(&self.git_dir).ok()
    }

    /// A call for our own purposes: no hooks, and messages that can be recognised.
    pub(crate) fn call(&self, name: &'static str) -> Call<'_> {
        self.call_with(name, &[])
    }

    pub(crate) fn call_with(&self, name: &'static str, settings: &[&str]) -> Call<'_> {
        // Larger files count as binary. For diffs only: elsewhere git would compress such a file
        // each time that it wants its hash, which takes a second for 20 MB.
        let diffs = Vec::from_iter(
            name.starts_with("diff")
                .then_some("core.bigFileThreshold=16m"),
        );
        let mut call = self
            .prepare(name, &[SETTINGS, &diffs, settings].concat())
            .untranslated();
        call.command
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_TERMINAL_PROMPT", "0");
        match &self.settings_from {
            Some(dir) => (call.env("GIT_COMMON_DIR", dir)).env("GIT_NO_REPLACE_OBJECTS", "1"),
            None => call,
        }
    }

    /// A call as the user would make it, without [`SETTINGS`], since hooks would inherit them.
    pub(crate) fn call_as_user(&self, name: &'static str) -> Call<'_> {
        self.prepare(name, &[])
    }

    fn prepare(&self, name: &'static str, settings: &[&str]) -> Call<'_> {
        let mut command = Command::new("git");
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        private::use_own_git_config(&mut command);
        command
            .current_dir(&self.root)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if self.explicit {
            command
                .env("GIT_DIR", &self.git_dir)
                .env("GIT_WORK_TREE", &self.root);
        } else if let Some(parent) = self.root.parent() {
            command.env("GIT_CEILING_DIRECTORIES", parent);
        }
        command
            // A reftable has one lock for all refs, for which git by itself waits only 100 ms.
            .args(["-c", "reftable.lockTimeout=10000"])
            .args(settings.iter().flat_map(|setting| ["-c", setting]))
            .arg(name);
        Call {
            git: self,
            name,
            command,
            input: None,
            needs_no_lock: !WRITERS.contains(&name),
        }
    }

    fn open_writer_lock(&self) -> Option<File> {
        let mut options = File::options();
        options
            .create(true)
            .read(true)
            .append(true)
            .open(self.git_dir.join(WRITER_LOCK))
            .ok()
    }

    /// Waits for the commands that are changing this working tree, also those of a process that is gone.
    pub(crate) fn wait_for_writers(&self) {
        if let Ok(lock) = File::open(self.git_dir.join(WRITER_LOCK)) {
            let _ = lock.lock().and_then(|()| lock.unlock());
        }
    }

    /// Runs one of the user's hooks, if they have it.
    pub(crate) fn hook(&self, name: &str, args: &[&str]) -> Result<()> {
        if self.lacks_hook(name) {
            return Ok(());
        }
        let call = self
            .call_as_user("hook")
            .args(["run", "--ignore-missing", name, "--"]);
        match call.args(args).failure_output()? {
            None => Ok(()),
            Some(output) => Err(Error::Git {
                command: "hook",
                stderr: format!("{output}\n(in the {name} hook)"),
            }),
        }
    }

    /// Runs `change` once the index is free, and again if it ran into that lock or a ref's.
    pub(crate) fn when_unlocked<T>(&self, mut change: impl FnMut() -> Result<T>) -> Result<T> {
        let index_lock = self.git_dir.join("index.lock");
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            let path = if disk::present(&index_lock) {
                index_lock.clone()
            } else {
                let result = change();
                match result.as_ref().err().and_then(lock_named_in) {
                    Some(path) => path,
                    None => return result,
                }
            };
            if Instant::now() >= deadline {
                debug!(?path, "gave up waiting for a lock of git's");
                return Err(Error::Locked { path });
            }
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    /// Refuses while a merge, rebase or the like is under way.
    pub(crate) fn require_finished(&self) -> Result<()> {
        const STATE_FILES: [(&str, &str); 6] = [
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("sequencer", "cherry-pick or revert"),
        ];
        let is_reftable = self.git_dir.join("reftable").exists();
        for (name, operation) in STATE_FILES {
            // There these two are refs, and no files.
            let is_ref = is_reftable && matches!(name, "CHERRY_PICK_HEAD" | "REVERT_HEAD");
            if self.git_dir.join(name).exists() || (is_ref && self.resolve(name)?.is_some()) {
                let path = self.root.clone();
                return Err(Error::Unfinished { path, operation });
            }
        }
        Ok(())
    }
}

/// The folder that `git_dir` shares with the repository's other working trees.
pub(crate) fn common_dir_of(git_dir: &Path) -> io::Result<PathBuf> {
    let named = gix_discover::path::from_plain_file(&git_dir.join("commondir")).transpose()?;
    Ok(named.map_or_else(|| git_dir.into(), |it| git_dir.join(it)))
}

/// One git command, not yet started.
pub(crate) struct Call<'a> {
    git: &'a Git,
    name: &'static str,
    command: Command,
    input: Option<Vec<u8>>,
    /// Set if it does not write, or holds another lock of ours.
    needs_no_lock: bool,
}

impl Call<'_> {
    pub(crate) fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(crate) fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// Hands over paths for `-z --stdin`, where they are never patterns.
    pub(crate) fn input_paths(self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        let mut bytes = Vec::new();
        for path in paths {
            bytes.extend_from_slice(&os::bytes_of(path.as_ref()));
            bytes.push(0);
        }
        self.args(["-z", "--stdin"]).input(bytes)
    }

    /// Keeps git's messages in English, since we match on them.
    pub(crate) fn untranslated(self) -> Self {
        self.env("LANGUAGE", "en")
    }

    /// Lets the command finish even if the user interrupts us.
    pub(crate) fn own_process_group(mut self) -> Self {
        os::set_own_process_group(&mut self.command);
        self
    }

    /// Passes `lock` to the command, so that it is held until the command ends, even if we are
    /// killed.
    pub(crate) fn holding(mut self, lock: &File) -> Result<Self> {
        self.command
            .stdin(lock.try_clone().context("share a lock")?);
        self.needs_no_lock = true;
        Ok(self.own_process_group())
    }

    fn spawn(&mut self) -> Result<Child> {
        let root = &self.git.root;
        if !root.is_dir() {
            return Err(Error::Missing { path: root.clone() });
        }
        if !self.git.explicit && !root.join(".git").exists() {
            return Err(Error::Unlinked { path: root.clone() });
        }
        if let Some(input) = &self.input {
            // Unlike a pipe, a file cannot deadlock, nor arrive by half if we are killed.
            let mut file = temporary()?;
            file.write_all(input)
                .and_then(|()| file.rewind())
                .context("write git's input")?;
            self.command.stdin(file);
        }
        let lock = (!self.needs_no_lock)
            .then(|| self.git.open_writer_lock())
            .flatten();
        if let Some(lock) = lock.filter(|lock| lock.lock_shared().is_ok()) {
            match self.input {
                None => self.command.stdin(lock),
                // The writers that take input print nothing, so stdout can carry the lock.
                Some(_) => self.command.stdout(lock),
            };
            // A signer may need the terminal.
            if self.name != "commit" {
                os::set_own_process_group(&mut self.command);
            }
        }
        let writes =
            WRITERS.contains(&self.name) || matches!(self.name, "hook" | "init" | "worktree");
        writes.then(|| fail_point(self.name));
        let child = self.command.spawn().context("run git");
        match &child {
            Ok(child) => debug!(dir = ?root, pid = child.id(), "git {}", self.loggable_args()),
            Err(error) => debug!(dir = ?root, %error, "git {} did not start", self.name),
        }
        writes.then(|| fail_point("git is at work"));
        // Closes our copy of the lock, so that it is released when the command ends.
        self.command.stdin(Stdio::null()).stdout(Stdio::null());
        child
    }

    /// The subcommand and its arguments, without those that may hold a task's text or a secret: a
    /// reflog message, and the command line in an `ext::` address.
    fn loggable_args(&self) -> String {
        let args = self.command.get_args().skip_while(|arg| *arg != self.name);
        let mut words = Vec::new();
        for arg in args.map(OsStr::to_string_lossy) {
            let is_message = self.name == "update-ref" && words.last().is_some_and(|it| it == "-m");
            words.push(if is_message || arg.starts_with("ext::") {
                "…".to_owned()
            } else {
                arg.escape_debug().to_string()
            });
        }
        words.join(" ")
    }

    fn output(&mut self) -> Result<Output> {
        wait_with_output(self.name, self.spawn()?)
    }

    /// Starts the command with a pipe to its input.
    pub(crate) fn spawn_piped(mut self) -> Result<Child> {
        self.command.stdin(Stdio::piped());
        self.needs_no_lock = true;
        self.spawn()
    }

    /// The output of a command that answers yes with 0 and no with 1.
    pub(crate) fn yes_or_no(mut self) -> Result<(bool, Vec<u8>)> {
        let output = self.output()?;
        match output.status.code() {
            Some(code @ (0 | 1)) => Ok((code == 0, output.stdout)),
            _ => Err(failure(self.name, &output)),
        }
    }

    /// Runs a merge, which exits with 1 on a conflict. It prints before it records that it is under way, so a pipe
    /// would end it halfway if we are killed.
    pub(crate) fn run_despite_conflicts(mut self) -> Result<()> {
        let mut errors = temporary()?;
        let shared = errors.try_clone().context("share a temporary file")?;
        self.command.stdout(Stdio::null()).stderr(shared);
        match wait(self.name, &mut self.spawn()?)?.code() {
            Some(0 | 1) => Ok(()),
            _ => Err(Error::Git {
                command: self.name,
                stderr: tail(&mut errors)?,
            }),
        }
    }

    /// The output of `--check`, which exits with 2 if it finds something.
    pub(crate) fn findings(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0 | 2) => Ok(output.stdout),
            _ => Err(failure(self.name, &output)),
        }
    }

    /// Whether git exits with a fatal error. Failing to start or being killed does not count.
    pub(crate) fn refuses(mut self) -> bool {
        self.output().is_ok_and(|it| it.status.code() == Some(128))
    }

    /// The output as text if the command exits with 0, and `None` if it exits with 1.
    pub(crate) fn optional(self) -> Result<Option<String>> {
        let (yes, stdout) = self.yes_or_no()?;
        Ok(yes.then(|| text(&stdout)))
    }

    pub(crate) fn bytes(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(failure(self.name, &output))
        }
    }

    pub(crate) fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub(crate) fn text(self) -> Result<String> {
        Ok(text(&self.bytes()?))
    }

    pub(crate) fn id<T: FromStr<Err = Error>>(self) -> Result<T> {
        self.text()?.parse()
    }

    pub(crate) fn paths(self) -> Result<Vec<PathBuf>> {
        Ok(fields(&self.bytes()?).map(os::path_from).collect())
    }

    /// Copies the output to `out` as it comes.
    pub(crate) fn stream(mut self, out: &mut dyn Write) -> Result<()> {
        let mut errors = temporary()?;
        self.command
            .stderr(errors.try_clone().context("share a temporary file")?);
        let mut child = self.spawn()?;
        let copied = child
            .stdout
            .take()
            .map_or(Ok(0), |mut stdout| io::copy(&mut stdout, out));
        let status = wait(self.name, &mut child)?;
        copied.context("write the diff")?;
        if status.success() {
            Ok(())
        } else {
            Err(Error::Git {
                command: self.name,
                stderr: tail(&mut errors)?,
            })
        }
    }

    /// Runs a checkout, and passes on the progress that it prints.
    pub(crate) fn run_with_progress(mut self, progress: OnProgress<'_>) -> Result<()> {
        self.command.stdout(Stdio::null());
        let (mut child, mut stderr) = (self.spawn()?, String::new());
        let pieces = child
            .stderr
            .take()
            .map(|it| io::BufReader::new(it).split(b'\r'));
        for piece in pieces.into_iter().flatten().map_while(Result::ok) {
            for line in text(&piece).lines() {
                match Progress::of_checkout(line) {
                    Some(step) => progress(step),
                    None => stderr.extend([line, "\n"]),
                }
            }
        }
        match wait(self.name, &mut child)? {
            status if status.success() => Ok(()),
            status => Err(Error::Git {
                command: self.name,
                stderr: if stderr.is_empty() {
                    status.to_string()
                } else {
                    stderr
                },
            }),
        }
    }

    /// What a command that runs hooks printed, if it failed. The output goes to a file, since a
    /// process that a hook leaves behind would hold a pipe open.
    pub(crate) fn failure_output(mut self) -> Result<Option<String>> {
        let mut log = temporary()?;
        let share = || log.try_clone().context("share a temporary file");
        self.command.stdout(share()?).stderr(share()?);
        let status = wait(self.name, &mut self.spawn()?)?;
        if status.success() {
            return Ok(None);
        }
        let output = tail(&mut log)?;
        Ok(Some(if output.is_empty() {
            format!("a hook failed without a message ({status})")
        } else {
            output
        }))
    }
}

pub(crate) fn wait(name: &str, child: &mut Child) -> Result<ExitStatus> {
    let status = child.wait().context("wait for git")?;
    log_exit(name, child.id(), status);
    Ok(status)
}

pub(crate) fn wait_with_output(name: &str, child: Child) -> Result<Output> {
    let pid = child.id();
    let output = child.wait_with_output().context("wait for git")?;
    log_exit(name, pid, output.status);
    Ok(output)
}

fn log_exit(name: &str, pid: u32, status: ExitStatus) {
    debug!(pid, "git {name} ended with {status}");
}

fn lock_named_in(error: &Error) -> Option<PathBuf> {
    let Error::Git { stderr, .. } = error else {
        return None;
    };
    let (_, rest) = stderr.split_once("Unable to create '")?;
    let (stem, _) = rest.split_once(".lock': File exists")?;
    Some(format!("{stem}.lock").into())
}

/// The fields of `-z` output.
pub(crate) fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split(|&byte| byte == 0)
        .filter(|field| !field.is_empty())
}

pub(crate) fn failure(command: &'static str, output: &Output) -> Error {
    let stderr = if output.stderr.is_empty() {
        output.status.to_string()
    } else {
        text(&output.stderr)
    };
    Error::Git { command, stderr }
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned()
}

fn temporary() -> Result<File> {
    tempfile::tempfile().context("create a temporary file")
}

fn tail(file: &mut File) -> Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::End(0))
        .and_then(|end| file.seek(SeekFrom::Start(end.saturating_sub(HOOK_OUTPUT_LIMIT))))
        .and_then(|_| file.take(HOOK_OUTPUT_LIMIT).read_to_end(&mut bytes))
        .context("read git's output")?;
    Ok(text(&bytes))
}
