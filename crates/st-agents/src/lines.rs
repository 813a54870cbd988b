//! Cuts streams into lines, and text to size, in bounded memory.

use std::borrow::Cow;

/// Longer JSON events only repeat a prompt or a tool's output, and are skipped.
const MAX_LINE: usize = 1024 * 1024;

/// Splits chunks into lines, keeping only the start of an overlong one.
#[derive(Default)]
pub(crate) struct Lines {
    partial: Vec<u8>,
}

impl Lines {
    pub(crate) fn push(&mut self, chunk: &[u8], mut each: impl FnMut(&[u8])) {
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            let room = MAX_LINE - self.partial.len();
            self.partial
                .extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                each(&self.partial);
                self.partial.clear();
            }
        }
    }
}

/// The last bytes of a stream.
pub(crate) struct Tail {
    bytes: Vec<u8>,
    limit: usize,
}

impl Tail {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            bytes: Vec::new(),
            limit,
        }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.bytes
            .extend_from_slice(&chunk[chunk.len().saturating_sub(self.limit)..]);
        // Trimming only at twice the limit keeps the cost linear.
        if self.bytes.len() > 2 * self.limit {
            self.bytes.drain(..self.bytes.len() - self.limit);
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[self.bytes.len().saturating_sub(self.limit)..]
    }

    pub(crate) fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes())
    }
}

/// At most `limit` bytes from the start of `text`, with an ellipsis if it was cut.
pub(crate) fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let end = text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end]).into()
}

/// The last `count` lines that are not blank.
pub(crate) fn last_lines(text: &str, count: usize) -> String {
    let filled = text
        .rsplit(['\n', '\r'])
        .map(str::trim_end)
        .filter(|line| !line.is_empty());
    let mut lines: Vec<_> = filled.take(count).collect();
    lines.reverse();
    lines.join("\n")
}

/// Enough of the end of `output` to explain a failure.
pub(crate) fn ending(output: &str) -> String {
    let lines = last_lines(output, 8);
    lines[lines.ceil_char_boundary(lines.len().saturating_sub(2000))..].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn lines_and_the_tail_are_the_same_however_the_bytes_arrive(text in "[aé\r\n]{0,40}", size in 1..9_usize) {
            let (mut lines, mut tail, mut seen) = (Lines::default(), Tail::new(7), Vec::new());
            for chunk in text.as_bytes().chunks(size) {
                lines.push(chunk, |line| seen.push(String::from_utf8(line.to_vec()).unwrap()));
                tail.push(chunk);
            }
            assert_eq!(seen, Vec::from_iter(text.split_inclusive('\n').filter(|line| line.ends_with('\n'))));
            assert_eq!(tail.bytes(), &text.as_bytes()[text.len().saturating_sub(7)..]);
            assert!(clip(&text, size + 3).len() <= size + 3);
        }
    }
}
