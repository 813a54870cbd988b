//! Starts launches in a scratch environment and records their events.

#![allow(dead_code, unreachable_pub, reason = "each test file uses a part")]

pub mod fixture;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use st_agents::{Agent, Event, Exit, Host, Launch, Running, Tokens};
use st_test_support::{Scratch, Tmux, wait_for, wait_until};

/// Text that a shell, tmux or an input box would be tempted to change.
pub const AWKWARD: &str = "it's \"quoted\" $HOME `id` $(id) #{pane_id} \\n 日本語 العربية 🙂;";

/// A launch of `agent` that has only the scratch environment.
pub fn launch(scratch: &Scratch, agent: Agent, prompt: impl AsRef<[u8]>) -> Launch {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let number = COUNT.fetch_add(1, Ordering::Relaxed);
    let prompt_file = scratch.write(format!("logs/{number}/task.md"), prompt);
    let dir = scratch.path().join(format!("launches/it's #{number};"));
    let mut launch = Launch::new(agent, scratch.project(), prompt_file, dir);
    launch.env_remove = env::vars_os().map(|(name, _)| name).collect();
    launch.env = scratch.env().clone().into_iter().collect();
    launch.helper = vec![env!("CARGO_BIN_EXE_st-agents-helper").into()];
    launch
}

pub fn script(scratch: &Scratch, text: impl AsRef<[u8]>) -> Launch {
    launch(scratch, Agent::builtin("sh").unwrap(), text)
}

/// The server as a program in its current pane sees it.
pub fn inside(tmux: &Tmux) -> st_agents::Tmux {
    let [(_, server), (_, pane)] = tmux.env();
    st_agents::Tmux::from_variables(&server, Some(&pane)).unwrap()
}

/// The process whose id a script wrote to `file` in the project.
pub fn pid_in(scratch: &Scratch, file: &str) -> u32 {
    wait_for(file, || {
        fs::read_to_string(scratch.project().join(file))
            .ok()?
            .trim()
            .parse()
            .ok()
    })
}

pub fn is_running(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// A started launch and the events that it has reported.
pub struct Run {
    pub running: Option<Running>,
    pub dir: PathBuf,
    log: PathBuf,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Run {
    pub fn start(launch: Launch, host: &Host) -> Self {
        Self::titled(launch, host, "worker")
    }

    pub fn titled(launch: Launch, host: &Host, title: &str) -> Self {
        let mut run = Self::empty(&launch.dir);
        run.running = Some(launch.start(host, title, run.recorder()).unwrap());
        run
    }

    pub fn rejoin(dir: &Path) -> Self {
        let mut run = Self::empty(dir);
        run.running = Running::rejoin(dir, run.recorder()).unwrap();
        run
    }

    fn empty(dir: &Path) -> Self {
        Self {
            running: None,
            dir: dir.into(),
            log: dir.join("output.log"),
            events: Arc::default(),
        }
    }

    fn recorder(&self) -> impl Fn(Event) + Send + Sync + 'static {
        let events = Arc::clone(&self.events);
        move |event| events.lock().unwrap().push(event)
    }

    pub fn running(&self) -> &Running {
        self.running.as_ref().unwrap()
    }

    pub fn pane(&self) -> st_agents::Pane {
        self.running().pane().unwrap().clone()
    }

    pub fn stop(&mut self) {
        self.running.take().unwrap().stop();
    }

    pub fn events(&self) -> Vec<Event> {
        self.events.lock().unwrap().clone()
    }

    /// The latest event that says what the agent is doing. Its tokens and its model may be reported after that.
    pub fn phase(&self) -> Option<Event> {
        use Event::{Exited, Idle, NeedsPerson, Working};
        let mut events = self.events().into_iter();
        events.rfind(|it| matches!(it, Working | Idle | NeedsPerson(_) | Exited(_)))
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn exit(&self) -> Exit {
        wait_for("the exit", || match self.events().pop() {
            Some(Event::Exited(exit)) => Some(exit),
            _ => None,
        })
    }

    /// Waits until `turns` turns have ended.
    #[track_caller]
    pub fn idle(&self, turns: usize) {
        wait_until("the end of the turn", || {
            let events = self.events();
            let stuck = matches!(self.phase(), Some(Event::Exited(_) | Event::NeedsPerson(_)));
            assert!(!stuck, "the turn will not end");
            events.iter().filter(|event| **event == Event::Idle).count() >= turns
        });
    }

    #[track_caller]
    pub fn needs_person(&self) -> String {
        wait_for("a dialog", || match self.phase()? {
            Event::NeedsPerson(why) => Some(why),
            Event::Exited(_) | Event::Idle => panic!("no dialog will come"),
            _ => None,
        })
    }

    pub fn said(&self) -> String {
        self.latest(|event| {
            if let Event::Said(text) = event {
                Some(text)
            } else {
                None
            }
        })
    }

    pub fn session(&self) -> String {
        self.latest(|event| {
            if let Event::Session(id) = event {
                Some(id)
            } else {
                None
            }
        })
    }

    pub fn usage(&self) -> Tokens {
        self.latest(|event| {
            if let Event::Usage(tokens) = event {
                Some(tokens)
            } else {
                None
            }
        })
    }

    fn latest<T: Default>(&self, pick: impl Fn(Event) -> Option<T>) -> T {
        self.events()
            .into_iter()
            .rev()
            .find_map(pick)
            .unwrap_or_default()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = st_agents::end_launch(&self.dir);
        if thread::panicking() {
            let log: String = self.log().chars().take(6000).collect();
            eprintln!("events: {:?}\nlog:\n{log}", self.events());
        }
    }
}
