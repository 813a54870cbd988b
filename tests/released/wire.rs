//! Today's `st` takes each side of a conversation that two machines with 0.1.0 had. It has to understand
//! the other side, and to say at least what 0.1.0 said.
//!
//! Each command that `ssh` ran has three files: its arguments after `__machine`, its input and its output.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};
use st_test_support::isolated;

use super::TESTS;
use super::pins::Pins;
use crate::world::{Machine, World, assert_holds};

fn folder() -> PathBuf {
    Path::new(TESTS).join("fixtures/0.1.0/wire")
}

/// The files with the arguments, in order.
fn recordings() -> Vec<PathBuf> {
    let mut files = Vec::from_iter(folder().read_dir().unwrap().map(|it| it.unwrap().path()));
    files.retain(|file| file.extension().unwrap() == "args");
    files.sort();
    files
}

fn read(recording: &Path, ending: &str) -> Vec<u8> {
    fs::read(recording.with_extension(ending)).unwrap()
}

fn command_line(recording: &Path) -> String {
    format!("__machine {}", fs::read_to_string(recording).unwrap())
}

/// The lines of JSON in a stream, which may also hold a log or an archive.
fn messages(stream: &[u8]) -> impl Iterator<Item = Value> {
    let lines = stream.split(|&byte| byte == b'\n');
    lines.filter_map(|line| serde_json::from_slice(line).ok())
}

fn add_messages(pins: &mut Pins, subject: &str, stream: &[u8]) {
    for message in messages(stream) {
        pins.add_json(subject, &message);
        message
            .as_str()
            .into_iter()
            .for_each(|word| pins.add(subject, word));
    }
}

/// Makes a recorded request of today's `st`, and gives all that it answers. `push` is the next recording.
fn replay(world: &World, recording: &Path, push: &Path) -> Vec<u8> {
    let mut command = world.st_command(&command_line(recording));
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = command.spawn().unwrap();
    let (mut input, output) = (server.stdin.take(), server.stdout.take().unwrap());
    let recorded = read(recording, "in");
    let (request, rest) =
        recorded.split_at(recorded.iter().position(|&it| it == b'\n').unwrap() + 1);
    let mut replies = messages(rest).filter(Value::is_object);
    input.as_mut().unwrap().write_all(request).unwrap();

    let mut answer = Vec::new();
    for line in BufReader::new(output).lines().map(Result::unwrap) {
        let word: Value = serde_json::from_str(&line).unwrap_or_default();
        if word == "LacksCommits" {
            let mut git = world.st_command(&command_line(push));
            git.stdin(File::open(push.with_extension("in")).unwrap());
            world.ran(git.output().unwrap()).ok();
            // The archive of ignored files ends where the input does.
            input.take().unwrap().write_all(rest).unwrap();
        } else if let Some(note) = word.get("Note") {
            // Only a worker's command gets more than `null`, and notes come in no fixed order.
            let reply = (note["kind"] == "call").then(|| replies.next().unwrap());
            writeln!(input.as_mut().unwrap(), "{}", json!(reply)).unwrap();
        }
        assert_eq!(word.get("Failed"), None, "{}", recording.display());
        writeln!(answer, "{line}").unwrap();
    }
    assert!(server.wait().unwrap().success());
    answer
}

#[test]
#[ignore = "needs a network namespace; run cargo xtask test"]
fn it_serves_the_requests_of_a_released_coordinator() {
    isolated(|| {
        let mut world = World::plain();
        let reader = world.program("bin/remote-reader", "#!/bin/sh\necho It is sound.\n");
        world.prepend_path(reader.parent().unwrap());
        let (mut released, mut today) = (Pins::default(), Pins::default());
        let recordings = recordings();
        for (index, recording) in recordings.iter().enumerate() {
            let line = command_line(recording);
            if line.contains("upload-pack") {
                let refs = world.sh(&format!("printf 0000 | st {line}")).ok();
                assert!(refs.out.contains("refs/st/posts/") && refs.out.contains("/holding"));
            } else if line.contains(" ask ") {
                let answer = replay(
                    &world,
                    recording,
                    recordings.get(index + 1).unwrap_or(recording),
                );
                let request = String::from_utf8_lossy(&read(recording, "in")).into_owned();
                let kind = request.split('"').nth(1).unwrap();
                add_messages(&mut today, kind, &answer);
                add_messages(&mut released, kind, &read(recording, "out"));
            }
        }
        today.assert_covers(&released);
        assert_eq!(world.stored("guests/posts"), 0);

        // The recorded worker had no window, so these two are asked about a worker that is not there.
        let send = json!({"launch": 1, "first": 0, "texts": ["Go on."], "time_left": {"secs": 1, "nanos": 0}});
        for (request, answer) in [
            (json!({"Screen": 1}), json!(null)),
            (json!({"Send": send}), json!(false)),
        ] {
            let asked = world.sh(&format!("echo '{request}' | st __machine 0.1.0 ask none"));
            assert_eq!(asked.ok().json(), json!({"Done": answer}));
        }
    });
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn it_coordinates_a_released_machine() {
    let mut world = World::plain();
    let git = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n";
    world.write("home/.gitconfig", git);
    world.config("[agents.reader]\ncommand = ['echo', 'It is sound.']\n[agents.remote-reader]\ncommand = ['remote-reader']");
    let machine = Machine::with(&mut world, "box", |it| {
        symlink(
            format!("{TESTS}/released/playback.sh"),
            it.home().join("st"),
        )
        .unwrap();
        it.prepend_path(it.home());
        it.set_env("RECORDED", folder());
    });

    let mut scenario = world.command(format!("{TESTS}/fixtures/wire.sh"));
    world
        .ran(scenario.output().unwrap())
        .ok()
        .says("It is sound.");

    assert_eq!(world.read("new"), "secret\n");
    assert_eq!(world.json("message list")[0]["text"], "From the box.");
    world.st("worker read w").ok().says("Wrote it.");
    let report = world.show("w");
    assert_holds(&report, json!({"state": "done", "summary": "Wrote it."}));
    assert_eq!(report["refusals"][0]["path"], "README.md");
    assert_eq!(report["gates"][0]["evidence"]["exit_status"], 0);

    let (mut released, mut today) = (Pins::default(), Pins::default());
    for recording in recordings()
        .iter()
        .filter(|it| command_line(it).contains(" ask "))
    {
        add_messages(&mut released, "request", &read(recording, "in"));
    }
    let heard = fs::read(machine.scratch.home().join("heard")).unwrap();
    add_messages(&mut today, "request", &heard);
    today.assert_covers(&released);
}
