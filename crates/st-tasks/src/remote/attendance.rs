//! A supervisor's line to an agent on another machine. It turns the launch's standing into the events of
//! a local agent, copies its log, and dials again whenever the connection drops.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use st_agents::{Event, Exit};
use st_graph::{SubjectId, View};

use super::Remote;
use super::link::{HangUp, Talk};
use super::requests::pause;
use super::wire::{Order, Phase, Replica, Request, Standing, Terms, Word};
use crate::error::{Doing, Error, Result};
use crate::home::{load_json, save_json};
use crate::machine::Stage;
use crate::project::Project;
use crate::task::Task;
use crate::{prompt, store};

/// How long the last words of an agent that was stopped are waited for.
const LAST_WORDS: Duration = Duration::from_secs(5);

/// What a later supervisor needs to carry a launch on.
#[derive(Serialize, Deserialize)]
struct Dispatch {
    /// Where its output begins in the worker's log.
    log_start: u64,
    order: Order,
}

/// Dropping it leaves the agent alone.
pub(crate) struct Attendance {
    shared: Arc<Shared>,
    /// Why the agent did not start, if that is known by now.
    pub refusal: Option<Error>,
    /// Closes when the thread ends.
    ended: mpsc::Receiver<Option<Error>>,
    _stay: mpsc::Sender<()>,
}

#[derive(Default)]
struct Shared {
    is_out_of_time: AtomicBool,
    is_dismissed: AtomicBool,
    line: Mutex<Option<HangUp>>,
}

impl Shared {
    fn hold(&self, line: Option<HangUp>) {
        let mut held = self.line.lock().unwrap_or_else(PoisonError::into_inner);
        *held = line.filter(|_| !self.is_dismissed.load(Ordering::SeqCst));
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        self.shared.is_dismissed.store(true, Ordering::SeqCst);
        self.shared.hold(None);
    }
}

impl Attendance {
    /// Writes down the order for the task's latest launch. Call it in the transaction that records that.
    pub(crate) fn order(project: &Project, view: &View<'_>, task: &Task) -> Result<()> {
        let logs = project.home.logs(&task.id);
        let dispatch = Dispatch {
            log_start: logs.output().metadata().map_or(0, |log| log.len()),
            order: Order {
                replica: Replica::of(view, task)?,
                reports: prompt::reports(&store::dependencies(view, task.key)?),
            },
        };
        save_json(&logs.dispatch(task.worker()?.life.launch), &dispatch)
    }

    /// Joins the task's latest launch, which with `start` is started unless it has been. It returns once
    /// the agent has been heard of, or its machine found to be out of reach.
    pub(crate) fn join(
        project: &Project,
        task: &Task,
        start: bool,
        tell: impl Fn(Event) + Send + 'static,
    ) -> Result<Option<Self>> {
        let launch = task.worker()?.life.launch;
        let dispatch = load_json::<Dispatch>(&project.home.logs(&task.id).dispatch(launch))?;
        let (Some(remote), Some(dispatch)) = (task.remote(), dispatch) else {
            return Ok(None);
        };
        let ((first, ended), (stay, dismissed)) = (mpsc::channel(), mpsc::channel());
        let shared = Arc::<Shared>::default();
        let attendant = Attendant {
            project: project.share(),
            key: task.key,
            remote: remote.clone(),
            launch,
            log_start: dispatch.log_start,
            order: start.then(|| Box::new(dispatch.order)),
            known: None,
            tell: Box::new(tell),
            first,
            shared: shared.clone(),
        };
        std::thread::spawn(move || attendant.run(&dismissed));
        Ok(Some(Self {
            shared,
            refusal: ended.recv().ok().flatten(),
            ended,
            _stay: stay,
        }))
    }

    /// Whether the other machine ended the agent at its time limit.
    pub(crate) fn is_out_of_time(&self) -> bool {
        self.shared.is_out_of_time.load(Ordering::SeqCst)
    }

    /// Takes the last events and output of an agent that has been stopped.
    pub(crate) fn finish(self) {
        let end = Instant::now() + LAST_WORDS;
        while self
            .ended
            .recv_timeout(end.saturating_duration_since(Instant::now()))
            .is_ok()
        {}
    }
}

struct Attendant {
    project: Project,
    key: SubjectId,
    remote: Remote,
    launch: u32,
    log_start: u64,
    order: Option<Box<Order>>,
    known: Option<Standing>,
    tell: Box<dyn Fn(Event) + Send>,
    first: mpsc::Sender<Option<Error>>,
    shared: Arc<Shared>,
}

