//! Pods that die, at each moment and in each way.

use std::fs;

use serde_json::json;
use st_test_support::wait_until;

use crate::world::{World, assert_holds, with_cluster};

#[track_caller]
fn until_told(world: &World, task: &str, text: &str) {
    wait_until(text, || {
        world.st(&format!("task show {task}")).out.contains(text)
    });
}

#[test]
#[ignore = "needs Kubernetes; run cargo xtask test"]
fn a_pod_that_dies_in_a_turn_or_under_a_gate_costs_no_attempt() {
    with_cluster(|world, ci| {
        // An eviction leaves time to collect everything, and a forced deletion none.
        let (work, gate) = (ci.latch("work"), ci.latch("gate"));
        let script = format!(
            "echo turn >>log; git add log; git commit -qm Turn; {}",
            work.hold()
        );
        let runs = ci.shared().join("runs");
        let kdl = format!(
            r##"gate g {{ exec #"echo >>{runs:?}; {}"# }}"##,
            gate.hold()
        );
        world.gated(&script, &kdl, "--machine ci --attempts 1");
        work.until_reached();
        let pod = ci.pod_name("w");
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        let file = world.write("eviction.json", eviction.to_string());
        let path = format!("/api/v1/namespaces/agents/pods/{pod}/eviction");
        ci.admin(&[
            "create",
            "--raw",
            &path,
            "--filename",
            file.to_str().unwrap(),
        ]);
        until_told(
            world,
            "w",
            "its pod on ci was evicted (EvictionByEvictionAPI",
        );
        until_told(world, "w", "from the files as they were collected");
        work.open();

        gate.until_reached();
        ci.destroy_pod("w");
        wait_until("the gate's second run", || {
            fs::read(&runs).unwrap().len() == 2
        });
        gate.open();
        assert_holds(
            &world.json("worker wait w --timeout 2m")[0],
            json!({"state": "passed", "attempt": 1}),
        );
        world.st("worker merge w").ok();
        // The work had been collected when the gate's pod died, so the agent did not run a third time.
        assert_eq!(world.read("log"), "turn\nturn\n");

        // In a pod of their own, the gates before it are run again for what they build.
        let (gate, pod) = (ci.latch("host"), "local-gates");
        let kdl = format!(
            r##"gate a {{ exec "touch built"; host "ci" }}; gate b {{ exec #"{}; test -e built"#; host "ci" }}"##,
            gate.hold()
        );
        world.worker(
            "local",
            "touch new",
            &format!(
                "--worktree --attempts 1 --gates {}",
                world.text("host.kdl", &kdl)
            ),
        );
        gate.until_reached();
        ci.destroy_pod(pod);
        until_told(
            world,
            "local",
            "runs again, since its pod on ci was deleted",
        );
        gate.open();
        world.st("worker wait local --timeout 2m").ok();

        // A worker that ends its own pod again and again is not started for ever.
        world.worker(
            "bad",
            &format!("kill 1; {}", ci.latch("never").hold()),
            "--machine ci",
        );
        let item = world.item("worker");
        assert!(
            item["question"]
                .as_str()
                .unwrap()
                .contains("10 of its pods have died"),
            "{item}"
        );
        ci.until_empty();
        world.passed("unrelated", "true", "");
        assert_eq!(world.listed("bad")["paused"], "machine");
    });
}

#[test]
#[ignore = "needs Kubernetes; run cargo xtask test"]
fn neither_an_expired_login_nor_an_eviction_in_mid_rebase_loses_work() {
    with_cluster(|world, ci| {
        let latch = ci.latch("work");
        world.worker(
            "w",
            &format!("{}; touch work", latch.hold()),
            "--machine ci --attempts 1",
        );
        world
            .sh("kubectl config set-credentials test --token=expired")
            .ok();
        latch.open();
        let item = world.item("worker");
        assert!(
            item["question"]
                .as_str()
                .unwrap()
                .contains("kubectl is not logged in"),
            "{item}"
        );
        world.task("t", "touch t", "--machine ci --attempts 1");
        world
            .st("task run --timeout 2m")
            .exits(1)
            .says("kubectl is not logged in");
        ci.introduce(world);
        world.st("task run --timeout 2m").ok();
        world.st("worker wait w --timeout 2m").ok();
        world.st("worker diff w").ok().says("work");
        assert_eq!(world.json("attention ls"), json!([]));

        let (committed, halfway) = (ci.latch("committed"), ci.latch("halfway"));
        let script = format!(
            "test -e one && exec echo $(ls); for name in one two; do touch $name; git add .; git commit -qm $name; done
            {}; git rebase --exec false HEAD~2; {}",
            committed.hold(),
            halfway.hold()
        );
        world.worker("r", &script, "--machine ci --attempts 1");
        committed.until_reached();
        world.st("worker diff r").ok().says("two");
        committed.open();
        halfway.until_reached();
        ci.admin(&["delete", "pod", &ci.pod_name("r"), "--wait=false"]);
        assert_eq!(
            world.json("worker wait r --timeout 2m")[0]["summary"],
            "README.md one two"
        );
        ci.until_empty();
    });
}

