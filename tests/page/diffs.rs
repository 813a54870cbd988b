//! Each file shows its own lines, and no difference hides.

use st_test_support::isolated;

use super::browse_at;
use crate::world::World;

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn each_section_has_its_own_file_and_status_and_checks_come_first() {
    isolated(|| {
        let world = World::new();
        for (path, text) in [
            ("blob", "\0\0"),
            ("tool", "1\n2\n3\n4\n5\n"),
            ("gone", "bye\n"),
            ("z-check.sh", "true\n"),
        ] {
            world.commit(path, text);
        }
        let script = "rm blob gone; mv tool t; mkdir tool gone; mv t tool/index.js; echo other >tool/new.js; echo inner >gone/x; echo : >z-check.sh";
        world.passed(
            "w",
            script,
            "--worktree --gate 'sh z-check.sh' --may-edit-checks",
        );
        browse_at(&world, "/changes?id=w", |browser| {
            assert_eq!(
                browser.texts(".file .path"),
                [
                    "z-check.sh",
                    "blob",
                    "gone",
                    "gone/x",
                    "tool/index.js",
                    "tool/new.js"
                ]
            );
            assert_eq!(
                browser.texts(".file .status"),
                ["", "deleted", "deleted", "new", "renamed", "new"]
            );
            browser.sees("#file-0 h3", "check");
            for _ in 0..6 {
                browser.press("j");
            }
            browser.lacks(".pending");
            assert_eq!(
                browser.texts(".file [data-at]"),
                ["true", ":", "bye", "inner", "other"]
            );
        });
    });
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn line_ends_far_bytes_and_nested_repositories_are_visible() {
    isolated(|| {
        let world = World::new();
        let long =
            |middle: &str| format!("x{}{middle}{}\n", "語".repeat(2_000), "語".repeat(2_000));
        world.commit("ends", "one\n");
        world.commit("long", &long("旧"));
        world.write("long", long("新"));
        world.passed(
            "w",
            &format!(
                r"printf 'one\r\n' >ends; cp {:?} long",
                world.path().join("long")
            ),
            "--worktree",
        );
        world.worker(
            "nest",
            "touch plain; git init -q inner; touch inner/file",
            "--worktree",
        );
        world.st("worker wait nest");
        browse_at(&world, "/changes?id=w", |browser| {
            assert_eq!(browser.texts("#file-0 [data-at]"), ["one", "oneCR"]);
            assert_eq!(browser.texts("#file-1 mark"), ["旧", "新"]);
            assert!(!browser.texts("#file-1")[0].contains('\u{fffd}'));
            browser.click("#file-1 .added >> text=Show the whole line");
            browser.lacks("#file-1 .added mark");
            assert_eq!(browser.texts("#file-1 .added"), [long("新").trim_end()]);

            super::go(browser, "/changes?id=nest");
            assert_eq!(browser.texts(".file .status"), ["nested repository", "new"]);
            browser.sees("button:disabled", "Merge into main");
        });
    });
}
