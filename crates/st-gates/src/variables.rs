//! The values that `${NAME}` stands for.

use std::collections::BTreeMap;

/// Names and their values. Commands find them in their environment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    /// None at all.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets one.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    /// The value of one.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Each value under its [`env_name`](Self::env_name).
    pub fn env(&self) -> impl Iterator<Item = (String, &str)> {
        let pairs = self.0.iter();
        pairs.map(|(name, value)| (Self::env_name(name), value.as_str()))
    }

    /// What a variable is called in the environment. A name that a shell allows stays as it is.
    ///
    /// ```
    /// assert_eq!(st_gates::Variables::env_name("input.base-url"), "ST_INPUT_BASE_URL");
    /// ```
    pub fn env_name(name: &str) -> String {
        if is_shell_name(name) {
            return name.to_owned();
        }
        let spelled = name.chars().map(|c| match c {
            _ if c.is_ascii_alphanumeric() => c.to_ascii_uppercase().to_string(),
            _ if c.is_ascii() => "_".to_owned(),
            _ => format!("U{:X}", u32::from(c)),
        });
        format!("ST_{}", String::from_iter(spelled))
    }
}

pub(crate) fn is_shell_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
