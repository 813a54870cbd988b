//! What stands above and below one worker's diff: where its work is, the button that takes it, and the review.

use std::fmt;

use maud::{Markup, html};
use st_tasks::{
    Error, GateReport, Id, Preview, Project, ReviewNotes, Whereabouts, WorkerState, WorkerSummary,
};

use super::controls::{self, button};
use super::parts::{self, count, cut, names};
use crate::links::Links;

pub(super) struct Column {
    pub worker: WorkerSummary,
    pub gates: Vec<GateReport>,
    pub preview: Result<Preview, Error>,
    pub notes: ReviewNotes,
    /// The preview has only what has changed since the last review.
    pub is_since_review: bool,
    pub seconds: Option<u64>,
    pub is_picked: bool,
    pub has_merged: bool,
}

/// Names a change that is on screen.
#[derive(Clone, PartialEq)]
pub(super) struct Shown {
    tree: String,
    fingerprint: String,
}

impl Shown {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (tree, fingerprint) = text.split_once('-')?;
        let is_plain = text.chars().all(|it| it.is_ascii_hexdigit() || it == '-');
        is_plain.then(|| Self {
            tree: tree.to_owned(),
            fingerprint: fingerprint.to_owned(),
        })
    }
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.tree, self.fingerprint)
    }
}

impl Column {
    pub(super) fn new(
        project: &Project,
        worker: WorkerSummary,
        gates: Vec<GateReport>,
    ) -> Result<Self, Error> {
        let id = worker.id.to_string();
        let (preview, notes) = (project.preview(&id), project.review_notes(&id)?);
        Ok(Self {
            worker,
            gates,
            preview,
            notes,
            is_since_review: false,
            seconds: None,
            is_picked: false,
            has_merged: false,
        })
    }

    pub(super) fn show_since_review(&mut self, project: &Project) -> Result<(), Error> {
        if let Some(since) = project.changes_since_review(&self.worker.id.to_string())? {
            (self.preview, self.is_since_review) = (Ok(since), true);
        }
        Ok(())
    }

    /// `None` if there is nothing to see.
    pub(super) fn shown(&self) -> Option<Shown> {
        let preview = self
            .preview
            .as_ref()
            .ok()
            .filter(|it| !it.files.is_empty())?;
        Some(Shown {
            tree: preview.tree.to_string(),
            fingerprint: preview.fingerprint.clone(),
        })
    }

    /// `merged` are the workers of its fan whose work has been merged.
    pub(super) fn card(
        &self,
        links: &Links,
        seen: Option<&Shown>,
        reload: &str,
        merged: &[Id],
    ) -> Markup {
        let worker = &self.worker;
        html! {
            article.card.chosen[self.is_picked] id={ "card-" (worker.id) } aria-label=(worker.name) {
                header {
                    h2 { a href=(links.task(&worker.id)) { (worker.name) } }
                    span.quiet { (worker.agent) @if let Some(machine) = &worker.machine { " on " (machine) } }
                    (parts::state(worker.state))
                }
                .decision {
                    @match &self.preview {
                        Err(Error::Cleaned(_)) => p.quiet { "Its worktree was removed." },
                        Err(Error::NoWorktree(_)) if worker.branch.is_none() => p.quiet { "It works in your folder, so there is nothing to merge." },
                        Err(error) => (parts::refusal(error)),
                        Ok(preview) => (self.decision(links, preview, seen, reload, merged)),
                    }
                }
                (parts::proof(worker.proof, worker.flaky))
                (parts::judged_gates(&self.gates, &worker.id.to_string(), false, self.preview.as_ref().ok()))
                @if let Some(summary) = worker.summary.as_ref().filter(|_| self.seconds.is_none()) { p.prose { (cut(summary, 400)) } }
            }
        }
    }

