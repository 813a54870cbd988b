//! The tmux host, with `sh` as the agent.

#![cfg(target_os = "linux")]

mod common;

use std::os::unix::fs::PermissionsExt;
use std::{fs, thread};

use common::{AWKWARD, Run, inside, is_running, launch, pid_in, script};
use st_agents::{Agent, Error, Event, Exit, Host, end_launch};
use st_test_support::{Scratch, Tmux, wait_until};

fn fixture() -> (Scratch, Tmux, Host) {
    let scratch = Scratch::new();
    let tmux = Tmux::start(&scratch);
    let host = Host::Window(inside(&tmux));
    (scratch, tmux, host)
}

fn panes(tmux: &Tmux) -> usize {
    tmux.run(&["list-panes", "-a"]).lines().count()
}

fn show(tmux: &Tmux, target: &str, format: &str) -> String {
    tmux.run(&["display-message", "-p", "-t", target, format])
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn a_script_gets_the_callers_environment_and_leaves_its_screen_in_the_log() {
    let (scratch, tmux, host) = fixture();
    tmux.run(&["set-option", "-g", "remain-on-exit", "on"]);
    tmux.run(&["set-option", "-g", "default-shell", "/bin/false"]);
    tmux.run(&["set-environment", "-g", "STALE", "stale"]);
    let mut launch = script(
        &scratch,
        r#"seq 300; printf "%s\n" "$SECRET|$STALE|$TMUX_PANE|$PWD""#,
    );
    launch.env.extend([
        ("SECRET".into(), AWKWARD.into()),
        ("TMUX_PANE".into(), "%99".into()),
    ]);
    let run = Run::start(launch, &host);
    assert_eq!(run.exit(), Exit::Success);
    assert_eq!(
        run.said(),
        format!(
            "{AWKWARD}||{}|{}",
            run.pane().id(),
            scratch.project().display()
        )
    );
    assert!(run.log().starts_with("1\n2\n"));
    assert_eq!(panes(&tmux), 1);
    assert!(!run.dir.join("order.json").exists());

    let failed = Run::start(script(&scratch, "echo so; echo broken; exit 4"), &host);
    let why = "exit status 4: broken\nso\nbroken";
    assert_eq!(failed.exit(), Exit::Failed(why.into()));
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn a_custom_agent_gets_messages_whole() {
    let (scratch, _tmux, host) = fixture();
    let words = ["sh", "-c", "cat > heard", "{task_file}"];
    let agent = Agent::custom("mine", words.map(String::from).into()).unwrap();
    let run = Run::start(launch(&scratch, agent, "hi"), &host);
    let heard = || fs::read_to_string(scratch.project().join("heard")).unwrap_or_default();

    let lines = vec![AWKWARD; 600].join("\n");
    run.running().send(&lines).unwrap();
    wait_until("the paste", || heard() == format!("{lines}\n"));

    let one_line = AWKWARD.repeat(100);
    run.running().send(&one_line).unwrap();
    wait_until("the pointer", || heard().ends_with("do what it says.\n"));
    let heard = heard();
    let (_, pointer) = heard.split_once("in the file ").unwrap();
    let (file, _) = pointer.split_once(" . ").unwrap();
    assert_eq!(fs::read_to_string(file).unwrap(), one_line);
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn titles_stay_text_and_focus_stays_and_renumbering_changes_nothing() {
    let (scratch, tmux, host) = fixture();
    tmux.run(&["set-option", "-g", "base-index", "1"]);
    tmux.run(&["set-option", "-g", "renumber-windows", "on"]);
    let focus = show(&tmux, "test:", "#{pane_id}");
    let title = "#{pane_id} #(touch x) #S;";
    let mut runs = [1, 2, 3].map(|n| {
        Run::titled(
            script(&scratch, format!("echo worker {n}; sleep 600")),
            &host,
            title,
        )
    });
    assert_eq!(show(&tmux, runs[0].pane().id(), "#{window_name}"), title);
    assert_eq!(show(&tmux, "test:", "#{pane_id}"), focus);
    runs[0].stop();
    wait_until("the third worker's output", || {
        runs[2].pane().capture().unwrap() == "worker 3\n"
    });
    assert!(matches!(
        runs[2].running().send("hi"),
        Err(Error::CannotSend)
    ));
    runs[2].stop();
    assert_eq!(runs[2].log(), "worker 3\n");
    assert!(runs[1].pane().is_ours());
    assert_eq!(panes(&tmux), 2);
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn eight_splits_fit_in_a_small_window() {
    let (scratch, tmux, _) = fixture();
    tmux.run(&["resize-window", "-t", "test:", "-x", "80", "-y", "24"]);
    let host = Host::Split(inside(&tmux));
    let focus = show(&tmux, "test:", "#{pane_id}");
    let _runs = [(); 8].map(|()| Run::start(script(&scratch, "sleep 600"), &host));
    assert_eq!(
        show(&tmux, "test:", "#{window_panes} #{pane_id}"),
        format!("9 {focus}")
    );
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn many_launches_at_once_share_one_new_session() {
    let (scratch, tmux, _) = fixture();
    let host = Host::Window(st_agents::Tmux::at(tmux.socket()));
    let _runs = thread::scope(|scope| {
        let starts =
            [(); 12].map(|()| scope.spawn(|| Run::start(script(&scratch, "sleep 600"), &host)));
        starts.map(|start| start.join().unwrap())
    });
    assert_eq!(show(&tmux, "=st:", "#{session_windows}"), "12");
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn another_pane_with_the_old_id_is_left_alone() {
    let (scratch, tmux, host) = fixture();
    let text = "setsid sh -c 'echo $$ > stray; exec sleep 600' & sleep 600";
    let mut run = Run::start(script(&scratch, text), &host);
    let (pane, stray) = (run.pane(), pid_in(&scratch, "stray"));
    tmux.restart();
    assert_eq!(
        tmux.run(&["new-window", "-P", "-F", "#{pane_id}"]),
        pane.id()
    );
    assert_eq!(run.exit(), Exit::Vanished);
    assert!(!is_running(stray) && !pane.is_ours());
    assert!(matches!(pane.capture(), Err(Error::PaneGone(_))));
    assert!(matches!(pane.attach(), Err(Error::PaneGone(_))));
    run.stop();
    assert_eq!(panes(&tmux), 2);
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn a_window_outlives_its_watcher_and_can_be_rejoined() {
    let (scratch, _tmux, host) = fixture();
    let mut first = Run::start(
        script(&scratch, "until [ -e go ]; do sleep 0.02; done; echo went"),
        &host,
    );
    first.running = None;
    let second = Run::rejoin(&first.dir);
    wait_until("the replay", || second.events() == [Event::Working]);
    scratch.write("project/go", "");
    assert_eq!(second.exit(), Exit::Success);

    let late = Run::rejoin(&first.dir);
    late.exit();
    assert_eq!(
        late.events(),
        [Event::Said("went".into()), Event::Exited(Exit::Success)]
    );
    assert!(
        !first
            .events()
            .iter()
            .any(|event| matches!(event, Event::Exited(_)))
    );
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn a_killed_helper_leaves_no_agent_behind() {
    let (scratch, _tmux, host) = fixture();
    let run = Run::start(
        script(
            &scratch,
            "trap '' HUP; echo $PPID > helper; echo $$ > agent; sleep 600",
        ),
        &host,
    );
    let agent = pid_in(&scratch, "agent");
    let helper = pid_in(&scratch, "helper").to_string();
    assert!(
        scratch
            .command("sh")
            .args(["-c", "kill -KILL $0", &helper])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(run.exit(), Exit::Vanished);
    assert!(!is_running(agent));
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn a_failed_start_leaves_no_window() {
    let (scratch, tmux, host) = fixture();
    tmux.run(&["set-option", "-g", "remain-on-exit", "on"]);
    let program = scratch.write("broken", "#!/no/such/interpreter\n");
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    let agent = Agent::custom("broken", vec![program.display().to_string()]).unwrap();
    let error = launch(&scratch, agent, "hi")
        .start(&host, "w", drop)
        .unwrap_err();
    assert!(error.to_string().contains("cannot start"), "{error}");

    let mut no_helper = script(&scratch, "true");
    no_helper.helper = vec!["false".into()];
    let order = no_helper.dir.join("order.json");
    assert!(matches!(
        no_helper.start(&host, "w", drop),
        Err(Error::NotStarted(_))
    ));
    assert!(!order.exists());
    assert_eq!(panes(&tmux), 1);
}

#[test]
#[ignore = "needs tmux; run cargo xtask test"]
fn a_tmux_server_that_inherited_the_mark_is_spared() {
    let (scratch, tmux, _) = fixture();
    tmux.run(&["kill-server"]);
    let socket = tmux.socket();
    wait_until("the server to exit", || {
        std::os::unix::net::UnixStream::connect(&socket).is_err()
    });
    let text = format!(
        "tmux -f /dev/null -S {} new-session -d sleep 600",
        socket.display()
    );
    let run = Run::start(script(&scratch, text), &Host::Headless);
    assert_eq!(run.exit(), Exit::Success);
    end_launch(&run.dir).unwrap();
    assert_eq!(panes(&tmux), 1);
}
