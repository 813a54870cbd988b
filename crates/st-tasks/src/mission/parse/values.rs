//! The small values that missions, steps and loops have in common.

use std::collections::HashMap;
use std::time::Duration;

use st_gates::Variables;
use st_gates::kdl::{Entry, Node, Registry};

use crate::mission::plan::Input;
use crate::model::{Baseline, Budget, Error, FanSize, Machines, Name};
use crate::ownership::Owns;

/// A value that may be written like `timeout="5m"` or like `fan 3`.
pub(super) fn setting<'a>(node: Node<'a>, name: &'static str, what: &str) -> Option<Entry<'a>> {
    let (property, child) = (node.property(name), node.child(name));
    if let (Some(property), Some(_)) = (property, child) {
        property.problem(format!("`{name}` is given twice"), "remove one");
    }
    child.and_then(|it| it.argument(what)).or(property)
}

pub(super) fn read_budget(node: Node<'_>) -> Option<Budget> {
    let entry = setting(node, "budget", "a budget, like \"2M\" or \"5usd\"")?;
    let written = entry
        .value()
        .as_str()
        .map_or_else(|| entry.value().to_string(), String::from);
    let help = "write tokens like \"500k\" or \"2M\", or dollars like \"5usd\"";
    written
        .parse()
        .inspect_err(|_| entry.problem(format!("{} is not a budget", entry.value()), help))
        .ok()
}

pub(super) fn read_stall(node: Node<'_>) -> Option<Duration> {
    match setting(node, "stall", "a duration, like \"30m\"")? {
        entry if entry.value().as_str() == Some("off") => Some(Duration::ZERO),
        entry => entry.limit(),
    }
}

pub(super) fn read_name(node: Node<'_>, prefix: &str) -> Option<Name> {
    let entry = node.argument("a name")?;
    let refuse = |error: &Error| {
        entry.problem(error.to_string(), error.hint().unwrap_or_default());
    };
    format!("{prefix}{}", entry.text()?)
        .parse()
        .inspect_err(refuse)
        .ok()
}

pub(super) fn read_inputs(mission: Node<'_>) -> Vec<Input> {
    let (mut inputs, mut taken) = (Vec::new(), HashMap::new());
    for node in mission.children(&["input"]) {
        let kind = node.property("kind");
        let kind = kind.and_then(|kind| kind.one_of(&["text", "resource"]));
        let Some(name) = read_name(node, "") else {
            continue;
        };
        let variable = Variables::env_name(&format!("input.{name}"));
        if let Some(other) = taken.insert(variable.clone(), name.clone()) {
            let message = format!("the inputs `{other}` and `{name}` would both be {variable}");
            node.problem(message, "rename or remove one");
        }
        inputs.push(Input {
            name: name.to_string(),
            resource: kind == Some("resource"),
        });
    }
    inputs
}

/// Text with variables, as it is written.
pub(super) fn template(entry: Entry<'_>) -> Option<String> {
    entry.filled_template()?;
    entry.text().map(String::from)
}

/// The one or more arguments of each child called `name`.
pub(super) fn values<'a>(parent: Node<'a>, name: &'static str, what: &str) -> Vec<Entry<'a>> {
    let nodes = parent.children(&[name]).into_iter();
    let all = nodes.flat_map(|node| node.argument(what).into_iter().chain(node.arguments()));
    all.collect()
}

pub(super) fn read_predicates(registry: &Registry, parent: Node<'_>) -> Vec<String> {
    let predicates = registry.predicates(parent);
    predicates.into_iter().map(|it| it.text).collect()
}

pub(super) fn read_baselines(registry: &Registry, parent: Node<'_>) -> Vec<Baseline> {
    let read = |node: Node<'_>| {
        if node.is_leaf() {
            let help = "give it a body, like { exists \"resource/spec\" }";
            node.problem("this baseline checks nothing", help);
        }
        let predicates = read_predicates(registry, node);
        let name = node.argument("a name")?.text()?.to_owned();
        Some(Baseline { name, predicates })
    };
    let nodes = parent.children(&["baseline"]);
    nodes.into_iter().filter_map(read).collect()
}

pub(super) fn read_gates(registry: &Registry, parent: Node<'_>, agentless: bool) -> Vec<String> {
    let gates = registry.gates(parent);
    for gate in parent.find(&["gate"]).into_iter().filter(|_| agentless) {
        let is = |name, word| gate.property(name).filter(|entry| entry.value() == word);
        if let Some(mode) = is("type", "human").and_then(|_| is("mode", "feedback")) {
            let help = "remove it, or move the gate to a step that has an agent";
            mode.problem("there is no worker here to take feedback", help);
        }
    }
    gates.into_iter().map(|it| it.text).collect()
}

pub(super) fn read_glob(entry: Entry<'_>) -> Option<String> {
    let glob = template(entry)?;
    if let Err(error) = glob.parse::<Owns>() {
        entry.problem(error.to_string(), "write it like \"src/**\"");
    }
    Some(glob)
}

pub(super) fn read_machine(node: Node<'_>) -> Option<String> {
    let entry = node.argument("a machine's name, or \"any\"")?;
    let name = template(entry)?;
    if let (Err(error), false) = (name.parse::<Machines>(), name.contains("${")) {
        entry.problem(error.to_string(), "write it like machine \"box\"");
    }
    Some(name)
}

pub(super) fn read_fan(node: Node<'_>) -> Option<FanSize> {
    let entry = node.argument("a number from 2 to 8")?;
    let size = FanSize::try_from(u8::try_from(entry.number()?).unwrap_or(0));
    size.inspect_err(|error| entry.problem(error.to_string(), "write it like fan 3"))
        .ok()
}

/// A whole number from 1 to `most`.
pub(super) fn count(entry: Entry<'_>, most: u32) -> Option<u32> {
    let count = u32::try_from(entry.number()?)
        .ok()
        .filter(|it| (1..=most).contains(it));
    if count.is_none() {
        let help = match most {
            u32::MAX => "write 1 or more".to_owned(),
            _ => format!("write a number from 1 to {most}"),
        };
        entry.problem("this number is out of range", help);
    }
    count
}

pub(super) fn boolean(entry: Entry<'_>) -> Option<bool> {
    let value = entry.value().as_bool();
    if value.is_none() {
        entry.problem("this is neither true nor false", "write #true or #false");
    }
    value
}

/// A node such as `worktree`, which is true unless it says `#false`.
pub(super) fn switch(parent: Node<'_>, name: &'static str) -> Option<bool> {
    parent
        .child(name)?
        .arguments()
        .next()
        .map_or(Some(true), boolean)
}

/// The attempts, and the pause between them.
pub(super) fn read_retry(parent: Node<'_>) -> Option<(Option<u32>, Option<Duration>)> {
    let retry = parent.child("retry")?;
    let attempts = || {
        let entry = retry
            .required_child("attempts", "3")?
            .argument("a number")?;
        let attempts = u32::try_from(entry.number()?).ok().filter(|&it| it > 0);
        if attempts.is_none() {
            entry.problem("this is no number of attempts", "1 means no retry");
        }
        attempts
    };
    let backoff = retry.child("backoff");
    Some((
        attempts(),
        backoff.and_then(|it| it.argument("a duration")?.duration()),
    ))
}

pub(super) fn read_priority(parent: Node<'_>) -> Option<i32> {
    let entry = setting(parent, "priority", "a number")?;
    let priority = entry.value().as_i64().and_then(|it| it.try_into().ok());
    if priority.is_none() {
        entry.problem("a whole number belongs here", "write it like priority 5");
    }
    priority
}
