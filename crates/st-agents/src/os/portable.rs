//! Processes as `ps` shows them, for systems without `/proc`.

use std::io;
use std::process::{Command, Stdio};

use nix::unistd::{Pid, getsid};

use super::Process;

/// Every live process; `mark` is a `NAME=value` entry of the environment.
pub(crate) fn processes(mark: &[u8]) -> io::Result<Vec<Process>> {
    let with_environment = if cfg!(target_os = "macos") {
        "-E"
    } else {
        "-e"
    };
    let listing = Command::new("ps")
        .args([
            "-axww",
            with_environment,
            "-o",
            "pid=,ppid=,stat=,ucomm=,command=",
        ])
        .stdin(Stdio::null())
        .output()?;
    let mark = format!(" {} ", String::from_utf8_lossy(mark));
    let listing = String::from_utf8_lossy(&listing.stdout);
    Ok(listing
        .lines()
        .filter_map(|line| process(line, &mark))
        .collect())
}

/// Blocks until a process that is not our child has ended.
pub(crate) fn outlast(process: Pid) -> io::Result<()> {
    while nix::sys::signal::kill(process, None).is_ok() {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    Ok(())
}

fn process(line: &str, mark: &str) -> Option<Process> {
    let mut fields = line.split_whitespace();
    let pid = Pid::from_raw(fields.next()?.parse().ok()?);
    let parent = Pid::from_raw(fields.next()?.parse().ok()?);
    fields.next().filter(|state| !state.starts_with('Z'))?;
    let session = getsid(Some(pid)).ok()?;
    let name = fields.next()?.to_owned();
    Some(Process {
        pid,
        parent,
        session,
        marked: format!("{line} ").contains(mark),
        is_tmux_server: name == "tmux" && session == pid,
        name,
    })
}

/// There is no such call here. An orphan ends at its next write, or by `end_launch`.
pub(super) fn end_with_parent() -> nix::Result<()> {
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_mark_counts() {
        let line = format!(" {} 1 Ss sh sh -c true A=1 M=/launch/12", Pid::this());
        assert!(process(&line, " M=/launch/12 ").unwrap().marked);
        assert!(!process(&line, " M=/launch/1 ").unwrap().marked);
    }
}
