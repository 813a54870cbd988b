//! Runs programs, and prints each command as it could be typed.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// A folder to run commands in, and changes to their environment.
pub struct Shell {
    dir: PathBuf,
    env: Vec<(&'static str, Option<OsString>)>,
}

impl Shell {
    /// With this process's environment.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            env: Vec::new(),
        }
    }

    /// Sets a variable.
    pub fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, Some(value.into())));
        self
    }

    /// Removes variables.
    pub fn without(mut self, names: &[&'static str]) -> Self {
        self.env.extend(names.iter().map(|name| (*name, None)));
        self
    }

    /// Looks for programs in `dir` first.
    pub fn path_first(self, dir: &Path) -> Result<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let dirs = [dir.to_owned()]
            .into_iter()
            .chain(std::env::split_paths(&path));
        Ok(self.env("PATH", std::env::join_paths(dirs)?))
    }

    /// Runs a command that must succeed.
    pub fn run<S: AsRef<OsStr>>(
        &self,
        program: &str,
        args: impl IntoIterator<Item = S>,
    ) -> Result<()> {
        let args: Vec<OsString> = args.into_iter().map(|arg| arg.as_ref().into()).collect();
        let mut line = program.to_owned();
        for arg in &args {
            line = format!("{line} {}", shlex::try_quote(&arg.to_string_lossy())?);
        }
        eprintln!("$ {line}");

        let mut command = duct::cmd(program, args).dir(&self.dir).unchecked();
        for (name, value) in &self.env {
            command = match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let status = command
            .run()
            .with_context(|| format!("cannot run {program}"))?
            .status;
        ensure!(status.success(), "`{line}` failed ({status})");
        Ok(())
    }
}
