//! Short names for sockets, repositories, jobs and baselines.
//!
//! They are stored, so both the algorithm and the bytes that it is given are fixed here. Neither may come
//! from the standard library's `Hash`, which is free to change with the compiler.

use std::hash::Hasher;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use siphasher::sip::SipHasher13;

/// SipHash-1-3 with a key of zeros. Numbers are little-endian.
#[derive(Default)]
pub(crate) struct Digest(SipHasher13);

impl Digest {
    fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.write(bytes);
        self
    }

    pub(crate) fn u32(self, number: u32) -> Self {
        self.bytes(&number.to_le_bytes())
    }

    pub(crate) fn u64(self, number: u64) -> Self {
        self.bytes(&number.to_le_bytes())
    }

    /// Ends the text with 0xff, which never occurs in UTF-8.
    pub(crate) fn text(self, text: &str) -> Self {
        self.bytes(text.as_bytes()).bytes(&[0xff])
    }

    pub(crate) fn texts(self, texts: &[String]) -> Self {
        texts
            .iter()
            .fold(self.u64(texts.len() as u64), |digest, text| {
                digest.text(text)
            })
    }

    pub(crate) fn optional<T>(self, value: Option<T>, add: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => add(self.u64(1), value),
            None => self.u64(0),
        }
    }

    /// The names in a path, and then a number made of their lengths, which tells `ab/c` from `a/bc`.
    pub(crate) fn path(mut self, path: &Path) -> Self {
        let mut lengths = 0_u64;
        for name in path.iter().filter(|name| *name != "/") {
            lengths = lengths.wrapping_add(name.len() as u64).rotate_right(2);
            self = self.bytes(name.as_bytes());
        }
        self.u64(lengths)
    }

    pub(crate) fn finish(self) -> String {
        format!("{:016x}", self.0.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_that_the_first_release_stored() {
        let (new, tree) = (Digest::default, "ab".repeat(20));
        let socket = new().text("user@box").texts(&["-p".into(), "22".into()]);
        let repository = new().text("0badcafe").path("/home/me/größe/.git".as_ref());
        let job = new()
            .u32(2)
            .u32(3)
            .optional(Some(&*tree), Digest::text)
            .optional(None, Digest::text);
        let home = new()
            .text("0badcafe")
            .optional(Some(7), Digest::u64)
            .u32(2)
            .u32(3)
            .text(&tree)
            .text("box");
        assert_eq!(
            [socket, repository, job, home].map(Digest::finish),
            [
                "7323a58cdb281109",
                "79a6c87d275aef27",
                "a05ddd7c624af8f1",
                "f30997d8605f144b"
            ]
        );
    }
}
