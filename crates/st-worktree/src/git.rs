//! The one place that starts `git`. It pins each call to one working tree, and keeps the
//! caller's environment and the user's display settings from changing the answer.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::str::FromStr;
use std::time::{Duration, Instant};

use crate::error::Doing;
use crate::{Error, OnProgress, Progress, Result, disk, fail_point, os};

/// Set when we run under a hook or an alias, and meant for some other git command.
const INHERITED: &[&str] = &[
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

/// For our own bookkeeping, which no hook should see and no cache may shortcut.
const SETTINGS: &[&str] = &[
    "checkout.workers=0",
    // Larger files are streamed, and count as binary in a diff.
    "core.bigFileThreshold=16m",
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

/// The commands that take git's locks or write files. One of these goes on when we are killed, so it holds
/// a lock of ours too, and whoever takes over can wait for it.
const WRITERS: [&str; 7] = [
    "checkout",
    "checkout-index",
    "clean",
    "commit",
    "read-tree",
    "update-index",
    "update-ref",
];
const AT_WORK: &str = "st-at-work";

const LOCK_PATIENCE: Duration = Duration::from_secs(10);
const HOOK_OUTPUT_LIMIT: u64 = 64 * 1024;

/// A working tree in which git can be run.
#[derive(Clone, Debug)]
pub(crate) struct Git {
    pub(crate) root: PathBuf,
    pub(crate) git_dir: PathBuf,
    explicit: bool,
}

impl Git {
    /// Git finds the repository through `root/.git`, so its check of the owner applies.
    pub(crate) fn at(root: &Path, git_dir: &Path) -> Self {
        Self {
            root: root.into(),
            git_dir: git_dir.into(),
            explicit: false,
        }
    }

    /// Git is told the repository, for a worktree of ours whose `.git` may be gone.
    pub(crate) fn explicit(root: &Path, git_dir: &Path) -> Self {
        Self {
            explicit: true,
            ..Self::at(root, git_dir)
        }
    }

    /// A call for our own purposes: no hooks, and messages that can be recognised.
    pub(crate) fn call(&self, name: &'static str) -> Call<'_> {
        self.call_with(name, &[])
    }

    pub(crate) fn call_with(&self, name: &'static str, settings: &[&str]) -> Call<'_> {
        let mut call = self
            .prepare(name, &[SETTINGS, settings].concat())
            .untranslated();
        call.command
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_TERMINAL_PROMPT", "0");
        call
    }

    /// A call as the user would make it. Settings are left alone, since hooks inherit them.
    pub(crate) fn call_as_user(&self, name: &'static str) -> Call<'_> {
        self.prepare(name, &[])
    }

    fn prepare(&self, name: &'static str, settings: &[&str]) -> Call<'_> {
        let mut command = Command::new("git");
        for variable in INHERITED {
            command.env_remove(variable);
        }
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
            .args(settings.iter().flat_map(|setting| ["-c", setting]))
            .arg(name);
        Call {
            git: self,
            name,
            command,
            input: None,
            is_held: !WRITERS.contains(&name),
        }
    }

    fn at_work(&self) -> Option<File> {
        let mut options = File::options();
        options
            .create(true)
            .read(true)
            .append(true)
            .open(self.git_dir.join(AT_WORK))
            .ok()
    }

    /// Waits for the commands that are changing this working tree, also those of a process that is gone.
    pub(crate) fn await_writers(&self) {
        if let Ok(lock) = File::open(self.git_dir.join(AT_WORK)) {
            let _ = lock.lock().and_then(|()| lock.unlock());
        }
    }

    /// Runs one of the user's hooks, if they have it.
    pub(crate) fn hook(&self, name: &str, args: &[&str]) -> Result<()> {
        let call = self
            .call_as_user("hook")
            .args(["run", "--ignore-missing", name, "--"]);
        match call.args(args).complaint()? {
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
        let deadline = Instant::now() + LOCK_PATIENCE;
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
                return Err(Error::Locked { path });
            }
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    /// Refuses while a merge, rebase or the like is under way.
    pub(crate) fn require_finished(&self) -> Result<()> {
        const SIGNS: [(&str, &str); 6] = [
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("sequencer", "cherry-pick or revert"),
        ];
        match SIGNS
            .iter()
            .find(|(file, _)| self.git_dir.join(file).exists())
        {
            Some((_, operation)) => Err(Error::Unfinished {
                path: self.root.clone(),
                operation,
            }),
            None => Ok(()),
        }
    }
}

/// One git command, not yet started.
pub(crate) struct Call<'a> {
    git: &'a Git,
    name: &'static str,
    command: Command,
    input: Option<Vec<u8>>,
    /// It needs no further lock.
    is_held: bool,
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

    /// Keeps git's messages, and the system's within them, in the words that we look for.
    pub(crate) fn untranslated(self) -> Self {
        self.env("LANGUAGE", "en")
    }

    /// Lets the command finish even if the user interrupts us.
    pub(crate) fn shielded(mut self) -> Self {
        os::shield(&mut self.command);
        self
    }

    /// Has the command keep `lock` until it ends, whatever becomes of us.
    pub(crate) fn holding(mut self, lock: &File) -> Result<Self> {
        self.command.stdin(lock.try_clone().doing("share a lock")?);
        self.is_held = true;
        Ok(self.shielded())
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
                .doing("write git's input")?;
            self.command.stdin(file);
        }
        let lock = (!self.is_held).then(|| self.git.at_work()).flatten();
        if let Some(lock) = lock.filter(|lock| lock.lock_shared().is_ok()) {
            match self.input {
                None => self.command.stdin(lock),
                // These print nothing.
                Some(_) => self.command.stdout(lock),
            };
            // A signer may need the terminal.
            if self.name != "commit" {
                os::shield(&mut self.command);
            }
        }
        let writes =
            WRITERS.contains(&self.name) || matches!(self.name, "hook" | "init" | "worktree");
        writes.then(|| fail_point(self.name));
        let child = self.command.spawn().doing("run git");
        writes.then(|| fail_point("git is at work"));
        // Our copy of a lock must not outlast the command.
        self.command.stdin(Stdio::null()).stdout(Stdio::null());
        child
    }

    /// Starts the command with a pipe to its input.
    pub(crate) fn converse(mut self) -> Result<Child> {
        self.command.stdin(Stdio::piped());
        self.is_held = true;
        self.spawn()
    }

    /// The output of a command that answers yes with 0 and no with 1.
    pub(crate) fn answer(mut self) -> Result<(bool, Vec<u8>)> {
        let output = self.spawn()?.wait_with_output().doing("wait for git")?;
        match output.status.code() {
            Some(code @ (0 | 1)) => Ok((code == 0, output.stdout)),
            _ => Err(failure(self.name, &output)),
        }
    }

    /// Whether git itself refuses. One that could not start, or was killed, has not said so.
    pub(crate) fn refuses(mut self) -> bool {
        let output = self.spawn().ok().and_then(|it| it.wait_with_output().ok());
        output.is_some_and(|it| it.status.code() == Some(128))
    }

    /// The one line of such a command, if it says yes.
    pub(crate) fn optional(self) -> Result<Option<String>> {
        let (yes, stdout) = self.answer()?;
        Ok(yes.then(|| text(&stdout)))
    }

    pub(crate) fn bytes(mut self) -> Result<Vec<u8>> {
        let output = self.spawn()?.wait_with_output().doing("wait for git")?;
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
            .stderr(errors.try_clone().doing("share a temporary file")?);
        let mut child = self.spawn()?;
        let copied = child
            .stdout
            .take()
            .map_or(Ok(0), |mut stdout| io::copy(&mut stdout, out));
        let status = child.wait().doing("wait for git")?;
        copied.doing("write the diff")?;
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
    pub(crate) fn checking_out(mut self, progress: OnProgress<'_>) -> Result<()> {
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
        match child.wait().doing("wait for git")? {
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
    pub(crate) fn complaint(mut self) -> Result<Option<String>> {
        let mut log = temporary()?;
        let share = || log.try_clone().doing("share a temporary file");
        self.command.stdout(share()?).stderr(share()?);
        let status = self.spawn()?.wait().doing("wait for git")?;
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
    tempfile::tempfile().doing("create a temporary file")
}

fn tail(file: &mut File) -> Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::End(0))
        .and_then(|end| file.seek(SeekFrom::Start(end.saturating_sub(HOOK_OUTPUT_LIMIT))))
        .and_then(|_| file.take(HOOK_OUTPUT_LIMIT).read_to_end(&mut bytes))
        .doing("read git's output")?;
    Ok(text(&bytes))
}