impl Attendant {
    fn run(mut self, dismissed: &mpsc::Receiver<()>) {
        let mut since = None;
        loop {
            let began = Instant::now();
            let Err(error) = self.listen() else { return };
            if self.shared.is_dismissed.load(Ordering::SeqCst) {
                return;
            } else if let Error::OnMachine { .. } = error {
                (self.tell)(Event::Exited(Exit::Failed(format!("an error {error}"))));
                return drop(self.first.send(Some(error)));
            }
            // Trouble on this side, such as a full disk, is no fault of the agent's either.
            let _ = self.project.note_contact(self.key, Some(&error));
            let _ = self.first.send(None);
            since.take_if(|_| began.elapsed() > Duration::from_secs(30));
            let pause = pause(*since.get_or_insert_with(Instant::now));
            if dismissed.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    }

    fn listen(&mut self) -> Result<()> {
        let task = self.project.store.task(self.key)?;
        let path = self.project.home.logs(&task.id).output();
        let mut log = (File::options()
            .create(true)
            .truncate(false)
            .write(true)
            .open(&path))
        .at("open", &path)?;
        let end = log.metadata().at("read", &path)?.len().max(self.log_start);
        log.seek(SeekFrom::Start(end)).at("write", &path)?;
        let request = Request::Attend {
            launch: self.launch,
            order: self.order.clone(),
            terms: self
                .project
                .store
                .read(|view| Terms::of(view, &store::load_key(view, self.key)?))?,
            offset: end - self.log_start,
        };
        let talk = self
            .project
            .link(&self.remote.machine)?
            .talk(&self.remote.post, &request)?;
        self.shared.hold(Some(talk.hang_up()));
        talk.answer(|talk: &mut Talk, word| match word {
            Word::Output(bytes) => io::copy(&mut talk.reader().take(bytes), &mut log)
                .map(drop)
                .at("write", &path),
            Word::Standing(standing) => self.take(standing),
            word => {
                // Messages may have waited for this.
                self.project
                    .store
                    .bells
                    .ring(crate::bell::Topic::Task(self.key));
                self.project
                    .hear(Some(self.key), &self.remote.post, talk, word)
            }
        })
    }

    fn take(&mut self, now: Standing) -> Result<()> {
        self.order = None;
        self.project.store.update(self.key, |task, _| {
            let counts = matches!(task.stage(), Stage::Working | Stage::Verifying);
            let life = &mut task.worker_mut()?.life;
            if life.launch == self.launch {
                let more = now
                    .worked
                    .saturating_sub(std::mem::replace(&mut life.launch_worked, now.worked));
                task.attempt.worked += if counts { more } else { Duration::ZERO };
            }
            Ok(())
        })?;
        self.shared
            .is_out_of_time
            .store(now.is_out_of_time, Ordering::SeqCst);
        events(self.known.as_ref(), &now)
            .into_iter()
            .for_each(&self.tell);
        let _ = self.first.send(match &now.phase {
            Phase::NotStarted(why) => Some(self.project.link(&self.remote.machine)?.failed(why)),
            _ => None,
        });
        self.known = Some(now);
        Ok(())
    }
}

/// What has happened between two standings.
fn events(before: Option<&Standing>, now: &Standing) -> Vec<Event> {
    let blank = Standing {
        turns: now.turns,
        ..Standing::default()
    };
    let before = before.unwrap_or(&blank);
    let has_worked = now.turns != before.turns;
    let phase = match now.phase.clone() {
        Phase::Starting | Phase::Working => Event::Working,
        Phase::Idle => Event::Idle,
        Phase::NeedsPerson(why) => Event::NeedsPerson(why),
        Phase::NotStarted(why) => Event::Exited(Exit::Failed(format!("no start: {why}"))),
        Phase::Exited(exit) => Event::Exited(exit),
    };
    let all = [
        now.session
            .clone()
            .filter(|_| now.session != before.session)
            .map(Event::Session),
        (now.tokens != before.tokens).then_some(Event::Usage(now.tokens)),
        (has_worked && phase != Event::Working).then_some(Event::Working),
        now.said
            .clone()
            .filter(|_| has_worked || now.said != before.said)
            .map(Event::Said),
        (has_worked || now.phase != before.phase).then_some(phase),
    ];
    all.into_iter().flatten().collect()
}
