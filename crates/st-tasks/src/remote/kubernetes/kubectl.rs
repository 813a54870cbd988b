//! Running the user's own `kubectl`, so that each of its ways to log in works.

use std::io::{self, Seek, Write};
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, fmt};

use serde::de::DeserializeOwned;
use tracing::debug;

use super::manifest::CONTAINER;
use crate::model::{ClusterTarget, cut};

/// What the API server says to a request that no later try can get through.
const REFUSALS: [&str; 6] = [
    "(Forbidden)",
    "(Invalid)",
    "(BadRequest)",
    "(NotFound)",
    " is invalid",
    "denied the request",
];

/// What it or `kubectl` says when the user has to log in again.
const NO_LOGIN: [&str; 4] = [
    "(Unauthorized)",
    "must be logged in",
    "provide credentials",
    "getting credentials",
];

/// An API server that has just started forbids everything, until it has read the roles.
const TRIES_WHEN_FORBIDDEN: usize = 3;
const PAUSE_WHEN_FORBIDDEN: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) enum Failure {
    /// A person has to change something.
    Refused(String),
    /// It works again once the user has logged in.
    NoLogin(String),
    /// It may work later.
    Away(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Refused(why) | Self::NoLogin(why) | Self::Away(why)) = self;
        f.write_str(why)
    }
}

impl Failure {
    pub(super) fn of(stderr: &[u8]) -> Self {
        let said = String::from_utf8_lossy(stderr);
        // Its log lines, like `E1231 …`, repeat the last line in other words.
        let is_log = |line: &str| line.get(1..5).is_some_and(|it| it.parse::<u16>().is_ok());
        let lines = said
            .lines()
            .map(str::trim)
            .filter(|it| !it.is_empty() && !is_log(it));
        let said = cut(&Vec::from_iter(lines).join(" "), 600);
        if NO_LOGIN.iter().any(|it| said.contains(it)) {
            Self::NoLogin(format!("kubectl is not logged in: {said}"))
        } else if REFUSALS.iter().any(|it| said.contains(it)) {
            Self::Refused(said)
        } else {
            Self::Away(said)
        }
    }

    pub(super) fn not_run(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Refused("kubectl is not installed".to_owned()),
            _ => Self::Away(format!("cannot run kubectl: {error}")),
        }
    }
}

/// Tries again while the API server forbids a request.
pub(super) fn patiently<T>(mut request: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    for _ in 1..TRIES_WHEN_FORBIDDEN {
        match request() {
            Err(Failure::Refused(why)) if why.contains("is forbidden: User") => {
                std::thread::sleep(PAUSE_WHEN_FORBIDDEN)
            }
            outcome => return outcome,
        }
    }
    request()
}

/// `target` with what is left open filled in from the user's kubeconfig.
pub(super) fn pin(target: &ClusterTarget) -> Result<ClusterTarget, String> {
    if target.kubeconfig.is_some() {
        return Ok(target.clone());
    }
    let fields = r#"--output=jsonpath={.contexts[0].name}{"\n"}{.contexts[0].context.namespace}"#;
    let (context, namespace) = match Kubectl(target.clone())
        .run(&["config", "view", "--minify", fields], None)
    {
        Ok(found) => {
            let mut lines = found.lines().map(String::from);
            (lines.next(), lines.next().or(Some("default".to_owned())))
        }
        // Inside a pod, `kubectl` needs no kubeconfig.
        Err(_) if target.context.is_none() && env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
            (None, None)
        }
        Err(Failure::Refused(why)) => return Err(why),
        Err(why) => {
            return Err(format!(
                "kubectl has no such context, or no current one: {why}"
            ));
        }
    };
    // Supervisors run in another folder.
    let files = env::var_os("KUBECONFIG").unwrap_or_default();
    let files =
        env::join_paths(env::split_paths(&files).filter_map(|it| std::path::absolute(it).ok()));
    Ok(ClusterTarget {
        kubeconfig: Some(files.unwrap_or_default().to_string_lossy().into_owned()),
        context,
        namespace: Some(
            target
                .namespace
                .clone()
                .or(namespace)
                .ok_or("it needs a `namespace`")?,
        ),
    })
}

pub(super) struct Kubectl(pub ClusterTarget);

impl Kubectl {
    pub(super) fn namespace(&self) -> &str {
        self.0.namespace.as_deref().unwrap_or_default()
    }

    pub(super) fn command(&self, args: &[&str]) -> Command {
        debug!(?args, "kubectl");
        let mut command = Command::new("kubectl");
        if let Some(files) = &self.0.kubeconfig {
            command.env("KUBECONFIG", files);
        }
        command.args(self.0.context.iter().map(|it| format!("--context={it}")));
        command.args(
            self.0
                .namespace
                .iter()
                .map(|it| format!("--namespace={it}")),
        );
        command.env_remove(st_agents::LAUNCH_MARK);
        command.args(args).stdin(Stdio::null());
        command
    }

    /// Runs a script in a pod. Arguments that are added to the command become the script's.
    pub(super) fn exec(&self, pod: &str, script: &str, terminal: bool) -> Command {
        let streams = if terminal { "-it" } else { "-i" };
        let mut command = self.command(&["exec", streams, "--container", CONTAINER, pod]);
        command.args(["--", "sh", "-c", script, "sh"]);
        command
    }

    /// For a request that is answered at once.
    pub(super) fn output(&self, args: &[&str], input: Option<&[u8]>) -> Result<Output, Failure> {
        let mut command = self.command(args);
        // With this option, `kubectl` would not look for a pod's own service account.
        command.args(self.0.context.iter().map(|_| "--request-timeout=15s"));
        let mut run = || {
            if let Some(input) = input {
                let mut file = tempfile::tempfile()?;
                file.write_all(input).and_then(|()| file.rewind())?;
                command.stdin(file);
            }
            command.output()
        };
        run().map_err(Failure::not_run)
    }

    pub(super) fn run(&self, args: &[&str], input: Option<&[u8]>) -> Result<String, Failure> {
        patiently(|| match self.output(args, input)? {
            output if output.status.success() => {
                Ok(String::from_utf8_lossy(&output.stdout).into_owned())
            }
            output => Err(Failure::of(&output.stderr)),
        })
    }

    pub(super) fn json<T: DeserializeOwned>(&self, args: &[&str]) -> Result<T, Failure> {
        let text = self.run(&[args, &["--output=json"]].concat(), None)?;
        serde_json::from_str(&text)
            .map_err(|why| Failure::Away(format!("kubectl printed no JSON: {why}")))
    }
}
