//! The one place that writes to the terminal. Data goes to stdout and everything else to stderr,
//! and text from users and agents passes through [`plain`], so that it cannot act as an escape.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use anstream::adapter::StripBytes;
use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::exit::Failure;

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const RED: Style = AnsiColor::Red.on_default();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(crate) const CYAN: Style = AnsiColor::Cyan.on_default();

/// How many files an error lists before it only counts the rest.
const MAX_DETAILS: usize = 200;

pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", plain(text))
}

/// `text` without escape sequences and control characters, except for line ends and tabs.
pub(crate) fn plain(text: impl Display) -> String {
    let text = anstream::adapter::strip_str(&text.to_string()).to_string();
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}

#[derive(Debug)]
pub(crate) struct Ui {
    pub json: bool,
}

impl Ui {
    /// Prints `data` as JSON, or as the text that `view` makes of it.
    pub(crate) fn data<T: Serialize + ?Sized>(
        &self,
        data: &T,
        view: impl FnOnce(&T) -> String,
    ) -> io::Result<()> {
        let written = if self.json {
            let mut out = BufWriter::new(io::stdout().lock());
            serde_json::to_writer(&mut out, data)
                .map_err(io::Error::from)
                .and_then(|()| writeln!(out))
                .and_then(|()| out.flush())
        } else {
            match view(data).trim_end() {
                "" => Ok(()),
                text => anstream::stdout().write_all(format!("{text}\n").as_bytes()),
            }
        };
        // A closed pipe is not an error, and the exit code should still say what happened.
        written.or_else(|error| {
            if is_closed(&error) {
                Ok(())
            } else {
                Err(error)
            }
        })
    }

    /// Says what was done. With `--json`, `data` is printed as well.
    pub(crate) fn done<T: Serialize + ?Sized>(
        &self,
        data: &T,
        message: impl Display,
    ) -> io::Result<()> {
        say(message);
        self.data(data, |_| String::new())
    }

    pub(crate) fn screen(&self) -> Screen {
        Screen {
            json: self.json,
            shown: String::new(),
        }
    }

    /// Passes on what `write` writes. With `--json`, that becomes the text under `key` in `data`.
    pub(crate) fn stream(
        &self,
        key: &str,
        mut data: serde_json::Value,
        write: impl FnOnce(&mut dyn Write) -> Result<(), st_tasks::Error>,
    ) -> Result<(), Failure> {
        if self.json {
            let mut bytes = Vec::new();
            write(&mut bytes)?;
            data[key] = String::from_utf8_lossy(&bytes).into();
            return Ok(self.data(&data, |_| String::new())?);
        }
        let mut out = RawOutput::new();
        match write(&mut out) {
            Err(error) if !out.closed => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// Output that is shown again when it changes. On a terminal it replaces the last, and in a pipe it
/// is appended.
pub(crate) struct Screen {
    json: bool,
    shown: String,
}

impl Screen {
    /// Returns false once the reader has closed the pipe.
    pub(crate) fn show<T: Serialize>(
        &mut self,
        data: &T,
        view: impl FnOnce(&T) -> String,
    ) -> io::Result<bool> {
        const CLEAR: &[u8] = b"\x1b[H\x1b[2J";
        let text = if self.json {
            serde_json::to_string(data)? + "\n"
        } else {
            format!("{}\n\n", view(data).trim_end())
        };
        if text == self.shown {
            return Ok(true);
        }
        if !self.json && io::stdout().is_terminal() {
            io::stdout().write_all(CLEAR)?;
        }
        self.shown = text;
        match anstream::stdout().write_all(self.shown.as_bytes()) {
            Err(error) if is_closed(&error) => Ok(false),
            written => written.map(|()| true),
        }
    }
}

/// Stdout for a diff or a log: exact in a pipe, and free of escapes on a terminal.
struct RawOutput {
    strip: Option<StripBytes>,
    /// The reader has gone, which is no error.
    closed: bool,
}

impl RawOutput {
    fn new() -> Self {
        let strip = io::stdout().is_terminal().then(StripBytes::new);
        Self {
            strip,
            closed: false,
        }
    }

    fn note_if_closed<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| self.closed = is_closed(error))
    }
}

impl Write for RawOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut out = io::stdout().lock();
        let written = match &mut self.strip {
            Some(strip) => strip
                .strip_next(bytes)
                .try_for_each(|text| out.write_all(text)),
            None => out.write_all(bytes),
        };
        self.note_if_closed(written.map(|()| bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.note_if_closed(io::stdout().flush())
    }
}

fn is_closed(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Writes a line that is styled already to stderr. If that fails there is nowhere to say so.
pub(crate) fn styled_line(line: &str) {
    // In one write, so that it is not torn by what another stream or process prints.
    let choice = anstream::AutoStream::choice(&std::io::stderr());
    let mut whole = anstream::AutoStream::new(Vec::new(), choice);
    let _ = writeln!(whole, "{line}");
    let _ = std::io::stderr().write_all(&whole.into_inner());
}

pub(crate) fn say(message: impl Display) {
    styled_line(&plain(message));
}

pub(crate) fn warn(warnings: &[String]) {
    for warning in warnings {
        styled_line(&format!(
            "{} {}",
            paint(YELLOW.bold(), "warning:"),
            plain(warning)
        ));
    }
}

pub(crate) fn error(cause: impl Display, details: &[String], advice: Option<String>) {
    styled_line(&format!(
        "{} {}",
        paint(RED.bold(), "error:"),
        explanation(cause, details, advice)
    ));
}

/// Says why something cannot happen, without the `error:` label.
pub(crate) fn explain(error: &st_tasks::Error) {
    styled_line(&explained(error));
}

/// An error with its details and its hint.
pub(crate) fn explained(error: &st_tasks::Error) -> String {
    explanation(error, &error.details(), error.hint())
}

fn explanation(cause: impl Display, details: &[String], advice: Option<String>) -> String {
    let mut lines = vec![plain(cause).trim_end().to_owned()];
    lines.extend(
        details
            .iter()
            .take(MAX_DETAILS)
            .map(|line| format!("  {}", plain(line))),
    );
    if details.len() > MAX_DETAILS {
        lines.push(format!("  and {} more", details.len() - MAX_DETAILS));
    }
    lines.extend(advice.map(|advice| format!("{} {}", paint(CYAN, "hint:"), plain(advice))));
    lines.join("\n")
}

/// Prints what the coordinator's `st` printed, and gives its exit code.
pub(crate) fn repeat(relayed: st_tasks::Relayed) -> u8 {
    // As anywhere, a closed pipe is no failure.
    let _ = io::stdout().write_all(relayed.out.as_bytes());
    let _ = io::stderr().write_all(relayed.err.as_bytes());
    relayed.code
}
