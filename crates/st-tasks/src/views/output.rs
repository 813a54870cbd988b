//! Reading what a worker printed: its log, and the screen of its window.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};

use crate::control::Watch;
use crate::model::{IoContext, Result, Task};
use crate::services::Services;
use crate::sys::{make_private, watch_paths};

pub(crate) fn output_tail(services: &Services, task: Task, bytes: u64) -> Result<String> {
    let (path, mut tail) = (services.home.logs(&task.id).output(), Vec::new());
    if path.exists() {
        let mut log = File::open(&path).at("open", &path)?;
        let length = log.metadata().at("read", &path)?.len();
        // One byte more, to tell whether the cut is at the start of a line.
        let wanted = bytes.saturating_add(1);
        let read = log.seek(SeekFrom::Start(length.saturating_sub(wanted)));
        read.and_then(|_| log.take(wanted).read_to_end(&mut tail))
            .at("read", &path)?;
        if length > bytes {
            let next_line = tail.iter().position(|&byte| byte == b'\n').map(|at| at + 1);
            let has_text = |at: &usize| !tail[*at..].trim_ascii().is_empty();
            // If one line fills it all, that is cut between two characters.
            let next_character = || (1..tail.len()).find(|at| tail[*at] & 0xC0 != 0x80);
            let start = next_line.filter(has_text).or_else(next_character);
            tail.drain(..start.unwrap_or(tail.len()));
        }
    }
    let screen = services.executor(&task).screen();
    Ok(String::from_utf8_lossy(&tail).into_owned() + screen.unwrap_or_default().trim_end())
}

pub(crate) fn read_output(
    services: &Services,
    task: Task,
    follow: bool,
    out: &mut dyn Write,
) -> Result<()> {
    let logs = services.home.logs(&task.id);
    let path = logs.output();
    if !path.exists() {
        make_private(logs.dir())?;
        OpenOptions::new()
            .append(true)
            .create(true)
            .open(&path)
            .at("make", &path)?;
    }
    let mut log = File::open(&path).at("open", &path)?;
    let mut shown = String::new();
    let mut copy = || {
        let task = services.store.task(task.key)?;
        io::copy(&mut log, out).doing("write the output")?;
        // The window may close at any moment, and its last screen is then in the log.
        if let Some(screen) = services.executor(&task).screen() {
            let same = screen
                .lines()
                .zip(shown.lines())
                .take_while(|(a, b)| a == b)
                .count();
            let mut new = screen.trim_end().lines().skip(same);
            new.try_for_each(|line| writeln!(out, "{line}"))
                .doing("write the output")?;
            shown = screen;
        }
        out.flush().doing("write the output")?;
        Ok(task.state().is_active())
    };
    if !follow {
        return copy().map(drop);
    }
    services.block_on(None, async {
        let mut watch = Watch::new(services)?;
        let _files = watch_paths(std::slice::from_ref(&path), watch.waker())?;
        while copy()? {
            watch.changed([task.key]).await?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::remote::testing::services_for;
    use crate::store::testing::{TestRun, spec};

    #[test]
    fn a_tail_drops_only_a_line_that_was_cut() {
        let run = TestRun::new();
        run.add("a", &[], spec());
        let (services, _dir) = services_for(&run);
        let logs = services.home.logs(&run.task("a").id);
        make_private(logs.dir()).unwrap();
        std::fs::write(logs.output(), "one\ntwo\nsix").unwrap();
        let tails = [99, 11, 7, 6, 2].map(|it| output_tail(&services, run.task("a"), it).unwrap());
        assert_eq!(
            tails,
            ["one\ntwo\nsix", "one\ntwo\nsix", "two\nsix", "six", "ix"]
        );
    }
}
