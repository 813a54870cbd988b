//! A cluster as a transport: each worker has a Job with one pod, and commands go there by `kubectl exec`.
//!
//! The pod only waits. It has no way back to this machine and no rights in the cluster. A Job is never given a
//! second pod, so a pod that dies is missed, and its worker gets a new Job.

mod inspect;
mod install;
mod kubectl;
mod manifest;
mod start;
mod status;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use st_gates::async_trait;

pub(super) use self::inspect::{check_cluster, check_pod};
use self::install::Source;
use self::kubectl::{Failure, Kubectl};
use self::manifest::{COORDINATOR_LABEL, JOB_LABEL};
use self::status::{Loss, Objects};
use super::transport::{Purpose, Transport};
use super::wire::HEARTBEAT;
use crate::model::{Cluster, ClusterTarget, Error, IoContext, Machine, Result};
use crate::services::Services;
use crate::sys::{Digest, Home, load_json, make_private, read_file, save_json};

/// The link to `st` in a pod, or the copy of it.
const PROGRAM: &str = "/st/bin/st";

const AWAIT_PROGRAM: &str = "until [ -e /st/bin/st ]; do sleep 0.02; done; ";

/// An image's home is of no use to a user that it does not know, or on a file system that is read-only.
const ENVIRONMENT: &str = r#"export ST_HOME=/st/data; [ -w "$HOME" ] || export HOME=/st/home;"#;

/// Whether this machine has made a Job for the pod of this name, or was about to, and has not deleted it.
pub(super) fn has_job(home: &Home, pod: &str) -> bool {
    record_file(home, pod).exists()
}

fn record_file(home: &Home, pod: &str) -> PathBuf {
    home.pods().join(pod)
}

/// The machine with its context and namespace filled in. It is refused if `kubectl` or its template is missing. The
/// cluster is not asked, so that a start does not depend on whether it answers just then.
pub(super) fn pinned(services: &Services, machine: &Machine) -> Result<Machine> {
    let mut machine = machine.clone();
    let what = format!("the machine {}", machine.name);
    if let Some(cluster) = &mut machine.kubernetes {
        template_of(services, cluster)
            .map(|it| read_file(&it))
            .transpose()?;
        cluster.target =
            kubectl::pin(&cluster.target).map_err(|why| Error::unusable(&what, why))?;
    }
    Ok(machine)
}

fn template_of(services: &Services, cluster: &Cluster) -> Option<PathBuf> {
    let given = cluster.template.as_ref()?;
    match given.strip_prefix("~") {
        Ok(inner) => Some(std::env::home_dir()?.join(inner)),
        Err(_) => Some(services.config_file.with_file_name("").join(given)),
    }
}

/// Written before a Job is made, and removed after it has been deleted. Part of the format on disk.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct JobRecord {
    target: ClusterTarget,
    coordinator: String,
    job: String,
    /// Its pod's name in the cluster, once that runs.
    pod: Option<String>,
    /// How that has got its `st`, once it has.
    st: Option<Source>,
    /// Kept, since another command to a node that is gone would take minutes to fail.
    loss: Option<Loss>,
}

impl JobRecord {
    fn kubectl(&self) -> Kubectl {
        Kubectl(self.target.clone())
    }

    /// Matches the Job and its pod, and nothing of another coordinator's.
    fn selector(&self) -> String {
        format!(
            "--selector={COORDINATOR_LABEL}={},{JOB_LABEL}={}",
            self.coordinator, self.job
        )
    }

    fn objects(&self) -> Result<Objects, Failure> {
        self.kubectl().json(&["get", "jobs,pods", &self.selector()])
    }
}

#[derive(Debug)]
pub(super) struct Pod {
    machine: String,
    /// The name or the path of the image's `st`.
    images_st: String,
    our_st: PathBuf,
    cluster: Cluster,
    template: Option<PathBuf>,
    record: PathBuf,
    machine_file: PathBuf,
}

