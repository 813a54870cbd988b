//! Reading from a command whose other end may vanish without a word.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::process::ChildStdout;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// Gives the end of the output once nothing has come for as long as `limit`.
pub(super) struct TimedReader {
    pipe: ChildStdout,
    pub limit: Option<Duration>,
    pub has_timed_out: bool,
}

impl TimedReader {
    pub(super) fn new(pipe: ChildStdout) -> Self {
        Self {
            pipe,
            limit: None,
            has_timed_out: false,
        }
    }
}

impl Read for TimedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(limit) = self.limit.filter(|_| !self.has_timed_out) {
            let limit = PollTimeout::try_from(limit).unwrap_or(PollTimeout::MAX);
            self.has_timed_out = poll(
                &mut [PollFd::new(self.pipe.as_fd(), PollFlags::POLLIN)],
                limit,
            )? == 0;
        }
        if self.has_timed_out {
            Ok(0)
        } else {
            self.pipe.read(buffer)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn silence_ends_the_output_after_what_has_come() {
        let mut cat = Command::new("sh");
        cat.args(["-c", "echo alive; exec cat"])
            .stdin(Stdio::piped());
        let mut cat = cat.stdout(Stdio::piped()).spawn().unwrap();
        let mut reader = TimedReader::new(cat.stdout.take().unwrap());
        reader.read_exact(&mut [0; 6]).unwrap();
        reader.limit = Some(Duration::from_millis(1));
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
        assert!(reader.has_timed_out);
        cat.wait().unwrap();
    }
}
