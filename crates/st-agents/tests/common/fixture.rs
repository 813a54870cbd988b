//! A real agent CLI with a scripted model, a repository and a tmux server.

use std::fs;
use std::path::PathBuf;

use st_agents::{Agent, Exit, Host, Launch};
use st_test_support::{Agents, Model, Request, Scratch, Tmux};

use super::{Run, inside};

/// An agent, a repository that it trusts, and a linked worktree that it has never seen.
pub struct Fixture {
    agent: &'static str,
    pub model: Model,
    pub tmux: Tmux,
    pub scratch: Scratch,
}

impl Fixture {
    pub fn new(agent: &'static str) -> Self {
        let fixture = Self::untrusted(agent);
        Agents::trust(&fixture.scratch, &fixture.scratch.project());
        fixture
    }

    pub fn untrusted(agent: &'static str) -> Self {
        let (model, mut scratch) = (Model::start(), Scratch::new());
        Agents::install(&mut scratch, &model);
        scratch.git(&["init", "-q"]);
        scratch.git(&["commit", "-q", "--allow-empty", "-m", "first"]);
        scratch.git(&["worktree", "add", "-q", "../tree"]);
        fs::create_dir(scratch.path().join("state")).unwrap();
        Self {
            agent,
            model,
            tmux: Tmux::start(&scratch),
            scratch,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn launch(&self, prompt: &str) -> Launch {
        let mut launch = super::launch(&self.scratch, Agent::builtin(self.agent).unwrap(), prompt);
        launch.cwd = self.path("tree");
        let writable = ["project/.git", "project/.git/worktrees/tree", "state"];
        launch.writable = writable.map(|name| self.path(name)).into();
        launch.readable = vec![self.path("logs")];
        launch
    }

    pub fn window(&self) -> Host {
        Host::Window(inside(&self.tmux))
    }

    /// Acts as the person at the window.
    pub fn press(&self, run: &Run, keys: &str) {
        self.tmux.run(&["send-keys", "-t", run.pane().id(), keys]);
    }

    /// Runs one turn to its end.
    pub fn turn(&self, launch: Launch, host: &Host) -> Run {
        let run = Run::start(launch, host);
        match host {
            Host::Headless => assert_eq!(run.exit(), Exit::Success),
            _ => run.idle(1),
        }
        run
    }

    pub fn last_request(&self) -> Request {
        self.model.requests().pop().unwrap()
    }

    /// Checks that the model got `text`, or the name of a file that holds it. Says which.
    #[track_caller]
    pub fn arrived_inline(&self, run: &Run, text: &str) -> bool {
        let got = self.last_request().user_text();
        if got.contains(text) {
            return true;
        }
        let files = fs::read_dir(&run.dir)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let mut named = files.filter(|file| got.contains(file.to_str().unwrap()));
        let intact = named.any(|file| fs::read_to_string(file).unwrap() == text);
        fs::write(self.path("got.txt"), &got).unwrap();
        assert!(intact, "the text was changed on its way; see got.txt");
        false
    }
}
