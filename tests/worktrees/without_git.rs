//! Worktrees for a folder without git.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};

use insta::assert_snapshot;
use serde_json::json;

use crate::world::World;

fn listing(world: &World) -> String {
    world
        .sh("find . -printf '%p %m %s %T@ %l\\n' | sort")
        .ok()
        .out
}

#[test]
fn a_snapshot_writes_nothing_says_what_it_leaves_out_and_goes_with_its_last_worktree() {
    let world = World::plain();
    world.put(".gitignore", "\u{feff}*.log\r\n");
    for path in ["src/a", "run.log", "node_modules/x/i.js", "web/dist/b.js"] {
        world.put(path, "x\n");
    }
    let before = listing(&world);
    let start = format!(
        "worker start --worktree --task {}",
        world.text("t", "echo new >src/b")
    );
    assert_snapshot!(world.st(&start), @r#"
    project/w1
    warning: $SCRATCH/project has no git, so worktrees come from a snapshot, which leaves out node_modules/, run.log, web/dist/
    started w1 with sh in $SCRATCH/st-home/worktrees/project/w1
    [exit 0]
    "#);
    let dir = world.passed("w2", "true", "--worktree");
    world.st("worker wait w1").ok();

    assert!(
        dir.join("src/a").exists()
            && !dir.join("run.log").exists()
            && !dir.join("web/dist").exists()
    );
    world.st("worker diff w1").ok().says("+new");
    assert_eq!(listing(&world), before);
    world
        .st("worker merge w1 --commit")
        .ok()
        .says("merged w1 into the folder: 1 file");
    assert_eq!(world.read("src/b"), "new\n");

    world.st("worker clean w1").ok();
    assert_eq!(world.stored("shadow"), 1);
    world.st("worker clean w2").ok();
    assert_eq!(world.stored("shadow"), 0);
    let left = world.sh("find \"$ST_HOME/trash\" -name HEAD").ok();
    assert_eq!(left.out, "");
}

#[test]
fn a_merge_is_three_way_and_keeps_bytes_modes_and_links() {
    let world = World::plain();
    world.put(".gitattributes", "* text=auto eol=lf\n");
    world.put("list", "1\r\n2\r\n3\r\n4\r\n5\r\n");
    world.put("gone", "x");
    world.put("secret", "old");
    world.sh("chmod 600 secret").ok();
    symlink("list", world.project().join("link")).unwrap();
    let script = r"sed -i s/1/one/ list; rm gone; echo new >secret; ln -sfn /nowhere link
        printf '\377\0\r\n' >'blöb x'; echo true >run; chmod 750 run";
    world.passed("w", script, "--worktree");
    world.put("list", "1\r\n2\r\n3\r\n4\r\nfive\r\n");
    world.put("mine", "mine");

    world.st("worker merge w --commit --squash").ok();

    let path = |name: &str| world.project().join(name);
    let mode = |name| path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(world.read("list"), "one\r\n2\r\n3\r\n4\r\nfive\r\n");
    assert_eq!(fs::read(path("blöb x")).unwrap(), b"\xff\0\r\n");
    assert_eq!(fs::read_link(path("link")).unwrap().as_os_str(), "/nowhere");
    assert_eq!((mode("secret"), mode("run")), (0o600, 0o750));
    assert_eq!(
        (
            &*world.read("secret"),
            &*world.read("mine"),
            world.has("gone")
        ),
        ("new\n", "mine", false)
    );
    world.st("worker clean w").ok();
}

#[test]
fn a_conflict_writes_nothing_and_the_worker_can_mend_it() {
    let world = World::plain();
    world.passed(
        "w",
        "echo theirs >README.md; touch a",
        "--worktree --owns README.md,a",
    );
    world.put("README.md", "mine\n");
    let before = listing(&world);
    assert_snapshot!(world.st("worker merge w --commit"), @r#"
    error: w conflicts with the folder in 1 file; nothing was merged
      README.md
    hint: st worker resolve project/w
    [exit 1]
    "#);
    assert_eq!(listing(&world), before);

    world
        .st("worker send w 'git merge main; echo both >README.md; git commit -qam Both'")
        .ok();
    world.st("worker wait w").ok();
    world.st("worker merge w").ok();
    assert_eq!(world.read("README.md"), "both\n");
}

#[test]
fn a_merge_is_gated_and_spares_what_the_snapshot_left_out() {
    let world = World::plain();
    world.passed("w", "touch a", "--worktree --gate '! ls a b'");
    world.put("b", "");
    world
        .st("worker merge w --commit")
        .exits(1)
        .says("once w is merged with the folder");
    assert!(!world.has("a"));

    world.put("dist/x", "built");
    world.passed(
        "v",
        "mkdir dist; echo other >dist/x; git add -f dist; git commit -qm X",
        "--worktree",
    );
    world.st("worker merge v").exits(1).says("dist/x");
    assert_eq!(world.read("dist/x"), "built");
}

#[test]
fn a_huge_folder_is_refused_before_anything_is_made() {
    let world = World::plain();
    let film = File::create(world.project().join("film")).unwrap();
    film.set_len(100_000_000_000).unwrap();
    let start = format!("worker start --worktree --task {}", world.text("t", "true"));
    assert_snapshot!(world.st(&start), @r#"
    error: $SCRATCH/project holds 2 files and 100.0 GB, and a snapshot takes up to 20,000 files and 2 GB; nothing was copied
    hint: run it in the project's own folder, where an st.toml marks the top; list what is not needed in a .gitignore; or pass --any-size
    [exit 1]
    "#);
    assert_eq!(
        (world.json("run list"), world.stored("shadow")),
        (json!([]), 0)
    );
    world.task("a", "true", "--worktree");
    world.st("task start a").exits(1).says("100.0 GB");
    assert_eq!((&*world.states(), world.stored("shadow")), ("a=ready", 0));
}

#[test]
fn any_size_goes_past_the_limit() {
    let world = World::plain();
    for n in 0..20_000 {
        fs::write(world.project().join(n.to_string()), n.to_string()).unwrap();
    }
    let start = format!(
        "worker start --worktree --task {}",
        world.text("t", "rm 19999")
    );
    world.st(&start).exits(1).says("20001 files");
    world.st(&format!("{start} --any-size")).ok();
    world.st("worker wait w1").ok();
    let packs = world.sh("find \"$ST_HOME/shadow\" -name '*.pack'").ok().out;
    assert!((1..10).contains(&packs.lines().count()), "{packs}");
    world.st("worker merge w1 --commit").ok();
    assert!(!world.has("19999") && world.has("19998"));
}

#[test]
fn a_plan_runs_across_snapshots_from_a_subfolder() {
    let world = World::plain();
    world.put("st.toml", "");
    world.put("web/x", "x\n");
    let create = |name: &str, text, options: &str| {
        world
            .st_in(
                "web",
                &format!(
                    "task create {name} --task {} {options}",
                    world.text(name, text)
                ),
            )
            .ok();
    };
    create("a", "cat x ../README.md >a", "--worktree");
    world.st("task run --merge").ok();
    world.st("worker clean --merged").ok();
    assert_eq!(world.stored("shadow"), 0);

    create("b", "cp a b", "--deps a");
    create("c", "cat a b >c", "--deps a,b --worktree");
    create("d", "cp c d", "--deps c --worktree");
    world.st("task run").ok();
    world.st("run merge").ok();
    assert_eq!(world.read("web/d"), "x\nhello\nx\nhello\n");
}

#[test]
fn a_failed_start_leaves_no_snapshot() {
    let world = World::plain();
    world.put("st.toml", "[worktree]\nsetup = 'false'");
    world
        .st(&format!(
            "worker start --worktree --task {}",
            world.text("t", "true")
        ))
        .exits(1)
        .says("setup");
    assert_eq!(world.stored("shadow"), 0);
}
