//! Shorthands for the commands that make tasks, workers and missions.

use std::path::PathBuf;

use super::{Ran, World};

impl World {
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

    /// Runs a worker until it has passed, and returns its folder.
    #[track_caller]
    pub(crate) fn passed(&self, name: &str, text: &str, options: &str) -> PathBuf {
        let dir = self.worker(name, text, options);
        self.st(&format!("worker wait {name} --timeout 2m")).ok();
        dir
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
}

/// A script for a fan, in which each worker runs its own part.
pub(crate) fn in_turn(parts: &[&str]) -> String {
    let case = |(index, part)| format!("*-{}) {part};;\n", index + 1);
    let cases = String::from_iter(parts.iter().enumerate().map(case));
    format!("case $ST_WORKER in\n{cases}esac")
}
