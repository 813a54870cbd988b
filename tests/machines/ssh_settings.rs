//! The user's own ssh settings count before those of `st`.

use std::fs;

use crate::world::{World, with_machine};

/// Has `ssh` read `settings` too, and runs a worker. It gives the settings of the `ssh` that followed that.
fn settings_with(world: &World, name: &str, settings: &str) -> String {
    let (config, latch) = (world.path().join("ssh/config"), world.latch(name));
    let before = fs::read_to_string(&config).unwrap();
    fs::write(&config, format!("{before}{settings}\n")).unwrap();
    world.worker(name, &latch.hold(), "--machine box");
    let is_ssh = |line: &String| line.contains("\0-T\0--\0box\0");
    let line = world
        .processes()
        .iter()
        .map(|it| it.command_line())
        .find(is_ssh)
        .unwrap();
    let args = line.split('\0').skip(1).take_while(|it| *it != "--");
    let effective = world
        .command("ssh")
        .args(args)
        .args(["-G", "box"])
        .output()
        .unwrap();
    latch.open();
    world.st(&format!("worker wait {name} --timeout 1m")).ok();
    fs::write(&config, before).unwrap();
    let wanted = |line: &&str| {
        ["control", "connecttimeout", "serveralive"]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let mut lines = Vec::from_iter(
        str::from_utf8(&effective.stdout)
            .unwrap()
            .lines()
            .filter(wanted),
    );
    lines.sort_unstable();
    lines.join(", ")
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn connection_sharing_and_time_outs_are_not_overridden() {
    let (world, machine) = with_machine();
    assert_eq!(
        settings_with(
            &world,
            "a",
            "ControlMaster no\nControlPath none\nConnectTimeout 60\nServerAliveInterval 0"
        ),
        "connecttimeout 60, controlmaster false, controlpersist 300, serveralivecountmax 3, serveraliveinterval 0"
    );
    assert!(machine.logins() > 1);

    // As for a login that asks for a code: the user opens the connection, and `st` only joins it.
    let socket = machine.scratch.path().join("master");
    let own = format!("ControlPath {}\nServerAliveCountMax 9", socket.display());
    world
        .sh(&format!(
            "ssh -fNM -S {socket:?} box </dev/null >/dev/null 2>&1"
        ))
        .ok();
    let logins = machine.logins();
    let expected = format!(
        "connecttimeout 5, controlmaster false, controlpath {}, controlpersist 300, serveralivecountmax 9, serveraliveinterval 4",
        socket.display()
    );
    assert_eq!(settings_with(&world, "b", &own), expected);
    assert_eq!(machine.logins(), logins);
}
