//! `task import`.

use serde_json::json;

use crate::world::{McpClient, Ran, World, assert_holds};

const LIST: &str = "\
# The plan

- [ ] api: Serve the users (after: schema, old)
  At GET /users.

      indented code
  - [ ] with a test

## Storage
Some words.

* [ ] **schema**: Add a table
- [x] old: Done long ago
  Its body.
1. [ ] Write the docs (After: Serve the users)

```
- [ ] sample: Not a task
```
<!--
- [ ] later: Not yet
-->
";

fn import(world: &World, text: impl AsRef<[u8]>, options: &str) -> Ran {
    world.write("list", text);
    world.st(&format!("task import ../list {options}"))
}

#[test]
fn a_checklist_works_however_it_was_saved() {
    let utf16 = [0xFEFF]
        .into_iter()
        .chain(LIST.encode_utf16())
        .flat_map(u16::to_le_bytes);
    for saved in [
        LIST.into(),
        format!("\u{feff}{}", LIST.replace('\n', "\r\n")).into_bytes(),
        LIST.replace("\n  ", "\n\t").into_bytes(),
        utf16.collect(),
    ] {
        let world = World::new();
        import(&world, saved, "")
            .ok()
            .says("added 3 tasks")
            .says("skipped: old");
        assert_eq!(world.graph(), "schema api<schema write-the-docs<api");
        assert_eq!(
            world.show("api")["text"],
            "# Serve the users\n\nAt GET /users.\n\n    indented code\n- [ ] with a test\n"
        );
        assert_eq!(world.show("schema")["text"], "Add a table");
    }
}

#[test]
fn a_second_import_adds_only_what_is_new() {
    let world = World::plain();
    import(
        &world,
        "- [ ] Fix it!\n- [ ] a: true\n- [ ] 修正 テスト",
        "",
    )
    .ok();
    let again =
        "- [ ] Fix it?\n- [ ] Fix it!\n- [ ] a: false\n- [ ] 修正 テスト\n- [ ] b: true (after: a)";
    let imported = import(&world, again, "--json")
        .ok()
        .says("a has another text")
        .json();
    assert_holds(
        &imported,
        json!({"added": ["fix-it.2", "b"], "known": ["fix-it", "a", "修正-テスト"]}),
    );
    import(&world, again, "").ok().says("added no task");
    assert_eq!(world.show("a")["text"], "true");
}

#[test]
fn a_fault_anywhere_adds_nothing() {
    let world = World::new();
    world.passed("taken", "true", "");
    for (rest, why) in [
        (
            "- [ ] b: x (after: c)\n- [ ] c: x (after: b)",
            "line 2: the dependencies form a cycle: b -> c -> b",
        ),
        ("- [ ] b: x (after: b)", "b -> b"),
        ("- [ ] b: x (after: frist)", "did you mean first?"),
        (
            "- [ ] first: again",
            "line 2: line 1 has the name first too",
        ),
        ("- [ ]", "line 2: the item is empty"),
        ("- [ ] taken: x", "line 2"),
    ] {
        import(&world, format!("- [ ] first: x\n{rest}"), "")
            .exits(2)
            .says(why);
    }
    for (rest, why) in [
        (
            r#"{"name": "b", "text": "x", "gaets": ["true"]}"#,
            "line 2: unknown field `gaets`",
        ),
        (r#"{"name": "b"}"#, "line 2: it has no `text`"),
        (r#"{"name": "b c", "text": "x"}"#, "line 2: `name`"),
        (r#"{"name": "b", "text": "x", "rounds": 3}"#, "add --score"),
        (r#"{"name": "b", "#, "line 2: it is not JSON"),
    ] {
        import(
            &world,
            format!("{{\"name\": \"a\", \"text\": \"x\"}}\n{rest}"),
            "",
        )
        .exits(2)
        .says(why);
    }
    import(&world, "Only prose.", "").exits(2).says("no item");
    world.st("task import nowhere").exits(2);
    assert_eq!(world.graph(), "");
}

#[test]
fn json_lines_have_options_of_their_own_beside_the_commands() {
    let world = World::new();
    let lines = r#"{"name": "b", "text": "cp a b", "deps": ["a"], "gates": ["test -f b"], "owns": ["b"], "priority": 2}

{"name": "a", "text": "touch a", "gate_time_limit": "1m"}
{"name": "c", "text": "false", "done": true}"#;
    import(&world, lines, "--worktree --gate 'test -f a'").ok();
    assert_holds(
        &world.show("b"),
        json!({"owns": ["b"], "priority": 2, "deps": ["a"]}),
    );
    assert_eq!(world.show("b")["gates"].as_array().unwrap().len(), 2);
    world.st("task run --merge").ok();
    assert!(world.has("b"));
}

#[test]
fn issues_of_github_keep_their_order() {
    let issues = json!([
        {"number": 12, "title": "Serve it", "body": "Soon.\r\n\r\nDepends on #7 and #3.", "state": "OPEN", "labels": []},
        {"number": 9, "title": "Old", "body": "", "state": "CLOSED"},
        {"number": 7, "title": "Store it", "body": null, "id": "I_kw"},
    ]);
    let world = World::new();
    import(&world, format!("{issues:#}"), "")
        .ok()
        .says("blocked by issue-3, which is not in the file");
    assert_eq!(world.graph(), "issue-7 issue-12<issue-7");
    import(&world, "[]", "").ok().says("added no task");
}

#[test]
fn an_epic_of_beads_stands_for_its_children() {
    let bead = |id: &str, status: &str, kind: &str, links: &[(&str, &str)]| {
        let links = links
            .iter()
            .map(|(other, kind)| json!({"issue_id": id, "depends_on_id": other, "type": kind}));
        format!(
            "{}\n",
            json!({"id": id, "title": id, "status": status, "issue_type": kind, "priority": 0, "dependencies": Vec::from_iter(links)})
        )
    };
    let beads = [
        bead(
            "b-last",
            "open",
            "task",
            &[
                ("b-epic", "blocks"),
                ("b-old", "blocks"),
                ("b-ice", "related"),
            ],
        ),
        bead("b-epic", "open", "epic", &[("b-first", "blocks")]),
        bead(
            "b-epic.1",
            "in_progress",
            "bug",
            &[("b-epic", "parent-child")],
        ),
        bead("b-first", "open", "task", &[]),
        bead("b-old", "closed", "task", &[]),
        bead("b-ice", "deferred", "task", &[]),
        bead("b-behind", "open", "task", &[("b-ice", "blocks")]),
    ];
    let world = World::new();
    import(&world, beads.concat(), "").ok();
    assert_eq!(
        world.graph(),
        "b-first b-epic.1<b-first b-last<b-first,b-epic.1"
    );
    assert_eq!(world.show("b-first")["priority"], 2);
}

#[test]
fn a_coordinator_imports_and_reshapes_a_plan_over_mcp() {
    let world = World::new();
    let mut client = McpClient::start(&world);
    client.call(
        "task_import",
        json!({"list": "- [ ] a: true\n- [ ] b: true\n- [ ] c: false"}),
    );
    client.call("task_edit", json!({"name": "a", "deps": ["b"]}));
    client.refused("task_rm", json!({"names": ["b"]}), "depend on b");
    assert_eq!(
        client.call("task_run", json!({"names": ["a"]}))["done"],
        true
    );
    client.call("task_rm", json!({"names": ["c"]}));
    assert_eq!(world.states(), "b=done a=done");
}
