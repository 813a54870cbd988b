//! What a Job is made of, and that none is left behind.

use nix::sys::signal::Signal;
use serde_json::json;
use st_test_support::wait_until;

use crate::world::{Process, World, assert_holds, with_cluster};

#[test]
#[ignore = "needs Kubernetes; run cargo xtask test"]
fn a_pod_has_no_rights_and_no_keys_in_its_manifest() {
    with_cluster(|world, ci| {
        ci.admin(&[
            "create",
            "secret",
            "generic",
            "keys",
            "--from-literal=KEY=dummy-key",
        ]);
        ci.configure(
            world,
            "test/agents:1",
            "secrets = ['keys']\ncpu = 0.1\nmemory = '1Gi'",
        );
        let mut template = ci.template();
        template["metadata"] = json!({"labels": {"team": "a", "st/coordinator": "another"}});
        template["spec"]["containers"][0]["envFrom"] = json!([{"secretRef": {"name": "place"}}]);
        world.write(
            "home/.config/st/pod.yaml",
            format!("\u{feff}# Ours\r\n---\r\n{template:#}\r\n"),
        );
        world.set_env("ST_LOG", "debug");
        let latch = ci.latch("work");
        let look = "echo $(id -u) $WHERE ${#KEY} $(git remote) $(ls /var/run/secrets 2>/dev/null) $(grep -E 'CapEff|NoNewPrivs' /proc/1/status)";
        world.worker("w", &format!("{}; {look}", latch.hold()), "--machine ci");
        let job = ci.get("jobs").remove(0);
        assert_holds(
            &job["spec"],
            json!({"backoffLimit": 0, "activeDeadlineSeconds": 86400, "ttlSecondsAfterFinished": 600}),
        );
        let pod = ci.pod_of("w");
        assert_holds(
            &pod["metadata"]["labels"],
            json!({"team": "a", "st/coordinator": job["metadata"]["labels"]["st/coordinator"]}),
        );
        assert_ne!(pod["metadata"]["labels"]["st/coordinator"], "another");
        assert_eq!(
            pod["spec"]["containers"][0]["resources"]["requests"],
            json!({"cpu": "100m", "memory": "1Gi"})
        );
        assert!(!format!("{job}{pod}").contains("dummy-key"));
        latch.open();
        assert_eq!(
            world.json("worker wait w --timeout 2m")[0]["summary"],
            "1000 ci 9 CapEff: 0000000000000000 NoNewPrivs: 1"
        );
        ci.until_empty();
        assert_eq!(world.sh("grep -rs dummy-key $ST_HOME").out, "");

        // The tests' own template is far from that standard, and without it no pod has a network here.
        ci.admin(&[
            "label",
            "namespace",
            "agents",
            "pod-security.kubernetes.io/enforce=restricted",
        ]);
        let text = world.text("t", "true");
        world
            .st(&format!("worker start --task {text} --machine ci"))
            .says("violates PodSecurity");
        world.config("[machines.ci.kubernetes]\nimage = 'test/agents:1'\ncpu = 1000");
        world
            .st(&format!("worker start --task {text} --machine ci"))
            .says("Insufficient cpu");
    });
}

#[test]
#[ignore = "needs Kubernetes; run cargo xtask test"]
fn no_job_outlasts_a_clean_a_removal_a_kill_or_its_deadline_and_no_other_is_touched() {
    with_cluster(|world, ci| {
        let never = ci.latch("never").hold();
        let mut other = World::new();
        ci.join(&mut other);
        other.worker("w", &never, "--machine ci");
        let others = ci.admin(&["get", "jobs", "--output=name"]);
        let assert_only_others = || assert_eq!(ci.admin(&["get", "jobs", "--output=name"]), others);

        // It stays in the cluster where it began, whatever the user switches to.
        let latch = ci.latch("w");
        let script = format!(
            "touch work; git init -q inner; touch inner/file; {}",
            latch.hold()
        );
        let copy = world.worker("w", &script, "--machine ci");
        latch.until_reached();
        world.sh("kubectl config set-context elsewhere --cluster=none --namespace=prod && kubectl config use-context elsewhere").ok();
        world.st("worker clean w --force").ok();
        assert_only_others();
        world.st("worker restore w").ok();
        assert!(copy.join("work").exists() && copy.join("inner/file").exists());
        ci.introduce(world);

        world.worker("v", &never, "--machine ci");
        ci.stop_api();
        world.st("run cancel").ok();
        world.st("run rm project --force").ok();
        ci.start_api();
        wait_until("the Job to go", || ci.get("jobs").len() == 1);
        assert_only_others();

        let gate = ci.latch("gate");
        let file = world.text(
            "gates.kdl",
            &format!(r##"gate g {{ exec #"{}"#; host "ci" }}"##, gate.hold()),
        );
        let mut check = world.spawn(&format!("gate check {file}"));
        gate.until_reached();
        check.kill().and_then(|()| check.wait()).unwrap();
        world.st("run list").ok();
        wait_until("the gate's Job to go", || ci.get("jobs").len() == 1);

        for point in [
            "a Job has been made",
            "the agent runs",
            "a pod has been given up",
        ] {
            let mut world = World::new();
            ci.join(&mut world);
            let trace = world.write("trace", "");
            world.set_env("ST_FAIL_TRACE", &trace);
            world.set_env("ST_FAIL_AT", format!("1:{point}"));
            world.task("t", "echo once >>log", "--machine ci --attempts 1");
            world.st("task run --merge --timeout 2m").ok();
            assert!(std::fs::read_to_string(trace).unwrap().contains(point));
            assert_eq!(world.read("log"), "once\n");
            world.st("status").ok();
            wait_until(point, || ci.get("jobs").len() == 1);
        }
        assert_only_others();
        drop(other);

        let mut template = ci.template();
        template["spec"]["terminationGracePeriodSeconds"] = 1.into();
        template["spec"]["activeDeadlineSeconds"] = 20.into();
        world.write("home/.config/st/pod.yaml", template.to_string());
        world.worker("left", &never, "--machine ci");
        world
            .processes()
            .iter()
            .filter(|it| it.is_supervisor())
            .for_each(|it: &Process| it.signal(Signal::SIGKILL));
        wait_until("the deadline", || ci.get("pods").is_empty());
        ci.join(world);
        world.until("left", |it| {
            it.to_string()
                .contains("its pod on ci reached its deadline")
        });
    });
}
