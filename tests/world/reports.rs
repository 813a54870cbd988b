//! Reading what `st` reports as JSON, and waiting until it reports something.

use std::fs;

use serde_json::Value;
use st_test_support::wait_for;

use super::World;

impl World {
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

    /// The names of the workers that have a worktree.
    #[track_caller]
    pub(crate) fn trees(&self) -> String {
        names_in(&self.json("worker trees"))
    }

    /// How many entries a folder of `ST_HOME` has.
    pub(crate) fn stored(&self, folder: &str) -> usize {
        fs::read_dir(self.st_home().join(folder)).map_or(0, Iterator::count)
    }

    /// Asserts that the repository has no worktree or branch of `st`'s.
    #[track_caller]
    pub(crate) fn assert_no_worktrees(&self) {
        assert_eq!(self.git(&["branch", "--list", "st/*"]), "");
        assert_eq!(self.git(&["worktree", "list"]).lines().count(), 1);
        assert_eq!(self.json("worker trees"), serde_json::json!([]));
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

/// Asserts that `object` has each key of `expected`, with that value. Further keys are allowed.
#[track_caller]
pub(crate) fn assert_holds(object: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(object.get(key), Some(value), "{key} in {object:#}");
    }
}
