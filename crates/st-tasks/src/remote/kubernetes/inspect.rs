//! What `st doctor` finds out about a cluster before it asks the `st` in a pod.

use serde_json::Value;

use super::install::Source;
use super::kubectl::{Failure, Kubectl};
use super::{JobRecord, pinned, record_file};
use crate::model::{Machine, Remote, Result};
use crate::remote::wire::VERSION;
use crate::services::Services;
use crate::sys::{Finding, load_json};

/// A verb and a resource each. `deploy/kubernetes/role.yaml` grants these.
const RIGHTS: [(&str, &str); 8] = [
    ("create", "jobs.batch"),
    ("list", "jobs.batch"),
    ("delete", "jobs.batch"),
    ("get", "pods"),
    ("list", "pods"),
    ("watch", "pods"),
    ("create", "pods/exec"),
    ("list", "events"),
];

/// Adds to `findings`, and gives the machine with its context filled in if a pod is worth trying.
pub(in crate::remote) fn check_cluster(
    services: &Services,
    machine: &Machine,
    findings: &mut Vec<Finding>,
) -> Option<Machine> {
    let mut add = |name, found: Result<String, String>| {
        let is_ok = found.is_ok();
        findings.push(Finding::essential(name, found));
        is_ok.then_some(())
    };
    let client = Kubectl(Default::default()).json::<Value>(&["version", "--client"]);
    let version = |found: &Value, side: &str| {
        found[side]["gitVersion"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    add(
        "kubectl",
        client
            .map(|it| version(&it, "clientVersion"))
            .map_err(|it| it.to_string()),
    )?;

    let machine = pinned(services, machine)
        .map_err(|error| add("cluster", Err(error.to_string())))
        .ok()?;
    let kubectl = Kubectl(machine.kubernetes.as_ref()?.target.clone());
    let describe = |found: Value| {
        let context = kubectl.0.context.as_deref().unwrap_or("none");
        format!(
            "{}, context {context}, namespace {}",
            version(&found, "serverVersion"),
            kubectl.namespace()
        )
    };
    add(
        "cluster",
        kubectl
            .json(&["version"])
            .map(describe)
            .map_err(|it| it.to_string()),
    )?;

    let rights = match missing_rights(&kubectl) {
        Ok(missing) if missing.is_empty() => Ok("all that st needs".to_owned()),
        Ok(missing) => Err(format!(
            "you may not {} in {}",
            missing.join(", "),
            kubectl.namespace()
        )),
        Err(failure) => Err(failure.to_string()),
    };
    add("rights", rights).map(|()| machine)
}

fn missing_rights(kubectl: &Kubectl) -> Result<Vec<String>, Failure> {
    let mut missing = Vec::new();
    for (verb, right) in RIGHTS {
        let (resource, part) = right.split_once('/').unwrap_or((right, ""));
        let part = format!("--subresource={part}");
        match kubectl.output(&["auth", "can-i", verb, resource, &part], None)? {
            answer if answer.status.success() => {}
            answer if answer.stdout.starts_with(b"no") => missing.push(format!("{verb} {right}")),
            answer => return Err(Failure::of(&answer.stderr)),
        }
    }
    Ok(missing)
}

/// For a pod that has been started.
pub(in crate::remote) fn check_pod(services: &Services, remote: &Remote) -> Result<[Finding; 2]> {
    let record = load_json::<JobRecord>(&record_file(&services.home, remote.pod()))?;
    let source = if record.is_some_and(|it| it.st == Some(Source::Copy)) {
        "copied into each pod"
    } else {
        "in the image"
    };
    let image = remote
        .machine
        .kubernetes
        .as_ref()
        .map(|it| it.image.clone());
    Ok([
        Finding::essential("image", Ok(image.unwrap_or_default())),
        Finding::essential("st", Ok(format!("{VERSION}, {source}"))),
    ])
}
