//! Access control and security headers. Every request passes through here.
//!
//! The token is in the address and not in a cookie, which a browser would also send to any other server
//! on this machine, such as one that a worker runs.

use std::io;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::routes::App;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub(crate) fn new_token() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|why| io::Error::other(why.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

pub(crate) async fn guard(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let mut response = match admit(&request, app.links.token()) {
        Ok(()) => next.run(request).await,
        Err(why) => (StatusCode::FORBIDDEN, why).into_response(),
    };
    for (name, value) in HEADERS {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

fn admit(request: &Request, token: &str) -> Result<(), &'static str> {
    let host = request.headers().get(HOST).and_then(|it| it.to_str().ok());
    // Any port, so that the page can be forwarded with `ssh -L`.
    let is_local = |host: &&str| {
        let name = host.parse::<Authority>();
        !host.contains('@') && name.is_ok_and(|it| matches!(it.host(), "127.0.0.1" | "localhost"))
    };
    let host = host
        .filter(is_local)
        .ok_or("This page answers only at 127.0.0.1 and localhost.\n")?;
    let own = format!("http://{host}");
    if (request.headers().get_all(ORIGIN).iter()).any(|origin| origin != own.as_str()) {
        return Err("This page takes no requests from another site.\n");
    }
    let mut query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let given = query.find(|(name, _)| name == "token");
    let has_token = given.is_some_and(|(_, given)| {
        constant_time_eq::constant_time_eq(given.as_bytes(), token.as_bytes())
    });
    if has_token {
        Ok(())
    } else {
        Err("Open the whole address that `st web` printed. Its token changes with each start.\n")
    }
}
