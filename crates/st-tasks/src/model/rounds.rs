//! Loops: a task that is done in rounds, of which only those that help are kept. These types are part of the
//! format on disk.
//!
//! Each step of a round is a task of its own outside the plan. The loop's own worktree holds the best so far, and
//! once the rounds are over it is verified and merged like any other.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use st_worktree::{CommitId, TreeId};

use super::error::{Error, Result};
use super::fan::FanSize;
use super::name::Name;
use super::spec::{GateSpec, Spec};
use super::task::Task;

pub(crate) const MOST_ROUNDS: u32 = 100;

/// By the name of the metric.
pub(crate) type Scores = BTreeMap<String, f64>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LoopSpec {
    pub max_rounds: u32,
    /// For `--rounds` with `--fan`.
    pub fan: Option<FanSize>,
    pub timeout: Option<Duration>,
    pub metrics: Vec<Metric>,
    /// The metric that a round has to improve. Without one, each round that passes is kept.
    pub keep_if: Option<String>,
    /// Metrics, each with the number of rounds in a row that may fail to improve it.
    pub plateaus: Vec<(String, u32)>,
    pub most_failures: Option<u32>,
    pub most_tokens: Option<u64>,
    /// None at all for `--rounds`, where a round is the task itself.
    pub parts: BTreeMap<Part, Vec<Declaration>>,
    pub succeeds_if_exhausted: bool,
    pub attention: Option<Attention>,
}

/// The sets of steps that a loop runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Part {
    Round,
    /// A step for each gate that serves as a metric, named after that metric's place.
    Measure,
    OnKeep,
    OnDiscard,
    Until,
    /// The human gate of `on-exhausted`.
    Review,
}

/// All that it takes to make a task of a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Declaration {
    pub name: Name,
    pub spec: Spec,
    pub text: String,
    pub needs: Vec<Name>,
}

/// How the inbox shows a loop that has failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attention {
    pub title: String,
    pub reviewer: Option<String>,
    pub severity: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Metric {
    pub name: String,
    pub higher_wins: bool,
    pub min_improvement: f64,
    pub source: MetricSource,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MetricSource {
    Command(GateSpec),
    /// Both are templates.
    Field {
        path: String,
        subject: String,
    },
    /// The step of [`Part::Measure`] that has this name.
    Gate(Name),
}

impl Metric {
    pub(crate) fn beats(&self, new: f64, best: Option<f64>) -> bool {
        best.is_none_or(|best| {
            let gain = if self.higher_wins {
                new - best
            } else {
                best - new
            };
            // Decimals such as 0.05 are not exact, and a gain of just that much counts.
            gain > 0.0 && gain >= self.min_improvement * (1.0 - 1e-9)
        })
    }
}

/// What a round's task stores about its loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct InRound {
    /// The loop.
    pub of: Name,
    pub number: u32,
    /// The name that the step was declared with.
    pub step: Name,
    /// What the earlier rounds came to.
    pub feedback: String,
    /// What decides whether the round is kept, for its worker.
    pub rules: String,
    /// The commit that the loop started from, whose checks are the original ones. `None` for a step that follows
    /// another, whose edits to checks may have been allowed.
    pub origin: Option<CommitId>,
}

/// How far a loop has got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LoopRecord {
    /// For steps that name none.
    pub agent: Option<String>,
    /// The latest start, from which its time limit counts.
    pub began: Option<SystemTime>,
    pub phase: Phase,
    /// The tasks of the part that is under way, each with the name of its step.
    pub current: Vec<(Name, Name)>,
    /// Every task that it has made.
    pub tasks: Vec<Name>,
    /// `None` until it has been measured.
    pub start: Option<Scores>,
    pub rounds: Vec<Round>,
    /// How many rounds came before the retry that gave it new ones.
    pub counted_from: usize,
    /// The work of the round that has yet to be kept or discarded.
    pub candidate: Option<CommitId>,
    pub best: Option<CommitId>,
    /// The number of the latest round that was kept.
    pub best_round: Option<u32>,
    /// What the loop's worktree held when it was last written, and the commit that this stands for.
    pub shown: Option<(TreeId, CommitId)>,
    /// Which limit it has reached.
    pub exhausted: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    #[default]
    Between,
    Doing(Part),
    /// From here on the loop is a task like any other.
    Over,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Round {
    pub number: u32,
    pub outcome: RoundOutcome,
    pub why: Option<String>,
    /// What its workers said, and which files they changed.
    pub tried: Option<String>,
    pub scores: Scores,
    pub workers: Vec<Name>,
    /// Why the `until` gates did not pass after it.
    pub until: Option<String>,
}

