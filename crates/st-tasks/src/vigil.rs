//! Conditions and baselines: the predicates that hold a step back before it has a supervisor.
//! Whoever sets a fact or wants to start a step looks at them.

use std::path::PathBuf;
use std::time::Duration;

use st_gates::{Context, Outcome, Verdict};

use crate::error::Result;
use crate::machine::{Event, Stage};
use crate::mission::{Record, record};
use crate::name::{Id, Name};
use crate::project::Project;
use crate::task::Task;
use crate::{gates, news, order, store};

/// When something that is pending is worth another look, beside each change of a fact.
#[derive(Debug, Default)]
pub(crate) struct Cues {
    pub retry_after: Option<Duration>,
    pub files: Vec<PathBuf>,
}

impl Cues {
    pub(crate) fn add(&mut self, outcome: &Outcome) {
        let pauses = self.retry_after.into_iter().chain(outcome.retry_after);
        self.retry_after = pauses.min();
        self.files.extend(outcome.files.iter().cloned());
    }
}

#[derive(Debug, Default)]
pub(crate) struct Vigil {
    pub cues: Cues,
    /// What the steps wait for that only predicates hold back.
    pub awaited: Vec<String>,
}

/// How far a look goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Everything,
    /// Only conditions, which must not miss a fact that is true for a moment, and no network.
    Facts,
}

/// One step's predicates at one moment.
#[derive(Default)]
struct Finding {
    met: Vec<usize>,
    held: Vec<String>,
    failed: Option<String>,
}

impl Project {
    /// Looks at the predicates of the run's steps that have not started, and moves those on.
    pub(crate) async fn keep_vigil(&self, run: &Name, reach: Reach) -> Result<Vigil> {
        let mut vigil = Vigil::default();
        let Some(mission) = self.store.read(|view| record(view, run))? else {
            return Ok(vigil);
        };
        for name in &mission.watched {
            let id = Id::new(run.clone(), name.clone());
            let found = self.store.read(|view| {
                let subject = store::find(view, &id)?;
                let subject = subject.filter(|it| matches!(&*it.state, "waiting" | "ready"));
                let task = subject.map(|it| store::load(view, &it)).transpose()?;
                let due = |task: &Task| order::unmet(view, task).map(|unmet| unmet.is_empty());
                task.map(|task| Ok((due(&task)?, task))).transpose()
            })?;
            let Some((due, task)) = found else { continue };
            let finding = self.examine(&task, &mission, due, reach, &mut vigil.cues);
            let finding = finding.await?;
            if due && finding.failed.is_none() {
                let awaited = finding.held.iter();
                (vigil.awaited).extend(awaited.map(|what| format!("{name} waits for {what}")));
            }
            self.note_finding(&task, finding)?;
        }
        Ok(vigil)
    }

    async fn examine(
        &self,
        task: &Task,
        mission: &Record,
        due: bool,
        reach: Reach,
        cues: &mut Cues,
    ) -> Result<Finding> {
        let (mut finding, Some(step)) = (Finding::default(), &task.spec.step) else {
            return Ok(Finding::default());
        };
        let context = self.context(task, &task.spec.dir)?;
        let mut look = async |text: &str, label: &str, now: bool, finding: &mut Finding| {
            let outcome = look(text, &context, now, reach).await?;
            cues.add(&outcome);
            let reason = format!("{label}: {}", outcome.reason);
            match outcome.verdict {
                Verdict::Pass => return Ok::<_, crate::Error>(true),
                Verdict::Pending => finding.held.push(reason),
                Verdict::Fail => finding.failed = Some(reason),
            }
            Ok(false)
        };
        for (index, text) in step.conditions.iter().enumerate() {
            let met = task.remarks.met.contains(&index);
            if met || look(text, "a condition", true, &mut finding).await? {
                finding.met.push(index);
            }
        }
        // Work changes what a baseline describes, so it is asked only before the first attempt.
        let whole = mission.baselines.iter().filter(|_| step.first);
        for baseline in (whole.chain(&step.baselines)).filter(|_| task.progress.attempt == 0) {
            let label = format!("the baseline {:?}", baseline.name);
            for text in &baseline.predicates {
                look(text, &label, due, &mut finding).await?;
            }
        }
        Ok(finding)
    }

    fn note_finding(&self, seen: &Task, finding: Finding) -> Result<()> {
        let same = (&seen.remarks.met, &seen.remarks.held) == (&finding.met, &finding.held);
        if same && finding.failed.is_none() {
            return Ok(());
        }
        self.store.update(seen.key, |task, change| {
            // Another look came in between, and whoever waits is woken by that.
            if task.remarks != seen.remarks
                || !matches!(task.stage(), Stage::Waiting | Stage::Ready)
            {
                let met = finding.met.into_iter().chain(task.remarks.met.clone());
                task.remarks.met = std::collections::BTreeSet::from_iter(met)
                    .into_iter()
                    .collect();
                return Ok(());
            }
            if let Some(why) = finding.failed {
                news::tell(change, task, format!("cannot start, because of {why}"))?;
                return store::apply(change, task, Event::Cancel, "cancel");
            }
            (task.remarks.met, task.remarks.held) = (finding.met, finding.held);
            store::reconsider(change, task)
        })
    }
}

async fn look(text: &str, context: &Context, now: bool, reach: Reach) -> Result<Outcome> {
    let predicate = gates::restore(text)?;
    let online = predicate.definition().starts_with("checks-pass");
    Ok(match now && !(online && reach == Reach::Facts) {
        true => predicate.check(context).await,
        false => Outcome::pending(format!("needs {}", predicate.describe(context.variables()))),
    })
}
