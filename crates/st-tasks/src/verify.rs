//! Running a task's gates. Each verdict is stored as it falls, with the definition and the tree
//! that it is about, and counts for nothing else.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use st_gates::llm::Brief;
use st_gates::{Context, Exec, Gate, LocalRunner, Outcome, Stage, Verdict};
use st_graph::SubjectId;
use st_worktree::{CommitId, Snapshot, TreeId};

use crate::asks::Reviewers;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::facts::Ledger;
use crate::home::make_private;
use crate::project::Project;
use crate::remote::Venues;
use crate::task::{Delivery, Failure, Judgement, Task, Tree};
use crate::text::{cut, headline};
use crate::{gates, models, store};

const SETUP_TIME_LIMIT: Duration = Duration::from_secs(60 * 60);

/// What the gates are to look at.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work<'a> {
    pub dir: &'a Path,
    pub tree: Option<&'a TreeId>,
    /// It is the result of a merge, on which only commands run.
    pub merged: bool,
}

pub(crate) enum Judged {
    Passed,
    Failed(Box<Judgement>),
    Pending(Pending),
}

/// The gates of one stage that have no verdict yet.
pub(crate) struct Pending {
    pub stage: Stage,
    pub judgements: Vec<Judgement>,
}

impl Judgement {
    /// Whether this belongs to the task's latest verification.
    pub(crate) fn is_current(&self, task: &Task) -> bool {
        (self.attempt, self.round) == (task.progress.attempt, task.attempt.round)
    }

    pub(crate) fn failure(&self) -> Failure {
        let gate = cut(&headline(&self.gate), 80);
        let evidence = &self.outcome.evidence;
        // A judge's transcript is for people. Its reason is what a worker can act on.
        let detail = match evidence.get("transcript").or(evidence.get("reviewer")) {
            Some(_) => evidence["reason"]
                .as_str()
                .filter(|it| it.contains('\n'))
                .map(String::from),
            None => Some(evidence.to_string()),
        };
        Failure {
            sent_back: evidence["feedback"] == true && evidence["answer"] == "rejected",
            ..Failure::new(format!("gate {gate:?} failed: {}", self.outcome.reason))
                .with_detail(detail.unwrap_or_default())
        }
    }
}

impl Project {
    /// The verdicts of the latest verification on this very tree.
    fn verdicts(&self, task: &Task, tree: Option<&TreeId>) -> Result<Vec<Judgement>> {
        let mut known = self.store.read(|view| store::judgements(view, task.key))?;
        known.retain(|it| it.is_current(task) && it.tree.as_ref() == tree);
        Ok(known)
    }

    /// The gates that have not yet passed this very tree.
    pub(crate) fn open_gates(
        &self,
        task: &Task,
        tree: Option<&TreeId>,
    ) -> Result<Vec<Arc<dyn Gate>>> {
        let known = self.verdicts(task, tree)?;
        let mut gates = gates::of(&task.spec)?;
        gates.retain(|gate| !latest(&known, &**gate).is_some_and(passed));
        Ok(gates)
    }

    /// Runs the gates from cheap to costly, up to a failure or the end of a stage that is pending.
    ///
    /// A command, a model or a person that has passed this work is not asked again. Facts change
    /// under the work, so they are read every time.
    pub(crate) async fn judge(&self, task: &Task, work: Work<'_>) -> Result<Judged> {
        let (known, mut pending) = (self.verdicts(task, work.tree)?, None::<Pending>);
        let mut venues = Venues::new(self, task, work);
        for gate in gates::of(&task.spec)? {
            let (stage, before) = (gate.stage(), latest(&known, &*gate));
            // People are asked only about the one of a fan that is picked.
            let unpicked = task.spec.member.is_some() && !task.is_picked();
            if pending.as_ref().is_some_and(|it| it.stage < stage)
                || (unpicked && stage == Stage::Person)
            {
                break;
            } else if (work.merged && stage != Stage::Command)
                || (stage > Stage::Graph && before.is_some_and(passed))
            {
                continue;
            }
            let slow = matches!(stage, Stage::Command | Stage::Model);
            if slow {
                let place = if work.merged {
                    " on the merged result"
                } else {
                    ""
                };
                let what = format!("gate {}{place}", headline(gate.name()));
                self.store.update(task.key, |task, _| {
                    let life = &mut task.worker_mut()?.life;
                    life.checking = Some(what);
                    // A merge by hand may come while the supervisor waits for a person.
                    if !work.merged {
                        life.unpark();
                    }
                    Ok(())
                })?;
            }
            let judgement = Judgement {
                gate: gate.name().to_owned(),
                definition: gate.definition(),
                attempt: task.progress.attempt,
                round: task.attempt.round,
                tree: work.tree.cloned(),
                merged: work.merged,
                outcome: venues.check(&*gate).await?,
            };
            let grounds = |it: &Judgement| (it.outcome.verdict, it.outcome.reason.clone());
            if slow || before.map(grounds) != Some(grounds(&judgement)) {
                self.store.update(task.key, |task, change| {
                    task.worker_mut()?.life.checking = None;
                    store::add_judgement(change, task.key, &judgement)
                })?;
            }
            match judgement.outcome.verdict {
                Verdict::Pass => {}
                Verdict::Fail => return Ok(Judged::Failed(Box::new(judgement))),
                Verdict::Pending => {
                    let judgements = Vec::new();
                    let pending = pending.get_or_insert(Pending { stage, judgements });
                    pending.judgements.push(judgement);
                }
            }
        }
        Ok(pending.map_or(Judged::Passed, Judged::Pending))
    }