/// What became of one of a loop's rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RoundOutcome {
    /// It is no round, but what the loop started from.
    Start,
    /// It has not been decided.
    Open,
    /// The next round starts from it.
    Kept,
    /// It passed its gates, and was no better.
    Discarded,
    /// It did not pass its gates, or has no score.
    Failed,
}

impl fmt::Display for RoundOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Start => "start",
            Self::Open => "open",
            Self::Kept => "kept",
            Self::Discarded => "discarded",
            Self::Failed => "failed",
        })
    }
}

impl LoopSpec {
    /// The one that rounds are kept by, or else the first.
    pub(crate) fn main_metric(&self) -> Option<&Metric> {
        self.deciding_metric().or(self.metrics.first())
    }

    pub(crate) fn deciding_metric(&self) -> Option<&Metric> {
        (self.metrics.iter()).find(|it| Some(&it.name) == self.keep_if.as_ref())
    }

    /// The rule that forbids another round, if one does. `tokens` are those of all rounds.
    pub(crate) fn limit_reached(&self, record: &LoopRecord, tokens: u64) -> Option<String> {
        let rounds = record.rounds.get(record.counted_from..).unwrap_or_default();
        let is_failed = |it: &&Round| it.outcome == RoundOutcome::Failed;
        let failures = rounds.iter().rev().take_while(is_failed).count();
        let plateau = self.plateaus.iter().find(|(name, most)| {
            let metric = self.metrics.iter().find(|it| it.name == *name);
            let stale = metric.map_or(0, |it| record.rounds_without_gain(it));
            stale.min(rounds.len()) >= *most as usize
        });
        if self.time_left(record).is_some_and(|it| it.is_zero()) {
            Some("its time ran out".to_owned())
        } else if self.most_failures.is_some_and(|it| failures >= it as usize) {
            Some(format!(
                "{} in a row failed",
                super::count(failures, "round")
            ))
        } else if let Some((name, most)) = plateau {
            Some(format!(
                "{name} did not improve in {}",
                super::count(*most as usize, "round")
            ))
        } else if let Some(most) = self.most_tokens.filter(|it| tokens >= *it) {
            Some(format!("it has used {tokens} of its {most} tokens"))
        } else {
            (rounds.len() >= self.max_rounds as usize)
                .then(|| format!("it has had its {}", super::count(rounds.len(), "round")))
        }
    }

    pub(crate) fn time_left(&self, record: &LoopRecord) -> Option<Duration> {
        let elapsed = record.began?.elapsed().unwrap_or_default();
        Some(self.timeout?.saturating_sub(elapsed))
    }
}

impl LoopRecord {
    /// What a round has to beat.
    pub(crate) fn best_score(&self, metric: &Metric) -> Option<f64> {
        let kept = self
            .rounds
            .iter()
            .find(|it| Some(it.number) == self.best_round);
        let scores = kept.map(|it| &it.scores).or(self.start.as_ref())?;
        scores.get(&metric.name).copied()
    }

    fn rounds_without_gain(&self, metric: &Metric) -> usize {
        let mut best = self
            .start
            .as_ref()
            .and_then(|it| it.get(&metric.name))
            .copied();
        let mut stale = 0;
        for round in &self.rounds {
            let score = round.scores.get(&metric.name).copied();
            match score.filter(|it| metric.beats(*it, best)) {
                Some(better) => (best, stale) = (Some(better), 0),
                None => stale += 1,
            }
        }
        stale
    }

    /// Prepares for a start, which may follow a failure or a cancellation.
    pub(crate) fn resume(&mut self, has_new_worktree: bool) {
        self.began = Some(SystemTime::now());
        if has_new_worktree {
            (self.best, self.best_round, self.start, self.shown) = Default::default();
        } else if self.phase == Phase::Over {
            return;
        }
        self.fail_open_round("it was interrupted");
        if self.exhausted.take().is_some() || has_new_worktree {
            self.counted_from = self.rounds.len();
        }
        self.phase = Phase::Between;
        self.current.clear();
    }

    pub(crate) fn fail_open_round(&mut self, why: &str) {
        self.candidate = None;
        if let Some(open) = (self.rounds.last_mut()).filter(|it| it.outcome == RoundOutcome::Open) {
            (open.outcome, open.why) = (RoundOutcome::Failed, Some(why.to_owned()));
        }
    }
}

