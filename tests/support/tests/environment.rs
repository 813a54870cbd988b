//! Scratch folders, the network namespace and the private tmux server.

use std::os::unix::net::UnixStream;

use st_test_support::{Scratch, Tmux, isolated, wait_until};

#[test]
fn git_finds_no_repository_around_a_scratch_folder() {
    for scratch in [Scratch::new(), Scratch::plain()] {
        let output = scratch.command("git").arg("rev-parse").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("not a git repository"));
    }
}

#[test]
#[ignore = "needs a network namespace; run cargo xtask test"]
fn an_isolated_test_has_loopback_and_no_route() {
    isolated(|| {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let routes = std::fs::read_to_string("/proc/self/net/route").unwrap();
        assert_eq!(routes.lines().skip(1).count(), 0, "{routes}");
    });
}

#[test]
#[ignore = "needs a network namespace; run cargo xtask test"]
fn a_failure_in_the_namespace_fails_the_test() {
    let result = std::panic::catch_unwind(|| isolated(|| std::process::exit(1)));
    let message = result.unwrap_err().downcast::<String>().unwrap();
    assert!(
        message.contains("failed in its network namespace"),
        "{message}"
    );
}

#[test]
#[ignore = "needs a network namespace; run cargo xtask test"]
fn a_child_that_runs_no_test_fails_the_test() {
    let thread = std::thread::Builder::new().name("no_such_test".into());
    let result = thread.spawn(|| isolated(|| ())).unwrap().join();
    let message = result.unwrap_err().downcast::<String>().unwrap();
    assert!(message.contains("no test named no_such_test"), "{message}");
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn tmux_panes_get_the_scratch_home_and_the_server_ends_with_the_test() {
    let scratch = Scratch::new();
    let tmux = Tmux::start(&scratch);
    tmux.restart();
    let [_, (_, pane)] = tmux.env();
    tmux.run(&["send-keys", "-t", &pane, "echo $HOME", "Enter"]);
    let home = scratch.home().display().to_string();
    wait_until("the pane to print its home", || {
        tmux.capture(&pane).contains(&home)
    });

    let socket = tmux.socket();
    drop(tmux);
    assert!(UnixStream::connect(socket).is_err());
}
