//! JSON for the results that have none of their own, the same in a command and in an MCP tool.

use serde_json::{Value, json};
use st_tasks::{Change, Next};

pub(crate) fn next(next: &Next) -> Value {
    match next {
        Next::Start(name) => json!({ "outcome": "ready", "name": name }),
        Next::AllDone => json!({ "outcome": "done", "name": null }),
        Next::HeldBack(failed) => json!({ "outcome": "held-back", "name": null, "failed": failed }),
        Next::Blocked(reasons) => {
            let steps =
                (reasons.iter()).map(|it| json!({ "why": it.to_string(), "fix": it.hint() }));
            json!({ "outcome": "blocked", "name": null, "blocked": Vec::from_iter(steps) })
        }
        _ => json!({ "outcome": "blocked", "name": null }),
    }
}

pub(crate) fn files(changes: &[Change]) -> Value {
    let file = |change: &Change| {
        json!({
            "path": change.path.to_string_lossy(),
            "renamed_from": change.renamed_from.as_ref().map(|path| path.to_string_lossy()),
            "added": change.added,
            "removed": change.removed,
        })
    };
    changes.iter().map(file).collect()
}
