// Written by `cargo xtask pin-api`. Do not edit.
#![cfg(feature = "st-graph")]

mod Change {
    fn traits_0<'g>(it: st_graph::Change<'g>) -> impl Unpin + std::fmt::Debug + std::ops::Deref<Target = st_graph::View<'g>> { it }
    fn commit<'g>(this: st_graph::Change<'g>) -> Result<(), st_graph::Error> { st_graph::Change::commit(this) }
    fn create<'g>(this: &st_graph::Change<'g>, name: &str, state: &str, depends_on: &[st_graph::SubjectId]) -> Result<st_graph::SubjectId, st_graph::Error> { st_graph::Change::create(this, name, state, depends_on) }
    fn note<'g, T>(this: &st_graph::Change<'g>, id: st_graph::SubjectId, kind: &str, data: &T) -> Result<(), st_graph::Error> where T: serde::ser::Serialize + ?Sized { st_graph::Change::note(this, id, kind, data) }
    fn remove<'g>(this: &st_graph::Change<'g>, id: st_graph::SubjectId) -> Result<(), st_graph::Error> { st_graph::Change::remove(this, id) }
    fn rename<'g>(this: &st_graph::Change<'g>, id: st_graph::SubjectId, name: &str) -> Result<(), st_graph::Error> { st_graph::Change::rename(this, id, name) }
    fn set_field<'g, T>(this: &st_graph::Change<'g>, id: st_graph::SubjectId, key: &str, value: &T) -> Result<(), st_graph::Error> where T: serde::ser::Serialize + ?Sized { st_graph::Change::set_field(this, id, key, value) }
    fn set_state<'g>(this: &st_graph::Change<'g>, id: st_graph::SubjectId, state: &str) -> Result<(), st_graph::Error> { st_graph::Change::set_state(this, id, state) }
}
mod Entry {
    fn Entry_seq(it: &st_graph::Entry) { if let st_graph::Entry { seq: it, .. } = it { let _: *const u64 = it; } }
    fn Entry_at(it: &st_graph::Entry) { if let st_graph::Entry { at: it, .. } = it { let _: *const std::time::SystemTime = it; } }
    fn Entry_subject(it: &st_graph::Entry) { if let st_graph::Entry { subject: it, .. } = it { let _: *const st_graph::SubjectId = it; } }
    fn Entry_kind(it: &st_graph::Entry) { if let st_graph::Entry { kind: it, .. } = it { let _: *const String = it; } }
    fn Entry_data(it: &st_graph::Entry) { if let st_graph::Entry { data: it, .. } = it { let _: *const serde_json::Value = it; } }
    fn traits_0(it: st_graph::Entry) -> impl Clone + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Error {
    fn NewerFormat(path: std::path::PathBuf, found: u32) -> st_graph::Error { st_graph::Error::NewerFormat { path, found } }
    fn Foreign(_0: std::path::PathBuf) -> st_graph::Error { st_graph::Error::Foreign(_0) }
    fn Exists(_0: String) -> st_graph::Error { st_graph::Error::Exists(_0) }
    fn NoSuchSubject() -> st_graph::Error { st_graph::Error::NoSuchSubject }
    fn DependedOn(_0: String) -> st_graph::Error { st_graph::Error::DependedOn(_0) }
    fn Value(_0: serde_json::Error) -> st_graph::Error { st_graph::Error::Value(_0) }
    fn Damaged(_0: String) -> st_graph::Error { st_graph::Error::Damaged(_0) }
    fn Storage(_0: Box<dyn std::error::Error + Send + Sync>) -> st_graph::Error { st_graph::Error::Storage(_0) }
    fn traits_0(it: st_graph::Error) -> impl From<rusqlite::Error> + From<serde_json::Error> + From<std::io::Error> + Send + Sync + Unpin + std::error::Error + std::fmt::Debug + std::fmt::Display { it }
}
mod FORMAT_VERSION {
    const FORMAT_VERSION: u32 = st_graph::FORMAT_VERSION;
}
mod Graph {
    fn traits_0(it: st_graph::Graph) -> impl Send + Unpin + std::fmt::Debug { it }
    fn in_memory() -> Result<st_graph::Graph, st_graph::Error> { st_graph::Graph::in_memory() }
    fn open(path: impl AsRef<std::path::Path>) -> Result<st_graph::Graph, st_graph::Error> { st_graph::Graph::open(path) }
    fn read<'this>(this: &'this mut st_graph::Graph) -> Result<st_graph::View<'this>, st_graph::Error> { st_graph::Graph::read(this) }
    fn write<'this>(this: &'this mut st_graph::Graph) -> Result<st_graph::Change<'this>, st_graph::Error> { st_graph::Graph::write(this) }
}
mod Subject {
    fn Subject_id(it: &st_graph::Subject) { if let st_graph::Subject { id: it, .. } = it { let _: *const st_graph::SubjectId = it; } }
    fn Subject_name(it: &st_graph::Subject) { if let st_graph::Subject { name: it, .. } = it { let _: *const String = it; } }
    fn Subject_state(it: &st_graph::Subject) { if let st_graph::Subject { state: it, .. } = it { let _: *const String = it; } }
    fn traits_0(it: st_graph::Subject) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod SubjectId {
    fn traits_0(it: st_graph::SubjectId) -> impl Clone + Copy + Eq + Ord + PartialEq + PartialOrd + Send + Sync + Unpin + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod View {
    fn traits_0<'g>(it: st_graph::View<'g>) -> impl Unpin + std::fmt::Debug { it }
    fn changed_after<'g>(this: &st_graph::View<'g>, seq: u64) -> Result<Vec<st_graph::SubjectId>, st_graph::Error> { st_graph::View::changed_after(this, seq) }
    fn count_in_state<'g>(this: &st_graph::View<'g>, prefix: &str, state: &str) -> Result<usize, st_graph::Error> { st_graph::View::count_in_state(this, prefix, state) }
    fn dependencies<'g>(this: &st_graph::View<'g>, id: st_graph::SubjectId) -> Result<Vec<st_graph::Subject>, st_graph::Error> { st_graph::View::dependencies(this, id) }
    fn dependents<'g>(this: &st_graph::View<'g>, id: st_graph::SubjectId) -> Result<Vec<st_graph::Subject>, st_graph::Error> { st_graph::View::dependents(this, id) }
    fn field<'g, T>(this: &st_graph::View<'g>, id: st_graph::SubjectId, key: &str) -> Result<Option<T>, st_graph::Error> where T: serde::de::DeserializeOwned { st_graph::View::field(this, id, key) }
    fn fields<'g>(this: &st_graph::View<'g>, id: st_graph::SubjectId) -> Result<serde_json::Map<String, serde_json::Value>, st_graph::Error> { st_graph::View::fields(this, id) }
    fn find<'g>(this: &st_graph::View<'g>, name: &str) -> Result<Option<st_graph::Subject>, st_graph::Error> { st_graph::View::find(this, name) }
    fn get<'g>(this: &st_graph::View<'g>, id: st_graph::SubjectId) -> Result<Option<st_graph::Subject>, st_graph::Error> { st_graph::View::get(this, id) }
    fn list<'g>(this: &st_graph::View<'g>, prefix: &str) -> Result<Vec<st_graph::Subject>, st_graph::Error> { st_graph::View::list(this, prefix) }
    fn list_in_state<'g>(this: &st_graph::View<'g>, prefix: &str, state: &str) -> Result<Vec<st_graph::Subject>, st_graph::Error> { st_graph::View::list_in_state(this, prefix, state) }
    fn log<'g>(this: &st_graph::View<'g>, id: st_graph::SubjectId) -> Result<Vec<st_graph::Entry>, st_graph::Error> { st_graph::View::log(this, id) }
    fn log_after<'g>(this: &st_graph::View<'g>, seq: u64, kind: &str) -> Result<Vec<st_graph::Entry>, st_graph::Error> { st_graph::View::log_after(this, seq, kind) }
    fn log_position<'g>(this: &st_graph::View<'g>) -> Result<u64, st_graph::Error> { st_graph::View::log_position(this) }
    fn notes<'g, T>(this: &st_graph::View<'g>, id: st_graph::SubjectId, kind: &str) -> Result<Vec<T>, st_graph::Error> where T: serde::de::DeserializeOwned { st_graph::View::notes(this, id, kind) }
}
