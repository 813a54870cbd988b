//! Whatever workers and the user have done, the files on the page are those that its button merges.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::http::Page;
use crate::world::World;

const FILES: [&str; 5] = ["a", "b", "c", "dir/d", "dir/e"];

fn edits(random: &mut Rng, most: usize) -> String {
    let mut edit = |_| {
        let ([file, other], number) = (
            [(); 2].map(|()| random.choice(FILES).unwrap()),
            random.u8(..),
        );
        match random.u8(..8) {
            0 => format!("rm -rf {file}"),
            1 => format!("mv {file} moved-{number}"),
            2 => format!("mv {file} t && mkdir {file} && mv t {file}/inner"),
            3 => format!("echo {number} >new-{number}"),
            4 => format!("chmod +x {other}"),
            5 => "git add -A; git commit -qm Some".to_owned(),
            _ => format!(
                "sed -i '{}s/.*/{number}/' {file}",
                [1, 10, 20][usize::from(number % 3)]
            ),
        }
    };
    format!(
        "{}; true",
        Vec::from_iter((0..most).map(&mut edit)).join("; ")
    )
}

/// Each text between `start` and `end`.
fn between<'a>(html: &'a str, start: &str, end: char) -> Vec<&'a str> {
    html.split(start)
        .skip(1)
        .map(|it| it.split(end).next().unwrap())
        .collect()
}

#[test]
fn the_files_on_the_page_are_the_files_merged() {
    let (mut merged, mut refused) = (0, 0);
    for seed in 0..40 {
        let (random, world) = (&mut Rng::with_seed(seed), World::new());
        world.config(&format!(
            "[merge]\nstyle = '{}'",
            ["merge", "squash", "rebase"][seed as usize % 3]
        ));
        FILES.iter().for_each(|it| {
            drop(world.put(
                it,
                String::from_iter((0..20).map(|n| format!("{it} {n}\n"))),
            ))
        });
        let user = |script: &str| world.sh(&format!("{script}; git add -A; git commit -qm User"));
        user("true");
        user(&edits(random, 1));
        world.task("first", &edits(random, 3), "--worktree");
        world.task("last", &edits(random, 3), "--worktree --deps first");
        world.st("task run").ok();
        match random.u8(..4) {
            0 => drop(world.st("worker merge first --commit")),
            1 => drop(
                world.sh("git reset -q --hard HEAD~ && test -e a || git reset -q --hard ORIG_HEAD"),
            ),
            _ => {}
        }
        user(&edits(random, 1));

        let (_server, url) = world.web();
        let page = Page::at(&url);
        let html = page.ask("GET /changes?token=TOKEN&id=last", "Host: HOST", "");
        let Some(fingerprint) = between(&html, "name=\"fingerprint\" value=\"", '"').pop() else {
            continue;
        };
        let form = format!(
            "id=last&tree={}&fingerprint={fingerprint}",
            between(&html, "name=\"tree\" value=\"", '"')[0]
        );
        let mut shown = BTreeSet::from_iter(between(&html, "<span class=\"path\">", '<'));
        shown.extend(between(&html, "Renamed from <code>", '<'));
        // Sometimes the branch moves between the look and the click.
        let seen = world.git(&["rev-parse", "HEAD"]);
        if random.bool() {
            user(&edits(random, 2));
        }
        let before = world.git(&["rev-parse", "HEAD"]);
        let has_moved = before != seen;
        let answer = page.ask("POST /merge?token=TOKEN", "Host: HOST", &form);
        let changed = world.git(&["diff", "--name-only", "--no-renames", &before, "HEAD"]);
        if answer.contains("Merged <b>") {
            merged += 1;
            assert_eq!(BTreeSet::from_iter(changed.lines()), shown, "seed {seed}");
            let result = world.git(&["rev-parse", "HEAD^{tree}"]);
            assert!(
                has_moved || html.contains(&format!("tree={result}")),
                "seed {seed}"
            );
        } else {
            refused += 1;
            assert_eq!(changed, "", "seed {seed}");
            assert!(
                has_moved || html.contains("It cannot be merged as it is"),
                "seed {seed}: {answer}"
            );
        }
    }
    assert!(
        merged >= 15 && refused >= 3,
        "{merged} merged, {refused} refused"
    );
}
