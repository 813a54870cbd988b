//! A second worker on a machine, which is an `sshd` on loopback. The project has 1,000 files.

use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use st_test_support::{Scratch, Sshd};

use super::Measurement;
use super::harness::{Harness, alternate, measure};

const ROUNDS: usize = 15;

pub(super) fn commit_files(scratch: &Scratch) {
    for n in 0..1000 {
        scratch.write(
            format!("project/d{}/f{n}", n % 20),
            format!("{n}\n").repeat(500),
        );
    }
    for step in ["init -q", "add -A", "commit -qm All"] {
        scratch.git(&Vec::from_iter(step.split(' ')));
    }
}

pub(super) fn run(harness: &Harness) -> Result<Vec<Measurement>> {
    harness.tools()?.need_ssh()?;
    let (mut here, mut there) = (Scratch::plain(), Scratch::plain());
    for scratch in [&mut here, &mut there] {
        scratch.prepend_path(harness.st.parent().context("st lies in a folder")?);
    }
    let sshd = Sshd::start(&there);
    sshd.introduce("box", &mut here);
    commit_files(&here);
    let task = here.write("task.sh", "true");
    let quiet = |program: &str, args: &str| {
        let mut command = here.command(program);
        command
            .args(args.split_whitespace())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    };
    // Each starts once the one before has passed.
    let mut last = None::<String>;
    let mut start = |name: String, options: &str| -> Result<Command> {
        if let Some(last) = last.replace(name.clone()) {
            measure(&mut quiet("st", &format!("worker wait {last}")))?;
        }
        let mut command = quiet(
            "st",
            &format!("worker start --agent sh --worktree --name {name} {options} --task"),
        );
        command.arg(&task);
        Ok(command)
    };
    let objects = || {
        let count = "find \"$ST_HOME\"/guests/repositories/*/.git/objects -type f | wc -l";
        let output = there.command("sh").args(["-c", count]).output()?;
        anyhow::Ok(String::from_utf8(output.stdout)?.trim().parse::<f64>()?)
    };

    measure(&mut start("first".into(), "--machine box")?)?;
    let (before, login) = ((objects()?, sshd.bytes_in()), |_| {
        Ok(quiet("ssh", "box true"))
    });
    let [remote, ssh] = alternate(
        ROUNDS,
        |round| start(format!("r{round}"), "--machine box"),
        login,
    )?;
    let (sent, bytes) = (
        objects()? - before.0,
        (sshd.bytes_in() - before.1) / ROUNDS as u64,
    );
    let [local, _] = alternate(ROUNDS, |round| start(format!("l{round}"), ""), login)?;
    start("none".into(), "")?;

    let what = "A second worker on a machine, less a local start, to a fresh `ssh HOST true`";
    let ratio = remote
        .time
        .saturating_sub(local.time)
        .div_duration_f64(ssh.time);
    Ok(vec![
        Measurement::at_most(what, ratio, 3.0, "×").with_note(format_args!(
            "{:.1?} less {:.1?}, to {:.1?}",
            remote.time, local.time, ssh.time
        )),
        Measurement::at_most("Objects that it sends", sent, 0.0, "")
            .with_note(format_args!("{} kB in all, with that login", bytes / 1000)),
    ])
}
