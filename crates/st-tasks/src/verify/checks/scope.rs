//! What the user declared about a task's checks, for paths from the top of its repository.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use st_gates::Invocation;
use st_owns::Matcher;
use st_worktree::Checkout;

use super::conventions::{file_name, is_test_path};
use super::reach::resolve;
use crate::model::{Result, Task};
use crate::store::{Store, order};

pub(in crate::verify) struct Scope {
    /// The folder in which the gate's command starts. `None` if that lies outside the repository.
    pub dir: Option<PathBuf>,
    /// The tests whose removal a person approved in the work that an agentless step judges.
    pub approved_removals: Vec<String>,
    task_dir: PathBuf,
    declared: Vec<Matcher>,
    may_edit_all: bool,
    /// Each pattern of `--owns`, with the name at its end. One that ends in a wildcard names no file.
    owned_files: Vec<(Matcher, String)>,
}

fn top() -> &'static Path {
    Path::new("/")
}

/// The task and, if it has no agent, all the tasks whose work it judges.
fn authors(store: &Store, task: &Task) -> Result<Vec<Task>> {
    let (mut all, mut seen, mut at) = (vec![task.clone()], HashSet::new(), 0);
    while task.spec.is_agentless() && at < all.len() {
        let sources = store.read(|view| order::sources(view, &all[at]))?;
        all.extend(sources.into_iter().filter(|it| seen.insert(it.key)));
        at += 1;
    }
    Ok(all)
}

impl Scope {
    pub(in crate::verify) fn of(
        store: &Store,
        task: &Task,
        checkout: &Checkout,
        gate: Option<&Invocation>,
    ) -> Result<Self> {
        let (task_dir, rules) = (task.dir_in(top(), checkout)?, &task.spec.checks);
        let project = top().join(
            task.spec
                .top
                .strip_prefix(checkout.root())
                .unwrap_or("".as_ref()),
        );
        let of_gate = gate.map(|it| it.checks.clone()).unwrap_or_default();
        let declared = [
            (&task_dir, &rules.patterns),
            (&task_dir, &of_gate),
            (&project, &rules.project_patterns),
        ];
        let declared = declared
            .into_iter()
            .filter(|(_, patterns)| !patterns.is_empty());
        let declared = declared
            .map(|(dir, patterns)| Matcher::new(dir, patterns))
            .collect();

        let (authors, mut owned_files) = (authors(store, task)?, Vec::new());
        for author in &authors {
            let dir = author.dir_in(top(), checkout)?;
            for pattern in &author.spec.owns {
                let name = file_name(pattern.as_ref()).replace('\\', "");
                owned_files.push((Matcher::new(&dir, std::slice::from_ref(pattern)), name));
            }
        }
        let inner = task_dir.strip_prefix(top()).unwrap_or(&task_dir).to_owned();
        let workspace = gate.map(|it| it.dir.to_string_lossy()).unwrap_or_default();
        let own_folder = task.worker()?.dir.to_string_lossy();
        let workspace = workspace
            .strip_prefix(&*own_folder)
            .map_or(&*workspace, |it| it.trim_start_matches('/'));
        Ok(Self {
            dir: resolve(&inner, workspace),
            approved_removals: authors[1..]
                .iter()
                .flat_map(|it| it.attempt.removed_tests.clone())
                .collect(),
            task_dir: inner,
            declared,
            may_edit_all: authors.iter().any(|it| it.spec.checks.may_edit),
            owned_files,
        })
    }

    /// Whether it is a test by its name. The names of the folders above the task's own say nothing.
    pub(super) fn is_test(&self, path: &Path) -> bool {
        is_test_path(path.strip_prefix(&self.task_dir).unwrap_or(path))
    }

    pub(super) fn is_declared(&self, path: &Path) -> bool {
        self.declared.iter().any(|it| it.matches(&top().join(path)))
    }

    pub(super) fn may_edit(&self, path: &Path) -> bool {
        let names_it = |(pattern, name): &(Matcher, String)| {
            name == file_name(path) && pattern.matches(&top().join(path))
        };
        self.may_edit_all || self.owned_files.iter().any(names_it)
    }
}
