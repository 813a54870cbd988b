//! Giving a worker another turn for its pull request, a bounded number of times.

use st_graph::Change;

use super::part::Part;
use super::pass::Deliverer;
use crate::model::{PullError, Result, Task, count, headline};
use crate::store::{self, news, order, ports, pulls};

/// How often a worker is sent back before a person has to say that it may go on.
const ROUNDS: u32 = 3;

impl Deliverer<'_> {
    /// Refuses a worker that has had its rounds, or that cannot be told `why` it is sent back.
    pub(super) fn require_round(&self, part: &Part, why: &str) -> Result<()> {
        let (name, worker) = (part.name(), &part.worker);
        let tree = worker.require_tree()?;
        if worker.worker()?.runs_script() {
            let script = self
                .services
                .store
                .read(|view| store::text(view, worker.key))?;
            if !script.contains(crate::services::FEEDBACK_FILE) {
                let why = format!(
                    "{name} needs mending, since {why}, and its script does not read $ST_FEEDBACK_FILE"
                );
                let dir = tree.worktree.path().display();
                return Err(PullError::new(why)
                    .hint(format!("change {dir}, then: {}", part.verify_again())));
            }
        }
        if self.record(Some(part))?.rounds >= ROUNDS {
            let why = format!(
                "{name} has been sent back {}, and now {why}",
                count(ROUNDS as usize, "time")
            );
            let hint = format!(
                "for {ROUNDS} more: {} && {}",
                part.again(),
                self.follow_command()
            );
            return Err(PullError::new(why).hint(hint));
        }
        Ok(())
    }

    /// Sets the part's worker to work on `request`. Wake it once the change is committed.
    pub(super) fn send_back(
        &self,
        change: &Change<'_>,
        part: &Part,
        task: &mut Task,
        why: &str,
        request: &str,
    ) -> Result<()> {
        if task.state().is_active() {
            return Err(task.refuse("send back"));
        }
        order::require_dependencies(change, task)?;
        let round = pulls::edit(change, &self.run, Some(part.name()), |it| {
            (it.rounds, it.moved_in) = (it.rounds + 1, None);
            it.rounds
        })?;
        news::add(
            change,
            task,
            format!("sent back, since {why} (round {round} of {ROUNDS})"),
        )?;
        let worker = task.worker_mut()?;
        worker.port = ports::free_block(change, Some(worker.port))?;
        worker.merge_into = None;
        store::resume(change, task)?;
        if task.worker()?.runs_script() {
            // To `sh`, a message is a script. So its own runs again, and finds the text where a retry has its feedback.
            task.worker_mut()?.activity.resume = false;
            task.attempt.feedback = Some(request.to_owned());
        } else {
            task.worker_mut()?
                .activity
                .messages
                .push(request.to_owned());
        }
        Ok(())
    }

    /// Work that passed, and fails only on its new base, is not the worker's failure.
    pub(super) fn mend_after_move(&self, part: &Part) -> Result<()> {
        let failure = part.worker.attempt.failure.as_ref();
        let reason = headline(failure.map_or("", |it| &it.reason));
        let why = &format!("it fails on its new base ({reason})");
        self.require_round(part, why)?;
        let failure = failure.map(ToString::to_string);
        let request = format!(
            "Your work has been moved onto the latest of what it builds on, and no longer passes. Make it pass, and \
             commit.\n\n{}",
            failure.unwrap_or_default()
        );
        let key = part.worker.key;
        (self.services.store).update(key, |task, change| {
            self.send_back(change, part, task, why, &request)
        })?;
        self.wake(key)
    }
}
