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
use st_tasks::{Id, Item, Name, Status};
use std::cell::OnceCell;
use std::sync::Mutex;

#[derive(Debug)]
pub(crate) struct App {
    pub environment: Environment,
    pub links: Links,
    pub live: Live,
    /// Held by an action that moves a branch or a worktree, from whichever tab.
    pub acting: Mutex<()>,
}

impl App {
    pub(crate) fn new(environment: Environment, links: Links) -> Self {
        Self {
            environment,
            links,
            live: Live::default(),
            acting: Mutex::default(),
        }
    }
}

/// What one request works with. Each has its own `Project`, so a long merge blocks no other
/// request.
pub(crate) struct Context<'a> {
    /// With the run that the request is about as its current one.
    pub project: Project,
    pub links: &'a Links,
    pub app: &'a App,
    /// Whether the request or the command line has named that run.
    pub has_run: bool,
    status: OnceCell<Status>,
}

impl Context<'_> {
    pub(crate) fn status(&self) -> Result<&Status, Error> {
        match self.status.get() {
            Some(status) => Ok(status),
            None => self
                .project
                .status()
                .map(|it| self.status.get_or_init(|| it)),
        }
    }

    /// What needs a person in any run.
    pub(crate) fn inbox(&self) -> Result<Vec<Item>, Error> {
        Project::open_idle(self.app.environment.clone())?.attention(None)
    }
}

type Routes = MethodRouter<Arc<App>>;
type View<Q, T> = fn(&Context<'_>, Q) -> Result<T, Error>;

pub(crate) fn router(app: Arc<App>) -> Router {
    let asset =
        |kind: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    let script = |text| asset("text/javascript; charset=utf-8", text);
    Router::new()
        .route("/", page(pages::first))
        .route("/runs", page(pages::runs))
        .route("/graph", page(pages::graph))
        .route("/report", page(pages::report))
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
        .route("/reply", action(actions::reply))
        .route("/act", action(actions::act))
        .route("/comment", action(actions::comment))
        .route("/uncomment", action(actions::uncomment))
        .route("/seen", action(actions::seen))
        .route("/review", action(actions::review))
        .route(
            "/page.css",
            asset(
                "text/css; charset=utf-8",
                include_str!("../assets/page.css"),
            ),
        )
        .route("/page.js", script(include_str!("../assets/page.js")))
        .route("/diff.js", script(include_str!("../assets/diff.js")))
        .route("/graph.js", script(include_str!("../assets/graph.js")))
        .route(
            "/icon.svg",
            asset("image/svg+xml", include_str!("../assets/icon.svg")),
        )
        // URL encoding takes up to three bytes for each byte of text.
        .layer(DefaultBodyLimit::max(4 * Text::MAX_BYTES))
        .layer(middleware::from_fn_with_state(app.clone(), access::guard))
        .with_state(app)
}

/// The parameters that every page may have.
#[derive(serde::Deserialize)]
struct Common {
    /// The script is bringing a page up to date.
    live: Option<String>,
    run: Option<Name>,
    id: Option<String>,
}

impl Common {
    fn run(&self) -> Option<Name> {
        let of_task = || Some(self.id.as_ref()?.parse::<Id>().ok()?.run().clone());
        self.run.clone().or_else(of_task)
    }
}

fn page<Q: DeserializeOwned + Send + 'static>(view: View<Q, Page>) -> Routes {
    get(
        async move |State(app), Query(query): Query<Q>, Query(common): Query<Common>| {
            let is_live = common.live.is_some();
            let whole = move |context: &Context<'_>| {
                let (code, page) = match view(context, query) {
                    Ok(page) => (StatusCode::OK, page),
                    Err(error) => (status_of(&error), Page::of_error(&error)),
                };
                Ok((code, pages::frame(context, page, is_live)?))
            };
            respond(app, common.run(), whole, pages::bare_frame).await
        },
    )
}

fn part<Q: DeserializeOwned + Send + 'static>(view: View<Q, Markup>) -> Routes {
    get(async move |State(app), Query(query): Query<Q>| {
        let part = move |context: &Context<'_>| Ok((StatusCode::OK, view(context, query)?));
        respond(app, None, part, |_, error| parts::refusal(error)).await
    })
}

fn action<F: DeserializeOwned + Send + 'static>(act: View<F, (StatusCode, Markup)>) -> Routes {
    post(async move |State(app), Form(form): Form<F>| {
        respond(
            app,
            None,
            move |context| act(context, form),
            |_, error| parts::refusal(error),
        )
        .await
    })
}

async fn respond(
    app: Arc<App>,
    run: Option<Name>,
    work: impl FnOnce(&Context<'_>) -> Result<(StatusCode, Markup), Error> + Send + 'static,
    refuse: fn(&Links, &Error) -> Markup,
) -> Response {
    let done = tokio::task::spawn_blocking(move || {
        let mut environment = app.environment.clone();
        environment.run = run.or(environment.run);
        let has_run = environment.run.is_some();
        let context = |project| Context {
            project,
            links: &app.links,
            app: &app,
            has_run,
            status: OnceCell::new(),
        };
        let answer = Project::open(environment).and_then(|project| work(&context(project)));
        answer.unwrap_or_else(|error| (status_of(&error), refuse(&app.links, &error)))
    });
    match done.await {
        Ok(answer) => answer.into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

pub(crate) fn status_of(error: &Error) -> StatusCode {
    match (error, error.kind()) {
        (Error::Unknown { .. }, _) => StatusCode::NOT_FOUND,
        (_, ErrorKind::BadInput) => StatusCode::BAD_REQUEST,
        _ => StatusCode::CONFLICT,
    }
}
