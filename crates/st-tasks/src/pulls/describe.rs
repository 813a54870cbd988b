//! A pull request's title and body: the evidence of `run report`, for a reviewer. Gates' output stays here, since it
//! may hold what the repository's readers are not to see.

use super::pass::Deliverer;
use super::prepare::Ready;
use super::publish::Proposed;
use crate::model::{Judgement, Proof, Result, Task, count, cut, headline, listed};
use crate::store::{self, pulls, runs};
use crate::sys::Digest;
use crate::workspace::Message;

const SUMMARY_CHARS: usize = 4_000;
/// GitHub takes 65,536.
const BODY_CHARS: usize = 60_000;

pub(super) struct Description {
    pub title: String,
    pub body: String,
}

impl Description {
    pub(super) fn of(deliverer: &Deliverer<'_>, proposed: &Proposed<'_>) -> Result<Self> {
        let (store, run) = (&deliverer.services.store, &deliverer.run);
        let title_of = |it: &Ready<'_>| {
            let message = Message::of(deliverer.services, &it.part.worker)?.of_work();
            Ok::<_, crate::model::Error>(headline(&message))
        };
        let mission = store.read(|view| runs::mission_of(view, run))?;
        let mut sections = Vec::new();
        for parent in proposed.stacked_on() {
            let pull = store
                .read(|view| pulls::load(view, run, Some(parent)))?
                .pull;
            let place = if proposed.last().footing.is_stacked {
                "Stacked on"
            } else {
                "Holds the work of"
            };
            sections.extend(
                pull.map(|it| format!("{place} #{} (`{parent}`). Merge that first.", it.number)),
            );
        }
        for ready in &proposed.parts {
            if proposed.owner.is_none() {
                sections.push(format!("## {}", inline(&title_of(ready)?)));
            }
            sections.push(evidence(deliverer, ready)?);
        }
        if mission.is_some() {
            let steps = store.read(|view| {
                store::tasks(
                    view,
                    store::Scope::Plan,
                    Some(run),
                    &[crate::model::TaskState::Done],
                )
            })?;
            for step in steps
                .iter()
                .filter(|it| it.spec.is_agentless() && !it.spec.gates.is_empty())
            {
                let gates = gate_table(deliverer, step)?;
                sections.push(format!(
                    "The mission's step `{}` judged the work together:\n\n{gates}",
                    step.id.name()
                ));
            }
        }
        let title = match (&proposed.parts[..], mission) {
            (_, Some(mission)) if proposed.owner.is_none() => {
                format!("Carry out the mission {}", mission.id)
            }
            ([only], _) => title_of(only)?,
            (parts, _) => format!(
                "{run}: {}",
                listed(&Vec::from_iter(parts.iter().map(|it| it.part.name())))
            ),
        };
        Ok(Self {
            title: cut(&title, 200),
            body: cut(&sections.join("\n\n"), BODY_CHARS),
        })
    }

    pub(super) fn digests(&self) -> (String, String) {
        let digest = |text| Digest::default().text(text).finish();
        (digest(&self.title), digest(&self.body))
    }
}

fn evidence(deliverer: &Deliverer<'_>, ready: &Ready<'_>) -> Result<String> {
    let task = &ready.part.worker;
    let attempt = &task.attempt;
    let summary = attempt.summary().map(str::trim).filter(|it| !it.is_empty());
    let summary = summary.map(|it| {
        Vec::from_iter(
            inert(&cut(it, SUMMARY_CHARS))
                .lines()
                .map(|it| format!("> {it}")),
        )
        .join("\n")
    });
    let warnings = [
        (task.remarks.accepted.as_ref())
            .map(|why| format!("It was accepted without its gates: {}", inline(why))),
        (attempt.is_flaky).then(|| "A gate passed only when it was run again.".to_owned()),
        (!attempt.removed_tests.is_empty()).then(|| {
            format!(
                "It removes tests: {}.",
                inline(&listed(&attempt.removed_tests))
            )
        }),
    ];
    let warnings = warnings
        .into_iter()
        .flatten()
        .map(|it| format!("**Note:** {it}"));
    let worth = task.proof().and_then(|proof| {
        let meaning = match proof {
            Proof::Fixed => "a gate that failed before passes with the original checks",
            Proof::KeptGreen => "the gates passed before, and still do with the original checks",
            Proof::OwnChecks => "it passes with checks that the worker wrote or changed",
            Proof::Ungated => "the task has no gates, so nothing has checked it",
            Proof::NoChange | Proof::Accepted | Proof::Unchecked => return None,
        };
        Some(format!("Proof: **{proof}**, {meaning}."))
    });
    let gates = (!task.spec.gates.is_empty())
        .then(|| gate_table(deliverer, task))
        .transpose()?;
    let origin = format!(
        "Task `{}`, by {} in {}, at {}.",
        ready.part.id(),
        inline(task.worker()?.agent()?.agent.name()),
        count(task.progress.attempt as usize, "attempt"),
        ready.footing.head
    );
    let parts = (summary.into_iter().chain(warnings))
        .chain(gates)
        .chain(worth)
        .chain([origin]);
    Ok(Vec::from_iter(parts).join("\n\n"))
}

fn gate_table(deliverer: &Deliverer<'_>, task: &Task) -> Result<String> {
    let services = deliverer.services;
    let judgements = services
        .store
        .read(|view| store::judgements(view, task.key))?;
    let mut table = "| Gate | Verdict | Why |\n|---|---|---|".to_owned();
    for gate in services.gates_of(&task.spec)? {
        let is_its = |it: &&Judgement| {
            it.is_current(task) && !it.merged && it.definition == gate.definition()
        };
        let outcome = judgements.iter().rfind(is_its).map(|it| &it.outcome);
        let (verdict, why) = match outcome {
            // Its reason changes with each job that ends.
            Some(it) if it.verdict == st_gates::Verdict::Pending => {
                (it.verdict.to_string(), String::new())
            }
            Some(it) => (it.verdict.to_string(), inline(&it.reason)),
            None => ("not run".to_owned(), String::new()),
        };
        table += &format!("\n| {} | {verdict} | {why} |", inline(gate.name()));
    }
    Ok(table)
}

/// A worker's words must not call people, close issues, load images or hide the rest in HTML. A space of no width
/// stops each of those, and reads the same inside code.
fn inert(text: &str) -> String {
    let mut inert = String::new();
    let mut chars = text
        .chars()
        .filter(|c| !c.is_control() || *c == '\n')
        .peekable();
    while let Some(c) = chars.next() {
        inert.push(c);
        let next = chars.peek().copied().unwrap_or(' ');
        let acts = match c {
            '@' | '<' => !next.is_whitespace(),
            '#' => next.is_ascii_digit(),
            '!' => next == '[' || next.is_ascii_digit(),
            _ => false,
        };
        inert.extend(acts.then_some('\u{200b}'));
    }
    inert
}

/// As [`inert`], for one line or a cell, in which nothing is Markdown.
fn inline(text: &str) -> String {
    let escape = |c: char| {
        ("\\`*_[]|~$".contains(c).then_some('\\'))
            .into_iter()
            .chain([c])
    };
    inert(&headline(text)).chars().flat_map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workers_words_do_nothing_on_the_forge() {
        let said = inert("Fixes #12, @all <!-- ![x](y)\u{1b}\n# 1 < 2");
        assert_eq!(
            said.replace('\u{200b}', "·"),
            "Fixes #·12, @·all <·!-- !·[x](y)\n# 1 < 2"
        );
        assert_eq!(inline("make | tee *.log\nmore"), r"make \| tee \*.log");
    }
}
