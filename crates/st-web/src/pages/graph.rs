//! The run as a graph.

use std::collections::HashMap;

use maud::{Markup, html};
use st_tasks::{Error, Id, Name, Status, TaskState, WorkerSummary};

use super::parts::{self, cut};
use super::{NavItem, NoParams, Page};
use crate::layout::{self, Node, WIDTH};
use crate::links::Links;
use crate::routes::Context;
use st_tasks::WorkerState;
use std::cmp::Reverse;
use unicode_width::UnicodeWidthStr;

/// More than this cannot be read as a picture.
const MAX_TASKS: usize = 300;
/// How many columns of text a card has for its task's name, which takes as many lines as it needs.
const NAME_COLUMNS: usize = 21;
const LINE: i32 = 18;
const ROW: i32 = 26;

/// A task of the plan, or a worker or fan that was started on its own.
struct Card<'a> {
    id: Id,
    state: String,
    deps: &'a [Name],
    workers: Vec<&'a WorkerSummary>,
}

impl Card<'_> {
    /// The height of its name and its state.
    fn head(&self) -> i32 {
        LINE * wrap(self.id.name().as_str()).len() as i32 + 34
    }

    fn height(&self) -> i32 {
        self.head() + self.workers.len() as i32 * ROW + if self.workers.is_empty() { 0 } else { 6 }
    }
}

/// Breaks after a separator where one is near.
fn wrap(name: &str) -> Vec<String> {
    let mut lines = vec![String::new()];
    for word in name.split_inclusive(['-', '_', '.']) {
        let pieces = if word.width() > NAME_COLUMNS {
            Vec::from_iter(word.split_inclusive(|_| true))
        } else {
            vec![word]
        };
        for piece in pieces {
            match lines
                .last_mut()
                .filter(|it| it.width() + piece.width() <= NAME_COLUMNS)
            {
                Some(line) => line.push_str(piece),
                None => lines.push(piece.to_owned()),
            }
        }
    }
    lines
}

pub(crate) fn graph(context: &Context<'_>, _: NoParams) -> Result<Page, Error> {
    let (links, status) = (context.links, context.status()?);
    let mut cards = cards(context, status)?;
    let total = cards.len();
    if total > MAX_TASKS {
        let urgency = |card: &Card<'_>| {
            ["waiting", "ready", "failed", "verifying", "running"]
                .iter()
                .position(|it| *it == card.state)
        };
        let mut ranked = Vec::from_iter(cards.into_iter().enumerate());
        ranked.sort_by_key(|it| Reverse(urgency(&it.1)));
        ranked.truncate(MAX_TASKS);
        ranked.sort_by_key(|it| it.0);
        cards = ranked.into_iter().map(|it| it.1).collect();
    }
    let is_at_work = cards
        .iter()
        .any(|it| matches!(&*it.state, "running" | "verifying"));
    let body = match (&status.run, total) {
        (Some(run), 1..) => html! {
            header.heading {
                h1 { (run) }
                (parts::counts(&status.counts))
                .zoom role="group" aria-label="Zoom" {
                    button.small type="button" data-zoom="out" data-key="-" aria-label="Zoom out" { "−" }
                    button.small type="button" data-zoom="in" data-key="+" aria-label="Zoom in" { "+" }
                    button.small type="button" data-zoom="fit" data-key="f" { "Fit" }
                    button.small type="button" data-zoom="work" data-key="g" disabled[!is_at_work] title=[(!is_at_work).then_some("Nothing is at work.")] { "Go to what runs" }
                }
            }
            @if !status.attention.is_empty() {
                @let names = Vec::from_iter(status.attention.iter().map(|it| it.task.as_ref().map_or(run, Id::name).as_str()));
                a.notice.warn #waiting href=(links.inbox()) { b { "Waiting for you: " } (cut(&names.join(", "), 200)) " →" }
            }
            @if total > cards.len() {
                p.quiet { "Of " (parts::count(total, "task")) ", this shows " (cards.len()) ": first those at work, and those that are done last." }
            }
            (picture(links, &cards))
            @if super::runs::is_finished(status) {
                p.quiet { "Nothing is at work. " a href=(links.report(run)) { "The report" } " says what became of each task." }
            } @else if status.counts.contains_key(&TaskState::Ready) && !is_at_work {
                p.quiet { "Nothing is at work. " code { "st task run --merge" } " starts what is ready." }
            }
        },
        _ => parts::empty(
            "Nothing here yet",
            html! {
                p { "Add a task in a terminal, and it appears here at once." }
                pre { "st task create api --task api.md --worktree --gate 'cargo test'\nst task run" }
                p { "Or have three agents try one thing, and compare them here." }
                pre { "st worker start --task fix.md --fan 3" }
            },
        ),
    };
    Ok(Page::new("Tasks", NavItem::Graph, body))
}

