//! What is done to workers and gates in pods, as over ssh.

use serde_json::json;
use st_test_support::wait_until;

use crate::world::{World, assert_holds, in_turn, states_in, with_cluster};

#[test]
#[ignore = "needs Kubernetes; run cargo xtask test"]
fn a_worker_there_is_read_changed_stopped_and_merged_and_a_fan_is_picked_from() {
    with_cluster(|world, ci| {
        world.commit(".gitignore", "notes\nbuilt\n");
        world.commit("st.toml", "worktree.setup = 'echo $WHERE >built'");
        let (first, never) = (ci.latch("first"), ci.latch("never"));
        let script = format!(
            "echo a >a; echo b >README.md; echo kept >notes; echo Begun; st message send person/user Hello; {}; echo b >README.md; echo Again; {}",
            first.hold(),
            never.hold()
        );
        world.worker("w", &script, "--machine ci --owns a --gate 'grep ci built'");
        first.until_reached();
        wait_until("its output", || {
            world.st("worker read w").out.contains("Begun")
        });
        assert!(!world.st("worker diff w").ok().says("+a").out.contains("+b"));
        assert_eq!(world.json("message list")[0]["text"], "Hello");
        world.st("worker own w a,README.md").ok();
        first.open();
        never.until_reached();
        world.st("worker stop w").ok();
        ci.assert_no_job();
        world.st("worker diff w").ok().says("+b");
        let saved = world.git(&["for-each-ref", "--format=%(refname)", "refs/st/trash"]);
        assert_eq!(world.git(&["show", &format!("{saved}:notes")]), "kept");

        world.st("worker send w 'cat built >>a'").ok();
        world.st("worker wait w --timeout 2m").ok();
        world.commit("other", "");
        world.st("worker merge w --commit").ok();
        assert_eq!(world.read("a"), "a\nci\n");
        ci.assert_no_job();

        let parts = [
            "echo wrong >answer",
            "echo $WHERE >answer; git add .; git commit -qm Answer",
        ];
        world.worker(
            "try",
            &in_turn(&parts),
            "--fan 2 --machine ci --gate 'grep -x $WHERE answer'",
        );
        world.st("worker wait try --timeout 2m").exits(1);
        assert_eq!(
            states_in(&world.json("worker fan")),
            "try-1=failed try-2=passed"
        );
        assert_eq!(world.json("worker pick try --best")["id"], "project/try-2");
        assert_eq!(
            world.git(&["log", "-1", "--format=%s by %an", "HEAD^2"]),
            "Answer by Test"
        );
        ci.until_empty();

        // A history that is cut off goes another way into a new pod.
        world.sh("git rev-parse HEAD >.git/shallow").ok();
        world.passed("shallow", "git rev-list --count HEAD", "--machine ci");
        assert_eq!(world.listed("shallow")["summary"], "1");

        let mut plain = World::plain();
        ci.join(&mut plain);
        plain.passed("p", "echo $WHERE >>README.md", "--machine ci");
        plain.st("worker merge p --commit").ok();
        assert_eq!(plain.read("README.md"), "hello\nci\n");
    });
}

#[test]
#[ignore = "needs Kubernetes; run cargo xtask test"]
fn with_room_for_one_pod_gates_baselines_merges_approvals_and_loops_all_get_their_turn() {
    with_cluster(|world, ci| {
        ci.admin(&["create", "quota", "one", "--hard=count/jobs.batch=1"]);
        let test = "const {test} = require('node:test'); test('passes', () => {});";
        world.commit("a.test.js", test);
        let gate = r#"gate tests { exec "test $WHERE = ci && node --test"; host "ci" }"#;
        let kdl = format!(
            r#"mission "m" {{
                step "asks" {{ machine "ci"; goal "touch asked"; gate ok type="human" {{ reviewer "person/user" }} }}
                step "here" {{ worktree; goal "test $WHERE = here && touch here"; {gate} }}
                step "there" {{ machine "ci"; goal "touch there"; {gate} }}
            }}"#
        );
        let run = world.spawn(&world.mission(&kdl, "--merge"));
        let item = world.item("gate");
        // The one that waits for a person holds no pod meanwhile.
        for step in ["here", "there"] {
            let report = world.until_state(step, "done");
            assert_eq!(report["gates"][0]["evidence"]["host"], "ci");
        }
        world.paste(&item["approve"], "").ok();
        world.finish(run).ok();
        assert!(world.has("asked") && world.has("here") && world.has("there"));
        ci.assert_no_job();
        world.gate_check(gate).ok();
        ci.assert_no_job();

        world.st("run new queue").ok();
        let gates = world.text("gates.kdl", gate);
        world.task("a", "touch a", &format!("--worktree --gates {gates}"));
        world.task("b", "touch b", &format!("--worktree --gates {gates}"));
        world.task(
            "loop",
            "echo $WHERE >>rounds",
            "--machine ci --rounds 2 --score 'echo $((9 - $(cat rounds | wc -l)))'",
        );
        world.st("task run --merge --timeout 5m").ok();
        assert!(world.has("a") && world.has("b"));
        assert_eq!(world.read("rounds"), "ci\nci\n");
        assert_holds(&world.show("b"), json!({"attempt": 1}));
        ci.assert_no_job();
    });
}