impl Pod {
    pub(super) fn new(
        services: &Services,
        machine: &Machine,
        cluster: &Cluster,
        name: &str,
    ) -> Result<Self> {
        let home = &services.home;
        make_private(&home.connections())?;
        Ok(Self {
            machine: machine.name.clone(),
            images_st: machine.st.clone(),
            our_st: services.program.clone(),
            cluster: cluster.clone(),
            template: template_of(services, cluster),
            record: record_file(home, name),
            machine_file: home
                .connections()
                .join(Digest::default().text(&machine.name).finish()),
        })
    }

    fn load(&self) -> Result<Option<JobRecord>> {
        load_json(&self.record)
    }

    fn lost(&self, loss: Loss) -> Error {
        Error::PodLost {
            machine: self.machine.clone(),
            why: loss.why,
            is_out_of_memory: loss.is_out_of_memory,
        }
    }

    fn refused(&self, why: impl ToString) -> Error {
        Error::PodRefused {
            machine: self.machine.clone(),
            why: why.to_string(),
        }
    }

    fn unreachable(&self, why: impl ToString) -> Error {
        Error::Unreachable {
            machine: self.machine.clone(),
            why: why.to_string(),
        }
    }

    /// For a pod that has yet to start, so that nothing is at work while it waits for a person.
    fn failed(&self, failure: Failure) -> Error {
        match failure {
            Failure::Refused(why) | Failure::NoLogin(why) => self.refused(why),
            Failure::Away(why) => self.unreachable(why),
        }
    }

    /// For a pod that may be running, which has to be tried again whatever is wrong.
    fn out_of_reach(&self, failure: Failure) -> Error {
        match failure {
            Failure::NoLogin(why) => Error::Unfit {
                machine: self.machine.clone(),
                why,
            },
            Failure::Refused(why) | Failure::Away(why) => self.unreachable(why),
        }
    }

    fn remove_if_refused(&self, error: &Error) {
        if let Error::PodRefused { .. } = error {
            // If this fails, the next start meets the same refusal, and tries again.
            let _ = self.remove();
        }
    }

    /// Why `kubectl exec` failed in the pod of this name. Its own exit code does not tell.
    fn exec_failure(&self, record: &JobRecord, pod: &str, said: &str) -> Option<Error> {
        let is_lines_doing = said.rsplit_once("command terminated with exit code ");
        // Above that, it was killed, as all in a pod are when that ends.
        let is_lines_doing =
            is_lines_doing.is_some_and(|it| it.1.parse::<u8>().is_ok_and(|code| code < 128));
        let mut looks = 0;
        loop {
            match record.objects().map(|it| it.loss_of(pod)) {
                Err(failure) => return Some(self.out_of_reach(failure)),
                Ok(Some(loss)) => return Some(self.lost(loss)),
                Ok(None) if is_lines_doing => return None,
                // The cluster hears of a container's end a moment later than we do.
                Ok(None) if looks < 2 => std::thread::sleep(Duration::from_secs(1)),
                Ok(None) if said.is_empty() => {
                    return Some(self.unreachable("the connection was lost"));
                }
                Ok(None) => return Some(self.unreachable(said)),
            }
            looks += 1;
        }
    }
}

