//! One task in full.

use st_tasks::{AttemptReport, GateReport, TaskReport};

use super::refusals::refusals;
use super::{cell, indented, joined, proof, task_state, tokens};
use crate::ui::{BOLD, DIM, paint, plain};

pub(crate) fn task(report: &TaskReport) -> String {
    let mut text = heading(report);
    if !report.task.deps.is_empty() {
        text += &format!("depends on {}\n", joined(&report.task.deps));
    }
    if !report.workers.is_empty() {
        let picked = report
            .picked
            .as_ref()
            .map(|id| format!("; {} was picked", id.name()));
        let names = joined(report.workers.iter().map(|id| id.name()));
        text += &format!("a fan of {names}{}\n", picked.unwrap_or_default());
    }
    if let Some(pull) = &report.pull_request {
        text += &format!("pull request {}\n", super::pull_request(pull));
    }
    if !report.owns.is_empty() {
        text += &format!("owns {}\n", plain(joined(&report.owns)));
    }
    if report.priority != 0 {
        text += &format!("priority {}\n", report.priority);
    }
    if report.optional {
        text += "optional: its failure holds nothing back\n";
    }
    if report.tokens.total() > 0 {
        text += &format!("used {}\n", tokens(report.tokens));
    }
    text += &section("Task", &indented(&report.text, 2));
    let brief = |gate: &GateReport| format!("  {} {}\n", verdict(gate), cell(&gate.name));
    text += &section("Gates", &report.gates.iter().map(brief).collect::<String>());
    let round = |it: &st_tasks::ReportedRound| {
        let workers = (!it.workers.is_empty()).then(|| format!(" ({})", joined(&it.workers)));
        indented(&(super::round(it) + &workers.unwrap_or_default()), 2)
    };
    text += &section(
        "Rounds",
        &String::from_iter(report.rounds.iter().map(round)),
    );
    for it in &report.attempts {
        text += &section(&format!("Attempt {}", it.number), &attempt(it));
    }
    let message = |it: &st_tasks::SentMessage| format!("  {}: {}\n", it.state, cell(&it.text));
    text += &section(
        "Messages",
        &String::from_iter(report.messages.iter().map(message)),
    );
    text += &section("Refused writes", &refusals(&report.refusals, false, 50));
    text += &section(
        "Left over, outside what it owns",
        &indented(&report.leftovers.join("\n"), 2),
    );
    text + &section("History", &indented(&report.history.join("\n"), 2))
}

/// The latest verification.
pub(crate) fn verdicts(report: &TaskReport) -> String {
    heading(report) + &gates(&report.gates)
}

pub(crate) fn gates(gates: &[GateReport]) -> String {
    gates.iter().map(gate).collect()
}

fn heading(report: &TaskReport) -> String {
    let mut text = format!(
        "{} is {}\n",
        paint(BOLD, &report.task.name),
        task_state(report.task.state)
    );
    if report.task.proof.is_some() {
        text += &format!("proof: {}\n", proof(report.task.proof, report.flaky));
    }
    if let Some(reason) = &report.accepted {
        text += &format!("accepted without its gates: {}\n", plain(reason));
    }
    for what in &report.waiting_for {
        text += &format!("waiting for {}\n", plain(what));
    }
    text
}

fn section(title: &str, body: &str) -> String {
    match body {
        "" => String::new(),
        _ => format!("\n{}\n{body}", paint(BOLD, title)),
    }
}

fn attempt(attempt: &AttemptReport) -> String {
    let facts = [
        ("started", &attempt.started),
        ("ended", &attempt.ended),
        ("summary", &attempt.summary),
        ("failed", &attempt.failure),
    ];
    let fact = |(label, value): (&str, &Option<String>)| {
        Some(indented(&format!("{label}: {}", value.as_ref()?), 2))
    };
    facts
        .into_iter()
        .filter_map(fact)
        .chain(attempt.gates.iter().map(gate))
        .collect()
}

fn gate(gate: &GateReport) -> String {
    let place = if gate.merged {
        " (on the merged result)"
    } else {
        ""
    };
    let mut text = format!("  {} {}{place}\n", verdict(gate), cell(&gate.name));
    let tree = gate.tree.as_ref().map(|tree| format!("tree: {tree}"));
    let evidence = gate.evidence.as_ref().map(ToString::to_string);
    for part in [gate.reason.clone(), tree, evidence].into_iter().flatten() {
        text += &indented(&part, 6);
    }
    text
}

fn verdict(gate: &GateReport) -> String {
    (gate.verdict).map_or_else(|| paint(DIM, "not run"), super::verdict)
}
