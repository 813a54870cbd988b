//! Other machines, as tasks name and store them.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::task::Task;
use super::text::cut;

/// The name of the machine that the command is given on.
pub(crate) const LOCAL: &str = "local";

pub(crate) const ANY: &str = "any";

const LONGEST_NAME: usize = 255;

const MAX_MACHINES: usize = 100;

pub(crate) fn check_machine_name(name: &str) -> Result<(), &'static str> {
    let is_allowed = |c: char| c.is_alphanumeric() || "._-@:".contains(c);
    if name.starts_with('-') {
        Err("it would read as an option of ssh")
    } else if name.is_empty() || name.len() > LONGEST_NAME || !name.chars().all(is_allowed) {
        Err("a machine's name is 1 to 255 letters, digits, '.', '_', '-', '@' or ':'")
    } else {
        Ok(())
    }
}

/// Where a task may run: a machine's name, several with commas, or `any` for those that have `slots`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Machines(Vec<String>);

impl Machines {
    /// None for `any`.
    pub(crate) fn names(&self) -> &[String] {
        if self.0 == [ANY] { &[] } else { &self.0 }
    }

    /// Whether it can only mean this machine.
    pub(crate) fn is_local(&self) -> bool {
        self.0.iter().all(|name| name == LOCAL)
    }
}

impl FromStr for Machines {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |why| Error::unusable(&format!("the machine {:?}", cut(text, 80)), why);
        let names = Vec::from_iter(text.split(',').map(|name| name.trim().to_owned()));
        names
            .iter()
            .try_for_each(|name| check_machine_name(name))
            .map_err(refuse)?;
        match names.len() {
            2.. if names.iter().any(|name| name == ANY) => Err(refuse("`any` stands alone")),
            ..=MAX_MACHINES => Ok(Self(names)),
            _ => Err(refuse("the list is over the limit of 100")),
        }
    }
}

impl TryFrom<String> for Machines {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Machines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.join(","))
    }
}

impl From<Machines> for String {
    fn from(machines: Machines) -> Self {
        machines.to_string()
    }
}

/// How to reach one machine. Part of the format on disk.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Machine {
    pub name: String,
    pub destination: String,
    pub ssh_args: Vec<String>,
    pub st: String,
    /// Set if it is a cluster. `destination` and `ssh_args` then mean nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<Box<Cluster>>,
}

impl Machine {
    /// Whether work there runs in pods, which are made when they are needed and may die at any time.
    pub(crate) fn has_pods(&self) -> bool {
        self.kubernetes.is_some()
    }

    /// The machine as the config has it `now`, in the cluster that it was first found in unless that names another.
    pub(crate) fn updated(&self, now: Option<Self>) -> Self {
        let Some(mut now) = now.filter(|it| it.has_pods() == self.has_pods()) else {
            return self.clone();
        };
        if let Some((new, old)) = now.kubernetes.as_mut().zip(self.kubernetes.as_ref())
            && (new.target.context.is_none() || new.target.context == old.target.context)
        {
            new.target = ClusterTarget {
                namespace: new.target.namespace.take().or(old.target.namespace.clone()),
                ..old.target.clone()
            };
        }
        now
    }
}

/// What a machine's pods are made of. Part of the format on disk.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Cluster {
    pub target: ClusterTarget,
    pub image: String,
    pub secrets: Vec<String>,
    pub cpu: Option<String>,
    pub memory: Option<String>,
    /// As the config has it.
    pub template: Option<PathBuf>,
}

/// Where `kubectl` is pointed. What the config leaves open is filled in before a Job is made, since the user may
/// switch to another context while it runs.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub(crate) struct ClusterTarget {
    /// The value of `KUBECONFIG`, once that has been looked at.
    pub kubeconfig: Option<String>,
    pub context: Option<String>,
    pub namespace: Option<String>,
}

/// Where a worker or a gate is sent. Part of the format on disk.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Remote {
    pub machine: Machine,
    /// The name of its home on that machine, which is never used twice.
    #[serde(rename = "post")]
    pub remote_home: String,
    /// Its folder there, once that is made.
    pub dir: Option<PathBuf>,
    /// The name of the pod that it lies in, unless that is its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared_pod: Option<String>,
}

impl Remote {
    pub(crate) fn new(machine: Machine) -> Self {
        Self {
            machine,
            remote_home: format!("{:016x}", fastrand::u64(..)),
            dir: None,
            shared_pod: None,
        }
    }

    /// What this machine calls its pod, if it is in a cluster.
    pub(crate) fn pod(&self) -> &str {
        self.shared_pod.as_deref().unwrap_or(&self.remote_home)
    }

    /// Whether it is in a cluster, and has no worktree there now.
    pub(crate) fn lacks_pod(&self) -> bool {
        self.machine.has_pods() && self.dir.is_none()
    }
}

/// Identifies a command that a remote worker has relayed to this machine, so that a repeated or
/// outdated one can be refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Receipt {
    #[serde(rename = "post")]
    pub remote_home: String,
    pub seq: u64,
    pub launch: u32,
    #[serde(rename = "handed")]
    pub messages_taken: u32,
}

impl Receipt {
    pub(crate) const VARIABLE: &str = "ST_RECEIPT";

    /// Refuses a report from before the worker's latest launch or message.
    pub(crate) fn require_current(&self, task: &Task) -> Result<()> {
        let activity = &task.worker()?.activity;
        if self.launch == activity.launch && self.messages_taken >= activity.messages_taken {
            Ok(())
        } else {
            Err(Error::Belated)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn no_list_holds_an_option_or_a_word_for_the_shell(text in "[-a-zé@:,. ;$'\n]{0,12}") {
            if let Ok(machines) = text.parse::<Machines>() {
                for name in machines.names() {
                    prop_assert!(!name.starts_with('-') && !name.contains([' ', ';', '$', '\'', '\n']));
                }
                prop_assert_eq!(machines.to_string().parse::<Machines>().ok(), Some(machines));
            }
        }
    }
}
