//! Asking the page without a browser.

use std::io::{Read, Write};
use std::net::TcpStream;

pub(super) struct Page {
    pub host: String,
    pub token: String,
}

impl Page {
    pub(super) fn at(url: &str) -> Self {
        let (host, token) = url
            .strip_prefix("http://")
            .unwrap()
            .split_once("/?token=")
            .unwrap();
        Self {
            host: host.into(),
            token: token.into(),
        }
    }

    /// The whole answer. `TOKEN` and `HOST` stand for the page's own.
    pub(super) fn ask(&self, request: &str, headers: &str, body: &str) -> String {
        let form = format!(
            "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}",
            body.len()
        );
        let request =
            format!("{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n{form}\r\n\r\n{body}");
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream
            .write_all(
                request
                    .replace("TOKEN", &self.token)
                    .replace("HOST", &self.host)
                    .as_bytes(),
            )
            .unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    pub(super) fn code(&self, request: &str, headers: &str, body: &str) -> u16 {
        self.ask(request, headers, body)[9..12].parse().unwrap()
    }
}
