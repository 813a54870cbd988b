//! What `mission check` and `mission run` make of a file before anything runs.

use serde_json::json;

use crate::world::World;

#[test]
fn every_error_comes_at_once_and_nothing_starts() {
    let world = World::new();
    world.put(
        "m.kdl",
        r#"mission "m" timeout="soon" {
  input "ticket"
  step "a" { goal "${input.tickte}"; depends-on { step "b" } }
  step "b" { gaol "x"; depends-on { step "a"; step "aa" failed } }
  step "c" { agentless; gate "g" type="human" mode="feedback" { reviewer "person/a" } }
  step "d" { gate "j" type="llm" { model "m"; tools "git"; time-limit "1m"; prompt "p" } }
  schedule "daily"
}
"#,
    );
    let checked = world.st("mission check m.kdl").exits(2);
    insta::assert_snapshot!(checked, @r#"
    error: "soon" is not a duration
     --> m.kdl:1:13
      |
    1 | mission "m" timeout="soon" {
      |             ^^^^^^^^^^^^^^
      |
      = help: write it like "90s", "45m" or "1h30m"

    error: unknown variable `input.tickte`
     --> m.kdl:3:19
      |
    3 |   step "a" { goal "${input.tickte}"; depends-on { step "b" } }
      |                   ^^^^^^^^^^^^^^^^^
      |
      = help: did you mean `input.ticket`? (`$${input.tickte}` is literal)

    error: unknown node `gaol` in `step`
     --> m.kdl:4:14
      |
    4 |   step "b" { gaol "x"; depends-on { step "a"; step "aa" failed } }
      |              ^^^^
      |
      = help: did you mean `goal`?

    error: the steps form a cycle: a -> b -> a
     --> m.kdl:4:42
      |
    4 |   step "b" { gaol "x"; depends-on { step "a"; step "aa" failed } }
      |                                          ^^^
      |
      = help: remove one of these dependencies

    error: unknown step `aa`
     --> m.kdl:4:52
      |
    4 |   step "b" { gaol "x"; depends-on { step "a"; step "aa" failed } }
      |                                                    ^^^^
      |
      = help: did you mean `a`?

    error: there is no worker here to take feedback
     --> m.kdl:5:47
      |
    5 |   step "c" { agentless; gate "g" type="human" mode="feedback" { reviewer "person/a" } }
      |                                               ^^^^^^^^^^^^^^^
      |
      = help: remove it, or move the gate to a step that has an agent

    error: this gate lacks `token-budget`
     --> m.kdl:6:14
      |
    6 |   step "d" { gate "j" type="llm" { model "m"; tools "git"; time-limit "1m"; prompt "p" } }
      |              ^^^^
      |
      = help: add `token-budget 40000`

    error: `schedule` needs smalltalk's daemon, and st has none
     --> m.kdl:7:3
      |
    7 |   schedule "daily"
      |   ^^^^^^^^
      |
      = help: have cron or a systemd timer call `st mission run`

    8 errors in m.kdl
    [exit 2]
    "#);
    assert_eq!(
        world.st("mission run m.kdl --input ticket=1").exits(2).err,
        checked.err
    );
    let data = world.st("--json mission check m.kdl").exits(2).json();
    assert_eq!(
        (&data["errors"][1]["line"], &data["errors"][1]["column"]),
        (&json!(3), &json!(19))
    );
    assert_eq!(world.json("run list"), json!([]));
}

#[test]
fn nothing_is_ignored_in_silence() {
    let world = World::new();
    for (text, says) in [
        ("", "has no steps"),
        ("step a; step a", "declared twice"),
        ("step \"a b\"", "not a valid name"),
        ("step a colour=red", "no property `colour`"),
        ("step a { goal x y }", "no use for this value"),
        ("step a { goal x { deep } }", "unknown node `deep`"),
        (
            "step a { goal x; worktree often }",
            "neither true nor false",
        ),
        ("step a { agentless; worktree }", "no use for `worktree`"),
        ("step a { retry { attempts 0 } }", "no number of attempts"),
        ("step a { assigned-to bob }", "a seat is `agent/NAME`"),
        ("step a { depends-on { step a } }", "a -> a"),
        (
            "step a { depends-on { step z } }; finally { step z }",
            "runs after this step",
        ),
        (
            "queue q { step a { depends-on { step b } }; step b }",
            "a -> b -> a",
        ),
        (
            "mission a { step a }; mission a { step b }",
            "declared twice",
        ),
        ("mission a { step a; mission b }", "belongs in a step"),
        ("mission a { step a }; step b", "outside the mission"),
        ("version 3; step a", "version is not supported"),
        ("input a-b; input a_b; step a", "would both be ST_INPUT_A_B"),
        (
            "step a { gate g { checks-pass \"o/r\" } }",
            "no pull request",
        ),
    ] {
        world.put("m.kdl", text);
        world.st("mission check m.kdl").exits(2).says(says);
    }
}

#[test]
fn a_file_as_people_save_it_runs_like_a_clean_one() {
    let world = World::new();
    let two = "version 2\nstep \"語\" {\n  goal \"\"\"\n    echo a >>out\n    echo b >>out\n    \"\"\"\n}\n";
    let one = "step \"語\" {\n  goal r#\"echo a >>out\necho b >>out\"#;\n}\n";
    for text in [two, one] {
        for saved in [
            text.to_owned(),
            format!("\u{feff}\r\n{}", text.replace('\n', "\r\n")),
        ] {
            world.put("out", "");
            world.st(&world.mission(&saved, "")).ok();
            assert_eq!(world.read("out"), "a\nb\n");
        }
    }
}

#[test]
fn limits_and_long_chains_overflow_no_stack() {
    let world = World::new();
    world.put("m.kdl", "step a {".repeat(200_000));
    world.st("mission check m.kdl").exits(2).says("limit of 32");
    world
        .st("mission check /dev/zero")
        .exits(2)
        .says("limit of 16 MiB");

    let step = |n| format!("step s{n} {{ depends-on {{ step s{} }} }}\n", n + 1);
    let chain = String::from_iter((0..3_000).map(step));
    world.put(
        "m.kdl",
        format!("{chain}step s3000 {{ depends-on {{ step s0 }} }}"),
    );
    world
        .st("mission check m.kdl")
        .exits(2)
        .says("s19 -> … -> s0");
    let failing = format!("{chain}step s3000 {{ gate g {{ exec \"false\" }} }}");
    world
        .st(&world.mission(&failing, ""))
        .exits(1)
        .says("3000 cancelled, 1 failed");
}

#[test]
fn inputs_and_the_state_are_checked_before_a_run_is_made() {
    let world = World::new();
    let text = "mission m { input ticket; input spec kind=resource; step a }";
    insta::assert_snapshot!(world.st(&world.mission(text, "--input tikcet=1 --input spec=x")), @r"
    error: the inputs do not fit the mission
      the mission has no input tikcet; did you mean ticket?
      spec must name a subject, like resource/spec
      ticket is missing: add --input ticket=VALUE
    [exit 2]
    ");
    let draft = "mission m state=draft { step a }";
    world
        .st(&world.mission(draft, ""))
        .exits(2)
        .says("its state is draft");
    world
        .st(&format!("mission check {}", world.text("m.kdl", draft)))
        .ok();
    let seat = "agent a { harness nobody }; step a { assigned-to \"agent/a\" }";
    world
        .st(&world.mission(seat, ""))
        .exits(2)
        .says("no agent named nobody");
    assert_eq!(world.json("run list"), json!([]));
}
