//! As much HTTP/1.1 as the agents need: one request with a stated length per connection.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value, json};

/// Listens on a free loopback port until dropped.
#[derive(Debug)]
pub(crate) struct Server {
    pub(crate) url: String,
    address: SocketAddr,
    stopped: Arc<AtomicBool>,
}

impl Server {
    pub(crate) fn start(answer: impl Fn(Incoming) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("listen on loopback");
        let address = listener.local_addr().expect("read the port");
        let (answer, stopped) = (Arc::new(answer), Arc::new(AtomicBool::new(false)));
        let stop = Arc::clone(&stopped);
        thread::spawn(move || {
            let streams = listener.incoming().flatten();
            for stream in streams.take_while(|_| !stop.load(Ordering::SeqCst)) {
                let answer = Arc::clone(&answer);
                // An I/O error means that the client was stopped, which tests do on purpose.
                thread::spawn(move || answer(Incoming::read(&stream)?).write(&stream));
            }
        });
        Self {
            url: format!("http://{address}"),
            address,
            stopped,
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

pub(crate) struct Incoming {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) query: String,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) body: Vec<u8>,
}

impl Incoming {
    pub(crate) fn read(stream: &TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines();
        let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        let method = first.split(' ').next().unwrap_or_default().to_owned();
        let target = first.split(' ').nth(1).unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (path, query) = (path.to_owned(), query.to_owned());
        let mut headers = BTreeMap::new();
        for line in lines {
            let line = line?;
            let Some((name, value)) = line.split_once(':') else {
                break;
            };
            headers.insert(name.to_lowercase(), value.trim().to_owned());
        }
        let length = headers
            .get("content-length")
            .and_then(|length| length.parse().ok());
        let mut body = Vec::new();
        reader.take(length.unwrap_or(0)).read_to_end(&mut body)?;
        Ok(Self {
            method,
            path,
            query,
            headers,
            body,
        })
    }
}

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) content_type: &'static str,
    pub(crate) headers: Vec<String>,
    pub(crate) body: String,
}

impl Response {
    pub(crate) fn json(status: u16, body: &Value) -> Self {
        Self {
            status,
            content_type: "application/json",
            headers: Vec::new(),
            body: body.to_string(),
        }
    }

    /// An error in a shape that the clients of all three APIs read.
    pub(crate) fn error(status: u16, message: &str) -> Self {
        let error = json!({"type": "invalid_request_error", "message": message});
        Self::json(status, &json!({"type": "error", "error": error}))
    }

    pub(crate) fn write(&self, mut stream: &TcpStream) -> io::Result<()> {
        let Self {
            status,
            content_type,
            headers,
            body,
        } = self;
        let headers = String::from_iter(headers.iter().flat_map(|line| [line, "\r\n"]));
        let text = format!(
            "HTTP/1.1 {status} Scripted\r\nContent-Type: {content_type}\r\n{headers}\
             Content-Length: {}\r\nConnection: close\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(text.as_bytes())
    }
}
