//! What the cluster's objects say about a pod: whether it runs, why it does not yet, or how it has ended.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::manifest::CONTAINER;
use crate::model::cut;

/// How a pod has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Loss {
    /// To follow "its pod".
    pub why: String,
    pub is_out_of_memory: bool,
}

impl Loss {
    pub(super) fn new(why: impl Into<String>) -> Self {
        Self {
            why: why.into(),
            is_out_of_memory: false,
        }
    }
}

/// Where a pod stands that has yet to be used.
#[derive(Debug, PartialEq)]
pub(super) enum StartState {
    Running(String),
    /// Nothing is known to be in its way.
    Starting,
    Waiting(String),
    /// Its image could not be pulled, which a second try may mend.
    PullFailed(String),
    Refused(String),
    Lost(Loss),
}

/// What `kubectl get` lists.
#[derive(Debug, Deserialize)]
pub(super) struct Objects {
    items: Vec<Value>,
}

impl Objects {
    pub(super) fn of_kind(&self, kind: &str) -> Option<&Value> {
        self.items.iter().find(|it| it["kind"] == kind)
    }

    /// Of a Job and its pods.
    pub(super) fn loss_of(&self, pod: &str) -> Option<Loss> {
        let pod = self
            .items
            .iter()
            .find(|it| it["kind"] == "Pod" && it["metadata"]["name"] == pod);
        let loss = pod.map_or_else(|| Some(Loss::new("was deleted")), loss_of)?;
        let mut conditions =
            list(&self.of_kind("Job").unwrap_or(&Value::Null)["status"]["conditions"]);
        if conditions.any(|it| it["reason"] == "DeadlineExceeded") {
            return Some(Loss::new("reached its deadline"));
        }
        Some(loss)
    }

    /// Of a Job that has no pod.
    pub(super) fn job_state(&self) -> StartState {
        let Some(job) = self.of_kind("Job") else {
            return StartState::Lost(Loss::new("was deleted"));
        };
        let has_ended = |it: &Value| {
            it["status"] == "True" && (it["type"] == "Failed" || it["type"] == "Complete")
        };
        if list(&job["status"]["conditions"]).any(has_ended) {
            StartState::Lost(self.loss_of("").unwrap_or_else(|| Loss::new("was deleted")))
        } else if job["spec"]["suspend"] == true {
            StartState::Waiting("its Job is suspended".to_owned())
        } else {
            StartState::Starting
        }
    }

    /// Of the warnings about a Job or a pod that is starting. The objects themselves show none of these.
    pub(super) fn warned_state(&self) -> StartState {
        let Some(latest) = self
            .items
            .iter()
            .max_by_key(|it| text(&it["lastTimestamp"]))
        else {
            return StartState::Starting;
        };
        let message = cut(
            text(&latest["message"]).trim_start_matches("Error creating: "),
            500,
        );
        let is_final = match text(&latest["reason"]) {
            "FailedCreate" => {
                ["forbidden", "is invalid", "denied the request"]
                    .iter()
                    .any(|it| message.contains(it))
                    && !waits_for_quota(&message)
            }
            "FailedMount" => message.contains("not found"),
            // The pod is past this, or it would say so itself.
            "FailedScheduling" => return StartState::Starting,
            _ => false,
        };
        if is_final {
            StartState::Refused(message)
        } else {
            StartState::Waiting(message)
        }
    }
}

/// Whether this refusal is a quota's, and passes by itself. A quota that is new refuses all until it has been counted.
pub(super) fn waits_for_quota(refusal: &str) -> bool {
    refusal.contains("exceeded quota") || refusal.contains("status unknown for quota")
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The reason and the message of a condition or a container's state.
fn reason_of(value: &Value) -> String {
    let parts = [text(&value["reason"]), text(&value["message"]).trim()];
    cut(
        &Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join(": "),
        500,
    )
}

fn condition<'p>(pod: &'p Value, name: &str, status: &str) -> Option<&'p Value> {
    list(&pod["status"]["conditions"]).find(|it| it["type"] == name && it["status"] == status)
}

fn worker_in(containers: &Value) -> &Value {
    list(containers)
        .find(|it| it["name"] == CONTAINER)
        .unwrap_or(&Value::Null)
}

