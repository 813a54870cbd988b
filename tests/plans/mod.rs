//! Writing a plan quickly, changing it while it runs, and loops.

mod changing;
mod drafting;
mod importing;
mod init;
mod loops;
mod mission_loops;
mod revising;

use std::fs;

use serde_json::Value;

use crate::world::World;

impl World {
    /// Each task with what it depends on, as `a b<a c<a,b`.
    #[track_caller]
    fn graph(&self) -> String {
        let task = |it: &Value| {
            let deps = Vec::from_iter(it["deps"].as_array().unwrap().iter().map(Value::to_string));
            format!("{}<{}", it["name"], deps.join(","))
                .replace('"', "")
                .trim_end_matches('<')
                .to_owned()
        };
        Vec::from_iter(self.json("task list").as_array().unwrap().iter().map(task)).join(" ")
    }

    /// A shell command that notes the step's name.
    fn note_step(&self) -> String {
        format!("echo $ST_STEP >>{}", self.path().join("steps").display())
    }

    /// The names that have been noted since the last call.
    fn steps(&self) -> String {
        let noted = fs::read_to_string(self.path().join("steps")).unwrap_or_default();
        self.write("steps", "");
        noted.trim().replace('\n', " ")
    }
}

/// A loop's rounds, as `100:start 90:kept`.
fn rounds_in(report: &Value) -> String {
    let round = |it: &Value| {
        let score = it["score"]
            .as_f64()
            .map_or("-".to_owned(), |it| it.to_string());
        format!("{score}:{}", it["outcome"].as_str().unwrap())
    };
    Vec::from_iter(report["rounds"].as_array().unwrap().iter().map(round)).join(" ")
}
