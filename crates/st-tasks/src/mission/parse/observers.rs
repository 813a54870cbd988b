//! `resource` and `observer` nodes: facts that stand for pull requests.

use st_gates::kdl::Node;

use super::values::template;
use crate::config::{PULL_FIELDS, parse_pull};
use crate::model::ObservedPull;

/// A `resource` only gives a subject a name, and may hold its observer.
pub(super) fn read_observers(parent: Node<'_>) -> Vec<ObservedPull> {
    let mut all = Vec::from_iter(
        parent
            .children(&["observer"])
            .into_iter()
            .filter_map(|it| read(it, None)),
    );
    for resource in parent.children(&["resource"]) {
        let name = resource.argument("a name").and_then(template);
        resource
            .child("kind")
            .and_then(|it| it.argument("a name")?.text());
        let subject =
            name.map(|it| format!("resource/{}", it.strip_prefix("resource/").unwrap_or(&it)));
        all.extend(resource.child("observer").and_then(|it| read(it, subject)));
    }
    all
}

fn read(node: Node<'_>, subject: Option<String>) -> Option<ObservedPull> {
    node.arguments().next();
    let text = |name, example| {
        node.required_child(name, example)?
            .argument("text in quotes")
    };
    let provider = text("provider", "\"github.pull-request\"");
    if let Some(other) = provider
        .and_then(|it| it.text())
        .filter(|it| *it != "github.pull-request")
    {
        let help = match other {
            "local.file" => {
                "remove it, and give the gate the subject \"file/PATH\" with `exists` or `has`"
            }
            _ => {
                "only \"github.pull-request\" can be observed; have a step or a timer call `st fact set`"
            }
        };
        node.reject(
            format!("observing `{other}` needs smalltalk's daemon, and st has none"),
            help,
        );
        return None;
    }
    for field in node
        .children(&["field"])
        .into_iter()
        .filter_map(|it| it.argument("a name"))
    {
        field.one_of(&PULL_FIELDS);
    }
    let subject = subject.or_else(|| template(text("resource", "\"resource/NAME\"")?));
    let entry = text("locator", "\"OWNER/REPO#N\"")?;
    let locator = template(entry)?;
    if !locator.contains("${") && parse_pull(&locator).is_none() {
        entry.problem("this is no pull request", "write \"OWNER/REPO#N\"");
    }
    Some(ObservedPull {
        subject: subject?,
        locator,
    })
}
