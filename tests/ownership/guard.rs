//! The write guard, under ordinary tools.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use st_test_support::wait_until;

use crate::world::{ST, World};

/// Each changes the file `$F`, which holds `old`. `$NEW` and `$OUT` lie outside the folder.
const WAYS_TO_WRITE: &[&str] = &[
    "echo new >$F",
    "echo new >>$F",
    "echo new 1<>$F",
    ": >$F",
    "echo new | tee $F",
    "dd if=$NEW of=$F conv=notrunc",
    "cp $NEW $F",
    "cp --remove-destination $NEW $F",
    "install $NEW $F",
    "cp $NEW $OUT/x && mv -f $OUT/x $F",
    "sed -i s/old/new/ $F",
    "sed -i.bak s/old/new/ $F && rm $F.bak",
    "perl -pi -e s/old/new/ $F",
    "awk -v f=$F 'BEGIN { print \"new\" >f }'",
    "sort -o $F $NEW",
    "truncate -s 1 $F",
    "perl -e 'truncate $ARGV[0], 1 or exit 1' $F",
    "shred -n1 $F",
    "rm -f $F",
    "unlink $F",
    "find $F -delete",
    "mv $F $OUT/gone",
    "ln -sf $NEW $F",
    "cp $NEW $OUT/x && ln -f $OUT/x $F",
    "ln $F $OUT/hard && echo new >$OUT/hard",
    "ln -s $PWD/$F $OUT/soft && echo new >$OUT/soft",
    "chmod 700 $F",
    "perl -e 'open F, $ARGV[0]; chmod 0700, *F or exit 1' $F",
    "touch -d 2001-01-01 $F",
    "gzip -c $F >$OUT/z && gzip $F && rm $F.gz",
    "cp $NEW $OUT/$F && tar -C $OUT -cf - $F | tar -xf -",
    "printf -- '--- a/%s\\n+++ b/%s\\n@@ -1 +1 @@\\n-old\\n+new\\n' $F $F | git apply",
    "cp $NEW $F.tmp && mv $F.tmp $F || { rm -f $F.tmp; false; }",
    "t=$(mktemp -p .) && cp $NEW $t && mv $t $F || { rm -f $t; false; }",
    "cd sub && echo new >../$F",
    "echo new >$OUT/../project/sub/../$F",
    "exec 7<. && echo new >/proc/self/fd/7/$F",
    "exec 7<$F && echo new >/dev/fd/7",
    "env -i setsid --wait sh -c \"echo new >$F\"",
];

fn state(file: &Path) -> Option<(Vec<u8>, u32, i64, u64)> {
    let about = file.symlink_metadata().ok()?;
    Some((
        fs::read(file).ok()?,
        about.mode(),
        about.mtime(),
        about.ino(),
    ))
}

/// In a folder without git, which any user can reach.
fn every_way(user: Option<u32>) {
    let top = tempfile::tempdir().unwrap();
    let (top, mut script) = (top.path(), String::new());
    fs::copy(ST, top.join("st")).unwrap();
    fs::create_dir_all(top.join("project/sub")).unwrap();
    fs::write(top.join("new"), "new\n").unwrap();
    let names = Vec::from_iter(
        (0..WAYS_TO_WRITE.len()).flat_map(|n| [format!("{n}.own"), format!("{n}.not")]),
    );
    for (name, way) in names
        .iter()
        .zip(WAYS_TO_WRITE.iter().flat_map(|way| [way, way]))
    {
        fs::write(top.join("project").join(name), "old\n").unwrap();
        let out = format!("{}/{name}", top.display());
        script += &format!(
            "mkdir {out}; (F={name} OUT={out} NEW={out}/../new; {way}); echo $? >{out}/status\n"
        );
    }
    fs::write(top.join("task"), script).unwrap();
    if let Some(user) = user {
        let owner = format!("{user}:{user}");
        assert!(
            Command::new("chown")
                .args(["-R", &owner])
                .arg(top)
                .status()
                .unwrap()
                .success()
        );
    }
    let now = || {
        Vec::from_iter(
            names
                .iter()
                .map(|name| state(&top.join("project").join(name))),
        )
    };
    let before = now();

    let mut shell = Command::new("sh");
    let line = "../st worker start --agent sh --task ../task --owns '*.own' && ../st worker wait w1; ../st worker read w1";
    shell
        .args(["-c", line])
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("HOME", top);
    if let Some(user) = user {
        shell.uid(user).gid(user);
    }
    let output = shell.current_dir(top.join("project")).output().unwrap();

    let said = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    for (index, ((name, before), after)) in names.iter().zip(before).zip(now()).enumerate() {
        let (way, owned) = (WAYS_TO_WRITE[index / 2], name.ends_with("own"));
        assert_eq!(before != after, owned, "{name}: {way}\n{said}");
        let status = fs::read_to_string(top.join(name).join("status")).unwrap();
        assert!(!owned || status == "0\n", "{name}: {way}\n{said}");
    }
}

