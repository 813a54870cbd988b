//! Warm starts: a cleaned worktree serves the next worker.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::world::World;

fn inode(path: &Path) -> u64 {
    path.metadata().unwrap().ino()
}

#[test]
fn a_spare_keeps_unchanged_files_and_warm_folders_and_nothing_else() {
    for world in [World::new(), World::plain()] {
        world.put(".gitignore", "cache/\n*.log\n");
        world.put(
            "st.toml",
            "[worktree]\nwarm = ['cache']\nsetup = 'mkdir -p cache; echo x >>cache/setups'",
        );
        world.put("same", "same\n");
        world.put("hidden", "hidden\n");
        if world.has(".git") {
            world.sh("git add .; git commit -qm More").ok();
        }
        let mess = "echo bad >README.md; echo new >new; git add new; git commit -qm New; touch loose run.log
            mkdir empty; echo bad >hidden; git update-index --assume-unchanged hidden";
        let first = world.passed("a", mess, "--worktree");
        // While it is open, no new file can get its number.
        let held = fs::File::open(first.join("same")).unwrap();
        world.st("worker clean a --force").ok();
        let second = world.passed("b", "true", "--worktree");

        assert_eq!(inode(&second.join("same")), held.metadata().unwrap().ino());
        let look = format!(
            "cd {second:?}; ls -A; cat README.md hidden cache/setups; git status --porcelain"
        );
        let seen = world.sh(&look).ok().out.replace('\n', " ");
        assert_eq!(
            seen,
            ".git .gitignore README.md cache hidden same st.toml hello hidden x x "
        );
        world.st("worker restore a").ok();
        assert!(first.join("loose").exists());
    }
}

#[test]
fn a_spare_follows_the_branch_and_forgets_what_was_done_to_it() {
    let world = World::new();
    world.commit("old", "old\n");
    for (name, moves) in [("a", false), ("b", false), ("c", true)] {
        let tamper = "for d in \"$ST_HOME\"/spares/*/files; do echo late >>$d/README.md; touch $d/late; done";
        assert_eq!(world.sh(tamper).code == 0, name != "a");
        if moves {
            world.sh("git mv old new; git commit -qm Move").ok();
        }
        let dir = world.passed(name, "true", "--worktree");
        let seen = world
            .sh(&format!("cd {dir:?}; git status --porcelain; cat *"))
            .ok();
        assert_eq!(
            (&*seen.out, dir.join("new").exists()),
            ("hello\nold\n", moves)
        );
        world.st(&format!("worker clean {name}")).ok();
    }
}

#[test]
fn spares_are_bounded_and_can_be_dropped() {
    let world = World::new();
    world.config("spares = 2");
    world.worker("f", "true", "--fan 3");
    world.st("worker wait f").ok();
    world.st("worker clean f").ok();
    assert_eq!(world.json("worker clean --spares")["spares"], 2);
    assert_eq!(world.sh("find \"$ST_HOME\" -name README.md").ok().out, "");
    world.assert_no_worktrees();
}

#[test]
fn a_warm_folder_lies_inside_the_project() {
    let world = World::new();
    for folder in ["../up", "/tmp", "", ".git"] {
        world.put("st.toml", format!("[worktree]\nwarm = ['{folder}']"));
        let start = format!("worker start --worktree --task {}", world.text("t", "true"));
        world
            .st(&start)
            .exits(2)
            .says("name a folder inside the project");
    }
}

#[test]
fn a_start_says_what_it_is_busy_with() {
    let world = World::new();
    world.put(
        "st.toml",
        format!("[worktree]\nsetup = '{}'", world.latch("setup").hold()),
    );
    let mut start = world.spawn(&format!(
        "worker start --worktree --task {}",
        world.text("t", "true")
    ));
    let mut line = String::new();
    let mut said = std::io::BufReader::new(start.stderr.take().unwrap());
    std::io::BufRead::read_line(&mut said, &mut line).unwrap();
    assert!(line.starts_with("w1: setup: "), "{line}");
    world.latch("setup").open();
    world.finish(start).ok();
}
