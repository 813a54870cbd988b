//! Workers' refused writes, each with the command that would allow it.

use st_tasks::Refusal;

use super::{indented, joined};

/// At most `limit` of them. With `named`, each starts with its worker's name.
pub(super) fn refusals(refusals: &[Refusal], named: bool, limit: usize) -> String {
    let entry = |it: &Refusal| {
        let mut text = if named {
            format!("{}: {}", it.worker.name(), it.path)
        } else {
            it.path.clone()
        };
        if !it.owners.is_empty() {
            text += &format!(
                " (owned by {})",
                joined(it.owners.iter().map(|id| id.name()))
            );
        }
        if let Some(command) = shlex::try_join(it.allow.iter().map(String::as_str))
            .ok()
            .filter(|it| !it.is_empty())
        {
            text += &format!("\n  {command}");
        }
        indented(&text, 2)
    };
    let mut text = String::from_iter(refusals.iter().take(limit).map(entry));
    if refusals.len() > limit {
        text += &format!(
            "  and {} more, which --json lists\n",
            refusals.len() - limit
        );
    }
    text
}
