//! Finding a field by its path, and comparing it with a declared value.

use std::fmt;

use serde_json::Value;

use crate::kdl::{Entry, Node};
use crate::{Template, TemplateError, Variables};

/// A value from a file. Variables expand in text, which never equals a number.
#[derive(Clone, Debug)]
pub(crate) enum Operand {
    Text(Template),
    Other(Value),
}

impl Operand {
    pub(crate) fn read(entry: Entry<'_>) -> Option<Self> {
        match entry.value() {
            Value::String(_) => entry.template().map(Self::Text),
            other => Some(Self::Other(other.clone())),
        }
    }

    pub(crate) fn expand(&self, variables: &Variables) -> Result<Value, TemplateError> {
        match self {
            Self::Text(text) => Ok(text.expand(variables)?.into()),
            Self::Other(value) => Ok(value.clone()),
        }
    }

    pub(crate) fn show(&self, variables: &Variables) -> Value {
        match self {
            Self::Text(text) => text.show(variables).into(),
            Self::Other(value) => value.clone(),
        }
    }
}

/// As JSON, with no variable expanded.
impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => Value::from(text.to_string()).fmt(f),
            Self::Other(value) => value.fmt(f),
        }
    }
}

/// `PATH OP VALUE`.
#[derive(Clone, Debug)]
pub(super) struct Comparison {
    pub path: Template,
    pub operator: String,
    pub operand: Operand,
}

impl Comparison {
    /// Reads what follows the path.
    pub(super) fn read(path: Option<Template>, node: Node<'_>) -> Option<Self> {
        let operator = node.argument("`is`, `starts-with` or `contains`, and a value")?;
        let operator = operator.one_of(&["is", "starts-with", "contains"]);
        let entry = node.argument("a value to compare with")?;
        if operator == Some("starts-with") {
            entry.text()?;
        }
        let operand = Operand::read(entry)?;
        Some(Self {
            path: path?,
            operator: operator?.to_owned(),
            operand,
        })
    }

    pub(super) fn holds(&self, of: &Value, variables: &Variables) -> Result<bool, TemplateError> {
        let wanted = self.operand.expand(variables)?;
        let found = lookup(of, &self.path.expand(variables)?);
        Ok(match (self.operator.as_str(), found, &wanted) {
            ("is", Some(found), _) => loosely_equal(found, &wanted),
            ("starts-with", Some(Value::String(text)), Value::String(start)) => {
                text.starts_with(start)
            }
            ("contains", Some(Value::String(text)), Value::String(part)) => text.contains(part),
            ("contains", Some(Value::Array(items)), _) => {
                items.iter().any(|item| loosely_equal(item, &wanted))
            }
            _ => false,
        })
    }

    pub(super) fn show(&self, variables: &Variables) -> String {
        let (path, operand) = (self.path.show(variables), self.operand.show(variables));
        format!("{path} {} {operand}", self.operator)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = Value::from(self.path.to_string());
        write!(f, "{path} {} {}", self.operator, self.operand)
    }
}

/// Equality in which 1 is 1.0.
pub(crate) fn loosely_equal(a: &Value, b: &Value) -> bool {
    a == b || ((a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64())
}

/// Follows a dotted path through objects and lists. A key may have dots of its own.
pub(crate) fn lookup<'v>(mut value: &'v Value, mut path: &str) -> Option<&'v Value> {
    let inside = |value: &'v Value, key: &str| match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    };
    loop {
        if let Some(found) = inside(value, path) {
            return Some(found);
        }
        let mut dots = path.match_indices('.');
        (value, path) =
            dots.find_map(|(at, _)| Some((inside(value, &path[..at])?, &path[at + 1..])))?;
    }
}

/// A value in a reason, which has to stay short.
pub(crate) fn abbreviate(value: Option<&Value>) -> String {
    let text = value.map_or_else(|| "not set".to_owned(), Value::to_string);
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
