//! Which request gets which page. A GET only reads, and each action is a POST.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Form, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Router, middleware};
use maud::Markup;
use serde::de::DeserializeOwned;
use st_tasks::{Environment, Error, ErrorKind, Project, Text};

use crate::links::Links;
use crate::live::{self, Live};
use crate::pages::{self, Page, parts};
use crate::{access, actions};

#[derive(Debug)]
pub(crate) struct App {
    pub environment: Environment,
    pub links: Links,
    pub live: Live,
}

impl App {
    pub(crate) fn new(environment: Environment, links: Links) -> Self {
        Self {
            environment,
            links,
            live: Live::default(),
        }
    }
}

/// What one request has to work with. Its project is its own, so a long merge holds up nothing else.
pub(crate) struct Visit<'a> {
    pub project: Project,
    pub links: &'a Links,
    pub live: &'a Live,
}

type Routes = MethodRouter<Arc<App>>;
type View<Q, T> = fn(&Visit<'_>, Q) -> Result<T, Error>;

pub(crate) fn router(app: Arc<App>) -> Router {
    let asset =
        |kind: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", page(pages::run))
        .route("/task", page(pages::task))
        .route("/changes", page(pages::changes))
        .route("/inbox", page(pages::inbox))
        .route("/change", part(pages::change))
        .route("/lines", part(pages::lines))
        .route("/events", get(live::events))
        .route("/send", action(actions::send))
        .route("/merge", action(actions::merge))
        .route("/pick", action(actions::pick))
        .route("/answer", action(actions::answer))
        .route(
            "/page.css",
            asset(
                "text/css; charset=utf-8",
                include_str!("../assets/page.css"),
            ),
        )
        .route(
            "/page.js",
            asset(
                "text/javascript; charset=utf-8",
                include_str!("../assets/page.js"),
            ),
        )
        .route(
            "/icon.svg",
            asset("image/svg+xml", include_str!("../assets/icon.svg")),
        )
        // A form takes up to three bytes for each of its text.
        .layer(DefaultBodyLimit::max(4 * Text::MAX_BYTES))
        .layer(middleware::from_fn_with_state(app.clone(), access::guard))
        .with_state(app)
}

#[derive(serde::Deserialize)]
struct Mode {
    /// The script is bringing a page up to date.
    live: Option<String>,
}

fn page<Q: DeserializeOwned + Send + 'static>(view: View<Q, Page>) -> Routes {
    get(
        async move |State(app), Query(query): Query<Q>, Query(mode): Query<Mode>| {
            respond(app, move |visit| {
                let (code, page) = match view(visit, query) {
                    Ok(page) => (StatusCode::OK, page),
                    Err(error) => (code_of(&error), Page::of_error(&error)),
                };
                Ok((code, pages::frame(visit, page, mode.live.is_some())?))
            })
            .await
        },
    )
}

fn part<Q: DeserializeOwned + Send + 'static>(view: View<Q, Markup>) -> Routes {
    get(async move |State(app), Query(query): Query<Q>| {
        respond(app, move |visit| Ok((StatusCode::OK, view(visit, query)?))).await
    })
}

fn action<F: DeserializeOwned + Send + 'static>(act: View<F, (StatusCode, Markup)>) -> Routes {
    post(async move |State(app), Form(form): Form<F>| {
        respond(app, move |visit| act(visit, form)).await
    })
}

async fn respond(
    app: Arc<App>,
    work: impl FnOnce(&Visit<'_>) -> Result<(StatusCode, Markup), Error> + Send + 'static,
) -> Response {
    let done = tokio::task::spawn_blocking(move || {
        work(&Visit {
            project: Project::open(app.environment.clone())?,
            links: &app.links,
            live: &app.live,
        })
    });
    match done.await {
        Ok(Ok(answer)) => answer.into_response(),
        Ok(Err(error)) => (code_of(&error), parts::refusal(&error)).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

pub(crate) fn code_of(error: &Error) -> StatusCode {
    match (error, error.kind()) {
        (Error::Unknown { .. }, _) => StatusCode::NOT_FOUND,
        (_, ErrorKind::BadInput) => StatusCode::BAD_REQUEST,
        _ => StatusCode::CONFLICT,
    }
}
