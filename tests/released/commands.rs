//! The released commands: their flags, exit codes and JSON, and those that only `st` itself runs.

use nix::sys::signal::Signal;
use serde_json::{Deserializer, Value};

use super::TESTS;
use super::pins::Pins;
use crate::world::{Process, World};

/// Adds the subcommands and flags in a command's help, and in theirs. A flag that takes a value ends in `=`.
fn add_help(world: &World, command: &str, pins: &mut Pins) {
    let help = world.st(&format!("{command} -h")).ok().out;
    let (subject, mut heading) = (format!("st{command}"), "");
    for line in help.lines() {
        let indent = line.len() - line.trim_start().len();
        let usage = line.trim_start().split("  ").next().unwrap();
        if indent == 0 {
            heading = line;
        } else if heading == "Commands:" && indent == 2 && usage != "help" {
            pins.add(&subject, usage);
            add_help(world, &format!("{command} {usage}"), pins);
        } else if heading.ends_with("ptions:") && indent <= 6 {
            let ending = if usage.contains('<') { "=" } else { "" };
            for flag in usage.split([' ', ',']).filter(|it| it.starts_with('-')) {
                pins.add(&subject, format!("{flag}{ending}"));
            }
        }
    }
}

#[test]
fn every_command_and_flag_is_still_there() {
    let mut pins = Pins::default();
    add_help(&World::new(), "", &mut pins);
    pins.assert_covers_file("flags.txt");
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn every_command_has_its_exit_codes_and_json_keys() {
    let mut world = World::new();
    world.config("[agents.reader]\ncommand = ['echo', 'It is sound.']");
    let _tmux = world.enter_tmux();
    let mut tour = world.command(format!("{TESTS}/released/tour.sh"));
    let mut printed = world.ran(tour.output().unwrap()).ok().out;
    // These two go on until they are stopped.
    for (command, options) in [("web", ""), ("status", "--watch")] {
        let line = (world.keep_running(&format!("--json {command} {options}"))).line();
        printed += &format!("\"st {command}\" {line}");
    }

    let values = Deserializer::from_str(&printed).into_iter::<Value>();
    let mut pins = Pins::default();
    for pair in Vec::from_iter(values.map(Result::unwrap)).chunks(2) {
        pins.add_json(pair[0].as_str().unwrap(), &pair[1]);
    }
    pins.assert_covers_file("json.txt");
}

#[test]
fn ctrl_c_exits_130() {
    let world = World::new();
    let latch = world.latch("held");
    world.task("a", &latch.hold(), "");
    let run = world.spawn("task run");
    latch.until_reached();
    Process(run.id() as i32).signal(Signal::SIGINT);
    world.finish(run).exits(130);
}

/// Running processes of a release and the settings of agents hold these command lines. The tests of stored
/// state and of the wire run `__hook FILE`, `__guard` and the rest of `__machine`.
#[test]
fn the_hidden_commands_take_the_same_arguments() {
    let world = World::new();
    world.st("run new plain").ok();
    world.passed("w", "true", "");
    world.st("__supervise plain/w").ok();
    let mission = world.mission("step \"a\" { agentless }", "--run m");
    world.st(&mission).ok();
    world.st("__finish m").ok();
    world.st("__agent hook ../tmp").ok();
    world.st("__agent run ../tmp").ok();
    world.st("__agent walk ../tmp").exits(2).says("`run DIR`");
    world.sh("echo {} | st __hook pane \"$ST_HOME\"").ok();
    world.st("__machine 0.0.0 ask none").exits(78);
}
