//! Pull requests. What depends on how a forge behaves runs against a real Gitea, and the rest against the scripted
//! GitHub, which starts at once.

mod gitea;
mod github;
#[cfg(feature = "fail-points")]
mod kills;
mod observing;
mod own_checks;
mod pushing;
mod refusals;
mod stacks;
mod whole_runs;

use std::fs;

use serde_json::{Value, json};
use st_test_support::{GitHubPulls, Gitea};

use crate::world::{Ran, World};

/// An agent that is no script to `st`. It keeps each prompt, and runs the script that the test has set for its task.
const AGENT: &str = r#"cat "$1" >>"$HOME/heard-$ST_STEP"; exec sh -e "$HOME/turn-$ST_STEP" "$1""#;

impl World {
    /// Sets the config to `forge`, and makes [`AGENT`] the default.
    fn with_forge(&self, forge: &str) {
        let command = json!(["sh", self.write("agent", AGENT), "{task_file}"]);
        let config = format!("agent = 'model'\n[agents.model]\ncommand = {command}\n{forge}");
        self.write("home/.config/st/config.toml", config);
        self.st("run new shop").ok();
    }

    /// What the agent does when it is next launched for `task`.
    fn next_turn(&self, task: &str, script: &str) {
        self.write(format!("home/turn-{task}"), script);
    }

    /// Adds a task in a worktree, whose agent runs `script`.
    #[track_caller]
    fn planned(&self, name: &str, script: &str, options: &str) {
        self.next_turn(name, script);
        self.task(
            name,
            &format!("Write {name}"),
            &format!("--worktree {options}"),
        );
    }

    /// All the prompts of a task's agent so far.
    fn heard(&self, task: &str) -> String {
        fs::read_to_string(self.home().join(format!("heard-{task}"))).unwrap_or_default()
    }

    /// How often a task's agent has been launched.
    fn turns(&self, task: &str) -> usize {
        self.heard(task).matches("# Your task").count()
    }

    fn follow_once(&self) -> Ran {
        self.st("run follow --once --timeout 3m")
    }

    /// The text of the only item in the inbox.
    #[track_caller]
    fn only_need(&self) -> String {
        let items = self.json("attention ls");
        assert_eq!(items.as_array().unwrap().len(), 1, "{items:#}");
        items[0]["question"].as_str().unwrap().to_owned()
    }

    /// Runs the end of `text` from `start` on, as a user would paste it.
    #[track_caller]
    fn paste_from(&self, text: &str, start: &str) -> Ran {
        let at = text
            .find(start)
            .unwrap_or_else(|| panic!("no {start:?} in {text:?}"));
        self.sh(text[at..].lines().next().unwrap())
    }

    /// A file as a branch of the remote has it.
    #[track_caller]
    fn on_remote(&self, branch: &str, path: &str) -> String {
        self.git(&["fetch", "--quiet", "origin"]);
        self.git(&["show", &format!("origin/{branch}:{path}")])
    }

    /// Has a colleague run `script` on a branch in a clone of their own, and push that as `target`.
    #[track_caller]
    fn colleague_pushes(&self, from: &str, script: &str, target: &str) {
        self.sh(&format!(
            "set -e; url=$(git remote get-url origin); cd \"$(mktemp -d)\"; git clone -q -b {from} \"$url\" .; {script}; \
             git add -A; git commit -qm Theirs; git push -q origin HEAD:refs/heads/{target}"
        ))
        .ok();
    }
}

fn on_gitea() -> (World, Gitea) {
    let mut world = World::new();
    let gitea = Gitea::start(&world);
    world.set_env("SHOP_TOKEN", &gitea.token);
    world.with_forge(&format!(
        "[forges.\"{}\"]\nkind = 'gitea'\ntoken-env = 'SHOP_TOKEN'\n",
        gitea.host()
    ));
    (world, gitea)
}

/// `reviewer` may write there.
fn on_github() -> (World, GitHubPulls) {
    with_github(World::new())
}

fn with_github(mut world: World) -> (World, GitHubPulls) {
    let github = GitHubPulls::start(&mut world);
    github.state().users = vec![("reviewer", "write"), ("reader", "read")];
    world.set_env("GH_ENTERPRISE_TOKEN", GitHubPulls::TOKEN);
    world.with_forge(&github.settings());
    (world, github)
}

fn comment(id: u64, user: &str, text: &str) -> Value {
    json!({"id": id, "user": {"login": user}, "body": text})
}

/// Gives the head of a pull request a check run of Actions, which has ended.
fn add_check(github: &GitHubPulls, number: usize, name: &str, conclusion: &str) {
    let mut state = github.state();
    let (head, id) = (state.head(number), state.listed.len() + 1);
    let output = json!({"title": null, "summary": null, "text": null});
    let run = json!({"id": id, "name": name, "head_sha": head, "status": "completed", "conclusion": conclusion, "output": output});
    state.add(&format!("commits/{head}/check-runs"), run);
}

/// Each pull request's branch and base, as `st/shop/a>main`.
fn bases(pulls: &[Value]) -> String {
    let pair = |it: &Value| format!("{}>{}", it["head"]["ref"], it["base"]["ref"]).replace('"', "");
    Vec::from_iter(pulls.iter().map(pair)).join(" ")
}
