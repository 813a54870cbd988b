//! The views, as HTML. `maud` escapes every value, and nothing here opts out of that.
//!
//! The script brings a page up to date by asking for it again. It leaves alone an element with `data-keep`,
//! for as long as that keeps its `id`, and fills one with `data-src` when it comes into view. The children of
//! one with `data-steady` keep their places: a new one comes last, and one that is gone stays, disabled.

mod card;
mod changes;
mod controls;
mod diff;
mod frame;
mod graph;
mod inbox;
pub(crate) mod lines;
pub(crate) mod parts;
mod plots;
mod report;
mod runs;
mod task;

use maud::Markup;
use st_tasks::{Error, Id};

pub(crate) use self::changes::changes;
pub(crate) use self::diff::change;
pub(crate) use self::frame::{bare_frame, frame};
pub(crate) use self::graph::graph;
pub(crate) use self::inbox::inbox;
pub(crate) use self::lines::lines;
pub(crate) use self::report::report;
pub(crate) use self::runs::{first, runs};
pub(crate) use self::task::task;

/// What differs from one page to the next.
pub(crate) struct Page {
    title: String,
    nav_item: NavItem,
    body: Markup,
    /// The address from which the script refreshes it, if that is not its own.
    refresh_url: Option<String>,
}

/// What the navigation marks as the current page.
#[derive(PartialEq)]
enum NavItem {
    Runs,
    Graph,
    Report,
    Inbox,
    Task(Id),
    Nowhere,
}

impl Page {
    fn new(title: impl ToString, nav_item: NavItem, body: Markup) -> Self {
        Self {
            title: title.to_string(),
            nav_item,
            body,
            refresh_url: None,
        }
    }

    pub(crate) fn of_error(error: &Error) -> Self {
        Self::new(
            "Not available",
            NavItem::Nowhere,
            maud::html! { h1 { "Not available" } (parts::refusal(error)) },
        )
    }
}

#[derive(serde::Deserialize)]
pub(crate) struct NoParams {}

#[derive(serde::Deserialize)]
pub(crate) struct IdParam {
    id: String,
}
