//! Braces in ownership patterns, by each way of giving a pattern and in each layer that enforces one.

use std::fs::File;

use serde_json::{Value, json};

use crate::world::World;

/// Tries to write each of these, whatever is refused.
const WRITE_ALL: &str = "for f in a.ts b.tsx c.js; do (echo x >\"$f\"); done; true";

#[track_caller]
fn assert_wrote_only_typescript(world: &World) {
    assert_eq!(world.git(&["ls-files", "--others"]), "a.ts\nb.tsx");
}

#[test]
fn owns_gives_the_guard_each_alternative() {
    let world = World::new();
    world.passed("w", WRITE_ALL, "--owns '*.{ts,tsx}'");
    assert_wrote_only_typescript(&world);
    assert_eq!(world.listed("w")["owns"], json!(["*.ts", "*.tsx"]));
}

#[test]
fn worker_own_and_task_edit_give_them_to_a_running_worker() {
    for change in ["worker own w", "task edit w --owns"] {
        let world = World::new();
        let latch = world.latch("w");
        world.worker(
            "w",
            &format!("{}; {WRITE_ALL}", latch.hold()),
            "--owns c.js",
        );
        latch.until_reached();
        world.st(&format!("{change} '*.{{ts,tsx}}'")).ok();
        latch.open();
        world.st("worker wait w").ok();
        assert_wrote_only_typescript(&world);
    }
}

#[test]
fn a_step_owns_each_alternative() {
    let world = World::new();
    let script = world.text("script", WRITE_ALL);
    let text = format!(r#"step "a" {{ goal "sh {script}"; owns "*.{{ts,tsx}}" }}"#);
    world.st(&world.mission(&text, "")).ok();
    assert_wrote_only_typescript(&world);
}

#[test]
fn the_hook_allows_each_alternative() {
    let world = World::new();
    world.passed("w", "true", "--owns 'docs,{src/{a,b},lib}/*.{ts,tsx}'");
    let edit = |path: &str| {
        let request = json!({"cwd": world.project(), "tool_input": {"file_path": path}});
        let request = File::open(world.write("request", request.to_string())).unwrap();
        let mut hook = world.st_command("__hook");
        hook.arg(world.st_home().join("logs/project/w/bounds.json"));
        world.ran(hook.stdin(request).output().unwrap())
    };
    for path in ["docs/x", "src/a/x.ts", "src/b/x.tsx", "lib/x.ts"] {
        edit(path).ok();
    }
    for path in ["src/c/x.ts", "lib/x.js", "tsx}"] {
        edit(path).exits(2).says("is not yours");
    }
}

#[test]
fn the_audit_passes_each_alternative_and_names_the_rest() {
    let world = World::new();
    world.config("[agents.sh]\nguard = false");
    world.worker(
        "w",
        "touch a.ts b.tsx c.js",
        "--worktree --owns '*.{ts,tsx}'",
    );
    world
        .st("worker wait w")
        .exits(1)
        .says("1 file that it does not own: c.js");
}

#[test]
fn workers_whose_alternatives_overlap_are_warned() {
    let world = World::new();
    world.worker("first", &world.latch("never").hold(), "--owns '*.{ts,tsx}'");
    let start = |owns| {
        let text = world.text("t", "true");
        world
            .st(&format!("worker start --task {text} --owns '{owns}'"))
            .ok()
    };
    assert!(!start("*.{js,jsx}").err.contains("may overwrite"));
    start("app.tsx").says("may overwrite the files of project/first");
}

#[test]
fn braces_without_a_comma_are_part_of_the_name() {
    let world = World::new();
    for folder in ["{{slug}}", "{slug}", "slug"] {
        world.commit(&format!("{folder}/x"), "old\n");
    }
    let script = "for f in */x '{id}.md' id.md; do (echo new >\"$f\"); done; true";
    world.passed("w", script, "--owns '{{slug}}/x,{id}.md'");
    assert_eq!(
        world.git(&["status", "--porcelain"]),
        " M {{slug}}/x\n?? {id}.md"
    );
    assert_eq!(world.listed("w")["owns"], json!(["{{slug}}/x", "{id}.md"]));
}

#[test]
fn the_command_that_allows_a_refused_name_with_braces_allows_only_that() {
    let world = World::new();
    let latch = world.latch("allowed");
    let script = format!(
        "(echo x >'{{a,b}}.md'); {}; echo x >'{{a,b}}.md' && echo x >c.tsx && ! (echo x >a.md)",
        latch.hold()
    );
    world.worker("w", &script, "--owns '*.{ts,tsx}'");
    let refused = |report: &Value| report["refusals"][0].is_object();
    let report = world.until("w", refused);
    world.paste(&report["refusals"][0]["allow"], "").ok();
    latch.open();
    world.st("worker wait w").ok();
}
