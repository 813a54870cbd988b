//! All runs, the report, and graphs and fans that are large.

use st_test_support::isolated;

use super::{browse, browse_at, button};
use crate::world::World;

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn every_run_is_reached_with_what_it_needs_and_its_own_sidebar() {
    isolated(|| {
        let world = World::new();
        let (first, second) = (world.latch("first"), world.latch("second"));
        world.worker("broken", "false", "");
        world.worker(
            "old",
            &format!("{}; echo still here; {}", first.hold(), second.hold()),
            "--worktree",
        );
        world.st("run new later").ok();
        world.passed("new", "true", "");
        browse(&world, |browser| {
            browser.sees("role=article[name='later']", "It needs nothing");
            browser.sees("role=article[name='project'] >> li:has(.warn)", "broken");
            browser.click("#switcher summary");
            browser.click("#switcher a:has-text('project')");
            browser.click("aside >> text=old");
            assert_eq!(browser.texts("aside .name"), ["broken", "old"]);
            first.open();
            browser.sees("#output", "still here");
        });
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn a_finished_run_opens_on_its_report() {
    isolated(|| {
        let world = World::new();
        world.commit("cost", "100\n");
        world.task("good", "touch good", "--worktree --gate 'test -f good'");
        world.task("bad", "true", "--worktree --gate false");
        world.task(
            "fast",
            "echo 90 95 60 | cut -d' ' -f$ST_LOOP_ROUND >cost",
            "--rounds 3 --score 'cat cost'",
        );
        world.st("task run").exits(1);
        world.st("worker merge good --commit").ok();
        browse(&world, |browser| {
            assert_eq!(browser.texts("#needs .name"), ["bad", "fast"]);
            browser.sees("#needs", "It has passed, and is not merged");
            browser.sees(
                "tr:has(.timeline .working):has(.timeline .verifying):has-text('good')",
                "unchecked",
            );
            browser.sees("tr:has-text('good')", "$0.00");
            assert_eq!(
                browser.texts(".plot :is(.start, .kept) text:not(.tick)"),
                ["100", "90", "60"]
            );
            browser.sees(".plot .discarded", "95");
        });
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn the_report_shows_the_merge_queue() {
    isolated(|| {
        let world = World::new();
        let latch = world.latch("merge");
        let gate = shlex::try_quote(&format!("[ ! -e later ] || {}", latch.hold()))
            .unwrap()
            .into_owned();
        world.task("a", "touch a", &format!("--worktree --gate {gate}"));
        world.st("task run").ok();
        world.commit("later", "");
        let run = world.spawn("task run --merge --timeout 3m");
        browse_at(&world, "/report?", |browser| {
            browser.sees("#queue li:has-text('into main')", "being tested in batch 1");
            latch.open();
            browser.lacks("#queue");
        });
        world.finish(run).ok();
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn eight_workers_fit_a_laptop_and_any_two_are_compared() {
    isolated(|| {
        let world = World::new();
        world.passed("try", "seq $((300 - ${ST_WORKER##*-})) | sed 's/$/ is a line with sixty characters or so, which must not wrap/' >a", "--fan 8");
        browse_at(&world, "/changes?id=try", |browser| {
            browser.look(1366, 768, "light");
            assert!(
                (1..=8)
                    .all(|it| browser.is_on_screen(&format!("[id='row-project/try-{it}'] th a")))
            );
            browser.sees("tr:has-text('try-8')", "best");
            browser.click("role=link[name='Show try-3 on the left']");
            browser.click("role=link[name='Show try-6 on the right']");
            browser.hover(".cell:nth-child(2) [data-n='200']");
            assert_eq!(browser.texts(".whose b"), ["try-3", "try-6"]);
            assert!(browser.is_on_screen(".whose b") && !browser.overflows());
            let [upper, lower] = [200, 201].map(|it| browser.corner(&format!("[data-n='{it}']")).1);
            assert!(lower - upper < 25.0);
        });
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn a_wide_graph_fits_zooms_and_finds_what_runs() {
    isolated(|| {
        let world = World::new();
        let name = |n: usize| {
            if n.is_multiple_of(2) {
                format!("migrate-database-schema-of-the-shop-{n}")
            } else {
                format!("データベースの移行を確認する作業-{n}")
            }
        };
        let work = |n| {
            if n == 20 {
                world.latch("work").hold()
            } else {
                "true".to_owned()
            }
        };
        let item = |n: usize| format!("- [ ] {}: {} (after: {})\n", name(n), work(n), name(n - 1));
        world.write(
            "plan",
            format!(
                "- [x] {}\n{}",
                name(0),
                String::from_iter((1..=25).map(item))
            ),
        );
        world.st("task import ../plan").ok();
        let run = world.spawn("task run --timeout 3m");
        world.latch("work").until_reached();
        browse(&world, |browser| {
            assert_eq!(
                browser.texts("svg .name"),
                Vec::from_iter((1..=25).map(name))
            );
            assert!(browser.is_on_screen("svg .task.running > a") && !browser.overflows());
            let is_whole =
                "{ const it = document.getElementById('graph'); it.scrollWidth <= it.clientWidth }";
            browser.click(&button("Fit"));
            assert_eq!(browser.evaluate(is_whole), true);
            browser.press("+");
            assert_eq!(browser.evaluate(is_whole), false);
            browser.press("g");
            browser.press("Enter");
            browser.sees("h1", &name(20));
        });
        world.latch("work").open();
        world.finish(run).ok();
    });
}
