//! The missions in `examples/`, with a real agent.

use serde_json::json;
use st_test_support::{Agents, Hold, Model, Turn, isolated};

use crate::world::World;

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn release_notes_are_pushed_checked_and_signed_off_while_the_seat_works_on() {
    isolated(|| {
        let (model, mut world, hold) = (Model::start(), World::new(), Hold::new());
        Agents::install(&mut world, &model);
        world.git(&["init", "--quiet", "--bare", "../origin.git"]);
        world.git(&[
            "remote",
            "add",
            "origin",
            &format!("{}/origin.git", world.path().display()),
        ]);
        let write = "echo '# 1.4.0' >RELEASE_NOTES.md && git add . && git commit -m Notes && \
                     git push origin HEAD:refs/heads/notes/1.4.0 && \
                     st fact set resource/notes/1.4.0 state=pushed";
        let either = format!(
            "if [ $ST_STEP = write ]; then {write}; else cp RELEASE_NOTES.md ANNOUNCEMENT.md; fi"
        );
        let next = model.script(
            "announce",
            [Turn::shell(&either).held(&hold), Turn::say("Drafted.")],
        );
        model.script("default", [Turn::shell(&either), Turn::say("Pushed.")]);
        let text = include_str!("../../examples/release-notes.kdl");
        let text = text.replace("Draft ANNOUNCEMENT", &format!("{next} Draft ANNOUNCEMENT"));

        let run =
            world.spawn(&world.mission(&text, "--input version=1.4.0 --agent claude -j 1 --merge"));
        hold.wait_until_reached();
        world.item("gate");
        assert_eq!(
            world.states(),
            "write=done check-branch=done sign-off=verifying announce=running"
        );
        hold.release();
        world.until_state("announce", "done");
        assert!(!world.has("RELEASE_NOTES.md"));
        let inbox = world.st("attention ls --as person/maintainer").ok().out;
        world
            .sh(inbox.lines().find(|line| line.contains("approve")).unwrap())
            .ok();

        world.finish(run).ok();
        assert_eq!(world.git(&["show", "main:ANNOUNCEMENT.md"]), "# 1.4.0");
        assert_eq!(
            world.git(&[
                "-C",
                "../origin.git",
                "show",
                "notes/1.4.0:RELEASE_NOTES.md"
            ]),
            "# 1.4.0"
        );
    });
}

#[test]
#[ignore = "needs the agent CLIs; run cargo xtask test"]
fn discounts_pass_every_kind_of_gate() {
    isolated(|| {
        let (model, mut world) = (Model::start(), World::new());
        Agents::install(&mut world, &model);
        let cargo = world.program("bin/cargo", "#!/bin/sh\ntest -f server/discounts.rs\n");
        world.prepend_path(cargo.parent().unwrap());
        world.commit("Makefile", "check:\n\ttest -f server/discounts.rs\n");
        let work = "mkdir server && touch server/discounts.rs && st fact set resource/discounts/spec state=published";
        let ticket = model.script("api", [Turn::shell(work), Turn::say("Added.")]);
        let pass = Turn::tool(
            "verdict",
            json!({"verdict": "pass", "reason": "It cannot."}),
        );
        let judge = Model::start();
        judge.script("api", [pass]);
        world.set_env("ANTHROPIC_BASE_URL", judge.url());

        let run = world.spawn(&world.mission(
            include_str!("../../examples/discounts.kdl"),
            &format!("--input ticket={ticket} --agent codex --merge"),
        ));
        world.paste(&world.item("gate")["approve"], "").ok();

        world.finish(run).ok();
        assert_eq!(world.states(), "api=done sign-off=done mission=done");
        assert!(world.has("server/discounts.rs"));
        assert_eq!(judge.requests()[0].body["model"], "claude-sonnet-5");
    });
}