#[async_trait(?Send)]
impl Transport for Pod {
    fn name(&self) -> &'static str {
        "kubectl"
    }

    fn address(&self) -> &str {
        &self.machine
    }

    fn program(&self) -> &str {
        PROGRAM
    }

    fn file(&self) -> PathBuf {
        self.machine_file.clone()
    }

    fn is_connected(&self) -> bool {
        true
    }

    fn command(&self, line: &str, terminal: bool) -> Result<Command> {
        match self.load()? {
            Some(JobRecord {
                loss: Some(loss), ..
            }) => Err(self.lost(loss)),
            Some(
                ref record @ JobRecord {
                    pod: Some(ref pod), ..
                },
            ) => {
                let wait = if record.st.is_none() {
                    AWAIT_PROGRAM
                } else {
                    ""
                };
                Ok(record.kubectl().exec(
                    pod,
                    &format!(r#"{wait}{ENVIRONMENT} exec {line} "$@""#),
                    terminal,
                ))
            }
            _ => Err(self.lost(Loss::new("is gone"))),
        }
    }

    fn own_failure(&self, code: Option<i32>, said: &str) -> Option<Error> {
        let Some((pod, mut record)) = self
            .load()
            .ok()
            .flatten()
            .and_then(|it| Some((it.pod.clone()?, it)))
        else {
            return Some(self.lost(Loss::new("is gone")));
        };
        // The worker may have deleted it.
        let lacks_st = || {
            matches!(code, Some(126 | 127)).then(|| self.lost(Loss::new("no longer has its st")))
        };
        let error = self.exec_failure(&record, &pod, said).or_else(lacks_st)?;
        if let Error::PodLost {
            why,
            is_out_of_memory,
            ..
        } = &error
            && self.record.exists()
        {
            record.loss = Some(Loss {
                why: why.clone(),
                is_out_of_memory: *is_out_of_memory,
            });
            let _ = save_json(&self.record, &record);
        }
        Some(error)
    }

    /// `kubectl` watches only its connection to the API server, not the one from there to the node.
    fn silence_limit(&self) -> Option<Duration> {
        Some(HEARTBEAT * 3)
    }

    async fn start(&self, purpose: &Purpose<'_>) -> Result<()> {
        self.bring_up(purpose)
            .await
            .inspect_err(|it| self.remove_if_refused(it))
    }

    fn install(&self) -> Result<()> {
        match self.load()? {
            Some(mut record @ JobRecord { st: None, .. }) => {
                let source = self.put_st(&record, record.pod.as_deref().unwrap_or_default());
                record.st = Some(source.inspect_err(|it| self.remove_if_refused(it))?);
                save_json(&self.record, &record)
            }
            _ => Ok(()),
        }
    }

    fn why_ending(&self) -> Error {
        let record = self.load().ok().flatten();
        let loss = record.and_then(|it| it.objects().ok()?.loss_of(it.pod.as_ref()?));
        self.lost(loss.unwrap_or_else(|| Loss::new("was told to end")))
    }

    fn remove(&self) -> Result<()> {
        let Some(record) = self.load()? else {
            return Ok(());
        };
        // The user's kuberc may have it ask before it deletes.
        let deleted = record.kubectl().run(
            &[
                "delete",
                "jobs",
                &record.selector(),
                "--wait=false",
                "--interactive=false",
            ],
            None,
        );
        match deleted {
            Ok(_) => {}
            // Without that right, it cannot have made the Job either.
            Err(Failure::Refused(_)) if record.pod.is_none() => {}
            Err(failure) => return Err(self.out_of_reach(failure)),
        }
        match fs::remove_file(&self.record) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => removed.at("remove", &self.record),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_job_and_machine_are_read_and_stay_in_their_cluster() {
        let target = r#"{"kubeconfig": "", "context": "staging", "namespace": "agents"}"#;
        let record = format!(
            r#"{{"target": {target}, "coordinator": "c", "job": "j", "pod": "p", "st": "Image",
                "loss": {{"why": "was deleted", "is_out_of_memory": false}}}}"#
        );
        let record: JobRecord = serde_json::from_str(&record).unwrap();
        assert_eq!(record.selector(), "--selector=st/coordinator=c,st/job=j");

        let machine = |target: &str, image: &str| -> Machine {
            let cluster = format!(r#"{{"target": {target}, "image": "{image}", "secrets": []}}"#);
            let machine = format!(
                r#"{{"name": "ci", "destination": "ci", "ssh_args": [], "st": "st", "kubernetes": {cluster}}}"#
            );
            serde_json::from_str(&machine).unwrap()
        };
        let updated = |now| {
            let cluster = machine(target, "old")
                .updated(Some(machine(now, "new")))
                .kubernetes
                .unwrap();
            format!(
                "{} {:?} {:?}",
                cluster.image, cluster.target.context, cluster.target.namespace
            )
        };
        assert_eq!(updated("{}"), r#"new Some("staging") Some("agents")"#);
        assert_eq!(
            updated(r#"{"namespace": "b"}"#),
            r#"new Some("staging") Some("b")"#
        );
        assert_eq!(
            updated(r#"{"context": "other"}"#),
            r#"new Some("other") None"#
        );
    }
}
