//! Every command that the docs, the skills and `--help` show is run.

use std::fs;
use std::path::Path;

use st_test_support::{Agents, Model, Turn, isolated, wait_for};

use crate::world::World;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// What each placeholder of a synopsis stands for.
const VALUES: &str = "A=sh AGENT=claude B=2M D=1s DIR=. FILE=api.md GLOBS=src ID=api ID...=api K=V=k=v K:=JSON…=n:=1 N=2 NAME=api NAME…=api \
    PANE=%15 \"QUESTION\"=true SHELL=bash SUBJECT=resource/spec TEXT=true TO=person/user …=src";

/// Each text with its name.
fn documents(world: &World) -> Vec<(String, String)> {
    let root = Path::new(ROOT);
    let pages = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|it| it.unwrap().path());
    let pages = pages.chain(["README.md", "ARCHITECTURE.md"].map(|it| root.join(it)));
    let pages = pages.filter(|path| path.extension() == Some("md".as_ref()));
    let mut all = Vec::from_iter(pages.map(|path| {
        (
            path.display().to_string(),
            fs::read_to_string(path).unwrap(),
        )
    }));
    all.extend(["orchestrate", "worker"].map(|it| {
        (
            it.to_owned(),
            world.st(&format!("skills get {it}")).ok().out,
        )
    }));
    all
}

/// The shell blocks that use `st`. Those with `cargo xtask` and `cargo install` are what runs this test.
fn blocks(text: &str) -> Vec<&str> {
    let blocks = text
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    blocks
        .filter(|block| !block.starts_with("cargo "))
        .collect()
}

/// A Rust project with a remote, and with the files that the examples name.
fn project(model: &Model) -> World {
    let mut world = World::new();
    Agents::install(&mut world, model);
    world.write("home/.config/st/config.toml", "agent = 'claude'");
    for file in ["schema.md", "api.md", "docs.md", "login.md"] {
        world.put(file, "Do it.");
    }
    world.put(
        "Cargo.toml",
        "[package]\nname = 'shop'\nedition = '2024'\n[lib]\ndoctest = false\n[workspace]\n",
    );
    let readme = include_str!("../../README.md");
    world.put(
        "plan.md",
        readme
            .split("```markdown\n")
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap(),
    );
    world.put("src/lib.rs", "");
    world.put(".gitignore", "target\n");
    world.put(
        "examples/release-notes.kdl",
        include_str!("../../examples/release-notes.kdl"),
    );
    let prepare = "cargo generate-lockfile --offline && git add . && git commit -qm Start && git tag v1.4.0 && git init -q --bare ../origin.git";
    world
        .sh(&format!(
            "{prepare} && git remote add origin $PWD/../origin.git"
        ))
        .ok();
    world
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn each_block_succeeds_as_it_stands() {
    isolated(|| {
        let model = Model::start();
        let work = "case $ST_STEP in \
            write) echo 1.4.0 >RELEASE_NOTES.md; git add .; git commit -m Notes; git push origin HEAD:refs/heads/notes/1.4.0; \
                   st fact set resource/notes/1.4.0 state=pushed;; \
            announce) touch ANNOUNCEMENT.md;; *) touch $ST_STEP.txt;; esac";
        model.script("default", [Turn::shell(work), Turn::say("Done.")]);
        let mut ran = 0;
        for (name, text) in documents(&World::new())
            .iter()
            .filter(|(_, text)| !blocks(text).is_empty())
        {
            let (world, script) = (
                project(&model),
                format!("set -ex\n{}", blocks(text).concat()),
            );
            ran += 1;
            if name == "worker" {
                world.passed("w", &script, "--agent sh");
                assert!(text.contains(world.listed("w")["summary"].as_str().unwrap()));
                continue;
            }
            let log = world.path().join("log");
            let output = fs::File::create(&log).unwrap();
            let mut shell = world.command("bash");
            let mut shell = shell
                .args(["-c", &script])
                .stdout(output.try_clone().unwrap())
                .stderr(output)
                .spawn()
                .unwrap();
            let status = wait_for(name, || {
                for item in world
                    .json("attention ls")
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(|it| it["kind"] == "gate")
                {
                    world.paste(&item["approve"], "").ok();
                }
                shell.try_wait().unwrap()
            });
            assert!(
                status.success(),
                "{name}:\n{}",
                fs::read_to_string(log).unwrap()
            );
        }
        assert!(ran >= 5, "{ran}");
    });
}

/// A synopsis with all its options, the first of each choice, and values for its placeholders.
fn filled(synopsis: &str) -> String {
    let fill = |word: &str| {
        let word = word
            .trim_matches(['[', ']'])
            .split(['|', '\\'])
            .next()
            .unwrap();
        let value = VALUES.split_whitespace().find_map(|pair| {
            pair.strip_prefix(word)?
                .strip_prefix('=')
                .filter(|_| word != "K")
        });
        value.unwrap_or(word).to_owned()
    };
    Vec::from_iter(synopsis.split_whitespace().map(fill)).join(" ")
}

/// They name tasks that a reader would have, so they may be refused. None may be unknown or malformed.
#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn each_synopsis_and_example_is_understood() {
    isolated(|| {
        let (model, mut world) = (Model::start(), World::new());
        Agents::install(&mut world, &model);
        world.commit("api.md", "true");
        world.task("api", "true", "--worktree");
        world.st("task run").ok();
        let mut commands = Vec::new();
        for (_, text) in documents(&world) {
            let prose = String::from_iter(text.split("```").step_by(2));
            let spans = prose.split('`').skip(1).step_by(2);
            commands.extend(spans.filter(|span| span.starts_with("st ")).map(filled));
        }
        world.st("man ../man").ok();
        for page in world.sh("ls ../man").out.lines() {
            let help = world
                .sh(&format!(
                    "{} --help",
                    page.trim_end_matches(".1").replace('-', " ")
                ))
                .ok()
                .out;
            commands.extend(
                help.split_once("Example:\n")
                    .unwrap()
                    .1
                    .lines()
                    .map(|line| line.trim().to_owned()),
            );
        }
        commands.sort();
        commands.dedup();
        assert!(commands.len() > 100, "{commands:?}");

        for command in commands {
            if command.starts_with("st web") || command.contains("--watch") {
                // The port of a synopsis is for the reader to choose.
                assert_ne!(
                    world
                        .keep_running(&command[3..].replace("--port 2", "--port 0"))
                        .line(),
                    ""
                );
                continue;
            }
            let ran = world.ran(
                world
                    .command("bash")
                    .args(["-c", &command])
                    .output()
                    .unwrap(),
            );
            let is_only_named =
                ran.err.contains("required arguments were not provided") && !command.contains(" -");
            let is_malformed = ran.err.contains("Usage:") || ran.err.contains("try '--help'");
            assert!(
                (is_only_named || !is_malformed) && !ran.err.contains("panicked"),
                "{command}\n{ran}"
            );
        }
    });
}
