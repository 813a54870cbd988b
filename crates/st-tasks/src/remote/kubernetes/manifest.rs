//! The Job for one pod. The user's template is merged in by `kubectl`, with the rules that they know from it.

use std::path::Path;

use serde_json::{Value, json};

use super::kubectl::Kubectl;
use super::{JobRecord, Pod};
use crate::model::{Cluster, cut};
use crate::sys::{Digest, load_json, read_file, save_json};

pub(super) const CONTAINER: &str = "worker";
pub(super) const COORDINATOR_LABEL: &str = "st/coordinator";
pub(super) const JOB_LABEL: &str = "st/job";

/// Ends the pod of a coordinator that never returns. A worker that outlasts it goes on in a new one.
const DEADLINE_SECONDS: u32 = 24 * 60 * 60;

/// How long a Job that has ended stays, for a coordinator to read why.
const SECONDS_TO_LIVE: u32 = 10 * 60;

/// The user of most images that have one beside root.
const USER: u32 = 1000;

/// The pod's first process. It reaps what the others leave, and when it is told to end, it lets `st` know and
/// stays until the work has been taken away or the grace period is over.
const FIRST_PROCESS: &str = r#"end() {
  touch /st/data/guests/ending
  while ls /st/data/guests/posts/* >/dev/null 2>&1; do sleep 0.2; done
  exit 0
}
trap end TERM
while :; do sleep 86400 & wait $!; done"#;

/// A name for a new Job, which tells people its task.
pub(super) fn job_name(task: &str) -> String {
    let name = task.rsplit('/').next().unwrap_or(task).to_ascii_lowercase();
    let words = name
        .split(|it: char| !it.is_ascii_alphanumeric())
        .filter(|it| !it.is_empty());
    let name = String::from_iter(words.flat_map(|it| it.chars().chain(['-'])).take(40));
    format!("st-{name}{:08x}", fastrand::u32(..))
}

/// An error says what is wrong with the template.
pub(super) fn job(owner: &Pod, record: &JobRecord, task: &str) -> Result<Value, String> {
    let mut pod = pod(&owner.cluster);
    if let Some(file) = &owner.template {
        let merged = merge_once(
            &record.kubectl(),
            &pod,
            file,
            &owner.machine_file.with_extension("pod"),
        );
        pod = merged.map_err(|why| format!("the template {}: {why}", file.display()))?;
    }
    let labels = json!({
        "app.kubernetes.io/managed-by": "st",
        COORDINATOR_LABEL: record.coordinator,
        JOB_LABEL: record.job,
    });
    let mut metadata =
        json!({"labels": pod["metadata"]["labels"], "annotations": pod["metadata"]["annotations"]});
    for (name, value) in labels.as_object().into_iter().flatten() {
        metadata["labels"][name] = value.clone();
    }
    metadata["annotations"]["st/task"] = task.into();
    // A queue such as Kueue reads the labels of the Job.
    let mut own_metadata = metadata.clone();
    own_metadata["name"] = record.job.clone().into();
    let deadline = pod["spec"]["activeDeadlineSeconds"]
        .as_u64()
        .unwrap_or(DEADLINE_SECONDS.into());
    Ok(json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": own_metadata,
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": deadline,
            "ttlSecondsAfterFinished": SECONDS_TO_LIVE,
            "template": {"metadata": metadata, "spec": pod["spec"]},
        },
    }))
}

/// It meets the `restricted` standard of pod security.
fn pod(cluster: &Cluster) -> Value {
    let amounts = [("cpu", &cluster.cpu), ("memory", &cluster.memory)];
    let amounts = Value::from_iter(
        amounts
            .into_iter()
            .filter_map(|(name, it)| Some((name, it.clone()?))),
    );
    let secrets = cluster
        .secrets
        .iter()
        .map(|name| json!({"secretRef": {"name": name}}));
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": CONTAINER},
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "volumes": [{"name": "st", "emptyDir": {}}],
            "containers": [{
                "name": CONTAINER,
                "image": cluster.image,
                "command": ["sh", "-c", FIRST_PROCESS],
                "envFrom": Value::from_iter(secrets),
                "resources": {"requests": amounts, "limits": amounts},
                "volumeMounts": [{"name": "st", "mountPath": "/st"}],
                "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    })
}

/// The last result is kept in `memo`, which spares each further worker a run of `kubectl`.
fn merge_once(kubectl: &Kubectl, ours: &Value, file: &Path, memo: &Path) -> Result<Value, String> {
    let text = read_file(file).map_err(|why| why.to_string())?;
    let key = Digest::default()
        .text(&ours.to_string())
        .text(&text)
        .finish();
    match load_json::<(String, Value)>(memo) {
        Ok(Some((known, merged))) if known == key => Ok(merged),
        _ => merge(kubectl, ours, &text).inspect(|merged| drop(save_json(memo, &(key, merged)))),
    }
}

fn merge(kubectl: &Kubectl, ours: &Value, text: &str) -> Result<Value, String> {
    let is_content = |line: &&str| !matches!(line.trim_start().chars().next(), None | Some('#'));
    let lines = Vec::from_iter(
        text.split(['\r', '\n'])
            .filter(is_content)
            .skip_while(|it| it.trim_end() == "---"),
    );
    if lines.is_empty() {
        return Ok(ours.clone());
    } else if lines[..lines.len() - 1]
        .iter()
        .any(|it| it.trim_end() == "---")
    {
        return Err("it holds several documents, and has to be one pod".to_owned());
    }
    // By a file, since its values would show in a list of processes.
    let patch =
        tempfile::NamedTempFile::new().and_then(|it| std::fs::write(&it, text).map(|()| it));
    let patch = patch.map_err(|why| why.to_string())?;
    let option = format!("--patch-file={}", patch.path().display());
    let args = [
        "patch",
        "--local",
        "--filename=-",
        "--type=strategic",
        "--output=json",
        &option,
    ];
    let merged = kubectl.run(&args, Some(ours.to_string().as_bytes()));
    let merged = merged.map_err(|why| cut(&why.to_string(), 300))?;
    let mut merged: Value = serde_json::from_str(&merged).map_err(|why| why.to_string())?;
    check(ours, &merged)?;
    // `kubectl` replaces this list whole.
    let secrets = ours["spec"]["containers"][0]["envFrom"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    let containers = merged["spec"]["containers"]
        .as_array_mut()
        .into_iter()
        .flatten();
    for container in containers.filter(|it| it["name"] == CONTAINER) {
        let mut all = container["envFrom"].as_array().cloned().unwrap_or_default();
        all.retain(|it| !secrets.contains(it));
        container["envFrom"] = [all, secrets.clone()].concat().into();
    }
    Ok(merged)
}

/// Refuses a template that takes back what `st` promises or relies on.
fn check(ours: &Value, merged: &Value) -> Result<(), String> {
    let spec = &merged["spec"];
    let mut keys = merged.as_object().into_iter().flat_map(|it| it.keys());
    if let Some(key) = keys.find(|it| ours.get(it).is_none()) {
        return Err(format!(
            "a pod has no `{key}`; its settings go under `spec`"
        ));
    } else if merged["kind"] != "Pod" {
        return Err("it has to be a Pod".to_owned());
    }
    let is_known = |(key, value): (&String, &Value)| match key.as_str() {
        "labels" | "annotations" => value.is_object(),
        // Those of a pod that was copied from a cluster or a manual.
        key => ["name", "generateName", "namespace", "creationTimestamp"].contains(&key),
    };
    if !merged["metadata"]
        .as_object()
        .is_some_and(|it| it.iter().all(is_known))
    {
        return Err("its `metadata` takes only maps of `labels` and `annotations`".to_owned());
    }
    let list = |name| spec[name].as_array().into_iter().flatten();
    let worker = list("containers")
        .find(|it| it["name"] == CONTAINER)
        .unwrap_or(&Value::Null);
    if let Some(other) = list("containers").find(|it| it["image"].is_null()) {
        return Err(format!(
            "the container {} has no image; the agent's is named `{CONTAINER}`",
            other["name"]
        ));
    } else if worker["command"] != ours["spec"]["containers"][0]["command"]
        || spec["restartPolicy"] != "Never"
    {
        return Err(format!(
            "st sets `restartPolicy`, and the `command` of `{CONTAINER}`"
        ));
    }
    let all = list("containers")
        .chain(list("initContainers"))
        .chain([spec]);
    let is_unsafe = |it: &Value| {
        it["privileged"] == true || it["runAsUser"] == 0 || it["runAsNonRoot"] == false
    };
    if spec["securityContext"]["runAsNonRoot"] != true
        || all.map(|it| &it["securityContext"]).any(is_unsafe)
    {
        return Err("st runs no pod that is privileged or runs as root".to_owned());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_of_another_shape_is_refused() {
        let cluster =
            serde_json::from_value(json!({"target": {}, "image": "a", "secrets": []})).unwrap();
        let ours = pod(&cluster);
        assert_eq!(check(&ours, &ours), Ok(()));
        for (key, value) in [
            ("metadata", json!("labels")),
            ("metadata", json!({"labels": "team core"})),
            ("metadata", json!({"label": {}})),
            ("spec", json!("containers")),
            ("kind", json!("Job")),
            ("nodeSelector", json!({})),
        ] {
            let mut merged = ours.clone();
            merged[key] = value;
            assert!(check(&ours, &merged).is_err(), "{merged}");
        }
    }

    proptest::proptest! {
        #[test]
        fn any_task_gives_a_name_that_fits_a_label(task in "\\PC{0,80}") {
            let name = job_name(&task);
            let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-';
            proptest::prop_assert!(name.len() <= 52 && name.chars().all(is_plain) && !name.ends_with('-'));
        }
    }
}
