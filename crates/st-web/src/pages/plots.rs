//! The report's pictures: when each task did what, and a loop's scores.

use std::time::Duration;

use maud::{Markup, html};
use st_tasks::{Doing, ReportedRound, ReportedTask, RoundOutcome, Span};

/// The time from a run's first start to its last end, in seconds since 1970.
pub(super) struct Timeline {
    from: f64,
    to: f64,
}

/// A fan has a lane for each worker, and any other task one.
fn lanes(task: &ReportedTask) -> Vec<Vec<Span>> {
    let spans = |task: &ReportedTask| {
        Vec::from_iter(task.attempts.iter().flat_map(|it| &it.timeline).copied())
    };
    if task.workers.is_empty() {
        vec![spans(task)]
    } else {
        task.workers.iter().map(spans).collect()
    }
}

fn word(doing: Doing) -> &'static str {
    match doing {
        Doing::Working => "working",
        Doing::Verifying => "verifying",
        _ => "waiting",
    }
}

fn span(seconds: f64) -> impl std::fmt::Display {
    humantime::format_duration(Duration::from_secs(seconds.round() as u64))
}

impl Timeline {
    pub(super) fn of(tasks: &[ReportedTask]) -> Self {
        let spans = tasks.iter().flat_map(lanes).flatten();
        let (from, to) = spans.fold((f64::MAX, 0.0_f64), |(from, to), it| {
            (from.min(it.from), to.max(it.to))
        });
        Self {
            from: from.min(to),
            to,
        }
    }

    pub(super) fn legend(&self) -> Markup {
        html! {
            (span(self.to - self.from)) " of"
            @for doing in [Doing::Working, Doing::Waiting, Doing::Verifying] { " " span.dot.(word(doing)) {} " " (word(doing)) }
        }
    }

    pub(super) fn row(&self, task: &ReportedTask) -> Markup {
        const WIDTH: f64 = 1000.0;
        let (lanes, scale) = (lanes(task), WIDTH / (self.to - self.from).max(0.001));
        html! {
            @if let Some(time) = task.time.filter(|_| !task.attempts.is_empty()) {
                @let label = format!("{} working, {} waiting, {} verifying", span(time.working), span(time.waiting), span(time.verifying));
                svg.timeline viewBox={ "0 0 " (WIDTH) " " (lanes.len()) } preserveAspectRatio="none" role="img" aria-label=(label) {
                    title { (label) }
                    @for (lane, spans) in lanes.iter().enumerate() {
                        @for it in spans {
                            @let width = ((it.to - it.from) * scale).max(3.0);
                            rect.(word(it.doing)) x=(format!("{:.1}", ((it.from - self.from) * scale).min(WIDTH - width))) y=(lane) width=(format!("{width:.1}")) height="0.85" {}
                        }
                    }
                }
            }
        }
    }
}

/// Each round's score, with a line along the best so far. A round without a score is a cross on the axis.
pub(super) fn scores(rounds: &[ReportedRound]) -> Markup {
    const SIZE: (f64, f64) = (640.0, 190.0);
    const MARGIN: f64 = 32.0;
    let scores = || rounds.iter().filter_map(|it| it.score);
    let (low, high) = (
        scores().fold(f64::MAX, f64::min),
        scores().fold(f64::MIN, f64::max),
    );
    let x =
        |at: usize| MARGIN + (SIZE.0 - 2.0 * MARGIN) * at as f64 / (rounds.len() - 1).max(1) as f64;
    let y = |score: f64| {
        MARGIN
            + (SIZE.1 - 2.8 * MARGIN)
                * if high > low {
                    (high - score) / (high - low)
                } else {
                    0.5
                }
    };
    let is_kept =
        |it: &ReportedRound| matches!(it.outcome, RoundOutcome::Start | RoundOutcome::Kept);
    let kept = rounds
        .iter()
        .enumerate()
        .filter(|it| is_kept(it.1))
        .filter_map(|(at, it)| Some((x(at), y(it.score?))));
    let steps = kept.enumerate().map(|(at, (x, y))| {
        if at == 0 {
            format!("M{x:.1} {y:.1}")
        } else {
            format!("H{x:.1}V{y:.1}")
        }
    });
    let line = String::from_iter(steps);
    let describe = |it: &ReportedRound| {
        format!(
            "round {}: {}, {}",
            it.number,
            it.score.map_or("no score".to_owned(), |it| it.to_string()),
            it.outcome
        )
    };
    // With many rounds there is room for only some of the numbers.
    let (is_roomy, axis) = (rounds.len() <= 12, SIZE.1 - MARGIN);
    html! {
        svg.plot viewBox={ "0 0 " (SIZE.0) " " (SIZE.1) } role="img" aria-label=(Vec::from_iter(rounds.iter().map(describe)).join("; ")) {
            path.axis d={ "M0 " (axis) "H" (SIZE.0) } {}
            @if !line.is_empty() { path.best d={ (line) "H" (SIZE.0 - MARGIN) } {} }
            @for (at, round) in rounds.iter().enumerate() {
                g.(round.outcome) {
                    title { (describe(round)) }
                    @match round.score {
                        Some(score) => {
                            circle cx=(x(at)) cy=(y(score)) r="5" {}
                            @if is_roomy || round.best || at == 0 { text.score x=(x(at) + 6.0) y=(y(score) - 8.0) { (score) } }
                        },
                        None => text.cross x=(x(at)) y=(axis - 4.0) { @if round.outcome == RoundOutcome::Failed { "×" } @else { "–" } },
                    }
                    @if is_roomy || round.number % 10 == 0 {
                        text.tick x=(x(at)) y=(axis + 20.0) { @if round.number == 0 { "start" } @else { (round.number) } }
                    }
                }
            }
        }
    }
}
