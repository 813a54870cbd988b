//! Finds secrets in the environment, to keep them from a judge's commands, from evidence and from logs.

use std::collections::BTreeMap;
use std::ffi::OsString;

/// The variables in which `gh` looks for the token of github.com.
pub(crate) const CLOUD_TOKENS: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
/// The same for an Enterprise Server.
pub(crate) const ENTERPRISE_TOKENS: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];

/// Shorter values are placeholders such as `none`, and redacting those would garble the work.
const SHORTEST_KEY: usize = 6;
/// The shortest value that is redacted only because its variable's name suggests a secret.
const SHORTEST_GUESS: usize = 16;

pub(crate) struct Secrets {
    /// Longest first, since one may contain another.
    values: Vec<String>,
    variables: Vec<String>,
}

impl Secrets {
    /// The models' `keys`, and whatever looks like one in `env` or this process's environment.
    pub(crate) fn find(mut keys: Vec<String>, env: &BTreeMap<OsString, OsString>) -> Self {
        keys.retain(|key| key.len() >= SHORTEST_KEY);
        let (mut values, mut variables) = (keys.clone(), Vec::new());
        for (name, value) in std::env::vars_os().chain(env.clone()) {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let named = names_a_secret(&name);
            if named && value.trim().len() >= SHORTEST_GUESS {
                values.push(value.trim().to_owned());
            }
            if named || keys.iter().any(|key| value.trim() == key) {
                variables.push(name.into_owned());
            }
        }
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self { values, variables }
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(String::as_str)
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        let redact = |text: String, value: &String| text.replace(value, "[secret]");
        self.values.iter().fold(text.to_owned(), redact)
    }
}

fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let anywhere = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "APIKEY"];
    let endings = ["_KEY", "_PAT", "_CREDENTIALS", "_HEADERS"];
    // A mission's inputs are the user's words to the judge, whatever they are called.
    !name.starts_with("ST_INPUT_")
        && (name.split('_').any(|word| anywhere.contains(&word))
            || endings.iter().any(|ending| name.ends_with(ending)))
}
