//! The messages of the commits that `st` makes for a task.

use crate::model::{Result, Task, TaskState, Worker, cut, headline};
use crate::services::Services;
use crate::store;

const SUBJECT_CHARS: usize = 71;
const BODY_CHARS: usize = 4_000;

pub(crate) struct Message {
    /// What the task is, if its text says so in words.
    title: Option<String>,
    name: String,
    /// What its worker said of the work.
    summary: String,
    origin: String,
    gates: Vec<String>,
}

impl Message {
    pub(crate) fn of(services: &Services, task: &Task) -> Result<Self> {
        let worker = task.worker.as_ref();
        let brief = task.spec.step.as_ref().and_then(|it| it.brief.as_ref());
        let text = services.store.read(|view| store::text(view, task.key))?;
        let title = match brief.and_then(|it| it.title.as_deref()) {
            Some(given) if !given.contains("${") => title_of(given, false),
            _ => title_of(&text, worker.is_some_and(Worker::runs_script)),
        };
        let mut origin = format!("St-Task: {}", task.id);
        let agent = worker.and_then(|it| it.agent.as_ref());
        origin.extend(agent.map(|it| format!("\nSt-Agent: {}", it.agent.name())));
        let passes = matches!(task.state(), TaskState::Done | TaskState::Verifying)
            && task.remarks.accepted.is_none();
        let gates = passes.then(|| services.gates_of(&task.spec)).transpose()?;
        let gates = gates.iter().flatten();
        Ok(Self {
            title,
            name: task.id.name().to_string(),
            summary: printable(task.attempt.summary().unwrap_or_default().trim()),
            origin,
            gates: Vec::from_iter(gates.map(|it| printable(&headline(it.name())))),
        })
    }

    /// For work that lands although it has not passed its gates.
    pub(crate) fn without_gates(self) -> Self {
        let gates = Vec::new();
        Self { gates, ..self }
    }

    pub(crate) fn trailers(&self) -> String {
        let gates = self.gates.iter().map(|name| format!("\nSt-Gate: {name}"));
        format!("{}{}", self.origin, String::from_iter(gates))
    }

    /// For a commit that holds the work.
    pub(crate) fn of_work(&self) -> String {
        let subject = self.subject();
        self.with_subject(&subject.unwrap_or_else(|| format!("Finish {}", self.name)))
    }

    pub(crate) fn of_merge(&self) -> String {
        self.with_subject(&match &self.title {
            Some(title) => format!("Merge {}: {title}", self.name),
            None => format!("Merge {}", self.subject().as_ref().unwrap_or(&self.name)),
        })
    }

    pub(crate) fn of_revert(&self) -> String {
        let subject = self
            .title
            .as_ref()
            .map_or(self.name.clone(), |it| format!("{}: {it}", self.name));
        format!(
            "Revert {subject}\n\n{}",
            self.mark().replacen("St-Task", "St-Revert", 1)
        )
    }

    /// The trailer that names the task.
    pub(crate) fn mark(&self) -> &str {
        self.origin.lines().next().unwrap_or_default()
    }

    fn subject(&self) -> Option<String> {
        let said = Some(cut(&headline(&self.summary), 60)).filter(|it| !it.is_empty());
        (self.title.clone()).or(said.map(|line| format!("{}: {line}", self.name)))
    }

    fn with_subject(&self, subject: &str) -> String {
        let body = Some(cut(&self.summary, BODY_CHARS)).filter(|it| !subject.ends_with(it));
        let parts = [Some(subject.to_owned()), body, Some(self.trailers())];
        Vec::from_iter(parts.into_iter().flatten()).join("\n\n")
    }
}

/// The first line of a text, less the marks of a heading. In a script, only a comment is one.
fn title_of(text: &str, is_script: bool) -> Option<String> {
    let mut lines = text.lines().map(str::trim).filter(|it| !it.is_empty());
    let mut line = lines.find(|it| !it.starts_with("#!"))?;
    // The front matter of a Markdown file.
    if line == "---" {
        line = lines.skip_while(|it| *it != "---").nth(1)?;
    }
    let heading = line.trim_start_matches('#').strip_prefix(' ');
    let title = heading.or((!is_script).then_some(line))?.trim();
    Some(cut(&printable(title), SUBJECT_CHARS))
}

fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_the_first_line_in_words() {
        for (text, is_script, title) in [
            ("\r\n## Add a chart\r\nMore.", false, Some("Add a chart")),
            ("#12 is broken", false, Some("#12 is broken")),
            (
                "---\nowner: a\n---\n\n# Größe\u{1b}[2J",
                false,
                Some("Größe [2J"),
            ),
            ("#!/bin/sh\n# Add a chart\nmake", true, Some("Add a chart")),
            ("make chart\n# Later", true, None),
            ("", false, None),
        ] {
            assert_eq!(title_of(text, is_script).as_deref(), title, "{text}");
        }
    }
}
