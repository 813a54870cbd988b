//! A graph in a file: reopening it, sharing it, and files that are not ours to read.

use std::fs;
use std::path::PathBuf;

use st_graph::{Error, FORMAT_VERSION, Graph};
use tempfile::TempDir;

fn scratch() -> (TempDir, PathBuf) {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("graph.db");
    (dir, path)
}

fn add(graph: &mut Graph, name: &str, state: &str) {
    let change = graph.write().unwrap();
    change.create(name, state, &[]).unwrap();
    change.commit().unwrap();
}

#[test]
fn only_what_was_committed_is_there_after_reopening() {
    let (_dir, path) = scratch();
    let mut graph = Graph::open(&path).unwrap();
    add(&mut graph, "kept", "ready");
    let change = graph.write().unwrap();
    let kept = change.find("kept").unwrap().unwrap();
    change.set_state(kept.id, "done").unwrap();
    drop(change);
    drop(graph);

    let mut graph = Graph::open(&path).unwrap();
    let view = graph.read().unwrap();
    assert_eq!(view.find("kept").unwrap().unwrap().state, "ready");
    assert_eq!(view.log_position().unwrap(), 1);
}

#[test]
fn a_prefix_is_plain_text_in_any_script() {
    let mut graph = Graph::in_memory().unwrap();
    for name in ["a/𝒵", "a/b", "a0", "A/b", "a%", "a/任务"] {
        add(&mut graph, name, if name == "a/b" { "x" } else { "y" });
    }
    let view = graph.read().unwrap();
    let names = |found: Vec<st_graph::Subject>| Vec::from_iter(found.into_iter().map(|s| s.name));
    assert_eq!(names(view.list("a/").unwrap()), ["a/𝒵", "a/b", "a/任务"]);
    assert_eq!(names(view.list("a%").unwrap()), ["a%"]);
    let in_state = view.list_in_state("a/", "y").unwrap();
    assert_eq!(names(in_state), ["a/𝒵", "a/任务"]);
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let (_dir, path) = scratch();
    add(&mut Graph::open(&path).unwrap(), "kept", "ready");
    let db = rusqlite::Connection::open(&path).unwrap();
    db.pragma_update(None, "user_version", FORMAT_VERSION + 1)
        .unwrap();
    drop(db);
    let before = fs::read(&path).unwrap();

    let error = Graph::open(&path).unwrap_err();
    assert!(matches!(error, Error::NewerFormat { found, .. } if found == FORMAT_VERSION + 1));
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
fn other_files_are_refused_untouched() {
    let (_dir, path) = scratch();
    let db = rusqlite::Connection::open(&path).unwrap();
    db.execute_batch("CREATE TABLE recipes (name)").unwrap();
    drop(db);
    let before = fs::read(&path).unwrap();
    assert!(matches!(Graph::open(&path), Err(Error::Foreign(_))));
    assert_eq!(fs::read(&path).unwrap(), before);

    let text = "not a database\n".repeat(100);
    fs::write(&path, &text).unwrap();
    assert!(matches!(Graph::open(&path), Err(Error::Damaged(_))));
    assert_eq!(fs::read_to_string(&path).unwrap(), text);
}

#[test]
fn many_connections_create_and_write_one_file_at_once() {
    let (_dir, path) = scratch();
    std::thread::scope(|scope| {
        for writer in 0..16 {
            let path = &path;
            scope.spawn(move || {
                for n in 0..10 {
                    let mut graph = Graph::open(path).unwrap();
                    add(&mut graph, &format!("{writer}/{n}"), "new");
                }
            });
        }
    });
    let mut graph = Graph::open(&path).unwrap();
    assert_eq!(graph.read().unwrap().list("").unwrap().len(), 160);
}

#[test]
fn short_lived_writers_keep_the_write_ahead_log_small() {
    let (dir, path) = scratch();
    for n in 0..200 {
        add(&mut Graph::open(&path).unwrap(), &n.to_string(), "new");
    }
    let wal = fs::metadata(dir.path().join("graph.db-wal")).map_or(0, |wal| wal.len());
    assert!(wal <= 256 * 1024, "{wal} bytes");
}
