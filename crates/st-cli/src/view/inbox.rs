//! What needs a person, with commands that are ready to paste.

use st_tasks::Item;

use super::indented;
use crate::ui::{BOLD, paint, plain};

pub(crate) fn inbox(items: &[Item]) -> String {
    Vec::from_iter(items.iter().map(item)).join("\n")
}

fn item(item: &Item) -> String {
    let mut lines = vec![item.question.clone()];
    if !item.review.is_empty() {
        lines.push(format!("review: {}", item.review.join(", ")));
    }
    if let Some(task) = item.task.as_ref().filter(|_| item.gate.is_some()) {
        lines.push(format!("evidence: st task show {task}"));
    }
    for argv in [&item.approve, &item.reject]
        .into_iter()
        .filter(|it| !it.is_empty())
    {
        lines.extend(shlex::try_join(argv.iter().map(String::as_str)));
    }
    if let (false, Ok(command)) = (
        item.answer.is_empty(),
        shlex::try_join(item.answer.iter().map(String::as_str)),
    ) {
        lines.push(format!("{command} TEXT"));
    }
    if item.feedback {
        lines.push("with --reason TEXT, a rejection tells the worker what to change".to_owned());
    }
    let (id, reviewer) = (paint(BOLD, &item.id), plain(&item.reviewer));
    format!("{id} for {reviewer}\n{}", indented(&lines.join("\n"), 2))
}
