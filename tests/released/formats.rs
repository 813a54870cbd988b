//! What a release stored opens whole in every later one. A fixture is never made again or edited; a new
//! format gets one of its own beside it.

use serde_json::json;
use st_test_support::isolated;

use super::TESTS;
use crate::world::{World, assert_holds, names_in, states_in};

/// A fixture was made in `/mnt`, which is where it has to lie. Beside the state, an archive holds the project, the
/// worktrees, the logs and the user's config.
fn unpacked(name: &str) -> World {
    let mut world = World::plain();
    let fixture = format!("{TESTS}/fixtures/{name}");
    world.write(
        "home/.gitconfig",
        "[user]\nname = Test\nemail = test@example.com\n",
    );
    world.sh(&format!("cp -r {fixture:?} ../it && cd ../it && tar xzf files.tar.gz --no-same-owner && mount --bind . /mnt")).ok();
    world.set_env("ST_HOME", "/mnt/home");
    world.set_env("ST_CONFIG", "/mnt/config.toml");
    world
}

#[test]
#[ignore = "needs a mount namespace; run cargo xtask test"]
fn format_2_opens_whole_and_its_loops_go_on() {
    isolated(|| {
        let world = unpacked("format-2");
        let st = |line: &str| {
            world
                .st_in("/mnt/shop", &format!("--json {line}"))
                .ok()
                .json()
        };
        assert_eq!(
            states_in(&st("task list")),
            "fast=failed late=waiting extra=failed part=ready"
        );
        assert_holds(
            &st("task show late"),
            json!({"deps": ["fast"], "priority": 3}),
        );
        assert_eq!(st("task show fast")["rounds"][1]["score"], 101.0);
        assert_eq!(st("task import ../plan.md")["added"], json!([]));

        st("task retry fast");
        st("task run --merge");
        assert_eq!(
            st("mission apply ../tune.kdl --run tune")["changed"],
            json!([])
        );
        st("fact set resource/go open=yes");
        st("task run --run tune --merge");
        assert_eq!(
            world.sh("cd /mnt/shop; cat cost late extra tuned").out,
            "98\n98\nhalf\n2\n"
        );
    });
}

#[test]
#[ignore = "needs a mount namespace; run cargo xtask test"]
fn format_1_opens_whole_and_its_work_goes_on() {
    isolated(|| {
        let world = unpacked("format-1");
        // What is in its trash would expire 30 days after the fixture was made.
        let postpone = "LC_ALL=C sed -i s/2027-01-25T/2127-01-25T/g /mnt/home/state/st.db";
        world.sh(postpone).ok();
        let st = |line: &str| {
            world
                .st_in("/mnt/shop", &format!("--json {line}"))
                .ok()
                .json()
        };

        let states = "schema=done api=failed docs=waiting accepted=done dropped=cancelled far=ready try=verifying";
        assert_eq!(states_in(&st("task list")), states);
        let api = st("task show api");
        assert_holds(
            &api,
            json!({"attempt": 2, "owns": ["api"], "deps": ["schema"]}),
        );
        assert_eq!(api["attempts"][0]["gates"][0]["evidence"]["exit_status"], 1);
        assert_eq!(api["refusals"][0]["path"], "README.md");
        assert_eq!(st("task show accepted")["accepted"], "Done by hand.");
        assert_eq!(
            st("fact get resource/spec")["fields"],
            json!({"pages": 12, "state": "published"})
        );
        assert_eq!(st("message list")[0]["text"], "Prices are in.");
        assert_eq!(names_in(&st("worker restore")), "scrap");
        world
            .st_in("/mnt/shop", "worker read schema")
            .ok()
            .says("Wrote the schema.");

        st("worker restore scrap");
        st("worker merge scrap --commit");
        st("worker pick try --best --commit");
        st("task edit far --machine local");
        st("task retry api");
        st("task retry dropped");
        st("task run --merge");
        let inbox = st("attention ls");
        assert_eq!(inbox[0]["question"], "Ship it?");
        st(&format!("attention approve {}", inbox[0]["id"]));
        st("task run --run notes --merge");
        assert_eq!(
            world.sh("ls /mnt/shop").out,
            "README.md\napi\ndocs\nnotes\nschema\nscrap\ntry\n"
        );
        assert_eq!(world.sh("cat /mnt/shop/notes").out, "1.4\n");
    });
}
