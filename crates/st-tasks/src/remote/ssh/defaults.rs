//! The settings that `st` gives `ssh` only where the user has none. An option on the command line would win over
//! their config, so `ssh` is first asked which of ours would count if they stood below that.

use std::io::Write;
use std::process::{Command, Output, Stdio};

const SYSTEM_CONFIG: &str = "/ssh_config";

#[derive(Debug)]
pub(super) struct Defaults {
    /// Each as `name=value`.
    pub options: Vec<String>,
    /// Whether commands share a connection at our own socket.
    pub shares_connection: bool,
}

impl Defaults {
    /// `ssh` gives the command with the user's arguments.
    pub(super) fn find(ssh: impl Fn() -> Command, destination: &str, socket: &str) -> Self {
        // As `ssh -G` prints them. A dead connection is noticed in about twelve seconds.
        let ours = [
            "connecttimeout 5".to_owned(),
            "serveraliveinterval 4".to_owned(),
            "serveralivecountmax 2".to_owned(),
            "controlmaster auto".to_owned(),
            "controlpersist 300".to_owned(),
            format!("controlpath ./{socket}"),
        ];
        // If `ssh` cannot read its config, the command itself says so.
        let effective = below_users_config(ssh, destination, &ours).unwrap_or_default();
        let counts = |name: &str| {
            let line = ours.iter().find(|it| it.starts_with(name));
            line.is_some_and(|line| effective.lines().any(|it| it == line))
        };
        let is_kept = |line: &&String| match line.split(' ').next().unwrap_or_default() {
            // With the user's interval, our count would shorten their time-out.
            name @ "serveralivecountmax" => counts(name) && counts("serveraliveinterval"),
            // Their own logins would join a connection that we opened at their socket.
            name @ "controlmaster" => counts(name) && counts("controlpath"),
            name => counts(name),
        };
        Self {
            options: Vec::from_iter(
                ours.iter()
                    .filter(is_kept)
                    .map(|it| it.replacen(' ', "=", 1)),
            ),
            shares_connection: counts("controlmaster") && counts("controlpath"),
        }
    }
}

/// What `ssh -G` prints once `lines` are added to the files that it reads.
fn below_users_config(
    ssh: impl Fn() -> Command,
    destination: &str,
    lines: &[String],
) -> Option<String> {
    let ask = |mut ssh: Command| -> Option<Output> {
        ssh.args(["-vG", "--", destination])
            .stdin(Stdio::null())
            .output()
            .ok()
    };
    let steps = String::from_utf8(ask(ssh())?.stderr).ok()?;
    let mut files = steps
        .lines()
        .filter_map(|line| line.split_once("Reading configuration data "))
        .map(|it| it.1);
    // Any others are included by these two.
    let outermost = [files.next(), files.rfind(|it| it.ends_with(SYSTEM_CONFIG))];
    let mut config = tempfile::NamedTempFile::new().ok()?;
    for file in outermost.into_iter().flatten() {
        let file = std::path::absolute(ssh().get_current_dir()?.join(file)).ok()?;
        let file = file.to_str()?.replace('\\', r"\\").replace('"', "\\\"");
        writeln!(config, "Include \"{file}\"").ok()?;
    }
    writeln!(config, "Host *\n{}", lines.join("\n")).ok()?;
    let mut with_ours = ssh();
    with_ours.arg("-F").arg(config.path());
    String::from_utf8(ask(with_ours)?.stdout).ok()
}
