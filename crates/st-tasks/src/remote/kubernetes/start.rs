//! Making a Job and waiting for its pod. Each step can be repeated, by this process or the next.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;
use st_worktree::fail_point;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::kubectl::{self, Failure};
use super::status::{Objects, StartState, start_state, waits_for_quota};
use super::{JobRecord, Pod, manifest};
use crate::model::{PATIENCE, Result};
use crate::remote::transport::Purpose;
use crate::sys::save_json;

/// A quota's refusal makes no pod to watch, so the Job's warnings are read after this long, and then ever less often.
const FIRST_LOOK: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Under a quota on Jobs, nothing in the cluster tries again for us.
const LONGEST_PAUSE_WITHOUT_JOB: Duration = Duration::from_secs(10);

/// Long enough for the node to try a second time.
const PULL_PATIENCE: Duration = Duration::from_secs(20);

impl Pod {
    pub(super) async fn bring_up(&self, purpose: &Purpose<'_>) -> Result<()> {
        let mut record = match self.load()? {
            Some(record) if record.pod.is_some() => return Ok(()),
            Some(record) => record,
            None => JobRecord {
                target: kubectl::pin(&self.cluster.target).map_err(|why| self.refused(why))?,
                coordinator: purpose.coordinator.to_owned(),
                job: manifest::job_name(purpose.task),
                pod: None,
                st: None,
                loss: None,
            },
        };
        let job = manifest::job(self, &record, purpose.task);
        let job = job.map_err(|why| self.refused(why))?.to_string();
        save_json(&self.record, &record)?;
        let mut wait = Wait {
            pod: self,
            purpose,
            began: Instant::now(),
            pause: FIRST_LOOK,
            reason: None,
            pull_failed: None,
        };
        while let Some(why) = self.create(&record, &job)? {
            wait.take(StartState::Waiting(why))?;
            wait.pause = wait.pause.min(LONGEST_PAUSE_WITHOUT_JOB);
            wait.sleep().await;
        }
        fail_point("a Job has been made");
        record.pod = Some(wait.until_running(&record).await?);
        save_json(&self.record, &record)
    }

    /// Gives the reason if it has to wait for a quota on Jobs.
    fn create(&self, record: &JobRecord, job: &str) -> Result<Option<String>> {
        let kubectl = record.kubectl();
        // Without `--raw`, `kubectl` would first download the cluster's schemas.
        let path = format!(
            "/apis/batch/v1/namespaces/{}/jobs?fieldValidation=Strict",
            kubectl.namespace()
        );
        match kubectl.run(
            &["create", "--raw", &path, "--filename=-"],
            Some(job.as_bytes()),
        ) {
            Err(failure) if waits_for_quota(&failure.to_string()) => {
                // A quota is checked before the name is.
                let objects = record.objects().map_err(|it| self.failed(it))?;
                Ok(objects
                    .of_kind("Job")
                    .is_none()
                    .then(|| failure.to_string()))
            }
            Err(failure) if !failure.to_string().contains("(AlreadyExists)") => {
                Err(self.failed(failure))
            }
            _ => Ok(None),
        }
    }
}

struct Wait<'a> {
    pod: &'a Pod,
    purpose: &'a Purpose<'a>,
    began: Instant,
    pause: Duration,
    reason: Option<String>,
    pull_failed: Option<Instant>,
}

impl Wait<'_> {
    async fn sleep(&mut self) {
        tokio::time::sleep(self.pause).await;
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
    }

    async fn until_running(&mut self, record: &JobRecord) -> Result<String> {
        let args = [
            "get",
            "pods",
            &record.selector(),
            "--watch",
            "--output-watch-events",
            "--output=json",
        ];
        loop {
            let mut watch = tokio::process::Command::from(record.kubectl().command(&args));
            watch
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .kill_on_drop(true);
            let mut watch = watch
                .spawn()
                .map_err(|it| self.pod.failed(Failure::not_run(it)))?;
            let mut lines = watch.stdout.take().map(|it| BufReader::new(it).lines());
            while let Some(open) = &mut lines {
                let state = tokio::select! {
                    line = open.next_line() => match line.ok().flatten() {
                        Some(line) => state_in(&line),
                        None => break,
                    },
                    () = self.sleep() => look(record).map_err(|it| self.pod.failed(it))?,
                };
                if let Some(name) = self.take(state)? {
                    return Ok(name);
                }
            }
            // The server ends each watch after a while. If there is another cause, this look tells it.
            if let Some(name) = self.take(look(record).map_err(|it| self.pod.failed(it))?)? {
                return Ok(name);
            }
            self.sleep().await;
        }
    }

    /// Gives the pod's name once it runs.
    fn take(&mut self, state: StartState) -> Result<Option<String>> {
        let why = match state {
            StartState::Running(name) => return Ok(Some(name)),
            StartState::Lost(loss) => return Err(self.pod.lost(loss)),
            StartState::Refused(why) => return Err(self.pod.refused(why)),
            StartState::PullFailed(why) => {
                if self.pull_failed.get_or_insert_with(Instant::now).elapsed() > PULL_PATIENCE {
                    return Err(self.pod.refused(why));
                }
                self.pause = FIRST_LOOK;
                why
            }
            StartState::Starting
                if self.began.elapsed() < LONGEST_PAUSE || self.reason.is_some() =>
            {
                return Ok(None);
            }
            StartState::Starting => {
                "the cluster has not started it yet, and gives no reason".to_owned()
            }
            StartState::Waiting(why) => why,
        };
        if self.began.elapsed() > PATIENCE {
            let waited = humantime::format_duration(PATIENCE);
            return Err(self
                .pod
                .refused(format!("it has waited for {waited}: {why}")));
        } else if self.reason.as_ref() != Some(&why) {
            (self.purpose.on_wait)(self.reason.insert(why))?;
        }
        Ok(None)
    }
}

/// From a line of the watch.
fn state_in(event: &str) -> StartState {
    match serde_json::from_str::<Value>(event) {
        Ok(event) if event["object"]["kind"] == "Pod" => start_state(&event["object"]),
        _ => StartState::Starting,
    }
}

fn look(record: &JobRecord) -> Result<StartState, Failure> {
    let objects = record.objects()?;
    let pod = objects.of_kind("Pod");
    match pod.map_or_else(|| objects.job_state(), start_state) {
        StartState::Starting => {}
        state => return Ok(state),
    }
    let name = pod
        .and_then(|it| it["metadata"]["name"].as_str())
        .unwrap_or(&record.job);
    let selector = format!("--field-selector=type=Warning,involvedObject.name={name}");
    let warnings: Objects = record.kubectl().json(&["get", "events", &selector])?;
    Ok(warnings.warned_state())
}
