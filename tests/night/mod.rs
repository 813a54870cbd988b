//! A plan that runs with nobody there: limits, stalls, budgets and questions, and the report on it afterwards.

mod acp;
mod bad_night;
mod budgets;
mod clis;
mod limits;
mod questions;
mod report;
mod retrying;
mod stalls;

use serde_json::Value;
use st_test_support::{Agents, Model, Usage, isolated, wait_for};

use crate::world::World;

/// Runs `test` in a project whose agents are the real CLIs.
fn with_clis(test: impl FnOnce(&mut World, &Model)) {
    isolated(|| {
        let (model, mut world) = (Model::start(), World::new());
        Agents::install(&mut world, &model);
        test(&mut world, &model);
    });
}

fn tokens(input: u64) -> Usage {
    Usage {
        input,
        output: 0,
        cached: 0,
    }
}

impl World {
    /// The worker, once it is paused for `reason` and its agent has ended.
    #[track_caller]
    fn until_paused(&self, name: &str, reason: &str) -> Value {
        wait_for(reason, || {
            let workers = self.json("worker list");
            let worker = workers.as_array()?.iter().find(|it| it["name"] == name)?;
            assert!(
                !matches!(worker["state"].as_str(), Some("failed" | "passed")),
                "{worker}\n{}",
                self.st(&format!("worker read {name}")).out
            );
            (worker["paused"] == reason && worker["state"] == "waiting").then(|| worker.clone())
        })
    }

    #[track_caller]
    fn reported(&self, name: &str) -> Value {
        let report = self.json("run report");
        report["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name)
            .unwrap()
            .clone()
    }

    fn history(&self, name: &str) -> String {
        self.show(name)["history"].to_string()
    }

    /// Runs the last command that an item of the inbox names.
    #[track_caller]
    fn paste_advice(&self, item: &Value) -> crate::world::Ran {
        let (_, command) = item["question"]
            .as_str()
            .unwrap()
            .rsplit_once(": st ")
            .unwrap();
        self.sh(&format!("st {command}"))
    }

    /// The lines that scripts have added to `../NAME`, beside the project.
    fn lines(&self, name: &str) -> Vec<String> {
        let text = std::fs::read_to_string(self.path().join(name)).unwrap_or_default();
        text.lines().map(String::from).collect()
    }

    /// The path of a file beside the project, for a script.
    fn outside(&self, name: &str) -> String {
        format!("'{}'", self.path().join(name).display())
    }
}
