//! Pods that have to wait or cannot start, and what `doctor` says of them.

use serde_json::{Value, json};
use st_test_support::wait_until;

use crate::world::{World, assert_holds, with_cluster};

#[test]
#[ignore = "needs Kubernetes; run cargo xtask test"]
fn a_full_quota_is_waited_for_and_what_needs_a_person_goes_to_the_inbox() {
    with_cluster(|world, ci| {
        ci.admin(&["create", "quota", "few", "--hard=pods=0"]);
        wait_until("the quota", || {
            ci.get("quota")[0]["status"]["used"].is_object()
        });
        let text = world.text("w", "touch w");
        let start = format!("worker start --task {text} --machine ci --name");
        world
            .st(&format!("{start} w"))
            .ok()
            .says("w waits for its pod")
            .says("exceeded quota: few");
        assert_eq!(world.listed("w")["state"], "waiting");
        world.st("status").says("exceeded quota: few");
        assert_eq!(world.json("attention ls"), json!([]));
        world.st(&format!("{start} stopped")).ok();
        world.st("worker stop stopped").ok();
        assert_eq!(ci.get("jobs").len(), 1);
        ci.admin(&["delete", "quota", "few"]);
        assert_holds(
            &world.json("worker wait w --timeout 3m")[0],
            json!({"state": "passed", "attempt": 1}),
        );

        world.task("t", "touch t", "--machine ci --attempts 1");
        let refused = |image: &str, more: &str, why: &str| {
            ci.configure(world, image, more);
            world.st("task run --timeout 2m").exits(1).says(why);
            let item = world.item("worker");
            assert!(item["question"].as_str().unwrap().contains(why), "{item}");
            ci.assert_no_job();
        };
        refused("test/typo:1", "", "\"test/typo:1\" is not present");
        refused(
            "test/agents:1",
            "secrets = ['keys']",
            "secret \"keys\" not found",
        );
        refused(
            "test/agents:1",
            "namespace = 'kube-system'",
            "cannot create resource \"jobs\"",
        );
        let with = |more: Value| {
            let mut template = ci.template();
            template["spec"]
                .as_object_mut()
                .unwrap()
                .extend(more.as_object().unwrap().clone());
            world.write("home/.config/st/pod.yaml", template.to_string());
        };
        let here = "namespace = 'agents'";
        with(json!({"serviceAccountName": "nobody"}));
        refused("test/agents:1", here, "serviceaccount \"nobody\" not found");
        with(json!({"nodeSelecter": {}}));
        refused("test/agents:1", here, "unknown field");
        with(json!({"securityContext": {"runAsUser": 0}}));
        refused("test/agents:1", here, "runs as root");
        with(json!({"containers": [{"name": "main"}]}));
        refused("test/agents:1", here, "the agent's is named `worker`");
        world.write("home/.config/st/pod.yaml", "spec:\n  hostNetwork: true\n");
        refused("test/tiny:1", here, "has no git");
        refused("test/tiny:git", here, "cannot run there");
        refused("test/agents:1", here, "\"sh\": executable file not found");

        ci.join(world);
        ci.configure(world, "test/agents:1", here);
        world
            .sh(world.item("worker")["question"]
                .as_str()
                .unwrap()
                .rsplit(": ")
                .next()
                .unwrap())
            .ok();
        assert_holds(
            &world.json("worker wait t --timeout 2m")[0],
            json!({"state": "passed", "attempt": 1}),
        );

        ci.configure(
            world,
            "test/agents:1",
            "[agents.mine]\ncommand = ['absent']",
        );
        world
            .st(&format!("{start} mine --agent mine"))
            .says("its image has no mine on the PATH");
        ci.until_empty();
    });
}

#[test]
#[ignore = "needs Kubernetes; run cargo xtask test"]
fn doctor_checks_the_rights_the_image_and_the_guard() {
    with_cluster(|world, ci| {
        let finding = |world: &World, code, name: &str| {
            let all = world.st("--json doctor --machine ci").exits(code).json();
            let found = all.as_array().unwrap().iter().find(|it| it["name"] == name);
            found.unwrap_or_else(|| panic!("no {name} in {all:#}"))["detail"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        assert_eq!(finding(world, 0, "write guard"), "works");
        assert!(finding(world, 0, "st").ends_with("in the image"));
        ci.configure(world, "test/agents:no-st", "");
        assert!(finding(world, 0, "st").ends_with("copied into each pod"));
        world.passed(
            "w",
            "st worker done --summary $(readlink -f $(which st))",
            "--machine ci",
        );
        assert_eq!(world.listed("w")["summary"], "/st/bin/st");

        ci.configure(world, "test/agents:1", "secrets = ['keys']");
        assert!(finding(world, 1, "pod").contains("secret \"keys\" not found"));
        ci.until_empty();
        let remove = r#"[{"op": "remove", "path": "/rules/2"}]"#;
        ci.admin(&["patch", "role", "st", "--type=json", "--patch", remove]);
        assert_eq!(
            finding(world, 1, "rights"),
            "you may not create pods/exec in agents"
        );
        ci.configure(world, "test/agents:1", "context = 'stagin'");
        assert!(finding(world, 1, "cluster").contains("stagin"));
        ci.configure(world, "test/agents:1", "");
        ci.stop_api();
        assert!(finding(world, 1, "cluster").contains("refused"));
    });
}

#[test]
fn settings_that_cannot_work_are_refused_before_anything_is_made() {
    let mut world = World::new();
    let start = |world: &World| {
        world.st(&format!(
            "worker start --task {} --machine ci",
            world.text("t", "true")
        ))
    };
    for (table, why) in [
        ("[machines.ci.kubernetes]\ncpu = 1", "missing field `image`"),
        (
            "[machines.ci.kubernetes]\nimage = 'a'\nsecret = ['b']",
            "did you mean `secrets`",
        ),
        (
            "[machines.ci.kubernetes]\nimage = 'a'\nmemory = '4GB'",
            "like \"4Gi\"",
        ),
        (
            "[machines.ci.kubernetes]\nimage = 'a'\ntemplate = 'absent.yaml'",
            "absent.yaml",
        ),
        (
            "[machines.ci]\nssh = 'a'\nkubernetes.image = 'a'",
            "not by both",
        ),
    ] {
        world.config(table);
        start(&world).exits(2).says(why);
    }
    world.config("[machines.ci.kubernetes]\nimage = 'a'");
    world
        .sh("mkdir ../bin; ln -s $(command -v git) ../bin")
        .ok();
    let bin = world.path().join("bin");
    world.set_env("PATH", bin);
    start(&world).exits(2).says("kubectl is not installed");
    world.put("st.toml", "[machines.ci.kubernetes]\nimage = 'a'");
    start(&world).exits(2).says("a project cannot set it");
    assert_eq!(world.stored("logs"), 0);
}