/// How the cluster has ended the pod, if it has.
fn disruption_of(pod: &Value) -> Option<Loss> {
    let status = &pod["status"];
    if worker_in(&status["containerStatuses"])["state"]["terminated"]["reason"] == "OOMKilled" {
        let limit = worker_in(&pod["spec"]["containers"])["resources"]["limits"]["memory"].as_str();
        let limit = limit
            .map(|it| format!(" at its limit of {it}"))
            .unwrap_or_default();
        return Some(Loss {
            why: format!("ran out of memory{limit}"),
            is_out_of_memory: true,
        });
    } else if status["phase"] == "Failed" && status["reason"].is_string() {
        let why = reason_of(status);
        let is_out_of_memory = why.contains("low on resource: memory");
        return Some(Loss {
            why: format!("was ended by its node ({why})"),
            is_out_of_memory,
        });
    } else if pod["metadata"]["deletionTimestamp"].is_null() && status["phase"] != "Failed" {
        return None;
    }
    match condition(pod, "DisruptionTarget", "True") {
        Some(target) => Some(Loss::new(format!("was evicted ({})", reason_of(target)))),
        None => pod["metadata"]["deletionTimestamp"]
            .is_string()
            .then(|| Loss::new("was deleted")),
    }
}

fn loss_of(pod: &Value) -> Option<Loss> {
    let ended = &worker_in(&pod["status"]["containerStatuses"])["state"]["terminated"];
    let has_ended =
        ended.is_object() || matches!(text(&pod["status"]["phase"]), "Failed" | "Succeeded");
    let why = ended["exitCode"].as_i64().map_or_else(
        || "has ended".to_owned(),
        |code| format!("has ended with exit status {code}"),
    );
    disruption_of(pod).or_else(|| has_ended.then(|| Loss::new(why)))
}

pub(super) fn start_state(pod: &Value) -> StartState {
    let status = &pod["status"];
    if let Some(loss) = disruption_of(pod) {
        return StartState::Lost(loss);
    } else if worker_in(&status["containerStatuses"])["state"]["running"].is_object() {
        return StartState::Running(text(&pod["metadata"]["name"]).to_owned());
    } else if let Some(unscheduled) = condition(pod, "PodScheduled", "False") {
        return StartState::Waiting(reason_of(unscheduled));
    }
    for container in
        list(&status["initContainerStatuses"]).chain(list(&status["containerStatuses"]))
    {
        let (waiting, ended) = (
            &container["state"]["waiting"],
            &container["state"]["terminated"],
        );
        let why = reason_of(waiting);
        let is_unknown = ["not found", "denied", "unauthorized", "manifest unknown"]
            .iter()
            .any(|it| why.contains(it));
        match text(&waiting["reason"]) {
            "" if ended.is_object()
                && (container["name"] == CONTAINER || ended["exitCode"] != 0) =>
            {
                let (name, code) = (text(&container["name"]), &ended["exitCode"]);
                return StartState::Refused(format!(
                    "its container {name} ended at once with exit status {code} ({})",
                    reason_of(ended)
                ));
            }
            "" | "ContainerCreating" | "PodInitializing" => {}
            "ErrImagePull" | "ImagePullBackOff" | "RegistryUnavailable" if !is_unknown => {
                return StartState::PullFailed(why);
            }
            _ => return StartState::Refused(why),
        }
    }
    loss_of(pod).map_or(StartState::Starting, StartState::Lost)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(state: Value, mut status: Value) -> Value {
        status["containerStatuses"] = json!([{"name": "worker", "state": state}]);
        let containers = json!([{"name": "worker", "resources": {"limits": {"memory": "4Gi"}}}]);
        json!({"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": containers}, "status": status})
    }

    #[test]
    fn each_end_of_a_pod_is_named() {
        let killed = |reason| json!({"terminated": {"reason": reason, "exitCode": 137}});
        let loss = |pod| {
            Objects { items: vec![pod] }
                .loss_of("p")
                .map(|it| (it.why, it.is_out_of_memory))
        };
        assert_eq!(
            loss(pod(killed("OOMKilled"), json!({"phase": "Failed"}))),
            Some(("ran out of memory at its limit of 4Gi".into(), true))
        );
        let pressure = json!({"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory."});
        assert!(loss(pod(killed("Error"), pressure)).unwrap().1);
        assert_eq!(
            loss(pod(killed("Error"), json!({"phase": "Failed"}))),
            Some(("has ended with exit status 137".into(), false))
        );

        // A node that does not answer may come back, until the cluster gives it up.
        let silent =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]});
        let mut on_lost_node = pod(json!({"running": {}}), silent);
        assert_eq!(loss(on_lost_node.clone()), None);
        on_lost_node["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
        on_lost_node["status"]["conditions"][0] = json!({"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"});
        assert_eq!(
            loss(on_lost_node).unwrap().0,
            "was evicted (DeletionByTaintManager)"
        );
    }

    #[test]
    fn a_registry_that_is_down_gets_another_try_and_an_unknown_image_does_not() {
        let state = |message| {
            start_state(&pod(
                json!({"waiting": {"reason": "ErrImagePull", "message": message}}),
                json!({}),
            ))
        };
        assert!(matches!(
            state("503 Service Unavailable"),
            StartState::PullFailed(_)
        ));
        assert!(matches!(state("a/b:1: not found"), StartState::Refused(_)));
    }
}
