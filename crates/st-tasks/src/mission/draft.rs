//! `st plan`: having an agent that can only read draft a mission, until that is valid. Nothing of it is run.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::open::{MissionSummary, summary_of};
use super::parse::parse_missions;
use super::plan::{Mission, Planned};
use crate::agent::Planner;
use crate::config::Config;
use crate::model::{Error, IoContext, Name, Part, Result, Text, count};
use crate::services::Services;

const MOST_DRAFTS: usize = 5;

/// Who drafts a mission, and where it is saved.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DraftOptions {
    /// The default is the config's.
    pub agent: Option<String>,
    /// Passed to the agent.
    pub model: Option<String>,
    /// A file that does not exist. The default is named after the mission, in the caller's folder.
    pub output: Option<PathBuf>,
}

/// A mission that an agent has drafted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Draft {
    /// Where it was saved.
    pub file: PathBuf,
    /// What it declares.
    #[serde(flatten)]
    pub mission: MissionSummary,
    /// How many tries it took to be valid.
    pub drafts: usize,
    /// The file with all that the agent printed.
    pub log: PathBuf,
    /// Warnings for the user, such as that the write guard did not cover the agent's commands.
    pub warnings: Vec<String>,
}

/// `dir` is the caller's folder, and `top` that of its project.
pub(crate) fn draft_mission(
    services: &Services,
    config: &Config,
    (dir, top): (&Path, &Path),
    goal: &Text,
    options: &DraftOptions,
) -> Result<Draft> {
    let output = options.output.as_ref().map(|it| dir.join(it));
    if let Some(taken) = output.as_ref().filter(|it| it.symlink_metadata().is_ok()) {
        return Err(Error::unusable(
            &taken.to_string_lossy(),
            "it exists, and is not overwritten",
        ));
    }
    let folder =
        crate::sys::existing_folder(output.as_deref().and_then(Path::parent).unwrap_or(dir))?;
    let setup = config.agent(options.agent.as_deref())?;
    if setup.agent.runs_script() {
        return Err(Error::unusable(
            "sh to draft a mission",
            "name a coding agent with --agent",
        ));
    }
    let mut planner = Planner::new(services, &setup, options.model.clone(), dir, top)?;
    let gates = config
        .gates
        .iter()
        .map(|it| format!("- Every step has to pass `{it}` too, which you need not repeat.\n"));
    let request = format!(
        "{}{}\n# The goal\n\n{}\n",
        include_str!("draft.md"),
        String::from_iter(gates),
        goal.as_str()
    );
    let (mut follow_up, mut faults) = (None, String::new());
    for drafts in 1..=MOST_DRAFTS {
        let answer = planner.ask(&request, follow_up.as_deref())?;
        let kdl = last_block(&answer).unwrap_or_default();
        match check(services, config, &folder, &kdl) {
            Ok(missions) => {
                let mission = summary_of(missions);
                return Ok(Draft {
                    file: save(output, dir, &mission.mission, &kdl)?,
                    mission,
                    drafts,
                    log: planner.log(),
                    warnings: planner.warnings(),
                });
            }
            Err(found) => faults = found,
        }
        services.show_progress(&format!("draft {drafts} is not valid"));
        follow_up = Some(format!(
            "# Your last draft\n\n{kdl}\n# What is wrong with it\n\n{faults}\n\nAnswer with the whole mission again."
        ));
    }
    Err(Error::NoAnswer {
        agent: setup.agent.name().to_owned(),
        why: format!(
            "none of {} is valid, so nothing was saved; they are in {}\n{faults}",
            count(MOST_DRAFTS, "draft"),
            planner.log().display()
        ),
    })
}

/// The text of the last block of KDL. An agent's last message is cut at 8 KiB, so `answer` is all that it printed.
fn last_block(answer: &str) -> Option<String> {
    let (mut found, mut open) = (None, None::<(&str, String)>);
    for line in answer.lines() {
        let text = line.trim();
        let fence = &text[..text.len() - text.trim_start_matches('`').len()];
        match &mut open {
            None if fence.len() >= 3 && text.ends_with("kdl") => {
                open = Some((fence, String::new()))
            }
            None => {}
            Some((opening, _)) if text == fence && fence.len() >= opening.len() => {
                found = open.take().map(|it| it.1)
            }
            Some((_, block)) => *block += &format!("{line}\n"),
        }
    }
    found
}

/// The mission, or its faults in words for the agent.
fn check(
    services: &Services,
    config: &Config,
    folder: &Path,
    kdl: &str,
) -> Result<Vec<Mission>, String> {
    if kdl.trim().is_empty() {
        return Err("The answer has no block that opens with ```kdl.".to_owned());
    }
    let missions = parse_missions(&services.registry, &folder.join("mission.kdl"), kdl, None)
        .map_err(|it| it.to_string())?;
    let [mission] = &missions[..] else {
        return Err("Write one mission.".to_owned());
    };
    let rounds = mission
        .steps
        .iter()
        .filter_map(|it| it.rounds.as_ref()?.parts.get(&Part::Round));
    let has_agent =
        |it: &&Planned| !it.step.agentless && it.rounds.is_none() && it.step.commands.is_empty();
    let mut faults = Vec::new();
    for step in mission
        .steps
        .iter()
        .chain(rounds.flatten())
        .filter(has_agent)
    {
        faults.extend(
            step.owns
                .is_empty()
                .then(|| format!("The step {} has no `owns`.", step.name)),
        );
        faults.extend(
            (step.gates.is_empty() && config.gates.is_empty())
                .then(|| format!("The step {} has no `gate`.", step.name)),
        );
    }
    if faults.is_empty() {
        Ok(missions)
    } else {
        Err(faults.join("\n"))
    }
}

/// Never overwrites. A draft that has cost tokens is saved under another name rather than not at all.
fn save(output: Option<PathBuf>, dir: &Path, id: &str, kdl: &str) -> Result<PathBuf> {
    let stem = Name::resembling(id.rsplit('/').next().unwrap_or(id));
    let first = output.unwrap_or_else(|| dir.join(format!("{stem}.kdl")));
    let (mut path, mut number) = (first.clone(), 1);
    loop {
        match std::fs::File::create_new(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => number += 1,
            made => {
                return made
                    .and_then(|mut it| it.write_all(kdl.as_bytes()))
                    .at("write", &path)
                    .map(|()| path);
            }
        }
        let stem = first.file_stem().unwrap_or_default().to_string_lossy();
        path = first.with_file_name(format!("{stem}-{number}.kdl"));
    }
}
