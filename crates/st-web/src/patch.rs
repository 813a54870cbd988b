//! Reading one chunk of one file's patch as git writes it, without holding the rest.

use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// The `@@` line that opens a hunk.
    Hunk,
    Same,
    Added,
    Removed,
    /// Git's remark that a file does not end in a line break.
    Remark,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Line {
    pub kind: Kind,
    /// Its number in the new file, or for a removed line in the old one.
    pub number: u64,
    /// All of it. Git takes a file of over 16 MB for binary, which bounds that.
    pub text: Vec<u8>,
}

impl Line {
    /// As a comment quotes it.
    pub(crate) fn code(&self) -> String {
        String::from_utf8_lossy(&self.text[..self.text.len().min(400)])
            .trim_end()
            .to_owned()
    }
}

/// Keeps `count` lines from the one at `from` on. It fails as a writer once it has them, which stops git.
#[derive(Debug, Default)]
pub(crate) struct Chunk {
    from: usize,
    count: usize,
    pub lines: Vec<Line>,
    /// Git's header lines for the file, such as `new file mode 100644`.
    pub header: Vec<String>,
    pub has_more: bool,
    seen: usize,
    in_hunks: bool,
    /// The numbers of the next old and the next new line.
    next: (u64, u64),
    partial: Vec<u8>,
}

impl Chunk {
    pub(crate) fn new(from: usize, count: usize) -> Self {
        Self {
            from,
            count,
            ..Self::default()
        }
    }

    /// For a changed line, the one that it replaces or is replaced by, if both are in this chunk.
    pub(crate) fn counterpart(&self, at: usize) -> Option<&Line> {
        let (own, is_text) = (self.lines[at].kind, |it: &&Line| it.kind != Kind::Remark);
        let before = self.lines[..at].iter().rev().filter(is_text);
        let place = before.clone().take_while(|it| it.kind == own).count();
        match own {
            Kind::Removed => self.lines[at..]
                .iter()
                .filter(is_text)
                .skip_while(|it| it.kind == own)
                .take_while(|it| it.kind == Kind::Added)
                .nth(place),
            Kind::Added => {
                Vec::from_iter(before.skip(place).take_while(|it| it.kind == Kind::Removed))
                    .into_iter()
                    .nth_back(place)
            }
            Kind::Hunk | Kind::Same | Kind::Remark => None,
        }
    }

    fn end_line(&mut self) {
        let mut bytes = std::mem::take(&mut self.partial);
        let line = || String::from_utf8_lossy(&bytes).into_owned();
        let (old, new) = self.next;
        let (kind, number, next) = match bytes.first() {
            Some(b'@') => (Kind::Hunk, 0, starts(&line()).unwrap_or_default()),
            Some(b'+') if self.in_hunks => (Kind::Added, new, (old, new.saturating_add(1))),
            Some(b'-') if self.in_hunks => (Kind::Removed, old, (old.saturating_add(1), new)),
            Some(b' ') if self.in_hunks => (
                Kind::Same,
                new,
                (old.saturating_add(1), new.saturating_add(1)),
            ),
            Some(b'\\') if self.in_hunks => (Kind::Remark, 0, self.next),
            // A file that became a link has two patches.
            _ => {
                self.in_hunks = false;
                return self.header.push(line());
            }
        };
        (self.in_hunks, self.next, self.seen) = (true, next, self.seen + 1);
        if self.lines.len() == self.count {
            self.has_more = true;
        } else if self.seen > self.from {
            let text = bytes.split_off(usize::from(kind != Kind::Hunk));
            self.lines.push(Line { kind, number, text });
        }
    }
}

/// Reads `@@ -12,3 +14,5 @@`.
fn starts(line: &str) -> Option<(u64, u64)> {
    let mut ranges = line.split(' ').skip(1);
    let mut start = || ranges.next()?.get(1..)?.split(',').next()?.parse().ok();
    Some((start()?, start()?))
}

impl Write for Chunk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let text = piece.strip_suffix(b"\n").unwrap_or(piece);
            self.partial.extend(text);
            if text.len() < piece.len() {
                self.end_line();
            }
            if self.has_more {
                return Err(io::ErrorKind::StorageFull.into());
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PATCH: &str = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -7,2 +9,2 @@ fn x\n a\n--- b\n+++ é\n\\ No newline\n";

    #[test]
    fn lines_get_their_numbers_and_text_that_looks_like_a_header_is_none() {
        let mut chunk = Chunk::new(1, 9);
        chunk.write_all(PATCH.as_bytes()).unwrap();
        let lines = Vec::from_iter(
            chunk
                .lines
                .iter()
                .map(|it| (it.kind, it.number, str::from_utf8(&it.text).unwrap())),
        );
        let expected = [
            (Kind::Same, 9, "a"),
            (Kind::Removed, 8, "-- b"),
            (Kind::Added, 10, "++ é"),
            (Kind::Remark, 0, " No newline"),
        ];
        assert_eq!(lines, expected);
        assert_eq!((chunk.header.len(), chunk.has_more), (3, false));
    }

    proptest! {
        #[test]
        fn chunks_add_up_to_the_whole_however_the_bytes_arrive(size in 1..20_usize, count in 1..6_usize) {
            let read = |from, count| {
                let mut chunk = Chunk::new(from, count);
                let _ = PATCH.as_bytes().chunks(size).try_for_each(|bytes| chunk.write_all(bytes));
                chunk
            };
            let (mut lines, mut has_more) = (Vec::new(), true);
            while has_more {
                let chunk = read(lines.len(), count);
                has_more = chunk.has_more;
                lines.extend(chunk.lines);
            }
            prop_assert_eq!(lines, read(0, 99).lines);
        }

        #[test]
        fn any_bytes_can_be_read(lines in prop::collection::vec("[-+@ \\\\]?[-+@, 0-9é]{0,30}", 0..20)) {
            let mut chunk = Chunk::new(0, 99);
            chunk.write_all(lines.iter().map(|line| format!("{line}\n")).collect::<String>().as_bytes()).unwrap();
            prop_assert_eq!(chunk.lines.len() + chunk.header.len(), lines.len());
        }
    }
}
