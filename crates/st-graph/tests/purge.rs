//! Deleting for good: from the log, and from the bytes on disk.

use std::fs;

use st_graph::{Change, Error, Graph, SubjectId};
use tempfile::TempDir;

fn write<T>(graph: &mut Graph, edit: impl FnOnce(&Change<'_>) -> Result<T, Error>) -> T {
    let change = graph.write().unwrap();
    let value = edit(&change).unwrap();
    change.commit().unwrap();
    value
}

fn add(graph: &mut Graph, name: &str, text: &str) -> SubjectId {
    write(graph, |change| {
        let id = change.create(name, "new", &[])?;
        change.set_field(id, "text", text)?;
        change.note(id, "remark", text)?;
        Ok(id)
    })
}

fn kinds(graph: &mut Graph, id: SubjectId) -> Vec<String> {
    let log = graph.read().unwrap().log(id).unwrap();
    log.into_iter().map(|entry| entry.kind).collect()
}

fn is_on_disk(dir: &TempDir, text: &str) -> bool {
    fs::read_dir(dir).unwrap().any(|file| {
        let bytes = fs::read(file.unwrap().path()).unwrap();
        String::from_utf8_lossy(&bytes).contains(text)
    })
}

#[test]
fn a_reader_that_follows_the_log_sees_a_purge_and_what_comes_after() {
    let mut graph = Graph::in_memory().unwrap();
    let id = add(&mut graph, "gone", "secret");
    let position = graph.read().unwrap().log_position().unwrap();
    write(&mut graph, |change| change.purge(id));
    assert!(graph.scrub().unwrap());
    assert_eq!(kinds(&mut graph, id), ["removed"]);

    let next = add(&mut graph, "gone", "again");
    let view = graph.read().unwrap();
    assert!(next > id);
    assert_eq!(view.changed_after(position).unwrap(), [id, next]);
    assert_eq!(view.log(next).unwrap()[0].seq, position + 2);
}

#[test]
fn a_subject_that_another_depends_on_is_not_purged() {
    let mut graph = Graph::in_memory().unwrap();
    let needed = add(&mut graph, "needed", "text");
    let change = graph.write().unwrap();
    change.create("dependent", "new", &[needed]).unwrap();
    assert!(matches!(change.purge(needed), Err(Error::DependedOn(_))));
    assert_eq!(change.log(needed).unwrap().len(), 3);
}

#[test]
fn removed_subjects_are_purged_by_their_last_name() {
    let mut graph = Graph::in_memory().unwrap();
    let [removed, moved_in, moved_out, other, alive] =
        ["a/1", "b/1", "a/2", "ab/1", "a/3"].map(|name| add(&mut graph, name, "text"));
    write(&mut graph, |change| {
        change.rename(moved_in, "a/4")?;
        change.rename(moved_out, "b/2")?;
        [moved_in, moved_out, other, removed]
            .into_iter()
            .try_for_each(|id| change.remove(id))
    });
    let position = graph.read().unwrap().log_position().unwrap();
    write(&mut graph, |change| change.purge_removed("a/"));

    for id in [removed, moved_in] {
        assert_eq!(kinds(&mut graph, id), ["removed"]);
    }
    for id in [moved_out, other, alive] {
        assert_eq!(kinds(&mut graph, id)[..3], ["created", "field", "remark"]);
    }
    assert!(graph.read().unwrap().log_position().unwrap() > position);
}

#[test]
fn scrubbing_leaves_no_purged_text_in_any_file() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("graph.db");
    let mut graph = Graph::open(&path).unwrap();
    let mut idle = Graph::open(&path).unwrap();
    // Texts of many sizes, some overwritten, leave copies in split, freed and overflow pages.
    let mut purged = Vec::new();
    for n in 0..60 {
        add(&mut graph, &format!("kept/{n}"), &"public ".repeat(n));
        let id = add(&mut graph, &format!("secret/{n}"), &"secret ".repeat(n * n));
        write(&mut graph, |change| change.set_field(id, "text", "secret"));
        purged.push(id);
    }
    write(&mut graph, |change| {
        purged.iter().try_for_each(|&id| change.purge(id))
    });
    assert!(is_on_disk(&dir, "secret"));

    assert!(graph.scrub().unwrap());
    assert!(!is_on_disk(&dir, "secret"));
    assert_eq!(idle.read().unwrap().list("").unwrap().len(), 60);
    add(&mut idle, "later", "text");
    let mut reopened = Graph::open(&path).unwrap();
    assert_eq!(reopened.read().unwrap().list("").unwrap().len(), 61);
}

#[test]
fn a_scrub_that_a_reader_holds_up_is_finished_when_the_reader_closes() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("graph.db");
    let mut graph = Graph::open(&path).unwrap();
    let id = add(&mut graph, "gone", "secret");
    let mut reader = Graph::open(&path).unwrap();
    let view = reader.read().unwrap();
    assert!(view.get(id).unwrap().is_some());

    write(&mut graph, |change| change.purge(id));
    assert!(!graph.scrub().unwrap());
    add(&mut graph, "later", "text");
    assert_eq!(view.field::<String>(id, "text").unwrap().unwrap(), "secret");

    drop(view);
    drop(reader);
    assert!(!is_on_disk(&dir, "secret"));
    assert!(!dir.path().join("graph.db-scrub").exists());
}
