//! Whether a round is kept, and what the next one is told.

use st_gates::Facts;
use st_worktree::{CommitId, fail_point};

use super::steps::Ending;
use super::{Looping, record_of};
use crate::model::{
    Error, GateSpec, LoopRecord, Metric, MetricSource, Part, Result, RoundOutcome, Scores, Task,
    TaskState, cut, fill_in, headline, last_lines, listed, path_strings,
};
use crate::store::{fans, news, rounds};
use crate::{agent, verify, workspace};

/// A variable of the environment holds 128 KiB at most.
const FEEDBACK_CHARS: usize = 20_000;

impl Looping<'_> {
    pub(super) async fn measure_start(&self) -> Result<()> {
        agent::write_worker_files(self.services, &self.task)?;
        let (start, mut scores, mut lines) = (
            self.task.tree().map(|it| it.base.clone()),
            Scores::new(),
            Vec::new(),
        );
        for metric in &self.rules.metrics {
            let MetricSource::Command(command) = &metric.source else {
                continue;
            };
            self.services.store.set_checking(
                self.task.key,
                Some(format!("the {} of the start", metric.name)),
            )?;
            match verify::score_round(self.services, &self.task, command, start.as_ref()).await? {
                Ok(score) => {
                    scores.insert(metric.name.clone(), score);
                    lines.push(format!("starts with {} {score}", metric.name));
                }
                // No round may change the command, so none could get a score.
                Err(none) if none.is_broken => {
                    return Err(Error::unusable(
                        &format!("the command for its {}", metric.name),
                        none.why,
                    ));
                }
                Err(none) => lines.push(format!(
                    "starts with no {}: the command {}",
                    metric.name, none.why
                )),
            }
        }
        let shown = self
            .task
            .tree()
            .map(|it| it.worktree.state())
            .transpose()?
            .map(|it| it.files)
            .zip(start);
        self.edit(|task, change| {
            (record_of(task).start, record_of(task).shown) = (Some(scores), shown);
            lines
                .into_iter()
                .try_for_each(|line| news::add(change, task, line))
        })
    }

    /// Takes a round whose steps have ended on to be measured, unless it is out already.
    pub(super) fn conclude_work(&self, ending: Ending) -> Result<()> {
        let workers = self.services.store.read(|view| {
            let steps = rounds::current(view, &self.task)?.into_iter();
            steps
                .map(|it| fans::picked_or_self(view, it))
                .collect::<Result<Vec<_>>>()
        })?;
        let removed = Vec::from_iter(workers.iter().flat_map(|it| &it.attempt.removed_tests));
        let tried = what_was_tried(&workers);
        let candidate = match ending {
            Ending::Failed(why) => Err(why),
            Ending::OutOfTime => Err("the loop's time ran out".to_owned()),
            Ending::Passed if !removed.is_empty() => {
                Err(format!("it removes the tests {}", listed(&removed)))
            }
            Ending::Passed => self.combined(&workers)?,
        };
        fail_point("a round's work has ended");
        self.edit(|task, change| {
            rounds::cancel_current(change, task)?;
            let record = record_of(task);
            record
                .rounds
                .last_mut()
                .into_iter()
                .for_each(|it| it.tried.clone_from(&tried));
            match candidate {
                Ok(commit) => {
                    record.candidate = commit;
                    self.begin(change, task, Part::Measure)
                }
                Err(why) => {
                    self.decide(change, task, RoundOutcome::Failed, Some(why), Scores::new())
                }
            }
        })
    }

    /// The round's work as one commit, or why it cannot be had. In a shared folder there is none.
    fn combined(&self, workers: &[Task]) -> Result<Result<Option<CommitId>, String>> {
        let Some(tree) = self.task.tree() else {
            return Ok(Ok(None));
        };
        let passed = workers.iter().filter(|it| it.state() == TaskState::Done);
        let results = Vec::from_iter(passed.filter_map(|it| {
            Some(
                it.worker
                    .as_ref()?
                    .tree
                    .as_ref()?
                    .result
                    .as_ref()?
                    .commit
                    .clone(),
            )
        }));
        let (checkout, start) = (
            tree.worktree.checkout(),
            self.record.best.as_ref().unwrap_or(&tree.base),
        );
        match checkout.combine(
            start,
            &results,
            &format!("A round of {}", self.task.id.name()),
        ) {
            Ok(commit) => {
                checkout.keep(&workspace::candidate_ref(&self.task), &commit)?;
                Ok(Ok(Some(commit)))
            }
            Err(st_worktree::Error::Conflict { files }) => Ok(Err(format!(
                "its steps conflict in {}",
                listed(&path_strings(&files))
            ))),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn keep_or_discard(&self) -> Result<()> {
        let (mut scores, deciding) = (Scores::new(), self.rules.deciding_metric());
        let mut verdict = (RoundOutcome::Kept, None);
        // The same files may score otherwise by chance.
        if deciding.is_some_and(|it| matches!(it.source, MetricSource::Command(_)))
            && self.is_unchanged()?
        {
            verdict = (
                RoundOutcome::Discarded,
                Some("it changed nothing".to_owned()),
            );
        }
        let is_new = verdict.0 == RoundOutcome::Kept;
        for metric in self.rules.metrics.iter().filter(|_| is_new) {
            let best = self.record.best_score(metric);
            match self.measure(metric).await? {
                Ok(score) => {
                    scores.insert(metric.name.clone(), score);
                    if Some(metric) == deciding && !metric.beats(score, best) {
                        let by = (metric.min_improvement > 0.0)
                            .then(|| format!(" by {}", metric.min_improvement));
                        let why = format!(
                            "it does not beat {}{}",
                            best.unwrap_or_default(),
                            by.unwrap_or_default()
                        );
                        verdict = (RoundOutcome::Discarded, Some(why));
                    }
                }
                Err(why) if Some(metric) == deciding => {
                    verdict = (
                        RoundOutcome::Failed,
                        Some(format!("it has no {}: {why}", metric.name)),
                    )
                }
                Err(why) => self.services.store.add_news(
                    &self.task,
                    format!("the round has no {}: {why}", metric.name),
                )?,
            }
        }
        if let Some((tree, commit)) = self
            .task
            .tree()
            .zip(self.record.candidate.as_ref())
            .filter(|_| verdict.0 == RoundOutcome::Kept)
        {
            tree.worktree
                .checkout()
                .keep(&workspace::result_ref(&self.task), commit)?;
        }
        fail_point("a round has been scored");
        self.edit(|task, change| {
            rounds::cancel_current(change, task)?;
            self.decide(change, task, verdict.0, verdict.1, scores)
        })
    }

    fn is_unchanged(&self) -> Result<bool> {
        let Some((tree, commit)) = self.task.tree().zip(self.record.candidate.as_ref()) else {
            return Ok(false);
        };
        let (checkout, best) = (
            tree.worktree.checkout(),
            self.record.best.as_ref().unwrap_or(&tree.base),
        );
        Ok(checkout.tree_of(commit)? == checkout.tree_of(best)?)
    }

    async fn measure(&self, metric: &Metric) -> Result<Result<f64, String>> {
        let (services, task) = (self.services, &self.task);
        Ok(match &metric.source {
            MetricSource::Command(command) => {
                let what = format!("the {} of round {}", metric.name, self.record.rounds.len());
                services.store.set_checking(task.key, Some(what))?;
                match verify::score_round(services, task, command, self.record.candidate.as_ref())
                    .await
                {
                    // The round may be what broke it.
                    Err(error @ Error::SetupFailed { .. }) => Err(headline(&error.to_string())),
                    score => score?.map_err(|it| format!("the command {}", it.why)),
                }
            }
            MetricSource::Field { path, subject } => {
                let context = agent::task_context(services, task, &task.spec.dir)?;
                let [path, subject] = [path, subject].map(|it| fill_in(it, context.variables()));
                let fields = Facts::get(context.facts(), &subject)
                    .await
                    .map_err(|it| Error::unusable(&subject, it))?;
                let fields = serde_json::Value::from(fields.unwrap_or_default());
                let value = fields
                    .get(&path)
                    .or_else(|| fields.pointer(&format!("/{}", path.replace('.', "/"))));
                // `fact set` stores `score=3` as text.
                let number =
                    value.and_then(|it| it.as_f64().or_else(|| it.as_str()?.trim().parse().ok()));
                number
                    .filter(|it| it.is_finite())
                    .ok_or_else(|| format!("{path} of {subject} is no number"))
            }
            MetricSource::Gate(step) => {
                let steps = services.store.read(|view| rounds::current(view, task))?;
                let is_it = |it: &Task| it.spec.round.as_ref().is_some_and(|it| it.step == *step);
                Ok(f64::from(
                    steps
                        .iter()
                        .any(|it| is_it(it) && it.state() == TaskState::Done),
                ))
            }
        })
    }

    fn decide(
        &self,
        change: &st_graph::Change<'_>,
        task: &mut Task,
        outcome: RoundOutcome,
        why: Option<String>,
        scores: Scores,
    ) -> Result<()> {
        let (record, is_kept) = (record_of(task), outcome == RoundOutcome::Kept);
        let candidate = record.candidate.take();
        let Some(round) = record.rounds.last_mut() else {
            return Err(Error::Damaged(task.id.to_string()));
        };
        (round.outcome, round.why, round.scores) = (outcome, why, scores);
        let line = round.describe();
        if is_kept {
            (record.best, record.best_round) = (candidate, Some(round.number));
        }
        news::add(change, task, line)?;
        self.begin(
            change,
            task,
            if is_kept {
                Part::OnKeep
            } else {
                Part::OnDiscard
            },
        )
    }

    pub(super) fn rules_in_words(&self, record: &LoopRecord) -> String {
        let last = record.counted_from + self.rules.max_rounds as usize;
        let mut text = format!("This is round {} of at most {last}.", record.rounds.len());
        if self.task.tree().is_some() {
            text += " Your files are those of the best round so far. What a round that is not kept has changed is gone.";
        }
        if let Some(metric) = self.rules.deciding_metric() {
            let better = if metric.higher_wins {
                "higher"
            } else {
                "lower"
            };
            let than = record
                .best_score(metric)
                .map_or("any so far".to_owned(), |it| it.to_string());
            text += &format!(
                " It is kept only if it passes its gates and its {} is {better} than {than}.",
                metric.name
            );
            if let Some(command) = self.command_of(metric) {
                text += &format!(
                    " That is the last number printed by `{command}`, whose scripts you may not change."
                );
            }
        }
        text + " Try one thing that has not been tried, and say in your report what it was."
    }

    fn command_of(&self, metric: &Metric) -> Option<String> {
        match &metric.source {
            MetricSource::Command(GateSpec::Kdl(text)) => {
                let gate = crate::config::restore_gate(&self.services.registry, text).ok()?;
                Some(
                    gate.invocation(&agent::stored_variables(&self.task, None))?
                        .script,
                )
            }
            MetricSource::Command(GateSpec::Command(command) | GateSpec::Default(command)) => {
                Some(command.clone())
            }
            MetricSource::Field { .. } | MetricSource::Gate(_) => None,
        }
    }

    /// As in `kept 2 of 5 rounds, and score went from 100 to 60`.
    pub(super) fn summary(&self) -> String {
        let kept = self
            .record
            .rounds
            .iter()
            .filter(|it| it.outcome == RoundOutcome::Kept)
            .count();
        let scores = self
            .rules
            .main_metric()
            .filter(|_| kept > 0)
            .and_then(|metric| {
                let (name, best) = (&metric.name, self.record.best_score(metric)?);
                Some(match self.record.start.as_ref()?.get(name) {
                    Some(start) => format!(", and {name} went from {start} to {best}"),
                    None => format!(", and {name} is {best}"),
                })
            });
        format!(
            "kept {kept} of {}{}",
            crate::model::count(self.record.rounds.len(), "round"),
            scores.unwrap_or_default()
        )
    }

    /// For the message of its commit, which has only what was kept.
    pub(super) fn account(&self, summary: &str) -> String {
        let kept = self
            .record
            .rounds
            .iter()
            .filter(|it| it.outcome == RoundOutcome::Kept);
        let lines =
            kept.filter_map(|it| Some(format!("\nRound {}: {}", it.number, it.tried.as_ref()?)));
        format!("It {summary}.\n{}", String::from_iter(lines))
            .trim_end()
            .to_owned()
    }
}

fn what_was_tried(workers: &[Task]) -> Option<String> {
    let describe = |worker: &Task| {
        let changes = worker
            .tree()
            .and_then(|tree| tree.worktree.changes(&tree.base).ok());
        let files = Vec::from_iter(
            changes
                .into_iter()
                .flatten()
                .map(|it| it.path.display().to_string()),
        );
        let said = worker
            .attempt
            .summary()
            .map(|it| cut(&Vec::from_iter(it.split_whitespace()).join(" "), 1_000));
        said.into_iter()
            .chain((!files.is_empty()).then(|| format!("(changed {})", listed(&files))))
    };
    Some(Vec::from_iter(workers.iter().flat_map(describe)).join(" ")).filter(|it| !it.is_empty())
}

/// A line for each round that has been decided.
pub(super) fn feedback(record: &LoopRecord) -> String {
    let lines = record
        .rounds
        .iter()
        .filter(|it| it.outcome != RoundOutcome::Open)
        .map(|round| {
            let tried = round.tried.iter().map(|it| format!(". It tried: {it}"));
            let until = round
                .until
                .iter()
                .map(|it| format!(". The loop was not done: {it}"));
            format!(
                "- {}{}\n",
                round.describe(),
                String::from_iter(tried.chain(until))
            )
        });
    last_lines(&String::from_iter(lines).replace('\0', ""), FEEDBACK_CHARS)
}