    pub(crate) fn set_checking(&self, key: SubjectId, what: Option<String>) -> Result<()> {
        self.store.update(key, |task, _| {
            task.worker_mut()?.life.checking = what;
            Ok(())
        })
    }

    /// Makes a new worktree fit to work in: `inner` exists, and the project's setup has run.
    pub(crate) async fn set_up(&self, task: &Task, root: &Path, inner: &Path) -> Result<()> {
        // Git has no empty or ignored folders, and the command may have been given in one.
        make_private(inner)?;
        let Some(command) = &task.spec.setup else {
            return Ok(());
        };
        require_set_up(
            command,
            run_setup(command, &self.context(task, root)?).await,
        )
    }

    /// Records `work` as the task's result, for dependents to start from.
    pub(crate) fn deliver(&self, task: &Task, tree: &Tree, work: &Snapshot) -> Result<Delivery> {
        let now = match task.spec.gates.is_empty() {
            true => None,
            false => tree.worktree.snapshot().ok().map(|now| now.tree),
        };
        let littered = now.filter(|now| *now != work.tree);
        if let Some(known) = &tree.result
            && known.tree == work.tree
            && [&known.head, &known.commit].contains(&&work.head)
        {
            return Ok(Delivery {
                littered,
                ..known.clone()
            });
        }
        let commit = tree.worktree.record(work, &commit_message(task))?;
        tree.worktree.checkout().keep(&result_ref(task), &commit)?;
        Ok(Delivery {
            commit,
            tree: work.tree.clone(),
            head: work.head.clone(),
            littered,
            built_on: false,
            landed: None,
        })
    }

    /// Ends the gates and the setup that a killed process left running for this task.
    pub(crate) fn sweep(&self, key: SubjectId) {
        LocalRunner::sweep(&self.mark(key));
    }

    fn mark(&self, key: SubjectId) -> String {
        self.home.lock(key).display().to_string()
    }

    /// What every gate may reach, with or without a task.
    pub(crate) fn world(&self, dir: &Path, ledger: Ledger) -> Context {
        let context = Context::new(dir).with_facts(Arc::new(ledger));
        context.with_github(self.github.clone())
    }

    /// This machine's own models count before the `tables` of a coordinator.
    pub(crate) fn with_models(
        &self,
        context: Context,
        mut tables: BTreeMap<String, models::ModelTable>,
    ) -> Result<Context> {
        tables.extend(Config::user(&self.environment.config_file)?.models);
        let program = self.environment.program.clone();
        Ok(context.with_models(models::models(tables, self.home.judges(), program)))
    }

    pub(crate) fn context(&self, task: &Task, dir: &Path) -> Result<Context> {
        let runner = Arc::new(LocalRunner::marked(&self.mark(task.key)));
        Ok(self
            .world(dir, self.ledger(Some(task.id.run()))?)
            .with_env(self.env(task, dir)?)
            .with_variables(self.variables(task, dir)?)
            .with_runner(runner))
    }

    pub(crate) fn brief(&self, task: &Task, base: Option<&CommitId>) -> Result<Brief> {
        Ok(Brief::new(
            self.task_text(task, false)?,
            base.map(ToString::to_string),
        ))
    }

    pub(crate) fn context_for(&self, task: &Task, work: Work<'_>, stage: Stage) -> Result<Context> {
        let context = self.context(task, work.dir)?;
        Ok(match stage {
            Stage::Model => {
                let brief = self.brief(task, base_of(task)?.as_ref())?;
                self.with_models(context, BTreeMap::new())?
                    .with_service(brief)
            }
            Stage::Person => context.with_people(Arc::new(Reviewers {
                store: self.store.clone(),
                task: task.clone(),
                tree: work.tree.cloned(),
            })),
            _ => context,
        })
    }
}

/// The commit that a judge counts the task's change from.
pub(crate) fn base_of(task: &Task) -> Result<Option<CommitId>> {
    Ok(match task.tree() {
        Some(tree) => Some(tree.worktree.fork_point(&crate::trees::baseline(tree)?)?),
        None => task.worker()?.survey.as_ref().map(|it| it.start.clone()),
    })
}

pub(crate) async fn run_setup(command: &str, context: &Context) -> Outcome {
    Exec::new("setup", command)
        .time_limit(SETUP_TIME_LIMIT)
        .check(context)
        .await
}

pub(crate) fn require_set_up(command: &str, outcome: Outcome) -> Result<()> {
    match outcome.verdict {
        Verdict::Pass => Ok(()),
        _ => Err(Error::SetupFailed {
            command: command.to_owned(),
            output: outcome.evidence["output"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            reason: outcome.reason,
        }),
    }
}

fn latest<'k>(known: &'k [Judgement], gate: &dyn Gate) -> Option<&'k Judgement> {
    let definition = gate.definition();
    known.iter().rfind(|it| it.definition == definition)
}

fn passed(judgement: &Judgement) -> bool {
    judgement.outcome.verdict == Verdict::Pass
}

/// The name under `refs/st/` that keeps a task's result from being collected.
pub(crate) fn result_ref(task: &Task) -> String {
    format!("results/{}", task.id)
}

/// The message for what a worker left uncommitted.
pub(crate) fn commit_message(task: &Task) -> String {
    let summary = task.attempt.summary().unwrap_or_default().trim();
    let summary = summary.replace(|c: char| c.is_control() && c != '\n', " ");
    let name = task.id.name();
    match cut(&headline(&summary), 60) {
        line if line.is_empty() => format!("Finish {name}"),
        line if line == summary => format!("{name}: {line}"),
        line => format!("{name}: {line}\n\n{}", cut(&summary, 4_000)),
    }
}
