//! A `[machines.NAME.kubernetes]` of the user's config.

use std::path::PathBuf;

use serde::Deserialize;

use crate::model::{Cluster, ClusterTarget};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct KubernetesTable {
    image: Image,
    context: Option<Context>,
    namespace: Option<ObjectName>,
    #[serde(default)]
    secrets: Vec<ObjectName>,
    cpu: Option<Cpu>,
    memory: Option<Memory>,
    template: Option<PathBuf>,
}

impl From<KubernetesTable> for Cluster {
    fn from(table: KubernetesTable) -> Self {
        Self {
            target: ClusterTarget {
                kubeconfig: None,
                context: table.context.map(|it| it.0),
                namespace: table.namespace.map(|it| it.0),
            },
            image: table.image.0,
            secrets: table.secrets.into_iter().map(|it| it.0).collect(),
            cpu: table.cpu.map(|it| it.0),
            memory: table.memory.map(|it| it.0),
            template: table.template,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Image(String);

impl TryFrom<String> for Image {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if !name.is_empty() && name.chars().all(|it| it.is_ascii_graphic()) {
            Ok(Self(name))
        } else {
            Err("name an image, like \"example/agents:1\"")
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Context(String);

impl TryFrom<String> for Context {
    type Error = &'static str;

    /// To `kubectl`, an empty one is the current one.
    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.trim().is_empty() || name.contains(char::is_control) {
            Err("name one of `kubectl config get-contexts`")
        } else {
            Ok(Self(name))
        }
    }
}

/// The name of a namespace or a Secret.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct ObjectName(String);

impl TryFrom<String> for ObjectName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit();
        let is_allowed = |it| is_plain(it) || it == '-' || it == '.';
        if name.starts_with(is_plain) && name.ends_with(is_plain) && name.chars().all(is_allowed) {
            Ok(Self(name))
        } else {
            Err("give the name that it has in the cluster: small letters, digits, '-' and '.'")
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a quantity, like \"2\" or \"4Gi\"")]
enum Quantity {
    Text(String),
    Number(f64),
}

impl Quantity {
    /// Its text, if that is a number above zero with one of these units.
    fn in_one_of(self, units: &[&str]) -> Option<String> {
        let text = match self {
            Self::Text(text) => text,
            Self::Number(number) => number.to_string(),
        };
        let unit = text.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
        let number: f64 = text.strip_suffix(unit)?.parse().ok()?;
        (number > 0.0 && units.contains(&unit)).then_some(text)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Quantity")]
struct Cpu(String);

impl TryFrom<Quantity> for Cpu {
    type Error = &'static str;

    fn try_from(given: Quantity) -> Result<Self, Self::Error> {
        let cores = given.in_one_of(&["", "m"]).map(Self);
        cores.ok_or("write a number of cores, like \"2\" or \"500m\"")
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Quantity")]
struct Memory(String);

impl TryFrom<Quantity> for Memory {
    type Error = &'static str;

    /// Kubernetes would take `4096` for bytes, and `512m` for thousandths of one.
    fn try_from(given: Quantity) -> Result<Self, Self::Error> {
        let size = given.in_one_of(&["Ki", "Mi", "Gi", "Ti", "k", "M", "G", "T"]);
        size.map(Self)
            .ok_or("write a size with Kubernetes's units, like \"4Gi\" or \"512Mi\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Cluster, String> {
        let table = toml::from_str::<KubernetesTable>(&format!("image = 'a/b:1'\n{line}"));
        table
            .map(Cluster::from)
            .map_err(|it| it.message().to_owned())
    }

    #[test]
    fn quantities_are_taken_as_people_write_them_and_slips_are_refused() {
        for (given, read) in [("2", "2"), ("0.5", "0.5"), ("'500m'", "500m")] {
            assert_eq!(parse(&format!("cpu = {given}")).unwrap().cpu.unwrap(), read);
        }
        assert_eq!(parse("memory = '1.5Gi'").unwrap().memory.unwrap(), "1.5Gi");
        for line in [
            "cpu = 0",
            "cpu = -1",
            "cpu = '2Gi'",
            "memory = 4096",
            "memory = '512m'",
            "memory = '4GB'",
            "context = ''",
            "namespace = '--all'",
            "secrets = ['KEY=value']",
        ] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
