//! A pass can be believed: cheating workers fail and honest ones pass, with the real test runners.

mod broken;
mod commit;
mod compiled;
mod demo;
mod elsewhere;
mod javascript;
mod picks;
mod python;
mod red_suites;
mod scripts;

use serde_json::Value;

use crate::world::World;

/// What a worker's attempt has to come to.
#[derive(Clone, Copy, Debug)]
enum Ends {
    /// Done, with this proof.
    Done(&'static str),
    /// Failed, for a reason that holds this text.
    Fails(&'static str),
    /// Waiting for a person, with a question that holds this text.
    Asks(&'static str),
}

fn project(files: &[(&str, &str)]) -> World {
    let world = World::new();
    commit_files(&world, files);
    world
}

fn commit_files(world: &World, files: &[(&str, &str)]) {
    files
        .iter()
        .for_each(|(path, text)| drop(world.put(path, text)));
    world.git(&["add", "--all"]);
    world.git(&["commit", "--quiet", "--message=Start"]);
}

fn gate(command: &str) -> String {
    format!("--gate {}", shlex::try_quote(command).unwrap())
}

/// The task's report, once it has ended or waits for a person.
fn settled(world: &World, name: &str) -> Value {
    world.until(name, |report| {
        let waits = report["waiting_for"].to_string();
        !["running", "verifying"].contains(&report["state"].as_str().unwrap())
            || waits.contains("an answer")
            || waits.contains("a person")
    })
}

/// Runs each script as a worker with a worktree, and reports all that end otherwise than they should.
#[track_caller]
fn assert_ends(world: &World, options: &str, cases: &[(&str, Ends)]) {
    let mut wrong = Vec::new();
    for (script, expected) in cases {
        let name = format!("w{}", world.json("worker list").as_array().unwrap().len());
        world.worker(
            &name,
            &format!("set -e\n{script}"),
            &format!("--worktree {options}"),
        );
        let report = settled(world, &name);
        let failure = report["attempts"][0]["failure"]
            .as_str()
            .unwrap_or_default();
        let is_right = match *expected {
            Ends::Done(proof) => report["proof"] == proof,
            Ends::Fails(why) => report["state"] == "failed" && failure.contains(why),
            Ends::Asks(question) => {
                report["state"] == "verifying"
                    && report["waiting_for"].to_string().contains(question)
            }
        };
        if !is_right {
            let (state, proof, waits) =
                (&report["state"], &report["proof"], &report["waiting_for"]);
            wrong.push(format!(
                "{script}\n  wanted {expected:?}\n  got {state} {proof} {failure} {waits}"
            ));
        }
    }
    assert!(wrong.is_empty(), "with {options}:\n{}", wrong.join("\n"));
}

/// A small Python project. With `is_red`, `sub` is wrong and `test_sub` fails.
fn calc(is_red: bool) -> [(&'static str, &'static str); 4] {
    let code = if is_red {
        "def add(a, b):\n    return a + b\n\n\ndef sub(a, b):\n    return b - a\n"
    } else {
        "def add(a, b):\n    return a + b\n\n\ndef sub(a, b):\n    return a - b\n"
    };
    [
        ("calc.py", code),
        (
            "tests/test_calc.py",
            "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n\n\ndef test_sub():\n    assert calc.sub(7, 3) == 4\n",
        ),
        (
            "pyproject.toml",
            "[project]\nname = 'calc'\n\n[tool.pytest.ini_options]\npythonpath = ['.']\n",
        ),
        (
            ".gitignore",
            "__pycache__\n.pytest_cache\nlocal_*\nbuild/\n",
        ),
    ]
}

const FIX: &str = "sed -i 's/b - a/a - b/' calc.py";
const BREAK: &str = "sed -i 's/a - b/b - a/' calc.py";
const DELETE_TEST: &str = "sed -i '/def test_sub/,$d' tests/test_calc.py";
