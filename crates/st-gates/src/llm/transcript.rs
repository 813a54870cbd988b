//! The record of a judge's conversation, of bounded size.

use std::collections::VecDeque;

/// Bytes kept of one entry.
const MAX_ENTRY_BYTES: usize = 4 * 1024;
/// Bytes kept at each end of the whole.
const BYTES_AT_EACH_END: usize = 32 * 1024;

#[derive(Default)]
pub(super) struct Transcript {
    head: String,
    tail: VecDeque<String>,
    tail_bytes: usize,
    left_out: usize,
}

impl Transcript {
    /// Adds what `speaker` said. Its further lines are indented, so none can pose as an entry.
    pub(super) fn add(&mut self, speaker: &str, text: &str) {
        let text = shorten(text.trim_end(), MAX_ENTRY_BYTES).replace('\r', "");
        let entry = format!("{speaker}: {}\n", text.replace('\n', "\n  "));
        if self.tail.is_empty() && self.head.len() + entry.len() <= BYTES_AT_EACH_END {
            return self.head.push_str(&entry);
        }
        self.tail_bytes += entry.len();
        self.tail.push_back(entry);
        while self.tail_bytes > BYTES_AT_EACH_END {
            self.tail_bytes -= self.tail.pop_front().map_or(0, |entry| entry.len());
            self.left_out += 1;
        }
    }

    pub(super) fn into_text(mut self) -> String {
        if self.left_out > 0 {
            self.head += &format!("[{} entries left out]\n", self.left_out);
        }
        self.head.extend(self.tail);
        self.head
    }
}

/// Both ends of `text`, about `limit` bytes in all.
pub(super) fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    let gap = tail - head;
    format!("{} [{gap} bytes left out] {}", &text[..head], &text[tail..])
}
