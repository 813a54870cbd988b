//! The plan as a drawing. Names need no escaping in any notation: they hold no quote or bracket.

use std::collections::HashMap;

use st_tasks::TaskSummary;

use super::{joined, table, task_state};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Mermaid,
    Dot,
}

/// `tasks` come oldest first, so each follows its dependencies.
pub(crate) fn draw(tasks: &[TaskSummary], format: Format) -> String {
    match format {
        Format::Text => text(tasks),
        Format::Mermaid => mermaid(tasks),
        Format::Dot => dot(tasks),
    }
}

/// Tasks of one wave can run side by side.
fn text(tasks: &[TaskSummary]) -> String {
    let mut waves = HashMap::new();
    for task in tasks {
        let after = task.deps.iter().filter_map(|dep| waves.get(dep)).max();
        waves.insert(&task.name, after.unwrap_or(&0) + 1);
    }
    let mut tasks = Vec::from_iter(tasks);
    tasks.sort_by_key(|task| waves[&task.name]);
    let row = |task: &TaskSummary| {
        let wave: u32 = waves[&task.name];
        [
            wave.to_string(),
            task.name.to_string(),
            task_state(task.state),
            joined(&task.deps),
        ]
    };
    table(
        ["WAVE", "TASK", "STATE", "AFTER"],
        tasks.into_iter().map(row),
    )
}

/// Nodes go by number, because Mermaid reads some names, such as `end`, as keywords.
fn mermaid(tasks: &[TaskSummary]) -> String {
    let number: HashMap<_, _> = tasks.iter().map(|task| &task.name).zip(1..).collect();
    let mut text = "graph LR\n".to_owned();
    for TaskSummary {
        name, state, deps, ..
    } in tasks
    {
        let node: usize = number[name];
        text += &format!("  t{node}[\"{name} ({state})\"]\n");
        text.extend(
            deps.iter()
                .map(|dep| format!("  t{} --> t{node}\n", number[dep])),
        );
    }
    text
}

fn dot(tasks: &[TaskSummary]) -> String {
    let mut text = "digraph tasks {\n  rankdir=LR;\n".to_owned();
    for TaskSummary {
        name, state, deps, ..
    } in tasks
    {
        text += &format!("  \"{name}\" [label=\"{name}\\n{state}\"];\n");
        text.extend(
            deps.iter()
                .map(|dep| format!("  \"{dep}\" -> \"{name}\";\n")),
        );
    }
    text + "}"
}
