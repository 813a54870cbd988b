//! Workers on other machines, and everything that is done to them from here.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use st_test_support::{Agents, Browser, Model, Tmux, Turn, isolated, wait_until};

use crate::world::{Machine, World, assert_holds, in_turn, states_in, with_machine};

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn a_fan_of_three_runs_there_and_is_compared_and_picked_from_here() {
    let (world, machine) = with_machine();
    let parts = [
        "echo wrong >answer",
        "echo $WHERE >answer; git add .; git commit -qm Answer",
        "echo $WHERE >answer; seq 9 >more",
    ];
    world.worker(
        "try",
        &in_turn(&parts),
        "--fan 3 --machine box --gate 'grep -x $WHERE answer'",
    );
    world.st("worker wait try").exits(1);

    let fan = world.json("worker fan");
    assert_eq!(states_in(&fan), "try-1=failed try-2=passed try-3=passed");
    assert_holds(
        &fan[2],
        json!({"machine": "box", "files": 2, "added": 10, "uncommitted": true}),
    );
    assert_eq!(fan[1]["gates"][0]["evidence"]["host"], "box");
    world.st("worker diff try-3").ok().says("+box");
    world.st("worker list").ok().says("sh on box");
    assert_eq!(world.json("worker trees")[0]["machine"], "box");

    assert_eq!(world.json("worker pick try --best")["id"], "project/try-2");
    assert_eq!(world.read("answer"), "box\n");
    assert_eq!(
        world.git(&["log", "-1", "--format=%s by %an", "HEAD^2"]),
        "Answer by Test"
    );
    world.st("worker clean try-2").ok();
    world.assert_no_worktrees();
    machine.until_cleaned_up();
    assert_eq!(machine.logins(), 1);

    world.st("worker restore try-3").ok();
    world.st("worker send try-3 'wc -l <more'").ok();
    assert_eq!(world.json("worker wait try-3")[0]["summary"], "9");
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn it_gets_the_included_files_the_setup_and_its_folder_and_no_object_twice() {
    let (world, machine) = with_machine();
    world.commit(".gitignore", ".env\nbuilt\n");
    world.commit(".worktreeinclude", ".env\n");
    world.commit("st.toml", "worktree.setup = 'echo $WHERE >built'");
    world.sh("mkdir \"a 'b'\"; head -c 2000000 /dev/urandom >\"a 'b'/big\"; git add .; git commit -qm Big").ok();
    fs::set_permissions(
        world.put(".env", "KEY=1\n"),
        fs::Permissions::from_mode(0o600),
    )
    .unwrap();
    let look = "echo $(cat ../.env ../built; stat -c %a ../.env; basename \"$PWD\"; git rev-parse --abbrev-ref HEAD)";
    let options = "--machine box --cwd \"a 'b'\"";

    let copy = world.passed("one", look, options);
    assert_eq!(
        world.listed("one")["summary"],
        "KEY=1 box 600 a 'b' st/project/one"
    );
    assert!(!copy.join("../built").exists());
    world.st("worker clean one").ok();
    let before = machine.bytes_in();
    assert!(before > 2_000_000);
    world.passed("two", look, options);
    world.commit("small", "");
    world.passed("three", "test -f small", "--machine box");
    assert!(machine.bytes_in() - before < 100_000);
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn its_reports_facts_and_messages_reach_the_graph_and_it_can_do_no_more() {
    let (world, _machine) = with_machine();
    world.st("fact set resource/brief colour=blue").ok();
    let script = r#"set -e
        st fact get resource/brief --json | grep -q blue
        st fact set resource/spec "state=it's \$HOME" n:=2
        st message send person/user 'Halfway there.'
        ! st fact set resource/brief colour=red
        ! st task create more --task "$ST_TASK_FILE"
        ! st worker merge w
        st worker done --summary "Done on $WHERE.""#;
    world.gated(
        script,
        r#"produces { resource "spec" { n 2 } }"#,
        "--machine box",
    );
    assert_eq!(world.json("worker wait w")[0]["summary"], "Done on box.");
    assert_eq!(
        world.json("fact get resource/spec")["fields"]["state"],
        "it's $HOME"
    );
    assert_eq!(
        world.json("fact get resource/brief")["fields"]["colour"],
        "blue"
    );
    assert_holds(
        &world.json("message list")[0],
        json!({"from": "project/w", "text": "Halfway there."}),
    );
    world
        .st("worker read w")
        .ok()
        .says("resource/brief is no product")
        .says("may only read and report");

    world.worker(
        "no",
        "st worker fail --reason 'No such file.'",
        "--machine box",
    );
    world.st("worker wait no").exits(1).says("No such file.");
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn ownership_holds_there_and_changes_at_once() {
    let (world, _machine) = with_machine();
    world.task("docs", "true", "--owns README.md");
    let latch = world.latch("own");
    let script = format!(
        "echo 1 >mine; echo 2 >README.md; {}; echo 3 >later",
        latch.hold()
    );
    let copy = world.worker("w", &script, "--machine box --owns mine");
    let report = world.until("w", |report| report["refusals"] != json!([]));
    assert_holds(
        &report["refusals"][0],
        json!({"path": "README.md", "layer": "guard", "owners": ["project/docs"]}),
    );
    world.st("worker own w mine,later").ok();
    latch.open();
    world.st("worker wait w").ok();
    let read = |file| fs::read_to_string(copy.join(file)).unwrap();
    assert_eq!(
        ["mine", "README.md", "later"].map(read),
        ["1\n", "hello\n", "3\n"]
    );

    world.config("[agents.sh]\nguard = false");
    world.worker("loose", "echo 2 >README.md", "--machine box --owns mine");
    world.st("worker wait loose").exits(1).says("does not own");
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn it_is_read_as_it_works_then_stopped_resumed_and_merged() {
    let (world, _machine) = with_machine();
    let (latch, pid) = (world.latch("never"), world.project().join("pid"));
    let script = format!(
        "echo at work; echo half >work; git add work; echo $$ >{pid:?}; {}",
        latch.hold()
    );
    let copy = world.worker("w", &script, "--machine box");
    let agent = world.process("pid");
    wait_until("its output", || {
        world.st("worker read w").out == "at work\n"
    });
    world.st("worker diff w").ok().says("+half");
    world.st("worker attach w").exits(1).says("no tmux window");
    world
        .st("worker ask w --agent sh 'cat work'")
        .ok()
        .says("half");
    world.st("worker stop w").ok();
    assert!(!agent.is_running());
    world.st("worker clean w").exits(1).says("uncommitted work");

    // What is changed in the worker's local worktree, and the user's branch, go over with the next message.
    fs::write(copy.join("note"), "mine\n").unwrap();
    world.commit("news", "fresh\n");
    world
        .st("worker send w 'git commit -qm Half && git merge -q main && cat note news >>work'")
        .ok();
    world.st("worker wait w").ok();
    world.st("worker merge w --commit").ok();
    assert_eq!(world.read("work"), "half\nmine\nfresh\n");
    world
        .st("worker send w 'test -z \"$(git status --porcelain)\"'")
        .ok();
    world.st("worker wait w").ok();
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn a_later_attempt_is_told_why_and_the_time_limit_is_kept_there() {
    let (world, _machine) = with_machine();
    let script = "test $ST_ATTEMPT = 1 || cp \"$ST_FEEDBACK_FILE\" why";
    world.passed("w", script, "--machine box --attempts 2 --gate 'cat why'");
    world
        .st("worker diff w")
        .ok()
        .says("+gate \"cat why\" failed");
    world.worker(
        "slow",
        &world.latch("never").hold(),
        "--machine box --timeout 1s",
    );
    world
        .st("worker wait slow")
        .exits(1)
        .says("timed out after 1s");
    world.worker("torn", "git checkout -qb x; echo a >f; git add f; git commit -qm A; git checkout -q -; echo b >f; git add f; git commit -qm B; git merge x; true", "--machine box");
    world.st("worker wait torn").exits(1).says("on box");
    world.st("task show torn").ok().says("unfinished merge");
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn a_folder_without_git_goes_over_and_comes_back() {
    let mut world = World::plain();
    let machine = Machine::new(&mut world, "box");
    world.put(".gitattributes", "* text eol=crlf\n");
    world.passed(
        "w",
        "printf '%s\\r\\n' $WHERE >>README.md; git add .; git commit -qm Mine",
        "--machine box",
    );
    world.st("worker merge w").ok();
    assert_eq!(world.read("README.md"), "hello\nbox\r\n");
    world.st("worker clean w").ok();
    assert_eq!((world.stored("shadow"), world.has(".git")), (0, false));
    machine.until_cleaned_up();
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn the_scheduler_fills_free_slots_and_a_fan_takes_a_list_in_turn() {
    let (mut world, _box) = with_machine();
    let (_big, down) = (
        Machine::new(&mut world, "big"),
        Machine::new(&mut world, "down"),
    );
    down.cut();
    world.config("[machines]\na-down = { ssh = 'down', slots = 1 }\nbox.slots = 1\nlarge = { ssh = 'big', slots = 4 }");
    let latch = world.latch("work");
    for n in 1..=7 {
        world.task(
            &format!("t{n}"),
            &format!("{}; echo $WHERE >$ST_STEP", latch.hold()),
            "--machine any",
        );
    }
    let run = world.spawn("task run --merge");
    let machines = |list: &serde_json::Value| {
        Vec::from_iter(
            list.as_array()
                .unwrap()
                .iter()
                .map(|it| it["machine"].as_str().unwrap().to_owned()),
        )
    };
    world.until_state("t5", "running");
    assert_eq!(
        machines(&world.json("worker list")),
        ["box", "large", "large", "large", "large"]
    );
    let text = world.text("more", "true");
    world
        .st(&format!("worker start --task {text} --machine any"))
        .exits(1)
        .says("free slot");
    assert!(world.states().ends_with("t6=ready t7=ready"));
    latch.open();
    world.finish(run).ok();
    assert_eq!(["t1", "t2"].map(|it| world.read(it)), ["box\n", "big\n"]);
    assert!(world.has("t7"));

    world.passed("try", "echo $WHERE", "--fan 4 --machine box,local,large");
    let fan = world.json("worker fan");
    assert_eq!(
        [0, 1, 2, 3].map(|n| fan[n]["summary"].clone()),
        ["box", "here", "big", "box"]
    );
}

#[test]
#[ignore = "needs sshd; run cargo xtask test"]
fn a_window_opens_there_and_is_read_typed_into_and_attached_from_here() {
    let (mut world, _machine) = with_machine();
    let tmux: Tmux = world.enter_tmux();
    world.agent(
        "listener",
        r#"echo "listening on $WHERE"; read line; echo "$line" >heard; st worker done; cat"#,
    );
    world.worker("w", "Listen.", "--machine box --agent listener");
    wait_until("its screen", || {
        world.st("worker read w").out.contains("listening on box")
    });
    let pane = tmux.run(&[
        "new-window",
        "-P",
        "-F",
        "#{pane_id}",
        "st worker attach project/w",
    ]);
    wait_until("the attached window", || {
        tmux.capture(&pane).contains("listening on box")
    });

    world.st("worker send w \"it's \\$HOME;\"").ok();
    world.st("worker wait w").ok();
    world.st("worker diff w").ok().says("+it's $HOME;");
    world.st("worker stop w").ok();
    world.st("worker attach w").exits(1).says("no tmux window");
    world.st("worker read w").ok().says("listening on box");
}

#[test]
#[ignore = "needs sshd, the agent CLIs and Chromium; run cargo xtask test"]
fn an_agent_that_only_the_machine_has_is_guarded_resumed_asked_and_merged_from_the_page() {
    isolated(|| {
        let (model, mut world) = (Model::start(), World::new());
        world.hide_program("claude");
        let _machine = Machine::with(&mut world, "box", |scratch| {
            Agents::install(scratch, &model)
        });
        world.task("docs", "true", "--owns README.md");
        let turns = [
            Turn::write("theirs", "x"),
            Turn::write("mine", "one\n"),
            Turn::say("Wrote it."),
        ];
        model.script("default", turns);
        world.passed("w", "Write it.", "--machine box --agent claude --owns mine");
        let report = world.show("w");
        assert_holds(
            &report["refusals"][0],
            json!({"path": "theirs", "layer": "hook"}),
        );
        assert_eq!(report["summary"], "Wrote it.");
        assert!(report["tokens"]["output"].as_u64() > Some(0));

        let more = model.script(
            "more",
            [Turn::shell("echo $WHERE >>mine"), Turn::say("Added.")],
        );
        world.st(&format!("worker send w '{more}'")).ok();
        assert_eq!(world.json("worker wait w")[0]["summary"], "Added.");
        let question = model.script("ask", [Turn::say("It adds two lines.")]);
        world
            .st(&format!("worker ask w '{question}'"))
            .ok()
            .says("It adds two lines.");

        let ((_server, url), mut browser) = (world.web(), Browser::start(&world));
        browser.open(&url);
        browser.click("aside a.delta[title$='by w']");
        browser.sees("role=article[name='w']", "claude on box");
        browser.sees("#file-0", "box");
        browser.click("role=article[name='w'] >> button.primary");
        browser.sees("role=article[name='w'] >> .merged", "Merged into");
        assert_eq!(world.read("mine"), "one\nbox\n");
    });
}
