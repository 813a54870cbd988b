//! Making a worker of an agent that already runs in tmux. `st` checks its edits and takes its
//! report, and never ends it.

use st_agents::{Adopted, Agent, Host};

use super::caller::Caller;
use super::spec::{WorkOptions, new_spec};
use crate::model::{AgentSetup, Error, Event, Id, Name, Result, Text};
use crate::ownership::Bounds;
use crate::services::Services;
use crate::store::{self, Scope};
use crate::sys::Intent;
use crate::views::{self, WorkerSummary};
use crate::workspace::FolderPlan;
use crate::{agent, control};

pub(crate) fn adopt(
    services: &Services,
    caller: &Caller,
    pane: &str,
    name: Option<Name>,
) -> Result<WorkerSummary> {
    let what = format!("the pane {pane}");
    let adopted = Adopted::find(pane)?;
    if let Ok(known) = caller.resolve_worker(services, pane) {
        return Err(Error::unusable(
            &what,
            format!("it is the worker {} already", known.id),
        ));
    } else if Adopted::key_of_caller().as_ref() == Some(&adopted.key) {
        return Err(Error::unusable(&what, "this command runs in it"));
    }
    let options = WorkOptions {
        cwd: Some(adopted.dir.clone()),
        ..WorkOptions::default()
    };
    let spec = new_spec(services, caller, &caller.config(services)?, &options)?;
    let text = Text::new(format!("Whatever it was asked in {what}."), "the task")?;
    let unknown = || Agent::custom("unknown", vec!["unknown".into()]);
    let agent = adopted.agent.clone().map_or_else(unknown, Ok)?;
    let (task, _intent) = services.store.write(|change| {
        let run = caller.current_or_first_run(change)?.name;
        let id = match name {
            Some(name) => Id::new(run, name),
            None => store::next_worker_id(change, &run)?,
        };
        let mut task = store::add_task(change, id, Scope::All, &[], spec, &text)?;
        let (agent, folder) = (
            AgentSetup::plain(agent),
            FolderPlan::at(task.spec.dir.clone()),
        );
        let mut worker =
            control::new_worker(change, &mut task, Some(agent), folder, &Host::Headless)?;
        worker.activity.starting = false;
        worker.activity.pane = Some(adopted.pane.clone());
        worker.adopted = Some(adopted);
        task.worker = Some(worker);
        for event in [Event::Start { attempts: 1 }, Event::Launched] {
            store::apply(change, &mut task, event, "adopt")?;
        }
        store::save(change, &task)?;
        let intent = Intent::Bounds(task.id.clone()).note(&services.home)?;
        Ok((task, intent))
    })?;
    Bounds::publish(&services.store, task.key)?;
    agent::write_worker_files(services, &task)?;
    control::wake(services, task.key)?;
    views::with_warnings(&services.store, &task)
}
