//! Completion in a shell. The shell's script calls back into `st`, so names come from the run as it is.

use std::io;

use clap::{Arg, Command, CommandFactory};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};
use st_tasks::{Environment, Error, Project};

use crate::commands::Cli;

/// The script sets this when it calls.
const VARIABLE: &str = "ST_COMPLETE";

/// Lists the candidates, each with a short description.
type Names = fn(&Project) -> Result<Vec<(String, String)>, Error>;

/// If a shell is asking, this answers and ends the process.
pub(crate) fn answer_the_shell() {
    let with_names = || add_candidates(Cli::command(), "");
    CompleteEnv::with_factory(with_names)
        .var(VARIABLE)
        .complete();
}

pub(crate) fn script(shell: &str) -> io::Result<String> {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let shell = shells.completer(shell).ok_or(io::ErrorKind::InvalidInput)?;
    shell.write_registration(VARIABLE, "st", "st", "st", &mut script)?;
    Ok(String::from_utf8_lossy(&script).into_owned())
}

/// `path` is how the command is typed after `st`.
fn add_candidates(command: Command, path: &str) -> Command {
    let with_names = |arg: Arg| match names_for(path, arg.get_id().as_str()) {
        Some(names) => arg.add(ArgValueCandidates::new(move || candidates(names))),
        None => arg,
    };
    command.mut_args(with_names).mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        add_candidates(inner, path.trim_start())
    })
}

fn names_for(path: &str, arg: &str) -> Option<Names> {
    Some(match (path.split_once(' ').unwrap_or((path, "")), arg) {
        (("", _), "run") | (("run", "use" | "rm"), "name") => runs,
        (("task", "create"), "name") => return None,
        (("task", _), "name" | "names" | "deps" | "from") => tasks,
        (("worker", "restore"), "id") => trash,
        (("worker", _), "id" | "ids") => workers,
        (("attention", _), "id") => gates,
        _ => return None,
    })
}

/// Completion cannot show an error, so on any error there are no candidates.
fn candidates(names: Names) -> Vec<CompletionCandidate> {
    let project = Environment::from_process().and_then(|mut environment| {
        let words = Vec::from_iter(std::env::args_os());
        let named = words.windows(2).rfind(|pair| pair[0] == "--run");
        let named = named.and_then(|pair| pair[1].to_str()?.parse().ok());
        // It may be the very word that is being completed.
        let is_last = words.iter().nth_back(1).is_some_and(|word| word == "--run");
        environment.run = named.filter(|_| !is_last).or(environment.run);
        Project::open_idle(environment)
    });
    let candidate =
        |(name, about): (String, String)| CompletionCandidate::new(name).help(Some(about.into()));
    let names = project.and_then(|project| names(&project));
    names.into_iter().flatten().map(candidate).collect()
}

fn tasks(project: &Project) -> Result<Vec<(String, String)>, Error> {
    let tasks = project.tasks(None)?.into_iter();
    Ok(tasks
        .map(|it| (it.name.to_string(), it.state.to_string()))
        .collect())
}

fn workers(project: &Project) -> Result<Vec<(String, String)>, Error> {
    let mut names = Vec::new();
    for worker in project.workers()? {
        let fan = worker
            .fan
            .map(|fan| (fan.name().to_string(), "fan".to_owned()));
        names.extend(fan.filter(|fan| !names.contains(fan)));
        names.push((worker.name.to_string(), worker.state.to_string()));
    }
    Ok(names)
}

fn runs(project: &Project) -> Result<Vec<(String, String)>, Error> {
    let runs = project.runs()?.into_iter();
    Ok(runs
        .map(|it| (it.name.to_string(), crate::view::counts(&it.tasks)))
        .collect())
}

fn trash(project: &Project) -> Result<Vec<(String, String)>, Error> {
    let items = project.trash()?.into_iter();
    Ok(items
        .map(|it| (it.tree.id.to_string(), it.removed))
        .collect())
}

fn gates(project: &Project) -> Result<Vec<(String, String)>, Error> {
    let items = project.attention(None)?.into_iter();
    Ok(items
        .filter_map(|it| Some((it.id, crate::view::cell(&it.gate?))))
        .collect())
}
