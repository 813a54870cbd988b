//! The command tree. Each subcommand is a file named as it is typed.

mod attention;
mod completions;
mod doctor;
mod fact;
mod gate;
mod init;
mod man;
mod mcp;
mod message;
mod mission;
mod plan;
mod run;
mod setup;
mod skills;
mod status;
mod task;
mod web;
mod worker;

use clap::Parser;
use st_tasks::{Environment, Name};

use self::prelude::*;
use crate::exit::Failure;

/// What every subcommand needs.
mod prelude {
    pub(crate) use st_tasks::Project;

    pub(crate) use crate::exit::Exit;
    pub(crate) use crate::ui::Ui;

    pub(crate) type Outcome = Result<Exit, crate::exit::Failure>;
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Init(init::Args),
    Task(Box<task::Args>),
    Worker(worker::Args),
    Run(run::Args),
    Status(status::Args),
    Mission(mission::Args),
    Plan(plan::Args),
    Gate(gate::Args),
    Fact(fact::Args),
    Message(message::Args),
    Attention(attention::Args),
    Web(web::Args),
    Mcp(mcp::Args),
    Skills(skills::Args),
    Setup(setup::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Man(man::Args),
}

/// Run many coding agents on one project: in order, each in its own worktree, and done only when
/// the gates say so.
#[derive(Debug, Parser)]
#[command(name = "st", version, max_term_width = 100, after_help = EXAMPLE)]
pub(crate) struct Cli {
    /// Print data as JSON on stdout, and nothing else there
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Act on this run instead of the current one [env: ST_RUN]
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        help_heading = "Global options"
    )]
    run: Option<Name>,
    #[command(subcommand)]
    command: Command,
}

const EXAMPLE: &str = "\
Example:
  st init
  st task import plan.md
  st task run --merge";

impl Cli {
    pub(crate) fn run(self) -> Outcome {
        let ui = &Ui { json: self.json };
        let environment = || {
            let mut environment = Environment::from_process()?;
            environment.run = self.run.clone().or(environment.run);
            Ok::<_, Failure>(environment)
        };
        let project = || {
            let mut project = Project::open(environment()?)?;
            project.on_progress(|line| crate::ui::say(line));
            Ok::<_, Failure>(project)
        };
        match self.command {
            Command::Task(args) => task::run(*args, &project()?, ui),
            Command::Init(args) => init::run(args, &project()?, ui),
            Command::Plan(args) => plan::run(args, &project()?, ui),
            Command::Worker(args) => worker::run(args, &project()?, ui),
            Command::Run(args) => run::run(args, &project()?, ui),
            Command::Status(args) => status::run(args, &project()?, ui),
            Command::Mission(args) => mission::run(args, &mut project()?, ui),
            Command::Gate(args) => gate::run(args, &project()?, ui),
            Command::Fact(args) => fact::run(args, &project()?, ui),
            Command::Message(args) => message::run(args, &project()?, ui),
            Command::Attention(args) => attention::run(args, &project()?, ui),
            Command::Web(args) => web::run(args, environment()?, ui),
            Command::Mcp(args) => mcp::run(args, environment()?),
            Command::Skills(args) => skills::run(args, ui),
            Command::Setup(args) => setup::run(args, &project()?, ui),
            Command::Doctor(args) => doctor::run(args, &project()?, ui),
            Command::Completions(args) => completions::run(args, ui),
            Command::Man(args) => man::run(args, ui),
        }
    }
}

/// Makes Ctrl-C interrupt the command's wait cleanly, instead of killing the process.
fn catch_interrupt(project: &Project) -> Result<(), Failure> {
    let interrupter = project.interrupter();
    Ok(ctrlc::set_handler(move || interrupter.interrupt())?)
}
