//! Bad input is exit 2 with its cause, a failed start leaves nothing, and awkward text is not bad.

use insta::assert_snapshot;
use serde_json::json;
use st_test_support::Scratch;

use crate::world::World;

/// Runs each line, which must exit 2 and leave stdout empty, and returns what they said.
#[track_caller]
fn refusals(world: &World, lines: &[&str]) -> String {
    let said = |line: &&str| {
        let ran = world.st(line);
        assert_eq!((ran.code, ran.out.as_str()), (2, ""), "{line}\n{ran}");
        format!("$ st {line}\n{}", ran.to_string().replace("[exit 2]", ""))
    };
    lines.iter().map(said).collect()
}

#[test]
fn a_first_command_that_is_refused_opens_no_run() {
    let world = World::new();
    world.config("[agents.mine]\ncommand = ['no-such-program']\n");
    world.put("empty", "");
    world.put("blank", "\u{feff} \r\n");
    world.put("binary", b"\x89PNG\x00\xff");
    world.put("huge", vec![b'#'; (4 << 20) + 1]);
    let said = refusals(
        &world,
        &[
            "task create a --task README.md --deps nope",
            "task create a --task README.md --deps a",
            "task create a --task missing",
            "task create a --task .",
            "task create a --task empty",
            "task create a --task blank",
            "task create a --task -",
            "task create a --task binary",
            "task create a --task huge",
            "task create a --task /dev/zero",
            "task create a --task README.md --agent cluade",
            "task create a --task README.md --agent mine",
            "task create a --task README.md --cwd missing",
            "task create a --task README.md --cwd README.md",
            "worker start --task README.md --worktree --agent mine",
        ],
    );
    assert_snapshot!(said, @r"
    $ st task create a --task README.md --deps nope
    error: there is no task named nope
    hint: st task list
    $ st task create a --task README.md --deps a
    error: there is no task named a
    hint: st task list
    $ st task create a --task missing
    error: cannot use missing: No such file or directory (os error 2)
    $ st task create a --task .
    error: cannot use .: Is a directory (os error 21)
    $ st task create a --task empty
    error: cannot use empty: it is empty
    $ st task create a --task blank
    error: cannot use blank: it is empty
    $ st task create a --task -
    error: cannot use standard input: it is empty
    $ st task create a --task binary
    error: cannot use binary: it is not UTF-8 text
    $ st task create a --task huge
    error: cannot use huge: it is over the limit of 4 MiB
    $ st task create a --task /dev/zero
    error: cannot use /dev/zero: it is over the limit of 4 MiB
    $ st task create a --task README.md --agent cluade
    error: there is no agent named cluade
    hint: the agents are claude, codex, opencode, pi, sh, mine
    $ st task create a --task README.md --agent mine
    error: no-such-program is not installed; agent `mine` needs it on the PATH
    $ st task create a --task README.md --cwd missing
    error: cannot use the folder missing: No such file or directory (os error 2)
    $ st task create a --task README.md --cwd README.md
    error: cannot use the folder README.md: it is a file
    $ st worker start --task README.md --worktree --agent mine
    error: no-such-program is not installed; agent `mine` needs it on the PATH
    ");
    for option in [
        "--attempts 0",
        "--timeout soon",
        "--timeout 0s",
        "--gate ''",
        "--gate-time-limit 5",
    ] {
        let lines =
            ["task create a", "worker start"].map(|it| format!("{it} --task README.md {option}"));
        refusals(&world, &[&lines[0], &lines[1]]);
    }
    refusals(
        &world,
        &[
            "task run -j 0",
            "worker start --task README.md --headless --window",
        ],
    );
    assert_eq!(world.json("run list"), json!([]));
    world.assert_no_worktrees();
}

#[test]
fn unknown_and_taken_names_change_nothing() {
    let world = World::new();
    world.task("schema", "true", "");
    let before = world.show("schema");
    let said = refusals(
        &world,
        &[
            "task create schema --task README.md",
            "worker start --name schema --task README.md",
            "task create api --task README.md --deps schema,shcema",
            "task create api --task README.md --run nope",
            "task edit schema --task missing --attempts 2",
            "task start schema --agent nope",
            "task run --agent nope",
            "worker wait %99",
            "run new project",
        ],
    );
    assert_snapshot!(said, @r"
    $ st task create schema --task README.md
    error: run project already has a task or worker named schema
    hint: choose another name, or start afresh with `st run new`
    $ st worker start --name schema --task README.md
    error: run project already has a task or worker named schema
    hint: choose another name, or start afresh with `st run new`
    $ st task create api --task README.md --deps schema,shcema
    error: there is no task named shcema
    hint: did you mean schema?
    $ st task create api --task README.md --run nope
    error: there is no run named nope
    hint: st run list
    $ st task edit schema --task missing --attempts 2
    error: cannot use missing: No such file or directory (os error 2)
    $ st task start schema --agent nope
    error: there is no agent named nope
    hint: the agents are claude, codex, opencode, pi, sh
    $ st task run --agent nope
    error: there is no agent named nope
    hint: the agents are claude, codex, opencode, pi, sh
    $ st worker wait %99
    error: there is no worker named %99
    hint: st worker list
    $ st run new project
    error: a run named project exists already
    hint: st run use project, or `st run new` with another name
    ");
    let commands = "task show, task start, task verify, task retry, task cancel, worker wait, \
        worker read, worker attach, worker stop, worker diff, worker merge, worker clean, \
        worker restore, run use, run rm, status --run";
    for command in commands.split(", ") {
        world.st(&format!("{command} nope")).exits(2).says("nope");
    }
    assert_eq!(world.show("schema"), before);
    assert_eq!(world.states(), "schema=ready");
}

#[test]
fn a_name_is_letters_of_any_script_that_fit_a_branch() {
    let world = World::new();
    let (longest, too_long) = ("語".repeat(64), "x".repeat(65));
    for name in [
        "", "a b", "a/b", "..", ".a", "a.", "a..b", "a.lock", "-a", "a,b", "$(id)", "🙂", &too_long,
    ] {
        world
            .st(&format!("task create --task README.md -- '{name}'"))
            .exits(2)
            .says("not a valid name");
        world.st(&format!("run new -- '{name}'")).exits(2);
    }
    assert_eq!(world.json("run list"), json!([]));
    for name in ["v1.2_x-y", "7", "HEAD", "задача", "हिन्दी", &longest] {
        world.task(name, "true", "--worktree");
    }
    world.st("task run").ok();
}

#[test]
fn an_agent_that_is_not_installed_is_named() {
    let mut world = World::new();
    world.write("home/.config/st/config.toml", "");
    world.task("later", "true", "--agent sh");
    let nowhere = world.home();
    world.set_env("PATH", nowhere);
    let lines = [
        "worker start --task README.md --agent codex",
        "worker start --task README.md",
    ];
    assert_snapshot!(refusals(&world, &lines), @r"
    $ st worker start --task README.md --agent codex
    error: codex is not installed; install it with `npm install -g @openai/codex`
    $ st worker start --task README.md
    error: no coding agent is installed
    hint: install claude, codex, opencode or pi, or pass --agent sh
    ");
    assert_eq!(world.json("worker list"), json!([]));
}

#[test]
fn bad_toml_is_told_with_its_line_and_column() {
    let world = World::new();
    let mut said = String::new();
    for text in [
        "agent = 'sh'\ngates = ['a' 'b']",
        "gates = 'true'",
        "\ngate = []",
        "[agents.x]\ncommand = ['x']",
    ] {
        world.put("st.toml", text);
        said += &refusals(&world, &["task create a --task README.md"]);
    }
    world.put("st.toml", "");
    world.config("[agents");
    said += &refusals(&world, &["worker start --task README.md"]);
    assert_snapshot!(said, @r#"
    $ st task create a --task README.md
    error: $SCRATCH/project/st.toml, line 2, column 14: missing comma between array elements, expected `,`
    $ st task create a --task README.md
    error: $SCRATCH/project/st.toml, line 1, column 9: invalid type: string "true", expected a sequence
    $ st task create a --task README.md
    error: $SCRATCH/project/st.toml, line 2, column 1: unknown key `gate`, expected one of `agent`, `gates`, `checks`, `defaults`, `worktree`, `merge`, `budget`, `task-budget`, `stall`
    hint: did you mean `gates`?
    $ st task create a --task README.md
    error: $SCRATCH/project/st.toml, line 1, column 2: unknown key `agents`, expected one of `agent`, `gates`, `checks`, `defaults`, `worktree`, `merge`, `budget`, `task-budget`, `stall`
    hint: `agents` belongs at the top of your own config.toml; a project cannot set it
    $ st worker start --task README.md
    error: $SCRATCH/home/.config/st/config.toml, line 2, column 8: unclosed table, expected `]`
    "#);
    world.config("");
    assert_eq!(world.json("run list"), json!([]));
}

#[test]
fn a_config_that_breaks_later_does_not_keep_a_worker_from_being_stopped() {
    let world = World::new();
    world.worker("a", &world.latch("work").hold(), "");
    world.put("st.toml", "<<<<<<< HEAD");
    world.st("status").ok();
    world.st("worker stop a").ok();
}

#[test]
fn a_repository_needs_a_commit_and_a_working_tree_for_a_worktree() {
    let world = World::around(Scratch::plain());
    let start = format!(
        "worker start --worktree --task {}",
        world.text("text", "true")
    );
    world.git(&["init", "--quiet", "--bare", "bare"]);
    world
        .st_in("bare", &start)
        .exits(2)
        .says("without a working tree");
    world.git(&["init", "--quiet"]);
    assert_snapshot!(world.st(&start), @r"
    error: the repository has no commit yet
    hint: commit first: git add -A && git commit
    [exit 1]
    ");
    assert_eq!(world.json("worker list"), json!([]));
}

#[test]
fn a_failed_start_leaves_nothing_and_can_be_repeated() {
    let world = World::new();
    world.broken_agent();
    world.task("a", "true", "--worktree");
    assert_snapshot!(world.st("task start a --agent broken"), @r"
    error: a could not start: cannot start $SCRATCH/broken: No such file or directory (os error 2)
    [exit 1]
    ");
    world.put(
        "st.toml",
        "[worktree]\nsetup = 'touch litter; echo no lockfile; exit 1'\n",
    );
    assert_snapshot!(world.st("worker start --task README.md --worktree"), @r#"
    error: w1 could not start: the worktree setup "touch litter; echo no lockfile; exit 1" failed: exited with status 1
    no lockfile
    [exit 1]
    "#);
    world.assert_no_worktrees();
    assert_eq!(world.json("worker list"), json!([]));

    assert_eq!(world.states(), "a=ready");
    world.st("task run").ok();
    assert_eq!(world.show("a")["attempt"], 1);
}

#[test]
fn a_branch_of_the_users_with_the_workers_name_is_left_alone() {
    let world = World::new();
    world.git(&["branch", "st/project/a"]);
    let before = world.git(&["rev-parse", "st/project/a"]);
    world.commit("later", "");
    world.task("a", "true", "--worktree");
    world.st("task run").exits(1).says("st/project/a");
    world.st("run rm project --force").ok();
    assert_eq!(world.git(&["rev-parse", "st/project/a"]), before);
}

#[test]
fn a_megabyte_of_awkward_text_reaches_the_agent_intact() {
    let world = World::new();
    world.agent("mine", r#"cp "$1" prompt; cp "$ST_TASK_FILE" task"#);
    let line = "it's \"so\" $(touch ran) `touch ran` $HOME \\n {prompt} 日本語 العربية 🙂;\r\n";
    let text = line.repeat((1 << 20) / line.len() + 1);
    let file = world.text("big", &text);
    world
        .sh(&format!(
            "cat {file} | st task create a --task - --agent mine"
        ))
        .ok();
    world.st("task run").ok();
    assert!(world.read("task") == text && world.read("prompt").contains(&text));
    assert!(world.show("a")["text"] == text && !world.has("ran"));
    assert_eq!(world.sh("st task show a | head -c 1 >/dev/null").err, "");
}

#[test]
fn scripts_saved_on_windows_run() {
    let world = World::new();
    let text = "\u{feff}if true; then\r\n  echo größe\r\nfi\r\n";
    world.put("utf8", text);
    world.put(
        "utf16",
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)),
    );
    for name in ["utf8", "utf16"] {
        world
            .st(&format!("worker start --name {name} --task {name}"))
            .ok();
        assert_eq!(
            world.json(&format!("worker wait {name}"))[0]["summary"],
            "größe"
        );
    }
}

#[test]
fn an_edit_of_nothing_and_a_merge_with_no_identity_are_refused_before_any_work() {
    let world = World::new();
    world.task("a", "touch a", "--worktree");
    world.st("task edit a").exits(2).says("changes nothing");
    world.write("home/.gitconfig", "[user]\nuseConfigOnly = true\n");
    world.st("task run --merge").exits(1).says("user.email");
    assert_eq!(world.states(), "a=ready");
}
