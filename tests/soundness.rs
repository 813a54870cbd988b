//! What must hold of a project whenever nothing is at work in it, whatever happened before.

use std::collections::BTreeSet;
use std::fs;

use st_test_support::wait_until;

use crate::world::{Process, World};

impl World {
    /// A script that notes each time that an agent is started.
    pub(crate) fn mark(&self) -> String {
        format!(
            "echo $ST_WORKER $ST_ATTEMPT >>{:?}",
            self.path().join("marks")
        )
    }

    /// The noted starts, as `<run>/<name> <attempt>`.
    pub(crate) fn marks(&self) -> Vec<String> {
        let marks = fs::read_to_string(self.path().join("marks")).unwrap_or_default();
        marks.lines().map(String::from).collect()
    }

    /// All that `st` starts inherits its `ST_HOME`.
    pub(crate) fn processes(&self) -> Vec<Process> {
        Process::with_variable("ST_HOME", &self.st_home())
    }

    #[track_caller]
    pub(crate) fn until_quiet(&self) {
        wait_until("every process to end", || self.processes().is_empty());
    }

    /// Reads what lies there before it runs any `st`, which would repair it.
    #[track_caller]
    pub(crate) fn assert_sound(&self) {
        let look = r#"cd "$ST_HOME" 2>/dev/null || exit 0
            ls -A state/intents | sed 's/^/intent /'
            find "$OLDPWD/.git" shadow trash -name '*.lock' ! -path '*/st/*' -o -name st-merge -o -name locked | sed 's/^/left /'
            find "$PWD/worktrees" -mindepth 2 -maxdepth 2 | sed 's/^/folder /'
            for repository in "$OLDPWD/.git" shadow/*; do
                [ -d "$repository" ] || continue
                git --git-dir="$repository" for-each-ref --format='branch %(refname:short)' refs/heads/st
                git --git-dir="$repository" worktree list --porcelain | grep '^worktree ' | tail -n +2
            done
            ls shadow | sed 's/.*/shadow/'"#;
        let found = BTreeSet::from_iter(self.sh(look).out.lines().map(String::from));
        let mut expected = BTreeSet::new();
        for tree in self.json("worker trees").as_array().unwrap() {
            let [path, branch] = ["path", "branch"].map(|key| tree[key].as_str().unwrap());
            expected.extend([
                format!("folder {path}"),
                format!("worktree {path}"),
                format!("branch {branch}"),
            ]);
            expected.extend((!self.has(".git")).then(|| "shadow".to_owned()));
        }
        assert_eq!(found, expected);

        let workers = self.json("worker list");
        let is_settled = |it: &serde_json::Value| {
            ["passed", "failed", "gone"].contains(&it["state"].as_str().unwrap())
        };
        assert!(
            workers.as_array().unwrap().iter().all(is_settled),
            "{workers:#}"
        );
        let marks = self.marks();
        assert_eq!(
            BTreeSet::from_iter(&marks).len(),
            marks.len(),
            "an attempt ran twice: {marks:?}"
        );
    }
}
