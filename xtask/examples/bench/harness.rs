//! A scratch project, and the functions that measure `st` in it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tempfile::TempDir;
use wait4::Wait4;

use super::Measurement;
use xtask::Tools;

const MB: f64 = 1e6;
pub(super) const CHAINS: usize = 100;

pub(super) struct Harness {
    root: PathBuf,
    pub st: PathBuf,
    scratch: TempDir,
}

/// What one run of a command cost.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub time: Duration,
    pub peak_mb: f64,
}

impl Harness {
    pub(super) fn new(root: &Path, st: &Path) -> Result<Self> {
        let harness = Self {
            root: root.to_owned(),
            st: st.to_owned(),
            scratch: tempfile::tempdir()?,
        };
        fs::create_dir(harness.path("project"))?;
        measure(harness.command("git").args(["init", "--quiet"]))?;
        Ok(harness)
    }

    pub(super) fn another(&self) -> Result<Self> {
        Self::new(&self.root, &self.st)
    }

    pub(super) fn tools(&self) -> Result<Tools> {
        Tools::open(&self.root)
    }

    /// Has one `st mcp` make tasks `t0`, `t1` and so on, in 100 chains. A process for each would take minutes.
    pub(super) fn fill(&self, tasks: usize) -> Result<()> {
        let mut server = self
            .st(&["mcp"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (mut input, output) = server
            .stdin
            .take()
            .zip(server.stdout.take())
            .context("pipes")?;
        let (mut replies, mut id) = (BufReader::new(output).lines(), 0);
        let mut ask = |method: &str, params| {
            id += 1;
            let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
            input.write_all(format!("{request}\n").as_bytes())?;
            let reply = replies.next().context("st mcp has ended")??;
            ensure!(
                !reply.contains(r#""isError":true"#) && !reply.contains(r#""error""#),
                "{reply}"
            );
            Ok(())
        };
        let client = json!({"name": "bench", "version": "0"});
        ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        )?;
        for n in 0..tasks {
            let deps = Vec::from_iter(n.checked_sub(CHAINS).map(|before| format!("t{before}")));
            let arguments = json!({"name": format!("t{n}"), "text": "true", "deps": deps});
            ask(
                "tools/call",
                json!({"name": "task_create", "arguments": arguments}),
            )?;
        }
        drop(input);
        ensure!(server.wait()?.success(), "st mcp failed");
        Ok(())
    }

    /// `sqlite3` on the state.
    pub(super) fn sqlite(&self, sql: &str) -> Result<Command> {
        let mut command = self.command(which::which("sqlite3").context("this needs sqlite3")?);
        command
            .arg(self.path(".local/share/st/state/st.db"))
            .arg(sql);
        Ok(command)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Writes a file beside the project, and gives its path.
    pub(super) fn file(&self, name: &str, text: &str) -> Result<String> {
        fs::write(self.path(name), text)?;
        Ok(self.path(name).display().to_string())
    }

    pub(super) fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", self.scratch.path())
            .current_dir(self.path("project"))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }

    pub(super) fn st(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.st);
        command.args(args);
        command
    }

    /// The peer for short commands: about the least that starting a program costs.
    pub(super) fn git_version(&self) -> Result<Command> {
        let mut command = self.command(which::which("git")?);
        command.arg("--version");
        Ok(command)
    }

    /// A named pipe, at which a script can wait for the benchmark or the other way round.
    pub(super) fn pipe(&self, name: &str) -> Result<String> {
        measure(self.command("mkfifo").arg(self.path(name)))?;
        Ok(self.path(name).display().to_string())
    }
}

/// Runs a command, which must succeed, and measures it.
pub(super) fn measure(command: &mut Command) -> Result<Cost> {
    measure_exiting(0, command)
}

fn measure_exiting(code: i32, command: &mut Command) -> Result<Cost> {
    let start = Instant::now();
    let used = command.spawn()?.wait4()?;
    ensure!(
        used.status.code() == Some(code),
        "{command:?} failed with {}",
        used.status
    );
    Ok(Cost {
        time: start.elapsed(),
        peak_mb: used.rusage.maxrss as f64 / MB,
    })
}

/// Runs two commands alternately, and gives the median time and the peak memory of each.
pub(super) fn alternate(
    rounds: usize,
    ours: impl FnMut(usize) -> Result<Command>,
    peer: impl FnMut(usize) -> Result<Command>,
) -> Result<[Cost; 2]> {
    alternate_exiting(0, rounds, ours, peer)
}

/// As [`alternate`], where ours is to exit with `code`.
pub(super) fn alternate_exiting(
    code: i32,
    rounds: usize,
    mut ours: impl FnMut(usize) -> Result<Command>,
    mut peer: impl FnMut(usize) -> Result<Command>,
) -> Result<[Cost; 2]> {
    let mut costs = [Vec::new(), Vec::new()];
    for round in 0..rounds {
        costs[0].push(measure_exiting(code, &mut ours(round)?)?);
        costs[1].push(measure(&mut peer(round)?)?);
    }
    Ok(costs.map(|mut costs| {
        costs.sort_by_key(|cost| cost.time);
        let peak_mb = costs.iter().map(|cost| cost.peak_mb).fold(0.0, f64::max);
        Cost {
            time: costs[rounds / 2].time,
            peak_mb,
        }
    }))
}

pub(super) fn ratio(what: &str, [ours, peer]: [Cost; 2], limit: f64) -> Measurement {
    Measurement::at_most(what, ours.time.div_duration_f64(peer.time), limit, "×")
        .with_note(format_args!("{:.1?} to {:.1?}", ours.time, peer.time))
}

pub(super) fn speed_up(what: &str, [ours, peer]: [Cost; 2], least: f64) -> Measurement {
    Measurement::at_least(what, peer.time.div_duration_f64(ours.time), least, "×")
        .with_note(format_args!("{:.1?} to {:.1?}", peer.time, ours.time))
}

/// A running process, as Linux's `/proc` shows it.
pub(super) struct Process(PathBuf);

impl Process {
    pub(super) fn new(pid: &str) -> Self {
        Self(Path::new("/proc").join(pid.trim()))
    }

