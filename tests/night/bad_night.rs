//! Everything goes wrong in one run of the four real CLIs.

use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;
use st_test_support::{Fault, Hold, Turn};

use super::clis::use_subscription;
use super::{tokens, with_clis};
use crate::world::{World, assert_holds, names_in};

/// How often the threads of all supervisors have been on a processor.
fn wake_ups(world: &World) -> Vec<String> {
    let threads = world.processes().into_iter().flat_map(|it| {
        std::fs::read_dir(format!("/proc/{}/task", it.0))
            .into_iter()
            .flatten()
    });
    Vec::from_iter(
        threads
            .flatten()
            .filter_map(|it| std::fs::read_to_string(it.path().join("schedstat")).ok()),
    )
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn healthy_tasks_are_done_in_one_attempt_and_the_rest_are_in_the_inbox() {
    with_clis(|world, model| {
        use_subscription(world);
        let impatient = ["request", "stream"]
            .map(|it| format!("-cmodel_providers.scripted.{it}_max_retries=0"));
        world.config(&format!(
            "[agents.codex]\nargs = {}\n[prices.scripted]\ninput = 2\noutput = 10",
            json!(impatient)
        ));
        let (limit, outage, stall) = (
            Fault::usage_limit(Duration::from_secs(20)),
            Fault::status(503, "Overloaded"),
            Fault::silence(1),
        );
        let task = |name: &str, options: &str, turns: Vec<Turn>| {
            let text = model.script(
                name,
                [Turn::shell(format!("echo begun >>{name}"))]
                    .into_iter()
                    .chain(turns),
            );
            world.task(
                name,
                &text,
                &format!("--worktree --attempts 2 --gate 'grep -x finished {name}' {options}"),
            );
        };
        // A CLI may add a reply of its own to an interrupted conversation, which skips a turn.
        let finish = |name: &str, first: &dyn Fn(Turn) -> Turn| {
            let turn = Turn::shell(format!("grep -x finished {name} || echo finished >>{name}"));
            vec![first(turn.clone()), turn, Turn::say("Finished.")]
        };
        let question = [
            Turn::shell("st worker block --question 'Which colour?'"),
            Turn::say("Asked."),
        ];
        let costly = Hold::new();
        task(
            "limited",
            "--agent claude",
            finish("limited", &|it| it.after(&limit)),
        );
        task(
            "down",
            "--agent codex",
            finish("down", &|it| it.after(&outage)),
        );
        task(
            "stalls",
            "--agent pi --stall 25s",
            finish("stalls", &|it| it.after(&stall)),
        );
        task(
            "asks",
            "--agent opencode",
            question
                .into_iter()
                .chain(finish("asks", &|it| it))
                .collect(),
        );
        task(
            "costly",
            "--agent pi --budget 50k",
            [Turn::shell("true").usage(tokens(60_000))]
                .into_iter()
                .chain(finish("costly", &|it| it.held(&costly)))
                .collect(),
        );
        task(
            "wrong",
            "--agent pi",
            vec![Turn::shell("echo begun >wrong"), Turn::say("Finished.")],
        );
        task(
            "last",
            "--agent claude --deps limited,down,stalls",
            finish("last", &|it| it),
        );

        let mut first = world.spawn("task run -j 3 --merge");
        world.until_paused("down", "outage");
        kill(Pid::from_raw(first.id().cast_signed()), Signal::SIGKILL).unwrap();
        first.wait().unwrap();
        outage.end();
        world.st("task run -j 3 --merge").exits(1);

        assert_eq!(
            world.states(),
            "limited=done down=done stalls=done asks=running costly=running wrong=failed last=done"
        );
        assert_eq!([limit.hits(), outage.hits(), stall.hits()], [1; 3]);
        let inbox = world.json("attention ls");
        let kinds = Vec::from_iter(
            inbox
                .as_array()
                .unwrap()
                .iter()
                .map(|it| format!("{} {}", it["kind"], it["task"]).replace('"', "")),
        );
        assert_eq!(
            kinds,
            [
                "question project/asks",
                "budget project/costly",
                "failed project/wrong"
            ]
        );

        let report = world.json("run report");
        assert_eq!(
            names_in(&report["tasks"]),
            "wrong asks costly limited down stalls last"
        );
        for name in ["limited", "down", "stalls", "last"] {
            let task = world.reported(name);
            assert_eq!(world.read(name), "begun\nfinished\n");
            assert_holds(
                &task,
                json!({"proof": "unchecked", "merged": true, "concerns": [], "files": [{"path": name, "added": 2, "removed": 0}]}),
            );
            assert_eq!(
                [&task["attempts"], &task["commits"]].map(|it| it.as_array().unwrap().len()),
                [1, 1]
            );
            assert!(task["cost_usd"].as_f64() > Some(0.0), "{task}");
            assert_eq!(
                task["time"]["waiting"].as_f64() > Some(10.0),
                matches!(name, "limited" | "down"),
                "{task}"
            );
        }
        assert_holds(
            &world.reported("costly"),
            json!({"paused": "budget", "tokens": {"input": 60_100, "output": 10, "cached": 0}, "cost_usd": 0.1203}),
        );
        assert_holds(
            &world.reported("asks"),
            json!({"paused": "question", "merged": false}),
        );
        assert_eq!(
            world.reported("wrong")["attempts"]
                .as_array()
                .unwrap()
                .len(),
            2
        );

        // All that is left are two supervisors, and neither runs during several commands that only read.
        st_test_support::wait_until("the paused workers to use no processor", || {
            let before = wake_ups(world);
            (0..20).for_each(|_| drop(world.json("status")));
            let left = world.processes();
            left.len() == 2
                && left.iter().all(|it| it.is_supervisor())
                && !before.is_empty()
                && before == wake_ups(world)
        });

        costly.release();
        world.paste(&inbox[0]["answer"], "Blue.").ok();
        world.paste_advice(&inbox[1]).ok();
        world.st("worker wait asks costly").ok();
        assert!(
            model
                .requests_for("asks")
                .pop()
                .unwrap()
                .user_text()
                .contains("Blue.")
        );
        assert_eq!(
            world.read("asks") + &world.read("costly"),
            "begun\nfinished\n".repeat(2)
        );
    });
}
