//! The run as a graph.

use std::collections::HashMap;

use maud::{Markup, html};
use st_tasks::{Error, Id, Name, Status, TaskState, WorkerSummary};

use super::parts::{self, cut};
use super::{Nothing, Page, Place};
use crate::layout::{self, Node, WIDTH};
use crate::links::Links;
use crate::routes::Visit;

/// More than this cannot be read as a picture.
const MOST_TASKS: usize = 300;
const HEAD: i32 = 44;
const ROW: i32 = 26;

/// A task of the plan, or a worker or fan that was started on its own.
struct Card<'a> {
    id: Id,
    state: String,
    deps: &'a [Name],
    workers: Vec<&'a WorkerSummary>,
}

impl Card<'_> {
    fn height(&self) -> i32 {
        HEAD + self.workers.len() as i32 * ROW + if self.workers.is_empty() { 0 } else { 8 }
    }
}

pub(crate) fn run(visit: &Visit<'_>, _: Nothing) -> Result<Page, Error> {
    let status = visit.project.status()?;
    let mut cards = cards(visit, &status)?;
    let total = cards.len();
    if total > MOST_TASKS {
        cards.retain(|card| !matches!(&*card.state, "done" | "passed"));
        cards.truncate(MOST_TASKS);
    }
    let body = match (&status.run, total) {
        (Some(run), 1..) => html! {
            header.heading {
                h1 { (run) }
                @for (state, count) in status.counts.iter().rev() { span.state.(state) { (count) " " (state) } }
            }
            @if !status.attention.is_empty() {
                @let names = Vec::from_iter(status.attention.iter().map(|it| it.task.as_ref().map_or(run, Id::name).as_str()));
                a.notice.warn href=(visit.links.inbox()) { b { "Waiting for you: " } (cut(&names.join(", "), 200)) " →" }
            }
            @if total > cards.len() {
                p.quiet { "Of " (parts::count(total, "task")) ", this shows the first " (cards.len()) " that are not done." }
            }
            (graph(visit.links, &cards))
            @if status.counts.contains_key(&TaskState::Ready) && !status.counts.keys().any(|it| it.is_active()) {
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
    Ok(Page::new("Run", Place::Run, body))
}

fn cards<'a>(visit: &Visit<'_>, status: &'a Status) -> Result<Vec<Card<'a>>, Error> {
    let (mut cards, mut places) = (Vec::new(), HashMap::new());
    for (task, run) in status.tasks.iter().zip(status.run.iter().cycle()) {
        places.insert(&task.name, cards.len());
        cards.push(Card {
            id: format!("{run}/{}", task.name).parse()?,
            state: task.state.to_string(),
            deps: &task.deps,
            workers: Vec::new(),
        });
    }
    for worker in &status.workers {
        let id = worker.fan.as_ref().unwrap_or(&worker.id);
        let place = *places.entry(id.name()).or_insert(cards.len());
        if place == cards.len() {
            let state = match &worker.fan {
                Some(fan) => visit.project.task(&fan.to_string())?.task.state.to_string(),
                None => worker.state.to_string(),
            };
            cards.push(Card {
                id: id.clone(),
                state,
                deps: &[],
                workers: Vec::new(),
            });
        }
        cards[place].workers.push(worker);
    }
    Ok(cards)
}

fn graph(links: &Links, cards: &[Card<'_>]) -> Markup {
    let places = HashMap::<_, _>::from_iter(
        cards
            .iter()
            .enumerate()
            .map(|(place, card)| (card.id.name(), place)),
    );
    let node = |card: &Card<'_>| Node {
        height: card.height(),
        deps: card
            .deps
            .iter()
            .filter_map(|dep| places.get(dep).copied())
            .collect(),
    };
    let layout = layout::arrange(&Vec::from_iter(cards.iter().map(node)));
    let (width, height) = layout.size;
    html! {
        .graph tabindex="0" role="group" aria-label="Tasks, each to the right of those that it depends on" {
            svg width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) } {
                @for (from, path) in &layout.edges { path.edge.met[cards[*from].state == "done"] d=(path) {} }
                @for (card, &corner) in cards.iter().zip(&layout.corners) { (drawn(links, card, corner)) }
            }
        }
    }
}

fn drawn(links: &Links, card: &Card<'_>, (x, y): (i32, i32)) -> Markup {
    let is_fan = card.workers.iter().any(|worker| worker.fan.is_some());
    let after = Vec::from_iter(card.deps.iter().take(20).map(Name::as_str)).join(", ");
    let after = if after.is_empty() {
        after
    } else {
        format!(", after {after}")
    };
    // A task that waits is calm, and a worker that waits needs a person.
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
                rect.hit width=(WIDTH) height=(HEAD) rx="10" {}
                text.name x="14" y="27" { (cut(card.id.name().as_str(), 14)) }
                text.word x=(WIDTH - 14) y="27" text-anchor="end" { (card.state) }
            }
            @for (row, worker) in (0..).zip(&card.workers) {
                @let (top, number) = (HEAD + row * ROW, worker.name.as_str().rsplit('-').next().filter(|_| is_fan));
                a.worker.(worker.state) href=(links.task(&worker.id)) {
                    title { (worker.name) ": " (worker.state) }
                    rect.hit x="4" y=(top) width=(WIDTH - 8) height=(ROW) rx="6" {}
                    circle cx="18" cy=(top + 13) r="4" {}
                    text x="30" y=(top + 17) { @if let Some(number) = number { (number) " · " } (cut(&worker.agent, 12)) }
                    text.aside x=(WIDTH - 14) y=(top + 17) text-anchor="end" {
                        @if is_fan || worker.needs.is_some() { (worker.state) } @else { "attempt " (worker.attempt) }
                    }
                }
            }
        }
    }
}