    fn decision(
        &self,
        links: &Links,
        preview: &Preview,
        seen: Option<&Shown>,
        reload: &str,
        merged: &[Id],
    ) -> Markup {
        let (id, is_stale) = (&self.worker.id, self.shown().as_ref() != seen);
        let stale = html! { @if is_stale { p.stale { "It has changed since you opened this. " a href=(reload) { "Show the new changes" } } } };
        html! {
            @match preview.whereabouts {
                _ if self.is_since_review => {
                    p { "Since your review: " (count(preview.files.len(), "file")) ". " a href=(links.changes(id)) { "Show all that would be merged" } }
                    (stale)
                },
                Whereabouts::Merged => (parts::whereabouts(preview)),
                Whereabouts::Trashed => { (parts::whereabouts(preview)) (controls::restore(links, id)) },
                _ if preview.files.is_empty() && seen.is_none() && preview.obstacle.is_none() => p.quiet { "It has changed nothing." },
                _ => {
                    (self.merge_form(links, preview, seen.filter(|_| !is_stale), merged))
                    (stale)
                    (parts::whereabouts(preview))
                    @if let Some(obstacle) = preview.obstacle.as_ref().filter(|it| !matches!(it, Error::NotPassed { .. })) { (parts::refusal(obstacle)) }
                },
            }
            @if self.notes.reviews > 0 && !self.is_since_review {
                p { a href={ (links.changes(id)) "&since=review" } { "Show what has changed since your review" } }
            }
            @if !self.notes.comments.is_empty() { p { a href={ "#review-" (id) } { (count(self.notes.comments.len(), "comment")) " to send" } } }
        }
    }

    /// `seen` is `None` unless the screen has the change as it is now.
    fn merge_form(
        &self,
        links: &Links,
        preview: &Preview,
        seen: Option<&Shown>,
        merged: &[Id],
    ) -> Markup {
        let worker = &self.worker;
        let (action, label) = match worker.fan {
            Some(_) => ("/pick", "Use this one".to_owned()),
            None => ("/merge", format!("Merge into {}", preview.into)),
        };
        let refusal = match &preview.obstacle {
            Some(Error::NotPassed { .. }) if worker.state == WorkerState::Failed => {
                Some("It has not passed its gates.")
            }
            Some(Error::NotPassed { .. }) => Some("It has not passed its gates yet."),
            Some(_) => Some("It cannot be merged as it is."),
            None => seen
                .is_none()
                .then_some("This is not what would be merged."),
        };
        let rivals = Vec::from_iter(merged.iter().filter(|it| **it != worker.id));
        html! {
            form.inline id={ "merge-" (worker.id) } method="post" action=(links.to(action, &[])) data-working="Checking and merging…" {
                input type="hidden" name="id" value=(worker.id);
                @if let Some(seen) = seen {
                    input type="hidden" name="tree" value=(seen.tree);
                    input type="hidden" name="fingerprint" value=(seen.fingerprint);
                }
                (button(&label, "primary", refusal))
                @if !rivals.is_empty() {
                    label.stale { input type="checkbox" name="also" required; " " (names(rivals)) " has been merged already. I want both." }
                }
            }
        }
    }

    /// The comments so far, and the form that sends them.
    pub(super) fn review(&self, links: &Links, seen: Option<&Shown>) -> Markup {
        let (worker, notes) = (&self.worker, &self.notes);
        let refusal = match &self.preview {
            _ if worker.agent == "sh" => Some("This worker is a script, which would run a review."),
            preview => controls::why_no_message(preview.as_ref()),
        };
        html! {
            @if let Some(seen) = seen {
                section.card id={ "review-" (worker.id) } tabindex="-1" aria-label={ "Your review of " (worker.name) } {
                    h2 { "Your review of " (worker.name) }
                    @if notes.comments.is_empty() { p.quiet { "Click a line's number to comment on it, or press " kbd { "c" } " in a file." } }
                    ul.comments {
                        @for comment in &notes.comments {
                            li id={ "comment-" (worker.id) "-" (comment.number) } {
                                code { (comment.path) ":" (comment.line) } " " code.quiet { (cut(comment.code.trim(), 120)) }
                                p.prose { (comment.text) }
                                form method="post" action=(links.to("/uncomment", &[])) {
                                    input type="hidden" name="id" value=(worker.id);
                                    input type="hidden" name="number" value=(comment.number);
                                    button.small { "Remove" }
                                }
                            }
                        }
                    }
                    form.send method="post" action=(links.to("/review", &[])) {
                        input type="hidden" name="id" value=(worker.id);
                        input type="hidden" name="tree" value=(seen.tree);
                        textarea name="text" rows="2" aria-label="Remark" data-draft={ "review-" (worker.id) } placeholder="A remark on the whole, if you like" {}
                        (button("Send review", "primary default", refusal))
                    }
                }
            }
        }
    }
}
