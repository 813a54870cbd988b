//! The world under `st` breaks or moves: each gets a clear error or a repair, and nothing is lost.

use std::fs;

use st_test_support::isolated;

use crate::world::World;

#[test]
#[ignore = "needs a mount namespace; run cargo xtask test"]
fn a_full_disk_is_named_and_the_work_goes_on_once_there_is_room() {
    isolated(|| {
        let world = World::new();
        world
            .sh("mkdir $ST_HOME && mount -t tmpfs -o size=8m none $ST_HOME")
            .ok();
        let latch = world.latch("gate");
        world.worker(
            "w",
            "echo work >work",
            &format!("--worktree --gate \"{}\"", latch.hold()),
        );
        latch.until_reached();
        world.sh("cat /dev/zero >$ST_HOME/filler").exits(1);
        latch.open();
        world.until_no_process_runs();

        let text = world.text("more", "true");
        for command in [
            format!("task create more --task {text}"),
            "worker wait w".to_owned(),
        ] {
            world.st(&command).exits(1).says("No space left on device");
        }
        world.sh("rm $ST_HOME/filler").ok();
        world.st("worker wait w").ok();
        world.st("worker merge w --commit").ok();
        assert_eq!(
            (world.read("work"), world.states()),
            ("work\n".to_owned(), String::new())
        );
        world.until_no_process_runs();
        world.assert_consistent();
        world.sh("umount -l $ST_HOME").ok();
    });
}

#[test]
#[ignore = "needs a mount namespace; run cargo xtask test"]
fn a_merge_that_fills_the_projects_disk_changes_nothing() {
    isolated(|| {
        let world = World::new();
        world
            .sh("cp -a . ../copy && mount -t tmpfs -o size=2m none $PWD && cp -a ../copy/. $PWD")
            .ok();
        world.passed(
            "w",
            "echo changed >README.md; yes | head -c 4000000 >large",
            "--worktree",
        );
        world.st("worker merge w --commit").exits(1).says("large");
        assert_eq!(
            (
                world.read("README.md"),
                world.git(&["status", "--porcelain"])
            ),
            ("hello\n".to_owned(), String::new())
        );
        world.sh("mount -o remount,size=16m $PWD").ok();
        world.st("worker merge w").ok();
        assert_eq!(world.read("large").len(), 4_000_000);
        world.sh("umount -l $PWD").ok();
    });
}

#[test]
#[ignore = "needs a mount namespace; run cargo xtask test"]
fn a_read_only_home_is_named_and_no_merge_goes_unrecorded() {
    isolated(|| {
        let world = World::new();
        world.passed(
            "w",
            "echo work >work; git add work; git commit -qm Work",
            "--worktree",
        );
        world.until_no_process_runs();
        world.sh("mount --bind -o ro $ST_HOME $ST_HOME").ok();
        let text = world.text("more", "true");
        for command in [
            &format!("worker start --task {text}"),
            "worker merge w",
            "worker clean w --force",
        ] {
            world.st(command).exits(1).says("Read-only file system");
        }
        assert!(!world.has("work"));
        world.sh("umount $ST_HOME").ok();
        world.assert_consistent();
        world.st("worker merge w").ok();
    });
}

#[test]
fn a_damaged_database_is_named_and_left_as_it_is() {
    let world = World::new();
    let dir = world.passed("w", "echo work >work", "--worktree");
    world.until_no_process_runs();
    // Enough for the write-ahead log to be folded in.
    world.task("long", &"text ".repeat(400_000), "");
    let file = world.st_home().join("state/st.db");
    let whole = fs::read(&file).unwrap();
    let scrambled = [&whole[..4096], &vec![b'x'; whole.len() - 4096]].concat();
    for damaged in [
        &b"not a database at all, but long enough to have a header"[..],
        &whole[..whole.len() / 2],
        &scrambled,
        b"",
    ] {
        fs::write(&file, damaged).unwrap();
        for command in ["status", "worker clean w --force"] {
            world
                .st(command)
                .exits(1)
                .says("damaged")
                .says("hint: no worktree");
        }
        assert!(fs::read(&file).unwrap() == damaged && dir.join("work").exists());
    }
    fs::write(&file, whole).unwrap();
    world.st("worker merge w --commit").ok();
}

