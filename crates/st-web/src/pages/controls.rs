//! The buttons that act on a task. One that could only be refused is disabled, and says why.

use maud::{Markup, html};
use st_tasks::{Error, Id, Preview, PullState, TaskReport, TaskState, Whereabouts};

use crate::links::Links;

/// With the class `default`, Ctrl+Enter in its form presses it.
pub(super) fn button(label: &str, class: &str, refusal: Option<&str>) -> Markup {
    html! {
        button class=(class) disabled[refusal.is_some()] title=[refusal] { (label) }
        @if let Some(why) = refusal { span.why { (why) } }
    }
}

fn act(links: &Links, id: &Id, verb: &str, content: Markup) -> Markup {
    html! {
        form.inline id={ (verb) "-" (id) } method="post" action=(links.to("/act", &[])) {
            input type="hidden" name="id" value=(id);
            input type="hidden" name="verb" value=(verb);
            (content)
        }
    }
}

/// For what is not taken back with one click: a first button that only opens the second.
fn confirmed(links: &Links, id: &Id, verb: &str, label: &str, effect: &str) -> Markup {
    html! {
        details.confirm id={ "confirm-" (verb) "-" (id) } {
            summary.button { (label) "…" }
            (act(links, id, verb, html! { span { (effect) } (button(&format!("{label} {}", id.name()), "danger", None)) }))
        }
    }
}

pub(super) fn restore(links: &Links, id: &Id) -> Markup {
    act(links, id, "restore", button("Restore", "", None))
}

pub(super) fn retry(links: &Links, id: &Id, refusal: Option<&str>) -> Markup {
    act(
        links,
        id,
        "retry",
        html! {
            textarea name="feedback" rows="1" aria-label="Feedback" data-draft={ "retry-" (id) } placeholder="What the next attempt is told, if anything" {}
            (button("Retry", "default", refusal))
        },
    )
}

/// Why a worker with this preview can be sent nothing.
pub(super) fn why_no_message(preview: Result<&Preview, &Error>) -> Option<&'static str> {
    match preview {
        Ok(preview) if preview.whereabouts == Whereabouts::Trashed => {
            Some("Its worktree is in the trash. Restore it first.")
        }
        Err(Error::Cleaned(_)) => Some("Its worktree was removed."),
        _ => None,
    }
}

/// Those that fit the task's state. `preview` is that of its work, which for a fan is its pick's.
pub(super) fn of_task(
    links: &Links,
    report: &TaskReport,
    preview: Option<&Preview>,
    unmet: &[String],
) -> Markup {
    let (id, state, place) = (
        &report.id,
        report.task.state,
        preview.map(|it| it.whereabouts),
    );
    let blocked = (!unmet.is_empty()).then(|| format!("It needs {} first.", unmet.join(", ")));
    let is_on_forge = report
        .pull_request
        .as_ref()
        .is_some_and(|it| it.state == PullState::Merged);
    let has_changed = preview.filter(|it| {
        it.whereabouts == Whereabouts::Unmerged
            && report
                .gates
                .iter()
                .any(|gate| super::parts::is_outdated(gate, it))
    });
    html! {
        .controls #controls {
            @match state {
                TaskState::Ready | TaskState::Waiting => {
                    @let refusal = (state == TaskState::Waiting).then(|| blocked.as_deref().unwrap_or("Its conditions do not hold yet."));
                    (act(links, id, "start", button("Start", "primary", refusal)))
                },
                TaskState::Failed | TaskState::Cancelled => (retry(links, id, blocked.as_deref().filter(|_| report.attempt == 0))),
                _ => {},
            }
            @if let Some(preview) = has_changed.filter(|_| state.has_ended()) { (act(links, &preview.id, "verify", button("Check it again", "", None))) }
            @if !state.has_ended() { (confirmed(links, id, "cancel", "Cancel", "Its worker is stopped, and its files stay.")) }
            @if is_on_forge {
                (button("Revert", "", Some("It was merged with a pull request. Revert it on the forge.")))
            } @else if state == TaskState::Done && matches!(place, Some(Whereabouts::Merged | Whereabouts::Undone)) {
                (confirmed(links, id, "revert", "Revert", "Its work is taken out of your branch, if that still passes the gates."))
            }
            @if let Some(preview) = preview.filter(|it| it.whereabouts == Whereabouts::Trashed) { (restore(links, &preview.id)) }
        }
    }
}