impl Round {
    /// As in `round 2 was discarded, with score 95: it does not beat 90`.
    pub(crate) fn describe(&self) -> String {
        let verb = match self.outcome {
            RoundOutcome::Kept | RoundOutcome::Discarded => "was ",
            RoundOutcome::Start | RoundOutcome::Open => "is ",
            RoundOutcome::Failed => "",
        };
        let scores = self
            .scores
            .iter()
            .map(|(name, it)| format!(", with {name} {it}"));
        let why = self.why.iter().map(|it| format!(": {it}"));
        format!(
            "round {} {verb}{}{}",
            self.number,
            self.outcome,
            String::from_iter(scores.chain(why))
        )
    }
}

impl Spec {
    /// The rules of its loop. Those of `--rounds` follow from its other options, so that an edit applies to them.
    pub(crate) fn loop_rules(&self) -> Option<LoopSpec> {
        let mut rules = LoopSpec::clone(self.rounds.as_deref()?);
        if let Some(score) = self.score.as_ref().filter(|_| rules.parts.is_empty()) {
            rules.keep_if = Some("score".to_owned());
            rules.metrics = vec![Metric {
                name: "score".to_owned(),
                higher_wins: score.higher_wins,
                min_improvement: 0.0,
                source: MetricSource::Command(GateSpec::Command(score.command.clone())),
            }];
        }
        Some(rules)
    }
}

impl Task {
    /// Whether it is a loop whose rounds are not over.
    pub(crate) fn is_looping(&self) -> bool {
        self.spec.rounds.is_some() && self.loop_record().is_none_or(|it| it.phase != Phase::Over)
    }

    pub(crate) fn loop_record(&self) -> Option<&LoopRecord> {
        self.remarks.rounds.as_deref()
    }

    /// Refuses what would put an agent to work in a loop's own worktree, or pass it, before its rounds are over.
    pub(crate) fn require_not_looping(&self) -> Result<()> {
        if self.is_looping() {
            return Err(Error::IsALoop(self.id.clone(), self.state()));
        }
        Ok(())
    }
}

/// Refuses a name that leaves no room for those of its rounds' tasks.
pub(crate) fn require_room_for_rounds(name: &Name, step: Option<&Name>) -> Result<()> {
    let step = step.map(|it| format!("-discard-{it}")).unwrap_or_default();
    format!("{name}-r1000{step}.10-8")
        .parse::<Name>()
        .map(drop)
        .map_err(|_| {
            Error::unusable(
                &format!("the name {name}"),
                "the names of its rounds would be too long",
            )
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(min_improvement: f64) -> Metric {
        Metric {
            name: "seconds".into(),
            higher_wins: false,
            min_improvement,
            source: MetricSource::Command(GateSpec::Command("./bench".into())),
        }
    }

    #[test]
    fn a_score_has_to_be_better_by_the_least_improvement() {
        assert!(seconds(0.0).beats(9.0, None) && !seconds(0.0).beats(9.0, Some(9.0)));
        assert!(seconds(0.05).beats(0.25, Some(0.3)) && !seconds(0.05).beats(0.26, Some(0.3)));
    }

    #[test]
    fn each_stop_rule_counts_only_the_latest_rounds() {
        let rules = LoopSpec {
            max_rounds: 9,
            metrics: vec![seconds(0.0)],
            plateaus: vec![("seconds".into(), 3)],
            most_failures: Some(2),
            most_tokens: Some(100),
            ..LoopSpec::default()
        };
        let limit = |scores: &[Option<f64>], tokens| {
            let round = |(number, score): (u32, &Option<f64>)| Round {
                number,
                outcome: score.map_or(RoundOutcome::Failed, |_| RoundOutcome::Kept),
                why: None,
                tried: None,
                scores: score.iter().map(|it| ("seconds".into(), *it)).collect(),
                workers: Vec::new(),
                until: None,
            };
            let record = LoopRecord {
                rounds: (1..).zip(scores).map(round).collect(),
                ..LoopRecord::default()
            };
            rules.limit_reached(&record, tokens).unwrap_or_default()
        };
        assert_eq!(limit(&[None, Some(5.0), None, Some(6.0)], 99), "");
        assert_eq!(
            limit(&[Some(5.0), None, None], 0),
            "2 rounds in a row failed"
        );
        assert_eq!(
            limit(&[Some(5.0), Some(6.0), None, Some(5.0)], 0),
            "seconds did not improve in 3 rounds"
        );
        assert_eq!(limit(&[], 100), "it has used 100 of its 100 tokens");
    }
}
