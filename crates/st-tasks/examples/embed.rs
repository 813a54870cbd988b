//! A program that embeds the engine and adds a kind of gate: `cargo run -p st-tasks --example embed -- FILE`
//! runs and merges a mission in which a gate may be `gate "short" type="lines" { file "NOTES.md"; most 40 }`.

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use st_gates::kdl::{Node, Registry};
use st_gates::{Context, Gate, Outcome, Stage, async_trait};
use st_tasks::{Environment, Error, MissionOptions, Project, RunEvent, RunOptions};

/// Passes if a file has no more than so many lines.
#[derive(Debug)]
struct Lines {
    name: String,
    file: String,
    most: u64,
}

impl Lines {
    fn read(name: &str, gate: Node<'_>) -> Option<Self> {
        let file = gate.required_child("file", "\"NOTES.md\"")?;
        let most = gate.required_child("most", "40")?;
        Some(Self {
            name: name.to_owned(),
            file: file.argument("a path")?.text()?.to_owned(),
            most: most.argument("a number")?.number()?,
        })
    }
}

#[async_trait]
impl Gate for Lines {
    fn name(&self) -> &str {
        &self.name
    }

    /// Gates of this stage also run on the result of the merge.
    fn stage(&self) -> Stage {
        Stage::Command
    }

    fn definition(&self) -> String {
        format!("lines {} {}", self.most, self.file)
    }

    async fn check(&self, context: &Context) -> Outcome {
        let text = fs::read_to_string(context.workspace().join(&self.file));
        match text.map(|text| text.lines().count() as u64) {
            Ok(lines) if lines <= self.most => Outcome::pass("it is short enough"),
            Ok(lines) => Outcome::fail(format!("{} has {lines} lines", self.file)),
            Err(error) => Outcome::fail(format!("cannot read {}: {error}", self.file)),
        }
    }
}

fn environment() -> Result<Environment, Error> {
    let mut gates = Registry::new();
    gates.add_kind("lines", Lines::read);
    Ok(Environment::from_process()?.with_gates(gates))
}

fn run_mission(file: &Path) -> Result<u8, Error> {
    let mut project = Project::open(environment()?)?;
    project.open_mission(file, &MissionOptions::default())?;
    let mut options = RunOptions::default();
    options.merge = true;
    let outcome = project.run_plan(&options, |event| {
        if let RunEvent::News(news) = event {
            println!("{}: {}", news.id.name(), news.text);
        }
    })?;
    Ok(u8::from(!outcome.done))
}

fn main() -> ExitCode {
    let args = Vec::from_iter(env::args_os().skip(1));
    // Supervisors, hooks and the write guard are this same program, started with a hidden command.
    let code = match (st_tasks::run_internal(&args, environment), &args[..]) {
        (Some(exit), _) => exit.map(|exit| {
            eprint!("{}", exit.message.unwrap_or_default());
            exit.code
        }),
        (None, [file]) => run_mission(file.as_ref()),
        (None, _) => {
            eprintln!("usage: embed MISSION.kdl");
            Ok(2)
        }
    };
    ExitCode::from(code.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        1
    }))
}