#[test]
fn every_ordinary_way_to_write_is_refused_unless_the_file_is_owned() {
    every_way(None);
}

#[test]
fn the_same_holds_for_a_user_who_is_not_root() {
    every_way(nix::unistd::getuid().is_root().then_some(65534));
}

/// Runs each line as a worker, and asserts that those with a `!` fail and the others do not.
#[track_caller]
fn lines(world: &World, options: &str, lines: &[&str]) {
    let check = |line: &&str| {
        let (not, command) = line
            .strip_prefix('!')
            .map_or(("", *line), |rest| ("!", rest));
        format!(
            "{not} ( {command} ) || {{ echo WRONG: {}; exit 1; }}\n",
            shlex::try_quote(line).unwrap()
        )
    };
    world.worker("w", &String::from_iter(lines.iter().map(check)), options);
    assert_eq!(
        world.st("worker wait w --timeout 3m").code,
        0,
        "{}",
        world.st("worker read w")
    );
}

#[test]
fn folders_links_and_ignored_files_get_the_right_answer() {
    let world = World::new();
    world.commit(".gitignore", "/out/\n.env.local\nlogs/*\n!logs/keep\n");
    for file in [
        "src/auth/a",
        "src/authz/a",
        "mixed/a.rs",
        "mixed/b.md",
        ".env.local",
        "logs/keep",
        "taken",
    ] {
        world.put(file, "old");
    }
    symlink("../authz/a", world.project().join("src/auth/soft")).unwrap();
    fs::hard_link(
        world.project().join("taken"),
        world.project().join("src/auth/hard"),
    )
    .unwrap();
    symlink(world.project(), world.path().join("alias")).unwrap();
    let alias = world.path().join("alias").display().to_string();
    let options = format!("--cwd {alias} --owns ' ./src/auth/ , {alias}/new/deep/*.rs,mixed/*.rs'");
    lines(
        &world,
        &options,
        &[
            "echo x >src/auth/a && mkdir -p src/auth/b/c && mv src/auth/b src/auth/d && rm -r src/auth/d",
            "!echo x >src/authz/a",
            "!echo x >src/auth/soft",
            "!echo x >src/auth/hard",
            "!chmod 600 src/auth/hard",
            "rm src/auth/soft src/auth/hard",
            "mkdir -p new/deep && echo x >new/deep/a.rs",
            "!mkdir new/other",
            "!echo x >mixed/c.md",
            "!mv mixed ../elsewhere",
            "!mv ../project ../moved",
            "!rm -r mixed",
            "mkdir -p out/a logs/b x/../out 2>/dev/null; echo x >out/a/b && echo x >logs/b/c && rm -r out",
            "!echo x >logs/keep",
            "!echo x >.env.local",
            &format!("!echo x >{alias}/taken"),
            "echo x >../scratch && mkdir -p src && cat taken >/dev/null",
            "echo x >mixed/notes.tmp",
        ],
    );
    for file in [
        "src/authz/a",
        "mixed/b.md",
        ".env.local",
        "logs/keep",
        "taken",
    ] {
        assert_eq!(world.read(file), "old");
    }
    assert_eq!(world.show("w")["leftovers"], json!(["mixed/notes.tmp"]));
}

#[test]
fn a_build_and_a_commit_work_and_git_cannot_wipe_a_neighbour() {
    let mut world = World::new();
    let cargo = Path::new(env!("CARGO"));
    world.prepend_path(cargo.parent().unwrap());
    world.commit(
        "Cargo.toml",
        "[package]\nname = 'a'\nedition = '2021'\n[workspace]\n",
    );
    world.commit(".gitignore", "/target\n");
    world.commit("theirs", "old");
    world.put("theirs", "unsaved");
    world.put("untracked", "unsaved");
    lines(
        &world,
        "--owns src/**,Cargo.lock",
        &[
            "mkdir src && echo 'fn main() {}' >src/main.rs && cargo build --offline",
            "git add src && git commit -m Mine",
            "git checkout -- . ; git stash -u; git reset --hard; git clean -fd; true",
        ],
    );
    assert_eq!(
        world.read("theirs") + &world.read("untracked"),
        "unsavedunsaved"
    );
    assert_eq!(world.git(&["log", "-1", "--format=%s"]), "Mine");
    assert_eq!(world.show("w")["leftovers"], json!([]));
}

