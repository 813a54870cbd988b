//! The HTTP client that carries keys, to models and to GitHub.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, Response, Url};

/// The longest body that [`body`] reads.
const BODY_LIMIT: usize = 16 << 20;

/// A client for the server at `url`, which follows no redirect to any other.
///
/// For `https` it reads the system's certificates, so build it at first use and keep it. It
/// limits the time to connect only.
pub(crate) fn client(url: &Url) -> reqwest::Result<Client> {
    // This fails only if the program has chosen a provider already, which then serves.
    #[allow(
        deprecated,
        reason = "aws-lc would add post-quantum key exchange, and minutes of C"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let origin = url.origin();
    let mut builder = Client::builder()
        .user_agent(concat!("st-gates/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(20))
        .redirect(Policy::custom(move |attempt| {
            if attempt.url().origin() == origin && attempt.previous().len() <= 5 {
                attempt.follow()
            } else {
                attempt.stop()
            }
        }));
    if is_loopback(url) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            builder = builder.tls_certs_only([]);
        }
    }
    builder.build()
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// The body of a response, or why it could not be read.
pub(crate) async fn body(mut response: Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(explain)? {
        if body.len() + chunk.len() > BODY_LIMIT {
            return Err(format!("the response is over {} MiB", BODY_LIMIT >> 20));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// An error with its root cause, and without the URL, which may hold a password.
pub(crate) fn explain(error: reqwest::Error) -> String {
    let error = error.without_url();
    match std::iter::successors(error.source(), |&cause| cause.source()).last() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}
