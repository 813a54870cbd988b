//! Running a command once for all the tasks of a merge that have it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use st_gates::{Gate, Stage};
use st_worktree::{Checkout, TreeId};

use super::host_of;
use super::task::{latest_pass, verdicts};
use crate::model::{Judgement, LOCAL, Result, Task};
use crate::services::Services;
use crate::store;

/// The variables that differ between the tasks of a run. With one, the same command does something else for each.
const OWN_VARIABLES: [&str; 5] = [
    "ST_ATTEMPT",
    "ST_FEEDBACK_FILE",
    "ST_STEP",
    "ST_TASK_FILE",
    "ST_WORKER",
];
/// Files that may name those without any command reading them.
const NOT_RUN: [&str; 3] = ["*.kdl", "*.md", "st.toml"];
const LARGEST_SCRIPT: u64 = 1 << 20;

/// The passes that commands have given one tree in one checkout.
pub(crate) struct SharedPasses<'a> {
    services: &'a Services,
    checkout: &'a Checkout,
    tree: &'a TreeId,
    /// Whether a file of the tree names one of [`OWN_VARIABLES`]. Any command may run that file.
    tree_reads_own: Option<bool>,
    passes: HashMap<String, Judgement>,
}

impl<'a> SharedPasses<'a> {
    pub(crate) fn new(services: &'a Services, checkout: &'a Checkout, tree: &'a TreeId) -> Self {
        Self {
            services,
            checkout,
            tree,
            tree_reads_own: None,
            passes: HashMap::new(),
        }
    }

    /// Keeps the passes of a task whose commands have just run.
    pub(crate) fn take_from(&mut self, task: &Task) -> Result<()> {
        let known = verdicts(&self.services.store, task, Some(self.tree))?;
        for (key, gate) in self.shareable(task)? {
            self.passes
                .extend(latest_pass(&known, &*gate).map(|it| (key, it.clone())));
        }
        Ok(())
    }

    /// Records those passes for `task` that are as good as its own.
    pub(crate) fn give_to(&mut self, task: &Task) -> Result<()> {
        if self.passes.is_empty() {
            return Ok(());
        }
        let keys = self.shareable(task)?;
        let passes = Vec::from_iter(keys.iter().map_while(|(key, _)| self.passes.get(key)));
        self.services.store.write(|change| {
            passes.into_iter().try_for_each(|pass| {
                let own = Judgement {
                    attempt: task.progress.attempt,
                    round: task.attempt.round,
                    ..pass.clone()
                };
                store::add_judgement(change, task.key, &own)
            })
        })
    }

    /// The task's commands up to the first that is its own, each with all that its verdict depends on. That
    /// includes the commands before it, which may build what it tests.
    fn shareable(&mut self, task: &Task) -> Result<Vec<(String, Arc<dyn Gate>)>> {
        if self.tree_reads_own() {
            return Ok(Vec::new());
        }
        let mut gates = self.services.gates_of(&task.spec)?;
        gates.retain(|it| it.stage() == Stage::Command);
        let hosts = gates.iter().map(|it| host_of(self.services, task, &**it));
        let hosts = hosts.collect::<Result<Vec<_>>>()?;
        let (rules, dir) = (&task.spec.checks, task.dir_in("".as_ref(), self.checkout)?);
        let rules = (
            rules.fresh,
            rules.known_failures,
            &rules.must_pass,
            rules.retries,
        );
        let mut key = format!("{:?}", (task.id.run(), dir, &task.spec.setup, rules));
        // On another machine each task has a checkout of its own, so it needs all of the passes or none.
        if hosts.iter().any(|it| it != LOCAL) {
            if gates.iter().any(|it| is_own(&it.definition())) {
                return Ok(Vec::new());
            }
            key += &format!(
                "{:?}",
                (
                    hosts,
                    Vec::from_iter(gates.iter().map(|it| it.definition()))
                )
            );
        }
        let shared = gates.into_iter().take_while(|it| !is_own(&it.definition()));
        Ok(Vec::from_iter(shared.map(|gate| {
            key += &format!("{:?}", gate.definition());
            (key.clone(), gate)
        })))
    }

    /// A tree that cannot be searched may hold anything.
    fn tree_reads_own(&mut self) -> bool {
        let search = || {
            self.checkout
                .mentions(self.tree, &OWN_VARIABLES, &NOT_RUN)
                .unwrap_or(true)
        };
        *self.tree_reads_own.get_or_insert_with(search)
    }
}

/// Whether a command may ask which task it is for: by a variable, through `st`, or in a script outside the project.
fn is_own(definition: &str) -> bool {
    let names_one = |text: &str| OWN_VARIABLES.iter().any(|it| text.contains(it));
    let is_own_script = |path: &Path| {
        path.is_absolute()
            && path
                .metadata()
                .is_ok_and(|it| it.is_file() && it.len() <= LARGEST_SCRIPT)
            && std::fs::read_to_string(path).is_ok_and(|it| names_one(&it))
    };
    let mut words =
        definition.split(|it: char| it.is_whitespace() || "\"'`\\;&|()<>=".contains(it));
    names_one(definition) || words.any(|word| word == "st" || is_own_script(word.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_asks_for_its_task_is_not_shared() {
        let dir = tempfile::tempdir().unwrap();
        let script = |name: &str, text: &str| {
            std::fs::write(dir.path().join(name), text).unwrap();
            format!("sh '{}'", dir.path().join(name).display())
        };
        for (command, expected) in [
            ("cargo test --port $ST_PORT".to_owned(), false),
            ("test -f out/${ST_STEP}".to_owned(), true),
            ("true && st fact get ready".to_owned(), true),
            (script("own", "echo $ST_WORKER"), true),
            (script("plain", "make test"), false),
        ] {
            assert_eq!(is_own(&command), expected, "{command}");
        }
    }
}