#[test]
fn a_worktree_deleted_by_hand_comes_back_as_it_passed() {
    let world = World::new();
    let dir = world.passed(
        "w",
        "echo 1 >one; git add one; git commit -qm One; echo 2 >two",
        "--worktree",
    );
    let failed = world.worker(
        "v",
        "echo 3 >three; git add three; git commit -qm Three; test $ST_ATTEMPT = 2",
        "--worktree",
    );
    world.st("worker wait v").exits(1);
    for dir in [&dir, &failed] {
        fs::remove_dir_all(dir).unwrap();
    }
    world.git(&["worktree", "prune"]);
    world.st("task retry v").ok();
    for command in ["worker diff w", "worker merge w --commit", "task start v"] {
        world
            .st(command)
            .exits(1)
            .says("is gone")
            .says("st worker restore");
    }
    world.st("worker clean w").exits(1).says("One");

    world.st("worker restore w").ok();
    world.st("worker merge w --commit").ok();
    assert_eq!([world.read("one"), world.read("two")], ["1\n", "2\n"]);
    world.st("worker restore v").ok();
    assert!(failed.join("three").exists());
    world.st("task start v").ok();
}

#[test]
fn a_moved_project_takes_its_runs_worktrees_facts_and_trash_along() {
    let moves: [(fn() -> World, _); 3] = [
        (World::new, "mv project 'new place'"),
        (World::new, "cp -a project 'new place'; rm -rf project"),
        (World::plain, "mv project 'new place'"),
    ];
    for (make, how) in moves {
        let world = make();
        world.put("src/lib", "");
        world.task("a", "echo a >a", "--worktree");
        world.st("task run").ok();
        world.task("b", "cp a b", "--worktree --deps a");
        world.passed("old", "echo old >old", "--worktree");
        world.st("worker clean old --force").ok();
        world.st("fact set resource/x n=1").ok();
        world.until_no_process_runs();
        world.sh(&format!("cd ..; {how}")).ok();
        let there = |line: &str| {
            let mut command = world.st_command(line);
            world
                .ran(
                    command
                        .current_dir(world.path().join("new place/src"))
                        .output()
                        .unwrap(),
                )
                .ok()
        };

        there("task run --merge");
        there("fact get resource/x");
        there("worker restore old");
        there("worker merge old --commit");
        there("run rm project");
        for file in ["a", "b", "old"] {
            assert!(
                world.path().join("new place").join(file).exists(),
                "{file} after {how}"
            );
        }
        assert!(!world.project().exists());
    }
}

#[test]
#[ignore = "needs a namespace for process ids; run cargo xtask test"]
fn programs_that_get_the_ids_of_dead_processes_are_left_alone() {
    isolated(|| {
        let world = World::new();
        let ids = world.path().join("ids");
        // The agent, its guard and its supervisor.
        let task = world.text("task", &format!("echo $$ $PPID $(cut -d' ' -f4 /proc/$PPID/stat) >{ids:?}.new; mv {ids:?}.new {ids:?}; exec sleep 600"));
        let script = format!(
            r#"set -e
            st worker start --name w --worktree --task {task}
            until [ -e {ids:?} ]; do sleep 0.01; done
            kill -9 $(cat {ids:?})
            for id in $(cat {ids:?}); do
                while [ -e /proc/$id ]; do sleep 0.01; done
                echo $((id - 1)) >/proc/sys/kernel/ns_last_pid
                setsid sleep 600 >/dev/null 2>&1 &
                test $! = $id
            done
            echo 5000 >/proc/sys/kernel/ns_last_pid
            st worker wait w || st worker stop w
            st worker clean w --force
            for id in $(cat {ids:?}); do cut -d' ' -f2,3 /proc/$id/stat; done"#
        );
        let mut command = world.command("unshare");
        command.args(["--pid", "--fork", "--mount-proc", "sh", "-c", &script]);
        let ran = world.ran(command.output().unwrap()).ok().says("gone");
        assert!(ran.out.ends_with(&"(sleep) S\n".repeat(3)), "{ran}");
    });
}
