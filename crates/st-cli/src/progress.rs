//! A running plan on the screen: a line for each thing that happens and, on a terminal, a live
//! view of the workers beneath. It is redrawn by events alone, so a quiet run costs nothing.

use indicatif::{ProgressBar, ProgressStyle};
use st_tasks::{RunEvent, TaskState};

use crate::ui::{self, BOLD, RED, YELLOW, paint, plain};
use crate::view;

pub(crate) struct Progress {
    bar: ProgressBar,
}

impl Progress {
    pub(crate) fn new() -> Self {
        let bar = ProgressBar::new(0);
        if let Ok(style) = ProgressStyle::with_template("\n{msg}{bar:24} {pos}/{len}  {prefix}") {
            bar.set_style(style.progress_chars("━╸─"));
        }
        Self { bar }
    }

    pub(crate) fn show(&mut self, event: RunEvent<'_>) {
        let line = match event {
            RunEvent::News(news) => {
                format!("{}: {}", paint(BOLD, news.id.name()), plain(&news.text))
            }
            RunEvent::SharesFolder { id, with, .. } => format!(
                "{}: waits for {}, which may write the same files; --worktree or a narrower --owns lets them run together",
                paint(BOLD, id.name()),
                with.name()
            ),
            RunEvent::Refused(error) => {
                let why = ui::explained(error);
                format!("{} {why}", paint(RED, "cannot start:"))
            }
            RunEvent::Stuck(why) => format!("{} {}", paint(YELLOW, "waiting:"), plain(why)),
            RunEvent::Progress { tasks, workers, .. } if !self.bar.is_hidden() => {
                let mut table = view::workers(workers);
                if anstream::AutoStream::choice(&std::io::stderr()) == anstream::ColorChoice::Never
                {
                    table = plain(table);
                }
                self.bar.set_length(tasks.values().sum::<usize>() as u64);
                self.bar
                    .set_position(tasks.get(&TaskState::Done).map_or(0, |&done| done as u64));
                self.bar.set_prefix(view::counts(tasks));
                self.bar.set_message(table);
                return self.bar.force_draw();
            }
            _ => return,
        };
        self.bar.suspend(|| ui::styled_line(&line));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
