//! Processes as `ps` shows them, for systems without `/proc`.

use std::io;
use std::process::{Command, Stdio};

use nix::unistd::{Pid, getsid};
use tracing::debug;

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
            "pid=,ppid=,pgid=,time=,stat=,ucomm=,command=",
        ])
        .stdin(Stdio::null())
        .output()?;
    debug!("ps ended with {}", listing.status);
    let mark = format!(" {} ", String::from_utf8_lossy(mark));
    let listing = String::from_utf8_lossy(&listing.stdout);
    Ok(listing
        .lines()
        .filter_map(|line| process(line, &mark))
        .collect())
}

/// When a live process began, in a form that is only good for comparing.
pub(crate) fn start_time(process: Pid) -> Option<String> {
    let mut ps = Command::new("ps");
    ps.args(["-o", "lstart=", "-p", &process.to_string()])
        .envs([("LC_ALL", "C"), ("TZ", "UTC")]);
    let said = String::from_utf8(ps.stdin(Stdio::null()).output().ok()?.stdout).ok()?;
    Some(said.trim().to_owned()).filter(|it| !it.is_empty())
}

/// Blocks until a process that is not our child has ended.
pub(crate) fn wait_for_exit(process: Pid) -> io::Result<()> {
    while nix::sys::signal::kill(process, None).is_ok() {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    Ok(())
}

fn process(line: &str, mark: &str) -> Option<Process> {
    let mut fields = line.split_whitespace();
    let pid = Pid::from_raw(fields.next()?.parse().ok()?);
    let parent = Pid::from_raw(fields.next()?.parse().ok()?);
    let group = Pid::from_raw(fields.next()?.parse().ok()?);
    // `[[DAYS-]HOURS:]MINUTES:SECONDS`. Days count as 60 hours, which keeps the order.
    let mut parts = fields.next()?.split([':', '-']).map(str::parse::<f64>);
    let seconds = parts.try_fold(0.0, |sum, part| Some(sum * 60.0 + part.ok()?))?;
    fields.next().filter(|state| !state.starts_with('Z'))?;
    let session = getsid(Some(pid)).ok()?;
    let name = fields.next()?.to_owned();
    Some(Process {
        pid,
        parent,
        group,
        processor_time: std::time::Duration::try_from_secs_f64(seconds).ok()?,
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
        let line = format!(
            " {} 1 1 0:00.02 Ss sh sh -c true A=1 M=/launch/12",
            Pid::this()
        );
        assert!(process(&line, " M=/launch/12 ").unwrap().marked);
        assert!(!process(&line, " M=/launch/1 ").unwrap().marked);
    }
}
