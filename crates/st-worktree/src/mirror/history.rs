//! Filling an empty mirror over a stream that is open already. There is nothing to negotiate with it, so a push
//! would only cost another connection.
//!
//! The pack goes in pieces, each after its length, and ends with an empty one.

use std::io::{self, Read, Write};

use crate::error::Context;
use crate::{Checkout, CommitId, Result};

struct Pieces<'o>(&'o mut dyn Write);

impl Write for Pieces<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.is_empty() {
            self.0.write_all(&(bytes.len() as u64).to_be_bytes())?;
            self.0.write_all(bytes)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn join_pieces(input: &mut dyn Read, out: &mut dyn Write) -> io::Result<()> {
    loop {
        let mut length = [0; 8];
        input.read_exact(&mut length)?;
        match u64::from_be_bytes(length) {
            0 => return Ok(()),
            // If it is cut short, so is the next length.
            length => io::copy(&mut input.take(length), out)?,
        };
    }
}

impl Checkout {
    /// Whether [`write_history`](Self::write_history) will do. Only a push can tell a mirror where a history is cut off.
    pub fn has_whole_history(&self) -> bool {
        !["shallow", "info/grafts"]
            .iter()
            .any(|it| self.common_dir.join(it).exists())
    }

    /// Writes these commits, with all that they lead to, for [`read_history`](Self::read_history).
    pub fn write_history(&self, commits: &[CommitId], out: &mut dyn Write) -> Result<()> {
        let git = self.repository();
        let call =
            git.call("pack-objects")
                .args(["--quiet", "--revs", "--stdout", "--delta-base-offset"]);
        let list = String::from_iter(commits.iter().map(|it| format!("{it}\n")));
        call.input(list).stream(&mut Pieces(out))?;
        out.write_all(&[0; 8])
            .and_then(|()| out.flush())
            .at("send the history of", self.root())
    }

    /// Takes them into this mirror, and keeps them as [`send`](Self::send) would.
    pub fn read_history(
        &self,
        name: &str,
        commits: &[CommitId],
        input: &mut dyn Read,
    ) -> Result<()> {
        // Git overlooks a pack until it has an index.
        let pack = self.common_dir.join("objects/pack/pack-history.pack");
        let written =
            std::fs::File::create(&pack).and_then(|mut file| join_pieces(input, &mut file));
        written.at("write", &pack)?;
        self.repository().call("index-pack").arg(&pack).run()?;
        let mut numbered = commits.iter().enumerate();
        numbered.try_for_each(|(number, commit)| self.keep(&format!("{name}/{number}"), commit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_end_where_they_should_and_never_pass_for_whole_when_cut() {
        let mut sent = Vec::new();
        for piece in ["ab", "", "cde"] {
            assert_eq!(
                Pieces(&mut sent).write(piece.as_bytes()).unwrap(),
                piece.len()
            );
        }
        sent.extend([0; 8]);
        for cut in 0..sent.len() {
            assert!(join_pieces(&mut &sent[..cut], &mut Vec::new()).is_err());
        }
        sent.extend(b"next");
        let (mut rest, mut joined) = (&sent[..], Vec::new());
        join_pieces(&mut rest, &mut joined).unwrap();
        assert_eq!((&joined[..], rest), (&b"abcde"[..], &b"next"[..]));
    }
}
