//! An agent that reads the user's project and can change nothing, in a conversation of several turns.

use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use st_agents::{Event, Exit, Launch};
use st_worktree::Checkout;

use super::reader::{make_read_only, reader_warnings, run_headless};
use crate::model::{AgentSetup, Error, Id, IoContext, Name, Result};
use crate::ownership::Bounds;
use crate::services::Services;
use crate::sys::make_private;

pub(crate) struct Planner<'a> {
    services: &'a Services,
    setup: &'a AgentSetup,
    model: Option<String>,
    dir: &'a Path,
    /// For its prompts and its output.
    own: PathBuf,
    session: Option<String>,
    turns: u32,
}

impl<'a> Planner<'a> {
    /// It works in `dir`, which lies in the project at `top`.
    pub(crate) fn new(
        services: &'a Services,
        setup: &'a AgentSetup,
        model: Option<String>,
        dir: &'a Path,
        top: &Path,
    ) -> Result<Self> {
        let all = services.home.planners();
        make_private(&all)?;
        let own = tempfile::Builder::new().prefix("").tempdir_in(&all);
        let own = own.at("make a folder in", &all)?.keep();
        let id = Id::new(Name::resembling("plan"), Name::resembling("planner"));
        let checkout = Checkout::discover(dir)?;
        Bounds::publish_for_reader(
            &services.home,
            &id,
            top,
            checkout.as_ref(),
            &own.join("bounds.json"),
        )?;
        Ok(Self {
            services,
            setup,
            model,
            dir,
            own,
            session: None,
            turns: 0,
        })
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.own.join("output.log")
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        reader_warnings(self.setup)
    }

    /// All that it prints in one turn. An agent that remembers the `request` is sent only the `follow_up`.
    pub(crate) fn ask(&mut self, request: &str, follow_up: Option<&str>) -> Result<String> {
        self.turns += 1;
        let (prompt, log) = (
            self.own.join(format!("prompt-{}.md", self.turns)),
            self.log(),
        );
        let parts = self
            .session
            .is_none()
            .then_some(request)
            .into_iter()
            .chain(follow_up);
        fs::write(&prompt, Vec::from_iter(parts).join("\n")).at("write", &prompt)?;
        let dir = self.own.join(format!("launch-{}", self.turns));
        let mut launch = Launch::new(self.setup.agent.clone(), self.dir, prompt, dir);
        (launch.log, launch.model, launch.resume) =
            (log.clone(), self.model.clone(), self.session.clone());
        launch.stall = self
            .setup
            .agent
            .has_sessions()
            .then_some(super::launch::DEFAULT_STALL);
        launch.readable = vec![self.own.clone()];
        make_read_only(
            self.services,
            &mut launch,
            self.setup,
            &self.own.join("bounds.json"),
        );

        let before = log.metadata().map_or(0, |it| it.len());
        let exit = run_headless(self.services, launch, "plan", |event| {
            if let Event::Session(session) = event {
                self.session = Some(session);
            }
        })?;
        let why = match exit {
            Exit::Success => {
                let (mut file, mut output) = (fs::File::open(&log).at("read", &log)?, Vec::new());
                file.seek(SeekFrom::Start(before))
                    .and_then(|_| file.read_to_end(&mut output))
                    .at("read", &log)?;
                return Ok(String::from_utf8_lossy(&output).into_owned());
            }
            Exit::Failed(why) => why,
            Exit::Vanished => "it vanished".to_owned(),
        };
        Err(Error::NoAnswer {
            agent: self.setup.agent.name().to_owned(),
            why,
        })
    }
}
