//! Splitting a command's output into lines, and handing each to every format.

use super::cargo::{Libtest, Nextest};
use super::go::Go;
use super::javascript::{Jest, Vitest};
use super::python::{Pytest, Unittest};
use super::tap::{NodeSpec, Tap};
use super::{Format, TestResults};

/// The rest of a longer line is not read.
const LONGEST_LINE: usize = 4096;

/// Reads test results from a command's output as it comes, keeping only names and counts.
///
/// It knows `cargo test`, nextest, pytest, unittest, TAP, `node --test`, jest, vitest and `go test`.
///
/// ```
/// let mut reader = st_gates::TestReader::new();
/// reader.push(b"FAILED test_cart.py::test_tax - assert 1 == 2\n1 failed, 7 passed in 0.03s\n");
/// let results = reader.finish().unwrap();
/// assert_eq!(results.to_string(), "1 failed, 7 passed");
/// assert!(results.failing().eq(["test_cart.py::test_tax"]));
/// ```
#[derive(Debug)]
pub struct TestReader {
    line: Vec<u8>,
    formats: Vec<Box<dyn Format>>,
}

impl Default for TestReader {
    fn default() -> Self {
        Self::new()
    }
}

impl TestReader {
    /// A reader that has seen nothing.
    pub fn new() -> Self {
        Self {
            line: Vec::new(),
            formats: vec![
                Box::<Libtest>::default(),
                Box::<Nextest>::default(),
                Box::<Pytest>::default(),
                Box::<Unittest>::default(),
                Box::<Tap>::default(),
                Box::<NodeSpec>::default(),
                Box::<Jest>::default(),
                Box::<Vitest>::default(),
                Box::<Go>::default(),
            ],
        }
    }

    /// Takes the next bytes, which may end anywhere.
    pub fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let end = memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
            let room = LONGEST_LINE - self.line.len();
            self.line.extend_from_slice(&bytes[..end.min(room)]);
            if end < bytes.len() {
                self.end_line();
            }
            bytes = bytes.get(end + 1..).unwrap_or_default();
        }
    }

    fn end_line(&mut self) {
        // No runner says anything in one character.
        if self.line.len() > 1 {
            let mut line = String::from_utf8_lossy(&self.line);
            if line.contains('\x1b') {
                line = anstream::adapter::strip_str(&line).to_string().into();
            }
            for format in &mut self.formats {
                format.read(line.trim_end());
            }
        }
        self.line.clear();
    }

    /// The results of all the runners that were recognised, or `None` if there was none.
    pub fn finish(mut self) -> Option<TestResults> {
        self.end_line();
        let mut all = None::<TestResults>;
        for results in self.formats.into_iter().filter_map(Format::finish) {
            all.get_or_insert_default().add(results);
        }
        all
    }
}
