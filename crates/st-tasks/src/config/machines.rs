//! The `[machines]` of the user's config.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::process::{Command, Stdio};

use serde::Deserialize;

use super::kubernetes::KubernetesTable;
use crate::model::{
    ANY, Error, IoContext, LOCAL, Machine, Machines, Result, check_machine_name, closest,
};

/// The `[machines]` of the user's config.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Table>")]
pub(crate) struct MachineConfig(BTreeMap<String, Table>);

impl TryFrom<BTreeMap<String, Table>> for MachineConfig {
    type Error = String;

    fn try_from(tables: BTreeMap<String, Table>) -> Result<Self, String> {
        for (name, table) in &tables {
            let is_ssh = table.ssh.is_some() || !table.ssh_args.is_empty();
            let is_cluster = table.kubernetes.is_some();
            let checked = match name.as_str() {
                ANY => Err("`any` stands for all machines with slots; choose another name"),
                LOCAL if is_ssh || is_cluster || table.st.is_some() => {
                    Err("`local` is this machine, and takes only `slots`")
                }
                _ if is_ssh && is_cluster => {
                    Err("it is reached by `ssh` or by `kubernetes`, not by both")
                }
                _ => check_machine_name(name),
            };
            checked.map_err(|why| format!("the machine {name:?}: {why}"))?;
        }
        Ok(Self(tables))
    }
}

impl MachineConfig {
    pub(crate) fn slots(&self, name: &str) -> Option<usize> {
        self.0.get(name)?.slots.map(NonZeroUsize::get)
    }

    pub(crate) fn has_slots(&self) -> bool {
        self.0.values().any(|table| table.slots.is_some())
    }

    pub(crate) fn has_clusters(&self) -> bool {
        self.0.values().any(|table| table.kubernetes.is_some())
    }

    /// The names that `wanted` stands for.
    pub(crate) fn candidates<'a>(&'a self, wanted: &'a Machines) -> Vec<&'a str> {
        let slotted = self.0.keys().filter(|name| self.slots(name).is_some());
        match wanted.names() {
            [] => slotted.map(String::as_str).collect(),
            names => names.iter().map(String::as_str).collect(),
        }
    }

    /// Whether slots bound every machine that `wanted` stands for.
    pub(crate) fn bounds(&self, wanted: &Machines) -> bool {
        self.candidates(wanted)
            .iter()
            .all(|name| self.slots(name).is_some())
    }

    /// Refuses a machine that is not configured. No connection is made.
    pub(crate) fn require(&self, wanted: &Machines) -> Result<()> {
        let names = self.candidates(wanted);
        if names.is_empty() {
            let why =
                "no machine has slots; add `slots = N` to a [machines.NAME] in your config.toml";
            return Err(Error::unusable("the machine any", why));
        }
        names
            .iter()
            .try_for_each(|name| self.machine(name).map(drop))
    }

    pub(crate) fn entry(&self, name: &str) -> Option<Machine> {
        self.0.get(name).map(|table| table.machine(name))
    }

    /// The machine of this name, or `None` for this one.
    pub(crate) fn machine(&self, name: &str) -> Result<Option<Machine>> {
        check_machine_name(name)
            .map_err(|why| Error::unusable(&format!("the machine {name:?}"), why))?;
        match self.entry(name) {
            _ if name == LOCAL => Ok(None),
            Some(machine) => Ok(Some(machine)),
            None if is_in_ssh_config(name)? => Ok(Some(Table::default().machine(name))),
            None => Err(Error::UnknownMachine {
                name: name.to_owned(),
                similar: closest(name, self.0.keys()).cloned(),
            }),
        }
    }
}

/// One `[machines.NAME]`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Table {
    ssh: Option<SshArgument>,
    ssh_args: Vec<String>,
    st: Option<SshArgument>,
    slots: Option<NonZeroUsize>,
    kubernetes: Option<KubernetesTable>,
}

impl Table {
    fn machine(&self, name: &str) -> Machine {
        let st = self.st.as_ref().map_or("st", |argument| &argument.0);
        Machine {
            name: name.to_owned(),
            destination: self
                .ssh
                .as_ref()
                .map_or(name, |argument| &argument.0)
                .to_owned(),
            ssh_args: self.ssh_args.clone(),
            // A command over ssh starts in the home folder, so `./` does what `~/` would.
            st: st
                .strip_prefix("~/")
                .map_or_else(|| st.to_owned(), |inner| format!("./{inner}")),
            kubernetes: self.kubernetes.clone().map(|it| Box::new(it.into())),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct SshArgument(String);

impl TryFrom<String> for SshArgument {
    type Error = &'static str;

    fn try_from(argument: String) -> Result<Self, Self::Error> {
        match argument.trim_start().chars().next() {
            Some('-') => Err("this would read as an option; those of ssh go in `ssh-args`"),
            Some(_) if !argument.contains(char::is_control) => Ok(Self(argument)),
            _ => Err("this is empty, or holds a control character"),
        }
    }
}

/// Whether the user's ssh config names this host. A mission may come with a cloned project, and
/// must not send that project to a host which the user never named.
fn is_in_ssh_config(name: &str) -> Result<bool> {
    let mut ssh = Command::new("ssh");
    let output = ssh
        .args(["-vG", "--", name])
        .stdin(Stdio::null())
        .output()
        .doing("run ssh")?;
    let [settings, steps] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let mut blocks = steps
        .lines()
        .filter_map(|line| line.split_once("Applying options for "));
    let host = name.rsplit('@').next().unwrap_or(name);
    let mut addresses = settings
        .lines()
        .filter_map(|line| line.strip_prefix("hostname "));
    Ok(blocks.any(|(_, pattern)| pattern.trim() != "*")
        || addresses.any(|address| !address.eq_ignore_ascii_case(host)))
}
