//! What must be true of a project once none of its processes runs, whatever happened before.

use std::collections::BTreeSet;
use std::fs;

use super::World;

impl World {
    /// A shell command for a task's script, which records that the attempt has started.
    pub(crate) fn record_start(&self) -> String {
        format!(
            "echo $ST_WORKER $ST_ATTEMPT >>{:?}",
            self.path().join("starts")
        )
    }

    /// The starts that [`Self::record_start`] recorded, as `<run>/<name> <attempt>`.
    pub(crate) fn starts(&self) -> Vec<String> {
        let starts = fs::read_to_string(self.path().join("starts")).unwrap_or_default();
        starts.lines().map(String::from).collect()
    }

    /// Asserts that no intent, lock, worktree or branch is left over, that no worker is stuck, and that no
    /// attempt ran twice. It looks at the disk first, since running `st` would repair what it finds.
    #[track_caller]
    pub(crate) fn assert_consistent(&self) {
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
        let starts = self.starts();
        assert_eq!(
            BTreeSet::from_iter(&starts).len(),
            starts.len(),
            "an attempt ran twice: {starts:?}"
        );
    }
}
