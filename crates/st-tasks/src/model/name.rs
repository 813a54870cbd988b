//! Names of runs, tasks and workers. They end up in paths and branch names, so they are checked
//! once here and cannot be invalid afterwards.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};

const MAX_CHARS: usize = 64;

/// File systems allow 255 bytes, and git adds suffixes of its own.
pub(super) const MAX_BYTES: usize = 240;

/// 1 to 64 letters or digits of any script, `.`, `_` or `-`, and valid in a branch name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(Box<str>);

impl Name {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A name that resembles `text`, with room left for a number.
    pub(crate) fn resembling(text: &str) -> Self {
        let plain = |c| if is_allowed(c) && c != '.' { c } else { '-' };
        let name: String = text.chars().map(plain).take(40).collect();
        let name = name.trim_matches('-').parse();
        name.unwrap_or_else(|_| Self("run".into()))
    }
}

/// Beside letters and digits, Unicode's identifier characters hold the marks that many scripts
/// cannot spell a word without.
fn is_allowed(c: char) -> bool {
    c.is_alphanumeric() || unicode_ident::is_xid_continue(c) || matches!(c, '.' | '_' | '-')
}

fn fault(name: &str) -> Option<String> {
    if name.is_empty() {
        Some("it is empty".to_owned())
    } else if let Some(c) = name.chars().find(|&c| !is_allowed(c)) {
        Some(format!("it holds {c:?}"))
    } else if name.chars().count() > MAX_CHARS || name.len() > MAX_BYTES {
        Some(format!(
            "it is over {MAX_CHARS} characters or {MAX_BYTES} bytes"
        ))
    } else if name.starts_with('-') {
        Some("it would read as an option".to_owned())
    } else if name.starts_with('.')
        || name.ends_with('.')
        || name.ends_with(".lock")
        || name.contains("..")
    {
        Some("git does not allow it in a branch name".to_owned())
    } else {
        None
    }
}

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        match fault(&name) {
            None => Ok(Self(name.into())),
            Some(why) => Err(Error::InvalidName { name, why }),
        }
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// `<run>/<name>`: identifies a task, and its worker, under one `ST_HOME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Id {
    run: Name,
    name: Name,
}

impl Id {
    pub(crate) fn new(run: Name, name: Name) -> Self {
        Self { run, name }
    }

    /// The run.
    pub fn run(&self) -> &Name {
        &self.run
    }

    /// The name within the run.
    pub fn name(&self) -> &Name {
        &self.name
    }
}

impl FromStr for Id {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self, Error> {
        let (run, name) = id.split_once('/').ok_or_else(|| Error::InvalidName {
            name: id.to_owned(),
            why: "it is not RUN/NAME".to_owned(),
        })?;
        Ok(Self::new(run.parse()?, name.parse()?))
    }
}

impl TryFrom<String> for Id {
    type Error = Error;

    fn try_from(id: String) -> Result<Self, Error> {
        id.parse()
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.run, self.name)
    }
}

/// The candidate that `typed` was most likely meant to be.
pub(crate) fn closest<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let scored = known
        .into_iter()
        .map(|candidate| (strsim::jaro(typed, candidate.as_ref()), candidate));
    let best = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (best.0 > 0.75).then_some(best.1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_of_any_script_are_valid() {
        let long = "任".repeat(64);
        for name in ["a", "v1.2_x-y", "任务", "हिन्दी", "ทดสอบ", "e\u{301}", &long]
        {
            assert_eq!(name.parse::<Name>().unwrap().as_str(), name);
        }
    }

    #[test]
    fn what_git_or_a_shell_would_misread_is_not() {
        let long = "a".repeat(65);
        let names = [
            "", "a b", "a/b", "-a", ".a", "a.", "a..b", "a.lock", "a\n", "$a", &long,
        ];
        for name in names {
            assert!(name.parse::<Name>().is_err(), "{name:?}");
        }
    }

    proptest! {
        #[test]
        fn any_folder_gives_a_name_that_takes_a_number(folder in ".*") {
            let name = format!("{}-99999", Name::resembling(&folder));
            prop_assert!(name.parse::<Name>().is_ok());
        }
    }

    proptest::proptest! {
        #[test]
        fn git_takes_any_id_for_a_branch(text in "([-a._é@{~ ]|lock){1,5}/([-a._é/]|lock){1,5}") {
            if let Ok(id) = text.parse::<Id>() {
                assert_eq!(id.to_string(), text);
                let mut git = std::process::Command::new("git");
                assert!(git.args(["check-ref-format", &format!("refs/heads/st/{id}")]).status().unwrap().success());
            }
        }
    }
}