#[test]
#[ignore = "needs Kubernetes; run cargo xtask test"]
fn work_is_collected_in_mid_turn_and_goes_on_when_its_node_is_lost() {
    with_cluster(|world, ci| {
        let (early, late) = (ci.latch("early"), ci.latch("late"));
        let script = format!(
            "test -e early && exec echo $(ls); touch early; {}; touch late; {}",
            early.hold(),
            late.hold()
        );
        let copy = world.worker("w", &script, "--machine ci --attempts 1");
        wait_until("its file to be collected unasked", || {
            copy.join("early").exists()
        });

        // Nothing tells the connection that the node is gone.
        ci.control("STOP", "kubelet");
        ci.admin(&["taint", "node", "localhost", "gone:NoExecute"]);
        early.open();
        until_told(
            world,
            "w",
            "its pod on ci was evicted (DeletionByTaintManager",
        );
        world.until_waiting("w", "its pod: Unschedulable");
        ci.admin(&["taint", "node", "localhost", "gone-"]);
        ci.control("CONT", "kubelet");
        let passed = world.json("worker wait w --timeout 3m");
        assert_holds(
            &passed[0],
            json!({"attempt": 1, "summary": "README.md early"}),
        );
        let shown = world.st("task show w").out;
        let age = shown.split("as they were collected ").nth(1).unwrap();
        assert!(age.split(' ').next().unwrap().ends_with('m'), "{shown}");
        ci.until_empty();
    });
}

#[test]
#[ignore = "needs Kubernetes; run cargo xtask test"]
fn out_of_memory_is_named_and_goes_to_the_inbox_when_it_happens_again() {
    with_cluster(|world, ci| {
        ci.configure(world, "test/agents:1", "memory = '64Mi'");
        let (latch, starts) = (ci.latch("work"), ci.shared().join("starts"));
        world.worker(
            "w",
            &format!("echo >>{starts:?}; {}; touch done", latch.hold()),
            "--machine ci --attempts 1",
        );
        // This cluster enforces no limits, so the test writes the status that a node would.
        for count in 1..=2 {
            wait_until("its agent", || {
                fs::read(&starts).is_ok_and(|it| it.len() == count)
            });
            let mut pod = ci.pod_of("w");
            let (name, container) = (ci.pod_name("w"), &mut pod["status"]["containerStatuses"][0]);
            container["state"] = json!({"terminated": {"reason": "OOMKilled", "exitCode": 137}});
            let status = json!({"status": {"phase": "Failed", "containerStatuses": [container]}})
                .to_string();
            ci.control("STOP", "kubelet");
            ci.admin(&[
                "patch",
                "pod",
                &name,
                "--subresource=status",
                "--type=merge",
                "--patch",
                &status,
            ]);
            ci.control("KILL", "kubelet");
            wait_until("its news", || {
                world
                    .st("task show w")
                    .out
                    .matches("it goes on in a new one")
                    .count()
                    == count
            });
            ci.control("start", "kubelet");
        }
        let question = world.item("worker")["question"]
            .as_str()
            .unwrap()
            .to_owned();
        assert!(
            question.contains("ran out of memory at its limit of 64Mi"),
            "{question}"
        );
        assert!(
            question.contains("raise `memory` in [machines.ci.kubernetes]"),
            "{question}"
        );

        ci.configure(world, "test/agents:1", "memory = '1Gi'");
        world.sh(question.rsplit(": ").next().unwrap()).ok();
        assert_eq!(
            ci.pod_of("w")["spec"]["containers"][0]["resources"]["limits"]["memory"],
            "1Gi"
        );
        latch.open();
        assert_holds(
            &world.json("worker wait w --timeout 2m")[0],
            json!({"state": "passed", "attempt": 1}),
        );
    });
}
