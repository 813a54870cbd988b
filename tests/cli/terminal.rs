//! `st` in a shell: completion, man pages, colour, pipes and `status --watch`.

use std::process::Stdio;

use serde_json::Value;

use crate::world::{World, states_in};

#[test]
fn bash_completes_commands_and_the_names_of_the_run() {
    let world = World::new();
    world.task("api", "true", "");
    world.task("app", "true", "");
    world.worker("try", "true", "--fan 2");
    world.st("run new other").ok();
    world.task("zoo", "true", "");
    let complete = |line: &str| {
        let script = format!(
            "source <(st completions bash); COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); COMP_TYPE=9
             $(complete -p st | sed 's/.*-F //; s/ .*//') st \"${{COMP_WORDS[-1]}}\" 2>/dev/null; echo ${{COMPREPLY[@]}}"
        );
        let ran = world.ran(
            world
                .command("bash")
                .args(["-c", &script])
                .output()
                .unwrap(),
        );
        ran.ok().out.trim().to_owned()
    };
    assert_eq!(complete("st worker pi"), "pick");
    assert_eq!(complete("st task show z"), "zoo");
    assert_eq!(complete("st --run project task show ap"), "api app");
    assert_eq!(complete("st run use p"), "project");
    assert_eq!(complete("st status --run o"), "other");
    world.st("run use project").ok();
    assert_eq!(complete("st worker pick t"), "try try-1 try-2");
    assert_eq!(
        complete("st task create b --deps api,ap"),
        "api,api api,app"
    );
    for shell in ["zsh", "fish"] {
        world
            .st(&format!("completions {shell}"))
            .ok()
            .says("ST_COMPLETE");
    }
    world.st("completions cmd").exits(2);
}

#[test]
fn each_command_has_a_man_page_and_an_example() {
    let world = World::new();
    world.st("man ../man/man1").ok();
    let pages = world.sh("ls ../man/man1").ok().out;
    assert!(
        pages.contains("st-worker-pick.1") && pages.lines().count() > 60,
        "{pages}"
    );
    for page in pages.lines() {
        let words = page.trim_end_matches(".1").replace('-', " ");
        world.sh(&format!("{words} --help")).ok().says("Example:");
        assert!(
            world
                .read(&format!("../man/man1/{page}"))
                .contains("Example:"),
            "{page}"
        );
    }
    assert!(!world.st_home().exists());
}

#[test]
fn no_color_is_honoured() {
    let world = World::new();
    world.task("a", "true", "");
    for line in ["status", "task show nobody", "--help"] {
        let is_coloured = |more| {
            world
                .sh(&format!("CLICOLOR_FORCE=1 {more} st {line} 2>&1"))
                .out
                .contains('\x1b')
        };
        assert!(is_coloured("") && !is_coloured("NO_COLOR=1"), "{line}");
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_end() {
    let world = World::new();
    world.passed("w", "seq 9 | tee a", "--worktree");
    let lines = [
        "status",
        "--json status",
        "status --watch",
        "worker diff w",
        "worker read w",
        "doctor",
        "skills get worker",
        "completions bash",
        "--help",
    ];
    for line in lines {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = world.st_command(line);
        let ran = world.ran(
            command
                .stdout(writer)
                .stderr(Stdio::piped())
                .output()
                .unwrap(),
        );
        assert_eq!((ran.code, &*ran.err), (0, ""), "{line}");
    }
}

#[test]
fn watch_prints_the_status_again_when_it_changes() {
    let world = World::new();
    let mut watch = world.keep_running("--json status --watch");
    let mut next = || states_in(&serde_json::from_str::<Value>(&watch.line()).unwrap()["tasks"]);
    assert_eq!(next(), "");
    world.task("a", "true", "");
    assert_eq!(next(), "a=ready");
    world.st("task start a").ok();
    while next() != "a=done" {}
}
