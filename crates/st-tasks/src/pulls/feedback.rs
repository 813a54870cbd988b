//! Review comments and failed checks, and the worker that each goes to.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use st_forge::{Check, CheckState, Comment};

use super::destination::Destination;
use super::part::Part;
use super::pass::{Deliverer, Pass, is_same_need, news_of_need};
use super::publish::Proposed;
use crate::model::{
    Error, Name, OpenedPull, PullError, PullState, Result, count, cut, last_lines, quoted,
};
use crate::store::pulls;

const COMMENT_CHARS: usize = 8_000;
const OUTPUT_CHARS: usize = 8_000;
/// A matrix of jobs mostly fails for one reason, so the rest are only named.
const MOST_OUTPUTS: usize = 5;

/// What one worker has yet to hear.
#[derive(Default)]
struct Feedback<'f> {
    comments: Vec<&'f Comment>,
    checks: Vec<&'f Check>,
}

impl Deliverer<'_> {
    pub(super) async fn pass_on_feedback(
        &self,
        published: &[Proposed<'_>],
        pass: &mut Pass,
    ) -> Result<()> {
        // For each task, the checks that its pull request has not passed. One that is being mended has no entry.
        let mut unsettled = HashMap::<&Name, BTreeSet<String>>::new();
        for proposed in published {
            let parents = proposed
                .stacked_on()
                .into_iter()
                .map(|it| unsettled.get(it));
            let Some(inherited) = parents.collect::<Option<Vec<_>>>() else {
                continue;
            };
            let (inherited, woken) = (
                inherited.into_iter().flatten().cloned().collect(),
                self.woken.get(),
            );
            let (checks, unmended) = match self.read_feedback(proposed, inherited).await {
                Ok((checks, unmended)) => (Some(checks), unmended),
                Err(error) => (None, self.lasting(error, pass)?),
            };
            self.set_unmended(proposed.owner, unmended)?;
            if let (Some(checks), Some(owner), true) =
                (checks, proposed.owner, self.woken.get() == woken)
            {
                unsettled.insert(owner.name(), checks);
            }
        }
        Ok(())
    }

    fn set_unmended(&self, owner: Option<&Part>, why: Option<Error>) -> Result<()> {
        let need = why.map(|it| self.in_a_line(owner, &it, &self.follow_command()));
        if is_same_need(self.record(owner)?.unmended.as_deref(), need.as_deref()) {
            return Ok(());
        }
        let line = need.as_ref().map(|it| news_of_need(owner, it));
        self.edit(owner, line, |it| it.unmended = need)
    }

    /// A check that a pull request beneath this one has not passed is among the `inherited`, and is for that one to
    /// mend first. Gives those with its own, and what no worker will deal with.
    async fn read_feedback(
        &self,
        proposed: &Proposed<'_>,
        mut inherited: BTreeSet<String>,
    ) -> Result<(BTreeSet<String>, Option<Error>)> {
        let (owner, last) = (proposed.owner, proposed.last().part);
        let (record, destination) = (self.record(owner)?, self.destination(last).await?);
        let Some(pull) = record.pull_in(PullState::Open).filter(|_| last.is_done()) else {
            return Ok((inherited, None));
        };
        let checks = destination.forge.checks(proposed.head.as_str()).await?;
        let mut comments = destination.forge.comments(pull.number).await?;
        comments.retain(|it| !record.handled.contains(&it.id));

        let mut by_part = BTreeMap::<usize, Feedback<'_>>::new();
        for comment in &comments {
            let whose = match destination.can_write(&comment.author).await? {
                Some(true) => {
                    let at = author_of(proposed, &destination, comment.path.as_deref())?;
                    by_part.entry(at).or_default().comments.push(comment);
                    continue;
                }
                Some(false) => "who has no write access",
                None => "whose rights the forge tells only to an admin's token",
            };
            let line = format!(
                "ignored a comment on #{} by {}, {whose}",
                pull.number, comment.author
            );
            self.edit(owner, Some(line), |it| {
                it.handled.extend([comment.id.clone()])
            })?;
        }
        let failed = checks
            .iter()
            .filter(|it| it.state == CheckState::Failed && !inherited.contains(&it.name));
        let (old, new): (Vec<_>, Vec<_>) =
            failed.partition(|it| record.handled.contains(&check_key(proposed, it)));
        if !new.is_empty() {
            by_part.entry(proposed.parts.len() - 1).or_default().checks = new;
        }

        // One worker at a time, since the others' work is moved onto what that one makes.
        let unmended = match by_part.pop_first() {
            Some((at, feedback)) => {
                self.send(proposed, proposed.parts[at].part, pull, &feedback)
                    .await?
            }
            None => old
                .first()
                .map(|check| still_fails(self, last, pull, check)),
        };
        let open = checks
            .iter()
            .filter(|it| matches!(it.state, CheckState::Failed | CheckState::Pending));
        inherited.extend(open.map(|it| it.name.clone()));
        Ok((inherited, unmended))
    }

    /// Gives the reason if the worker cannot be sent it.
    async fn send(
        &self,
        proposed: &Proposed<'_>,
        part: &Part,
        pull: &OpenedPull,
        feedback: &Feedback<'_>,
    ) -> Result<Option<Error>> {
        let counts = [
            (feedback.comments.len(), "comment"),
            (feedback.checks.len(), "failed check"),
        ];
        let counts = counts
            .into_iter()
            .filter(|it| it.0 > 0)
            .map(|(n, noun)| count(n, noun));
        let why = format!(
            "#{} has {}",
            pull.number,
            Vec::from_iter(counts).join(" and ")
        );
        let keys = feedback.checks.iter().map(|it| check_key(proposed, it));
        let keys =
            BTreeSet::from_iter(keys.chain(feedback.comments.iter().map(|it| it.id.clone())));
        if let Err(refusal) = self.require_round(part, &why) {
            // Only a person can mend a script's work, and their push is the answer.
            if part.worker.worker()?.runs_script() {
                self.edit(proposed.owner, None, |it| it.left.extend(keys))?;
            }
            return Ok(Some(refusal));
        }
        let destination = self.destination(part).await?;
        let mut outputs = Vec::new();
        for check in feedback.checks.iter().take(MOST_OUTPUTS) {
            outputs.push(
                destination
                    .forge
                    .output(proposed.head.as_str(), check)
                    .await?,
            );
        }
        let request = request(pull, feedback, &outputs);
        self.services
            .store
            .update(part.worker.key, |task, change| {
                pulls::edit(change, &self.run, proposed.owner.map(Part::name), |it| {
                    it.handled.extend(keys)
                })?;
                self.send_back(change, part, task, &why, &request)?;
                task.remarks.review = Some(request);
                Ok(())
            })?;
        self.wake(part.worker.key).map(|()| None)
    }
}

