//! The tool `network`: a GET request with no credentials.

use std::time::Duration;

use reqwest::Url;
use reqwest::header::LOCATION;

use super::page;
use crate::http;

pub(super) async fn fetch(url: &str, offset: u64, time_limit: Duration) -> Result<String, String> {
    let url = Url::parse(url).map_err(|error| format!("not a URL: {error}"))?;
    let client = http::client(&url).map_err(http::explain)?;
    let response = client.get(url).timeout(time_limit).send().await;
    let response = response.map_err(http::explain)?;
    let mut head = response.status().to_string();
    if let Some(location) = response.headers().get(LOCATION) {
        head += &format!(" to {}", String::from_utf8_lossy(location.as_bytes()));
    }
    let body = http::body(response).await?;
    let rest = usize::try_from(offset).ok().and_then(|at| body.get(at..));
    Ok(format!("{head}\n{}", page(rest.unwrap_or(&[]), offset)))
}