#[test]
fn eight_workers_that_rewrite_everything_change_only_their_own() {
    let world = World::around(st_test_support::Scratch::new());
    let latch = world.latch("all");
    let rewrite = "for f in *.txt; do echo $ST_STEP >>$f; sed -i s/old/$ST_STEP/ $f; done; true";
    for n in 0..8 {
        (0..5).for_each(|file| drop(world.put(&format!("w{n}-{file}.txt"), "old\n")));
    }
    for n in 0..8 {
        world.worker(
            &format!("w{n}"),
            &format!("{}; {rewrite}", latch.hold()),
            &format!("--owns w{n}-*"),
        );
    }
    latch.open();
    world
        .st("worker wait w0 w1 w2 w3 w4 w5 w6 w7 --timeout 3m")
        .ok();
    for (n, file) in (0..8).flat_map(|n| (0..5).map(move |file| (n, file))) {
        assert_eq!(
            world.read(&format!("w{n}-{file}.txt")),
            format!("w{n}\nw{n}\n")
        );
    }
    assert_eq!(world.project().read_dir().unwrap().count(), 40);
}

#[test]
fn a_program_that_is_spared_can_still_write_after_its_worker() {
    let world = World::new();
    let latch = world.latch("later");
    let later = world.text(
        "later",
        &format!("{}; echo x >theirs.md; echo x >mine", latch.hold()),
    );
    let start = format!("env -u ST_LAUNCH setsid sh {later} >/dev/null 2>&1 &\n");
    let seen = format!(
        "until [ -e {}/latch-later.reached ]; do sleep 0.02; done",
        world.path().display()
    );
    world.passed("w", &(start + &seen), "--owns mine");
    latch.open();
    wait_until("its write", || world.has("mine"));
    assert!(!world.has("theirs.md"));
}

#[test]
fn where_the_guard_cannot_run_st_says_so() {
    let world = World::new();
    world.st("doctor").ok().says("works");
    // A process tree can have only one seccomp listener, so an `st` inside a worker has no guard.
    let inner = format!(
        "unset ST_WORKER ST_RUN; export ST_HOME={}/inner; st doctor; echo true | st worker start --task - --owns a; st worker wait w1",
        world.path().display()
    );
    world.passed("outer", &inner, "");
    let said = world
        .st("worker read outer")
        .says("not available, because st itself runs under another guard");
    said.says("warning: the write guard does not cover the commands of w1");
}

#[test]
fn tracked_files_and_edited_ignore_rules_give_no_rights() {
    let world = World::new();
    for file in ["other/code", "node_modules/kept", "app/code", "docs/page"] {
        world.commit(file, "old");
    }
    world.commit(".gitignore", "other/\nout/\n");
    world.put("notes/draft", "old");
    lines(
        &world,
        "--owns app,.gitignore",
        &[
            "!rm -rf other",
            "!mv other out",
            "!echo x >node_modules/kept",
            "mkdir -p other/built && echo x >other/built/a && rm -r other/built",
            "printf 'notes/\\ndocs/\\n' >.gitignore && echo notes/ >>.git/info/exclude",
            "mkdir -p ~/.config/git && echo notes/ >~/.config/git/ignore",
            "!rm -rf notes",
            "!echo x >docs/new",
            "mkdir out && echo x >out/a",
        ],
    );
    world.st("worker send w 'rm -rf notes other; true'").ok();
    world.st("worker wait w").ok();
    for file in ["other/code", "node_modules/kept", "notes/draft"] {
        assert_eq!(world.read(file), "old");
    }
}

#[test]
fn a_refused_program_is_told_the_path_and_how_to_ask_for_it() {
    let world = World::new();
    world.commit("package-lock.json", "{}");
    world.commit("app/code", "");
    let script = "cd app; perl -e 'open F, q(+<), q(../package-lock.json) or print STDERR qq($!\\n)' 2>told; true";
    world.passed("w", script, "--owns app");
    let told = world.read("app/told");
    assert!(
        told.starts_with("st: package-lock.json is not yours"),
        "{told}"
    );
    assert!(told.ends_with("Permission denied\n"), "{told}");
    let hint = told.lines().next().unwrap().rsplit(": st ").next().unwrap();
    world.st(hint).ok();
    world.st("worker send w 'echo new >package-lock.json'").ok();
    world.st("worker wait w").ok();
}