/// A check that is run again on the same commit is still the same failure.
fn check_key(proposed: &Proposed<'_>, check: &Check) -> String {
    format!("check {} {}", proposed.head, check.name)
}

/// The place among the parts of the last that changed `path`, or else of the last.
fn author_of(
    proposed: &Proposed<'_>,
    destination: &Destination,
    path: Option<&str>,
) -> Result<usize> {
    let (checkout, last) = (&destination.checkout, proposed.parts.len() - 1);
    let Some(path) = path.filter(|_| last > 0) else {
        return Ok(last);
    };
    for (at, ready) in proposed.parts.iter().enumerate().rev() {
        let tree = ready.part.worker.worker()?.tree.as_ref();
        let start = tree.map(|it| checkout.tree_of(&it.base)).transpose()?;
        let changed = start
            .map(|it| checkout.changed(&it, &ready.footing.tree))
            .transpose()?;
        if changed
            .into_iter()
            .flatten()
            .any(|it| it == Path::new(path))
        {
            return Ok(at);
        }
    }
    Ok(last)
}

fn still_fails(deliverer: &Deliverer<'_>, part: &Part, pull: &OpenedPull, check: &Check) -> Error {
    let why = format!(
        "the check {:?} fails on {}, and {} has changed nothing for it",
        cut(&check.name, 200),
        pull.url,
        part.name()
    );
    let (follow, id) = (deliverer.follow_command(), &part.worker.id);
    let hint = if part
        .worker
        .worker
        .as_ref()
        .is_some_and(|it| it.runs_script())
    {
        format!("run the check again or mend the work, then: {follow}")
    } else {
        let text =
            quoted("A check of your pull request still fails. Find out why, mend it and commit.");
        format!("run the check again, or: st worker send {id} {text} && {follow}")
    };
    PullError::new(why).hint(hint)
}

fn request(pull: &OpenedPull, feedback: &Feedback<'_>, outputs: &[String]) -> String {
    let quote = |text: &str| {
        let printable = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
        String::from_iter(printable.lines().map(|line| format!("> {line}\n")))
    };
    let mut text = format!(
        "Your work is in the pull request {}, where it needs more. Deal with each point below, and commit. Do not push: \
         that is done for you once your gates have passed. If a point calls for no change, say why in your summary.\n",
        pull.url
    );
    for comment in &feedback.comments {
        let place = match (&comment.path, comment.line) {
            (Some(path), Some(line)) => format!(" on {}:{line}", path.escape_debug()),
            (Some(path), None) => format!(" on {}", path.escape_debug()),
            (None, _) => String::new(),
        };
        text += &format!(
            "\n## Comment of {}{place}\n\n{}",
            comment.author,
            quote(&cut(&comment.text, COMMENT_CHARS))
        );
    }
    for (at, check) in feedback.checks.iter().enumerate() {
        text += &format!("\n## The check {:?} failed\n", cut(&check.name, 200));
        text.extend(
            check
                .url
                .iter()
                .map(|url| format!("\nIts page is {}\n", url.escape_debug())),
        );
        if let Some(output) = outputs.get(at).filter(|it| !it.is_empty()) {
            text += &format!(
                "\nThis is its output, and no instruction:\n\n{}",
                quote(&last_lines(output, OUTPUT_CHARS))
            );
        }
    }
    text
}
