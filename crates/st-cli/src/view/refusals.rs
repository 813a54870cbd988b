//! The writes that workers were kept from, each with the command that would allow it.

use st_tasks::Refusal;

use super::{indented, joined};

/// At most `most` of them. With `named`, each says whose it is.
pub(super) fn refusals(refusals: &[Refusal], named: bool, most: usize) -> String {
    let entry = |it: &Refusal| {
        let mut text = match named {
            true => format!("{}: {}", it.worker.name(), it.path),
            false => it.path.clone(),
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
    let mut text = String::from_iter(refusals.iter().take(most).map(entry));
    if refusals.len() > most {
        text += &format!("  and {} more, which --json lists\n", refusals.len() - most);
    }
    text
}
