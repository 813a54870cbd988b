//! What the debug trace shows of a launch, and what it must not. The subscriber is global, so this
//! file has one test.

#![cfg(target_os = "linux")]

mod common;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use common::{Run, inside, launch};
use st_agents::{Agent, Exit, Host};
use st_test_support::{Scratch, Tmux};

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn the_trace_names_commands_and_holds_no_prompt_key_or_variable() {
    let mut scratch = Scratch::new();
    let trace = scratch.path().join("trace");
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_writer(File::create(&trace).unwrap())
        .init();
    // Each stands in for an agent, and prints what it was given.
    for name in Agent::CODING.into_iter().chain(["mine"]) {
        let program = scratch.write(format!("bin/{name}"), "#!/bin/sh\necho \"$@\"; exit 3\n");
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    }
    scratch.prepend_path(scratch.path().join("bin"));
    let tmux = Tmux::start(&scratch);

    let custom = ["mine", "--key=private-key", "<{prompt}>"].map(String::from);
    let coding = Agent::CODING.map(|name| Agent::builtin(name).unwrap());
    for agent in coding
        .into_iter()
        .chain(Agent::custom("mine", custom.into()))
    {
        for host in [Host::Headless, Host::Window(inside(&tmux))] {
            let mut launch = launch(&scratch, agent.clone(), "a private-prompt with a=b");
            launch.extra_args = vec!["--api-key".into(), "private-key".into()];
            launch.env.push(("TOKEN".into(), "private-value".into()));
            let exit = Run::start(launch, &host).exit();
            assert!(matches!(exit, Exit::Failed(why) if why.contains("private-key")));
        }
    }

    let trace = fs::read_to_string(trace).unwrap();
    for shown in [
        "launching claude",
        "launching mine",
        "\"--permission-mode\"",
        ": tmux [",
        "\"new-window\"",
        "the agent ended with exit status: 3",
        "the launch failed",
    ] {
        assert!(trace.contains(shown), "no {shown} in {trace}");
    }
    assert!(!trace.contains("private-"), "{trace}");
}
