//! Every view, light and dark, under axe-core. With `ST_SCREENSHOTS`, pictures of them are saved in that folder.

use std::path::Path;

use st_test_support::isolated;

use super::{HUMAN, browse, go};
use crate::world::{World, in_turn};

fn a_morning() -> World {
    let world = World::new();
    world.commit("cost", "100\n");
    world.commit(
        "price.py",
        "def total(items):\n    # In cents.\n    return sum(item.price for item in items)\n",
    );
    world.commit("check.sh", "grep -q discount price.py\n");
    world.task(
        "schema",
        "echo 'CREATE TABLE users (id int);' >schema.sql",
        "--worktree --gate 'test -s schema.sql'",
    );
    world.task(
        "api",
        "echo Served the users.",
        "--worktree --deps schema --gate 'seq 40; echo no route for /users; false'",
    );
    world.task("docs", "true", "--deps api");
    world.task(
        "faster",
        "echo 90 95 60 x 70 | cut -d' ' -f$ST_LOOP_ROUND >cost",
        "--rounds 5 --score 'cat cost'",
    );
    world.st("task run --merge").exits(1);

    world.st("run new checkout").ok();
    let tries = [
        "sed -i 's/(items):/(items, discount=0):/; s/return sum(.*)/& - discount/' price.py; echo Took it off the sum.",
        "sed -i 's/(items):/(items, discount=0):/; s/return \\(.*\\)/return max(0, \\1 - discount)/' price.py; echo ': >/dev/null' >>check.sh; echo Never below zero.",
        "echo Nothing to do.",
    ];
    world.worker(
        "discount",
        &in_turn(&tries),
        "--fan 3 --gate 'sh check.sh' --may-edit-checks",
    );
    world.st("worker wait discount").exits(1);
    world.worker(
        "totals",
        "echo 'total = 42' >totals.py; echo Summed it up.",
        &format!(
            "--worktree --gate true --gates {}",
            world.text("gates.kdl", HUMAN)
        ),
    );
    world.worker(
        "colours",
        "st worker block --question 'Which colour for the button?'",
        "--worktree",
    );
    world.item("gate");
    world.item("question");
    world
}

#[test]
#[ignore = "needs Chromium; run cargo xtask test"]
fn no_view_has_a_serious_fault_of_accessibility() {
    isolated(|| {
        let views = [
            ("runs", "/runs?"),
            ("graph", "/graph?run=project"),
            ("report", "/report?run=project"),
            ("failed", "/task?id=project/api"),
            ("loop", "/task?id=project/faster"),
            ("asking", "/task?id=totals"),
            ("changes", "/changes?id=totals"),
            ("fan", "/changes?id=discount"),
            ("inbox", "/inbox?"),
            ("missing", "/task?id=nobody"),
        ];
        let (world, mut faults) = (a_morning(), Vec::new());
        browse(&world, |browser| {
            for (name, address) in views {
                go(browser, address);
                browser.look(1366, 3000, "light");
                browser.lacks(".pending");
                for scheme in ["light", "dark"] {
                    browser.look(1366, 860, scheme);
                    faults.extend(
                        browser
                            .accessibility_faults()
                            .iter()
                            .map(|it| format!("{name}, {scheme}: {it}")),
                    );
                    if let Some(folder) = std::env::var_os("ST_SCREENSHOTS") {
                        browser
                            .screenshot(&Path::new(&folder).join(format!("{name}-{scheme}.png")));
                    }
                }
                browser.look(375, 700, "light");
                faults.extend(
                    browser
                        .overflows()
                        .then(|| format!("{name} is too wide for a phone")),
                );
            }
        });
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    });
}