fn cards<'a>(context: &Context<'_>, status: &'a Status) -> Result<Vec<Card<'a>>, Error> {
    let (mut cards, mut indexes) = (Vec::new(), HashMap::new());
    for (task, run) in status.tasks.iter().zip(status.run.iter().cycle()) {
        indexes.insert(&task.name, cards.len());
        cards.push(Card {
            id: format!("{run}/{}", task.name).parse()?,
            state: task.state.to_string(),
            deps: &task.deps,
            workers: Vec::new(),
        });
    }
    // A loop's card has the round that is under way, and its page the others.
    let has_ended = |it: &WorkerSummary| {
        matches!(
            it.state,
            WorkerState::Passed | WorkerState::Failed | WorkerState::Gone
        )
    };
    for worker in status
        .workers
        .iter()
        .filter(|it| it.round_of.is_none() || !has_ended(it))
    {
        let id = (worker.round_of.as_ref().or(worker.fan.as_ref())).unwrap_or(&worker.id);
        let index = *indexes.entry(id.name()).or_insert(cards.len());
        if index == cards.len() {
            let state = match &worker.fan {
                Some(fan) => context
                    .project
                    .task(&fan.to_string())?
                    .task
                    .state
                    .to_string(),
                None => worker.state.to_string(),
            };
            cards.push(Card {
                id: id.clone(),
                state,
                deps: &[],
                workers: Vec::new(),
            });
        }
        cards[index].workers.push(worker);
    }
    Ok(cards)
}

fn picture(links: &Links, cards: &[Card<'_>]) -> Markup {
    let indexes = HashMap::<_, _>::from_iter(
        cards
            .iter()
            .enumerate()
            .map(|(index, card)| (card.id.name(), index)),
    );
    let node = |card: &Card<'_>| Node {
        height: card.height(),
        deps: card
            .deps
            .iter()
            .filter_map(|dep| indexes.get(dep).copied())
            .collect(),
    };
    let layout = layout::arrange(&Vec::from_iter(cards.iter().map(node)));
    let (width, height) = layout.size;
    html! {
        .graph #graph tabindex="0" role="group" aria-label="Tasks, each to the right of those that it depends on" {
            svg width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) } {
                @for (from, path) in &layout.edges { path.edge.met[cards[*from].state == "done"] d=(path) {} }
                @for (card, &corner) in cards.iter().zip(&layout.corners) { (card_svg(links, card, corner)) }
            }
        }
    }
}

fn card_svg(links: &Links, card: &Card<'_>, (x, y): (i32, i32)) -> Markup {
    let is_fan = (card.workers.iter()).any(|worker| worker.fan.as_ref() == Some(&card.id));
    let after = Vec::from_iter(card.deps.iter().take(20).map(Name::as_str)).join(", ");
    let after = if after.is_empty() {
        after
    } else {
        format!(", after {after}")
    };
    // `waiting` is normal for a task, but for a worker it means that a person is needed.
    let class = if card.state == "waiting" && card.workers.is_empty() {
        "idle"
    } else {
        &card.state
    };
    html! {
        g.task.(class) id={ "task-" (card.id) } transform={ "translate(" (x) " " (y) ")" } {
            rect.card width=(WIDTH) height=(card.height()) rx="10" {}
            a href=(if is_fan { links.changes(&card.id) } else { links.task(&card.id) }) {
                title { (card.id.name()) ": " (card.state) (after) }
                rect.hit width=(WIDTH) height=(card.head()) rx="10" {}
                text.name { @for (number, line) in (0..).zip(wrap(card.id.name().as_str())) { tspan x="14" y=(24 + number * LINE) { (line) } } }
                text.word x="14" y=(card.head() - 10) { (card.state) }
            }
            @for (row, worker) in (0..).zip(&card.workers) {
                @let (top, number) = (card.head() + row * ROW, worker.name.as_str().rsplit('-').next().filter(|_| is_fan));
                a.worker.(worker.state) href=(links.task(&worker.id)) {
                    title { (worker.name) ": " (worker.state) }
                    rect.hit x="4" y=(top) width=(WIDTH - 8) height=(ROW) rx="6" {}
                    circle cx="18" cy=(top + 13) r="4" {}
                    text x="30" y=(top + 17) { @if let Some(number) = number { (number) " · " } (cut(&worker.agent, 12)) }
                    text.aside x=(WIDTH - 14) y=(top + 17) text-anchor="end" {
                        @if is_fan || worker.round_of.is_some() || worker.needs.is_some() || worker.paused.is_some() { (worker.state) } @else { "attempt " (worker.attempt) }
                    }
                }
            }
        }
    }
}
