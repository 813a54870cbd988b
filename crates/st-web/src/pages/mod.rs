//! The views, as HTML. `maud` escapes every value, and nothing here opts out of that.
//!
//! The script brings a page up to date by asking for it again. It leaves alone an element with `data-keep`,
//! for as long as that keeps its `id`, and fills one with `data-src` when it comes into view.

mod changes;
mod diff;
mod frame;
mod inbox;
pub(crate) mod parts;
mod run;
mod task;

use maud::Markup;
use st_tasks::{Error, Id};

pub(crate) use self::changes::changes;
pub(crate) use self::diff::{change, lines};
pub(crate) use self::frame::frame;
pub(crate) use self::inbox::inbox;
pub(crate) use self::run::run;
pub(crate) use self::task::task;

/// What differs from one page to the next.
pub(crate) struct Page {
    title: String,
    place: Place,
    body: Markup,
    /// Where to ask for it again, if not at its own address.
    again: Option<String>,
}

/// What the navigation marks as the current page.
#[derive(PartialEq)]
enum Place {
    Run,
    Inbox,
    Task(Id),
    Nowhere,
}

impl Page {
    fn new(title: impl ToString, place: Place, body: Markup) -> Self {
        Self {
            title: title.to_string(),
            place,
            body,
            again: None,
        }
    }

    pub(crate) fn of_error(error: &Error) -> Self {
        Self::new("Not available", Place::Nowhere, parts::refusal(error))
    }
}

#[derive(serde::Deserialize)]
pub(crate) struct Nothing {}

#[derive(serde::Deserialize)]
pub(crate) struct Named {
    id: String,
}
