//! Keeps both ends of an output of any length: the first error, and the summary.

/// Bytes kept at each end.
const BYTES_AT_EACH_END: usize = 8 * 1024;

#[derive(Default)]
pub(super) struct Excerpt {
    head: Vec<u8>,
    tail: Vec<u8>,
    left_out: u64,
}

impl Excerpt {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(BYTES_AT_EACH_END - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(rest);
        let excess = self.tail.len().saturating_sub(BYTES_AT_EACH_END);
        self.tail.drain(..excess);
        self.left_out += excess as u64;
    }

    pub(super) fn into_text(self) -> String {
        let Self {
            head,
            tail,
            left_out,
        } = self;
        if left_out == 0 {
            return String::from_utf8_lossy(&[head, tail].concat()).into_owned();
        }
        // A character that the cut went through is left out whole.
        let partial_end = head
            .utf8_chunks()
            .last()
            .map_or(0, |chunk| chunk.invalid().len());
        let partial_start = tail
            .iter()
            .take(3)
            .take_while(|byte| *byte & 0xc0 == 0x80)
            .count();
        format!(
            "{}\n[{} bytes left out]\n{}",
            String::from_utf8_lossy(&head[..head.len() - partial_end]),
            left_out + (partial_end + partial_start) as u64,
            String::from_utf8_lossy(&tail[partial_start..]),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_kept_or_counted_and_no_character_is_torn() {
        for count in [
            0,
            1,
            BYTES_AT_EACH_END / 3 + 1,
            2 * BYTES_AT_EACH_END / 3,
            2 * BYTES_AT_EACH_END / 3 + 1,
            3 * BYTES_AT_EACH_END,
        ] {
            for piece in [1, 1000, 100_000] {
                let whole = "語".repeat(count);
                let mut excerpt = Excerpt::default();
                whole
                    .as_bytes()
                    .chunks(piece)
                    .for_each(|bytes| excerpt.push(bytes));
                let text = excerpt.into_text();
                if whole.len() <= 2 * BYTES_AT_EACH_END {
                    assert_eq!(text, whole);
                } else {
                    let end = "語".repeat(BYTES_AT_EACH_END / 3);
                    let left_out = whole.len() - 2 * end.len();
                    assert_eq!(text, format!("{end}\n[{left_out} bytes left out]\n{end}"));
                }
            }
        }
    }
}