    pub(super) fn peak_mb(&self) -> Result<f64> {
        Ok(status_field(&self.0, "VmHWM:")? * 1024.0 / MB)
    }

    /// Without the program's code, which all `st` processes share.
    pub(super) fn own_mb(&self) -> Result<f64> {
        Ok(status_field(&self.0, "RssAnon:")? * 1024.0 / MB)
    }

    /// Its resident size, with each shared page split among those who share it.
    pub(super) fn share_mb(&self) -> Result<f64> {
        Ok(field(&self.0.join("smaps_rollup"), "Pss:")? * 1024.0 / MB)
    }

    /// How often any of its threads gets the CPU in three seconds, once it has settled.
    pub(super) fn wake_ups(&self) -> Result<f64> {
        Self::wake_ups_of(std::slice::from_ref(self))
    }

    pub(super) fn wake_ups_of(all: &[Self]) -> Result<f64> {
        let switches = || -> Result<f64> {
            let mut total = 0.0;
            let threads = all.iter().map(|it| fs::read_dir(it.0.join("task")));
            for thread in threads
                .collect::<Result<Vec<_>, _>>()?
                .into_iter()
                .flatten()
            {
                let thread = thread?.path();
                total += status_field(&thread, "voluntary_ctxt_switches:")?;
                total += status_field(&thread, "nonvoluntary_ctxt_switches:")?;
            }
            Ok(total)
        };
        std::thread::sleep(Duration::from_secs(1));
        let before = switches()?;
        std::thread::sleep(Duration::from_secs(3));
        Ok(switches()? - before)
    }
}

fn status_field(process: &Path, name: &str) -> Result<f64> {
    field(&process.join("status"), name)
}

fn field(file: &Path, name: &str) -> Result<f64> {
    let status = fs::read_to_string(file).context("this needs Linux's /proc")?;
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    Ok(value
        .with_context(|| format!("no {name} in /proc"))?
        .parse()?)
}
