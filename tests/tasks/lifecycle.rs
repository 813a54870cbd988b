//! A task's life, one command at a time.

use insta::assert_snapshot;
use serde_json::json;

use crate::world::{World, assert_holds, states_in, steady_snapshots};

const LOOP: &str = r#"while t=$(st task wait); do st task start "$t" || break; done"#;

fn diamond(world: &World, options: &str) {
    for (name, deps) in [
        ("a", ""),
        ("b", "--deps a"),
        ("c", "--deps a"),
        ("d", "--deps b,c"),
    ] {
        let text = format!("ls > {name}.txt; echo made {name}");
        world.task(name, &text, &format!("{deps} {options}"));
    }
}

#[test]
fn a_plan_is_listed_and_drawn() {
    let world = World::new();
    assert_eq!(world.json("task list"), json!([]));
    diamond(&world, "");
    assert_snapshot!(world.st("task list"), @r"
    TASK  STATE    DEPENDS ON
    a     ready
    b     waiting  a
    c     waiting  a
    d     waiting  b, c
    [exit 0]
    ");
    assert_snapshot!(world.st("task graph"), @r"
    WAVE  TASK  STATE    AFTER
    1     a     ready
    2     b     waiting  a
    2     c     waiting  a
    3     d     waiting  b, c
    [exit 0]
    ");
    assert_snapshot!(world.st("task graph --format mermaid"), @r#"
    graph LR
      t1["a (ready)"]
      t2["b (waiting)"]
      t1 --> t2
      t3["c (waiting)"]
      t1 --> t3
      t4["d (waiting)"]
      t2 --> t4
      t3 --> t4
    [exit 0]
    "#);
    assert_snapshot!(world.st("task graph --format dot"), @r#"
    digraph tasks {
      rankdir=LR;
      "a" [label="a\nready"];
      "b" [label="b\nwaiting"];
      "a" -> "b";
      "c" [label="c\nwaiting"];
      "a" -> "c";
      "d" [label="d\nwaiting"];
      "b" -> "d";
      "c" -> "d";
    }
    [exit 0]
    "#);
    let d = json!({"name": "d", "state": "waiting", "deps": ["b", "c"], "worker": null});
    assert_holds(&world.json("task list")[3], d);
    assert_eq!(states_in(&world.json("task list --ready")), "a=ready");
    assert_snapshot!(world.st("task start d"), @r"
    error: d waits for b (waiting), c (waiting)
    hint: `st task run` starts each task when it is ready
    [exit 1]
    ");
    assert_eq!(world.json("worker list"), json!([]));
    assert_eq!(world.git(&["status", "--porcelain", "--ignored"]), "");
}

#[test]
fn a_task_passes_through_each_state() {
    let world = World::new();
    let (work, gate) = (world.latch("work"), world.latch("gate"));
    world.put("check", gate.hold());
    world.task("a", &work.hold(), "--gate 'sh check'");
    world.task("b", "true", "--deps a");
    assert_holds(
        &world.show("a"),
        json!({"name": "a", "attempt": 0, "waiting_for": []}),
    );
    assert_holds(
        &world.show("a")["gates"][0],
        json!({"verdict": null, "evidence": null}),
    );
    assert_eq!(
        world.show("b")["waiting_for"],
        json!(["task a, which is ready"])
    );
    assert_snapshot!(world.st("task wait"), @r"
    a
    [exit 0]
    ");

    assert_snapshot!(world.st("task start a"), @r"
    started a with sh in $SCRATCH/project
    [exit 0]
    ");
    assert_eq!(world.states(), "a=running b=waiting");
    assert_eq!(world.json("task list")[0]["worker"], "project/a");
    assert_snapshot!(world.st("task start a"), @r"
    error: cannot start a: it is running
    hint: st worker wait project/a, or st worker stop project/a
    [exit 1]
    ");
    assert_eq!(world.st("task wait --timeout 50ms").exits(5).out, "");

    work.open();
    gate.until_reached();
    assert_eq!(world.states(), "a=verifying b=waiting");
    assert_eq!(world.listed("a")["state"], "verifying");
    assert!(
        world.show("a")["waiting_for"][0]
            .as_str()
            .unwrap()
            .contains("sh check")
    );

    gate.open();
    assert_holds(
        &world.json("task wait"),
        json!({"outcome": "ready", "name": "b"}),
    );
    assert_eq!(world.states(), "a=done b=ready");
    world.st("task start b").ok();
    assert_eq!(world.st("task wait").exits(3).out, "");
    world.st("task start b").exits(1);
}

#[test]
fn the_documented_loop_carries_results_down_a_diamond() {
    let world = World::new();
    diamond(&world, "--worktree");
    world.sh(LOOP).ok();
    assert_eq!(world.states(), "a=done b=done c=done d=done");
    assert!(!world.has("a.txt"));

    world.st("run merge").ok();
    assert_eq!(world.read("b.txt"), "README.md\na.txt\nb.txt\n");
    assert_eq!(
        world.read("d.txt"),
        "README.md\na.txt\nb.txt\nc.txt\nd.txt\n"
    );
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_failure_holds_back_the_rest_until_it_is_retried() {
    let (world, _steady) = (World::new(), steady_snapshots());
    let text = r#"cp "${ST_FEEDBACK_FILE:-/dev/null}" told; echo All done."#;
    world.task(
        "a",
        text,
        "--gate 'grep -q please told || ! echo no manners'",
    );
    world.task("b", "true", "--deps a");
    world.task("other", "true", "");
    world.sh(LOOP).ok();
    assert_eq!(world.states(), "a=failed b=waiting other=done");
    assert_snapshot!(world.st("task wait"), @r"
    held back by a (failed)
    hint: st task show a, then st task retry a
    [exit 4]
    ");
    assert_snapshot!(world.st("status"), @r#"
    run project: 1 failed, 1 done, 1 waiting
    0 tokens (0 in, 0 cached, 0 out)

    TASK   STATE    DEPENDS ON
    a      failed
    b      waiting  a
    other  done

    WORKER  STATE   AGENT  ATTEMPT  TOKENS  PROOF    NOTE
    a       failed  sh     1        0                gate "grep -q please told || ! echo no manners" failed: exited with status 1
    other   passed  sh     1        0       ungated

    Needs a person:
    project/a:failed-1 for person/user
      a failed: gate "grep -q please told || ! echo no manners" failed: exited with status 1; see st task show project/a; to try again: st task retry project/a

    project:stuck for person/user
      a is failed and holds back the rest; st task retry project/a
    [exit 0]
    "#);
    world.st("task start a").exits(1).says("st task retry");
    world.st("task retry other").exits(1);

    assert_snapshot!(world.st("task retry a --feedback 'Say please.'"), @r"
    a is ready
    [exit 0]
    ");
    world.sh(LOOP).ok();
    assert_eq!(world.states(), "a=done b=done other=done");
    assert_snapshot!(world.read("told"), @r#"
    gate "grep -q please told || ! echo no manners" failed: exited with status 1

    command: grep -q please told || ! echo no manners
    duration_ms: N
    exit_status: 1
    output: no manners

    Say please.
    "#);
    assert_eq!(world.show("a")["attempt"], 2);
}

#[test]
fn wait_says_when_only_a_merge_or_a_commit_can_help() {
    let world = World::new();
    world.task("tree", "echo 1 > one", "--worktree");
    world.task("shared", "cp one two", "--deps tree");
    world.task("last", "test -f two", "--deps shared --worktree");
    world.sh(LOOP).ok();
    assert_snapshot!(world.st("task wait"), @r"
    shared works in the shared folder, which lacks the work of tree
    hint: st worker merge project/tree --commit
    [exit 6]
    ");
    assert_eq!(
        world.st("task wait --json").exits(6).json()["outcome"],
        "blocked"
    );
    world
        .st("task start shared")
        .exits(1)
        .says("st worker merge");

    world.st("worker merge tree --commit").ok();
    world.sh(LOOP).ok();
    assert_snapshot!(world.st("task wait"), @r"
    the worktree of last would lack what shared left uncommitted
      two
    hint: commit those files, then start it again
    [exit 6]
    ");
    world.commit("two", "1\n");
    world.sh(LOOP).ok();
    world.st("task wait").exits(3);
}

#[test]
fn dependencies_that_conflict_refuse_the_start() {
    let world = World::new();
    world.task("a", "echo a > README.md", "--worktree");
    world.task("b", "echo b > README.md", "--worktree");
    world.task("c", "true", "--worktree --deps a,b");
    world.sh(LOOP).ok();
    world.st("task wait").exits(6);
    assert_snapshot!(world.st("task start c"), @r"
    error: c needs the work of b, which conflicts with the checkout or another dependency
      README.md
    hint: st worker resolve project/b
    [exit 1]
    ");
    assert_eq!(world.git(&["branch", "--list", "st/project/c"]), "");
}

#[test]
fn a_typo_in_a_gate_is_mended_without_the_agent() {
    let world = World::new();
    world.task("a", "echo ran >> runs", "--gate 'test -f rnus'");
    world.st("task verify a").exits(1);
    world.st("task run").exits(1);
    world.st("task verify a").exits(1);
    world.st("task edit a --gate 'test -f runs'").ok();
    assert_holds(
        &world.json("task verify a"),
        json!({"state": "done", "attempt": 1}),
    );
    assert_eq!(world.read("runs"), "ran\n");
    assert_snapshot!(format!("{:#}", world.show("a")["history"]), @r#"
    [
      "started with sh",
      "reported; verifying",
      "failed: gate \"test -f rnus\" failed: exited with status 1",
      "verifying again",
      "failed: gate \"test -f rnus\" failed: exited with status 1",
      "edited",
      "verifying again",
      "done"
    ]
    "#);

    world.st("task edit a --gate false").ok();
    world.until_state("a", "failed");
}

#[test]
fn an_edit_keeps_what_it_does_not_name() {
    let world = World::new();
    world.task("a", "exit 1", "--worktree --gate 'test -f made'");
    world.sh("echo 'touch made' | st task edit a --task -").ok();
    world.st("task run").ok();
    assert_eq!(world.show("a")["text"], "touch made\n");
    assert_eq!(world.show("a")["gates"][0]["verdict"], "pass");
    assert!(!world.has("made"));
}

#[test]
fn a_failed_agent_passes_only_by_a_recorded_override() {
    let world = World::new();
    world.task("a", "echo starting; echo no such table; exit 3", "");
    world.task("b", "true", "--deps a");
    world.st("task run").exits(1);
    assert_snapshot!(world.listed("a")["failure"], @r#""the agent failed with exit status 3: no such table""#);
    world.st("task verify a").exits(1);
    world.st("task accept b --reason early").exits(1);
    world.st("task accept a").exits(2);
    assert_eq!(world.states(), "a=failed b=waiting");

    assert_snapshot!(world.st("task accept a --reason 'The table is optional.'"), @r"
    accepted a
    [exit 0]
    ");
    assert_eq!(world.states(), "a=done b=ready");
    world.st("task show a").ok().says("The table is optional.");
}

#[test]
fn cancel_ends_the_worker_and_keeps_its_files() {
    let world = World::new();
    let latch = world.latch("work");
    world.task(
        "a",
        &format!("echo $$ > pid; {}", latch.hold()),
        "--attempts 3",
    );
    world.task("b", "true", "--deps a");
    world.st("task start a").ok();
    let agent = world.process("pid");
    assert_snapshot!(world.st("task cancel a"), @r"
    cancelled a
    [exit 0]
    ");
    assert!(!agent.is_running() && world.has("pid"));
    assert_eq!(world.states(), "a=cancelled b=waiting");
    world.st("task wait").exits(4);

    latch.open();
    world.st("task retry a").ok();
    world.st("task run").ok();
    world.st("task cancel a").exits(1);
}

#[test]
fn the_projects_gates_apply_and_their_evidence_is_kept() {
    let (world, _steady) = (World::new(), steady_snapshots());
    world.commit("st.toml", "\u{feff}gates = ['sh check']\r\n");
    world.commit(
        "check",
        "echo looking; test -f made || ! echo made is missing >&2",
    );
    world.task("exempt", "true", "--no-default-gates");
    let text = "[ $ST_ATTEMPT = 1 ] || touch made; echo Did it.";
    world.task("a", text, "--attempts 2 --gate 'echo own'");
    world.st("task run").ok();
    assert_eq!(world.show("exempt")["gates"], json!([]));
    let first = &world.show("a")["attempts"][0]["gates"][0];
    assert_holds(first, json!({"name": "sh check", "verdict": "fail"}));
    assert!(
        first["evidence"].to_string().contains("made is missing"),
        "{first}"
    );
    assert_snapshot!(world.st("task show a"), @r#"
    a is done
    proof: unchecked

    Task
      [ $ST_ATTEMPT = 1 ] || touch made; echo Did it.

    Gates
      pass sh check
      pass echo own

    Attempt 1
      started: TIME
      ended: TIME
      summary: Did it.
      failed: gate "sh check" failed: exited with status 1
      fail sh check
          exited with status 1
          command: sh check
          duration_ms: N
          exit_status: 1
          output:
            looking
            made is missing

    Attempt 2
      started: TIME
      ended: TIME
      summary: Did it.
      pass sh check
          exited with status 0
          command: sh check
          duration_ms: N
          exit_status: 0
          output: looking
      pass echo own
          exited with status 0
          command: echo own
          duration_ms: N
          exit_status: 0
          output: own

    History
      started with sh
      reported; verifying
      attempt 1 failed: gate "sh check" failed: exited with status 1; trying again
      reported; verifying
      done
    [exit 0]
    "#);
}

#[test]
fn a_worker_cannot_weaken_the_projects_gates() {
    let world = World::new();
    world.commit("st.toml", "gates = ['false']\n");
    world.task("a", "echo 'gates = []' > st.toml", "--attempts 2");
    world.st("task run").exits(1);
    world.st("task verify a").exits(1);
}

#[test]
fn a_gate_past_its_limit_fails_with_its_output_so_far() {
    let world = World::new();
    world.task(
        "a",
        "true",
        "--gate 'echo so far$?; sleep 600' --gate-time-limit 2s",
    );
    world.st("task run").exits(1);
    let gate = &world.show("a")["gates"][0];
    assert_eq!(gate["verdict"], "fail");
    assert!(gate["evidence"].to_string().contains("so far0"), "{gate}");
}

#[test]
fn of_many_starts_at_once_one_wins() {
    let world = World::new();
    world.task("a", "echo ran >> runs", "");
    let starts = [(); 6].map(|()| world.spawn("task start a"));
    let mut codes = starts.map(|start| world.finish(start).code);
    codes.sort_unstable();
    assert_eq!(codes, [0, 1, 1, 1, 1, 1]);
    world.st("task wait").exits(3);
    assert_eq!(world.read("runs"), "ran\n");
}

#[test]
fn json_is_all_that_a_command_puts_on_stdout() {
    let world = World::new();
    let text = world.text("text", "echo $ST_WORKER > $ST_PORT; echo noise");
    for line in [
        "run new one".to_owned(),
        format!("task create a --task {text} --worktree --gate 'echo noise'"),
        format!("task create b --task {text}"),
    ] {
        world.json(&line);
    }
    let lines = "task edit b --attempts 2, task cancel b, task retry b, task accept b --reason ok, \
        task graph, task wait, task start a, worker wait a, task verify a, worker send a true, \
        task run, worker read a, worker diff a, worker diff a --stat, worker merge a --commit, \
        run merge, worker stop a, worker trees, worker clean a, worker restore, worker restore a, \
        worker clean --merged, status, run list, run use one, run cancel, run rm one";
    for line in lines.split(", ") {
        world.json(line);
    }
}
