//! The machines that the user has, and those that a task asks for.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::process::{Command, Stdio};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Doing, Error, Result};
use crate::name::closest;

/// The name of the machine that the command is given on.
pub(crate) const LOCAL: &str = "local";
const ANY: &str = "any";
const LONGEST_NAME: usize = 255;
const MOST: usize = 100;

fn check_name(name: &str) -> Result<(), &'static str> {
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
        let refuse = |why| {
            Error::unreadable(
                &format!("the machine {:?}", crate::text::cut(text, 80)),
                why,
            )
        };
        let names = Vec::from_iter(text.split(',').map(|name| name.trim().to_owned()));
        names
            .iter()
            .try_for_each(|name| check_name(name))
            .map_err(refuse)?;
        match names.len() {
            2.. if names.iter().any(|name| name == ANY) => Err(refuse("`any` stands alone")),
            ..=MOST => Ok(Self(names)),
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

impl From<Machines> for String {
    fn from(machines: Machines) -> Self {
        machines.to_string()
    }
}

impl fmt::Display for Machines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.join(","))
    }
}

/// How to reach one machine. Part of the format on disk.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Machine {
    pub name: String,
    pub(super) destination: String,
    pub(super) ssh_args: Vec<String>,
    pub(super) st: String,
}

/// One `[machines.NAME]`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Table {
    ssh: Option<Word>,
    ssh_args: Vec<String>,
    st: Option<Word>,
    slots: Option<NonZeroUsize>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Word(String);

impl TryFrom<String> for Word {
    type Error = &'static str;

    fn try_from(word: String) -> Result<Self, Self::Error> {
        match word.trim_start().chars().next() {
            Some('-') => Err("this would read as an option; those of ssh go in `ssh-args`"),
            Some(_) if !word.contains(char::is_control) => Ok(Self(word)),
            _ => Err("this is empty, or holds a control character"),
        }
    }
}

/// The `[machines]` of the user's config.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Table>")]
pub(crate) struct Fleet(BTreeMap<String, Table>);

impl TryFrom<BTreeMap<String, Table>> for Fleet {
    type Error = String;

    fn try_from(tables: BTreeMap<String, Table>) -> Result<Self, String> {
        for (name, table) in &tables {
            let is_reached =
                table.ssh.is_some() || table.st.is_some() || !table.ssh_args.is_empty();
            let checked = match name.as_str() {
                ANY => Err("`any` stands for all machines with slots; choose another name"),
                LOCAL if is_reached => Err("`local` is this machine, and takes only `slots`"),
                _ => check_name(name),
            };
            checked.map_err(|why| format!("the machine {name:?}: {why}"))?;
        }
        Ok(Self(tables))
    }
}

impl Fleet {
    pub(super) fn slots(&self, name: &str) -> Option<usize> {
        self.0.get(name)?.slots.map(NonZeroUsize::get)
    }

    pub(crate) fn has_slots(&self) -> bool {
        self.0.values().any(|table| table.slots.is_some())
    }

    /// The names that `wanted` stands for.
    pub(super) fn candidates<'a>(&'a self, wanted: &'a Machines) -> Vec<&'a str> {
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

    /// Refuses a name that means nothing. No connection is made.
    pub(crate) fn require(&self, wanted: &Machines) -> Result<()> {
        let names = self.candidates(wanted);
        if names.is_empty() {
            let why =
                "no machine has slots; add `slots = N` to a [machines.NAME] in your config.toml";
            return Err(Error::unreadable("the machine any", why));
        }
        names
            .iter()
            .try_for_each(|name| self.machine(name).map(drop))
    }

    pub(super) fn entry(&self, name: &str) -> Option<Machine> {
        self.0.get(name).map(|table| table.machine(name))
    }

    /// The machine of this name, or `None` for this one.
    pub(crate) fn machine(&self, name: &str) -> Result<Option<Machine>> {
        check_name(name).map_err(|why| Error::unreadable(&format!("the machine {name:?}"), why))?;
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

impl Table {
    fn machine(&self, name: &str) -> Machine {
        let st = self.st.as_ref().map_or("st", |word| &word.0);
        Machine {
            name: name.to_owned(),
            destination: self.ssh.as_ref().map_or(name, |word| &word.0).to_owned(),
            ssh_args: self.ssh_args.clone(),
            // A command starts in the home folder.
            st: st
                .strip_prefix("~/")
                .map_or_else(|| st.to_owned(), |inner| format!("./{inner}")),
        }
    }
}

/// A mission comes with its project, and must not send that to a host which the user never named.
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
