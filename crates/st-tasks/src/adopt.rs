//! Making a worker of an agent that already runs in tmux. `st` checks its edits and takes its
//! report, and never ends it.

use std::os::unix::fs::symlink;

use st_agents::{Adopted, Agent, Host};

use crate::create::{self, WorkOptions};
use crate::error::{Doing, Error, Result};
use crate::home::make_private;
use crate::machine::Event;
use crate::name::{Id, Name};
use crate::owns::Bounds;
use crate::project::Project;
use crate::report::WorkerSummary;
use crate::site::Site;
use crate::start;
use crate::store::{self, Scope};
use crate::task::{AgentSetup, Task};
use crate::text::Text;

impl Project {
    /// Adopts the tmux pane `pane`, such as `%15`, as a worker outside the plan.
    pub fn adopt(&self, pane: &str, name: Option<Name>) -> Result<WorkerSummary> {
        self.coordinator_only()?;
        let what = format!("the pane {pane}");
        let adopted = Adopted::find(pane)?;
        if let Ok(known) = self.resolve_worker(pane) {
            return Err(Error::unreadable(
                &what,
                format!("it is the worker {} already", known.id),
            ));
        } else if Adopted::key_of_caller().as_ref() == Some(&adopted.key) {
            return Err(Error::unreadable(&what, "this command runs in it"));
        }
        let options = WorkOptions {
            cwd: Some(adopted.dir.clone()),
            ..WorkOptions::default()
        };
        let spec = self.new_spec(&self.config()?, &options)?;
        let text = Text::new(format!("Whatever it was asked in {what}."), "the task")?;
        let unknown = || Agent::custom("unknown", vec!["unknown".into()]);
        let agent = adopted.agent.clone().map_or_else(unknown, Ok)?;
        let link = self.home.pane(&adopted.key);
        let task = self.store.write(|change| {
            let run = self.current_or_first_run(change)?.name;
            let id = match name {
                Some(name) => Id::new(run, name),
                None => start::next_worker_id(change, &run)?,
            };
            let mut task = create::add(change, id, Scope::All, &[], spec, &text)?;
            let (agent, site) = (AgentSetup::plain(agent), Site::at(task.spec.dir.clone()));
            let mut worker = start::hire(change, &mut task, Some(agent), site, &Host::Headless)?;
            worker.life.starting = false;
            worker.life.pane = Some(adopted.pane.clone());
            worker.adopted = Some(adopted);
            task.worker = Some(worker);
            for event in [Event::Start { attempts: 1 }, Event::Launched] {
                store::apply(change, &mut task, event, "adopt")?;
            }
            store::save(change, &task)?;
            Bounds::publish(change, &self.home, &task)?;
            make_private(link.parent().unwrap_or(&link))?;
            let _ = std::fs::remove_file(&link);
            symlink(self.home.logs(&task.id).bounds(), &link).at("make", &link)?;
            Ok(task)
        })?;
        self.write_worker_files(&task)?;
        self.wake(task.key)?;
        self.with_warnings(&task)
    }

    /// Lets an adopted pane go: its agent runs on, as no worker.
    pub(crate) fn release(&self, task: &Task) -> Result<()> {
        let Some(adopted) = task.worker.as_ref().and_then(|it| it.adopted.as_ref()) else {
            return Ok(());
        };
        let link = self.home.pane(&adopted.key);
        if std::fs::read_link(&link).is_ok_and(|it| it == self.home.logs(&task.id).bounds()) {
            std::fs::remove_file(&link).at("remove", &link)?;
        }
        self.store.update(task.key, |task, _| {
            task.worker_mut()?.life.pane = None;
            Ok(())
        })
    }
}
