// Written by `cargo xtask pin-api`. Do not edit.
#![cfg(feature = "st-worktree")]

const _: bool = cfg!(feature = "st-worktree-fail-points");
mod Change {
    fn Change(path: std::path::PathBuf, renamed_from: Option<std::path::PathBuf>, added: Option<u64>, removed: Option<u64>) -> st_worktree::Change { st_worktree::Change { path, renamed_from, added, removed } }
    fn traits_0(it: st_worktree::Change) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Checkout {
    fn traits_0(it: st_worktree::Checkout) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_worktree::Checkout) -> impl serde::de::Deserialize<'de> { it }
    fn branch(this: &st_worktree::Checkout) -> st_worktree::Result<Option<String>> { st_worktree::Checkout::branch(this) }
    fn changed(this: &st_worktree::Checkout, from: &st_worktree::TreeId, to: &st_worktree::TreeId) -> st_worktree::Result<Vec<std::path::PathBuf>> { st_worktree::Checkout::changed(this, from, to) }
    fn changes(this: &st_worktree::Checkout, base: &st_worktree::CommitId, tree: &st_worktree::TreeId) -> st_worktree::Result<Vec<st_worktree::Change>> { st_worktree::Checkout::changes(this, base, tree) }
    fn check_size(this: &st_worktree::Checkout) -> st_worktree::Result<()> { st_worktree::Checkout::check_size(this) }
    fn combine(this: &st_worktree::Checkout, base: &st_worktree::CommitId, others: &[st_worktree::CommitId], message: &str) -> st_worktree::Result<st_worktree::CommitId> { st_worktree::Checkout::combine(this, base, others, message) }
    fn common_dir<'this>(this: &'this st_worktree::Checkout) -> &'this std::path::Path { st_worktree::Checkout::common_dir(this) }
    fn contains(this: &st_worktree::Checkout, descendant: &st_worktree::CommitId, ancestor: &st_worktree::CommitId) -> st_worktree::Result<bool> { st_worktree::Checkout::contains(this, descendant, ancestor) }
    fn discover(dir: impl AsRef<std::path::Path>) -> st_worktree::Result<Option<st_worktree::Checkout>> { st_worktree::Checkout::discover(dir) }
    fn drop_scratch(this: &st_worktree::Checkout, path: impl AsRef<std::path::Path>) -> st_worktree::Result<()> { st_worktree::Checkout::drop_scratch(this, path) }
    fn echo_branch(this: &st_worktree::Checkout, branch: &str, commit: &st_worktree::CommitId) -> st_worktree::Result<()> { st_worktree::Checkout::echo_branch(this, branch, commit) }
    fn expire(this: &st_worktree::Checkout, name: &str, since: std::time::SystemTime, until: std::time::SystemTime) -> st_worktree::Result<()> { st_worktree::Checkout::expire(this, name, since, until) }
    fn fetch(this: &st_worktree::Checkout, via: &[std::ffi::OsString], theirs: &str, ours: &str) -> st_worktree::Result<()> { st_worktree::Checkout::fetch(this, via, theirs, ours) }
    fn forget(this: &st_worktree::Checkout, prefix: &str) -> st_worktree::Result<()> { st_worktree::Checkout::forget(this, prefix) }
    fn git_dir<'this>(this: &'this st_worktree::Checkout) -> &'this std::path::Path { st_worktree::Checkout::git_dir(this) }
    fn habits(this: &st_worktree::Checkout) -> st_worktree::Result<st_worktree::Habits> { st_worktree::Checkout::habits(this) }
    fn has(this: &st_worktree::Checkout, commit: &st_worktree::CommitId) -> st_worktree::Result<bool> { st_worktree::Checkout::has(this, commit) }
    fn has_identity(this: &st_worktree::Checkout) -> bool { st_worktree::Checkout::has_identity(this) }
    fn head(this: &st_worktree::Checkout) -> st_worktree::Result<st_worktree::CommitId> { st_worktree::Checkout::head(this) }
    fn in_trash(this: &st_worktree::Checkout, name: &str) -> st_worktree::Result<Option<st_worktree::Parcel>> { st_worktree::Checkout::in_trash(this, name) }
    fn is_shadow(this: &st_worktree::Checkout) -> bool { st_worktree::Checkout::is_shadow(this) }
    fn keep(this: &st_worktree::Checkout, name: &str, commit: &st_worktree::CommitId) -> st_worktree::Result<()> { st_worktree::Checkout::keep(this, name, commit) }
    fn merge_turn(this: &st_worktree::Checkout) -> st_worktree::Result<st_worktree::MergeTurn> { st_worktree::Checkout::merge_turn(this) }
    fn pack_included(this: &st_worktree::Checkout, out: &mut (dyn std::io::Write)) -> st_worktree::Result<()> { st_worktree::Checkout::pack_included(this, out) }
    fn parcel(this: &st_worktree::Checkout) -> st_worktree::Result<st_worktree::Parcel> { st_worktree::Checkout::parcel(this) }
    fn patch(this: &st_worktree::Checkout, base: &st_worktree::CommitId, tree: &st_worktree::TreeId, paths: &[std::path::PathBuf], out: &mut (dyn std::io::Write)) -> st_worktree::Result<()> { st_worktree::Checkout::patch(this, base, tree, paths, out) }
    fn pin(this: &st_worktree::Checkout) -> st_worktree::Result<st_worktree::Pin> { st_worktree::Checkout::pin(this) }
    fn places_if_at(this: &st_worktree::Checkout, old: &std::path::Path) -> Vec<(std::path::PathBuf, std::path::PathBuf)> { st_worktree::Checkout::places_if_at(this, old) }
    fn put_in_trash(this: &st_worktree::Checkout, name: &str, parcel: &st_worktree::Parcel, at: std::time::SystemTime) -> st_worktree::Result<()> { st_worktree::Checkout::put_in_trash(this, name, parcel, at) }
    fn recover(this: &st_worktree::Checkout) -> st_worktree::Result<()> { st_worktree::Checkout::recover(this) }
    fn refresh(this: &st_worktree::Checkout, any_size: bool, progress: st_worktree::OnProgress<'_>) -> st_worktree::Result<Vec<std::path::PathBuf>> { st_worktree::Checkout::refresh(this, any_size, progress) }
    fn relink(this: &st_worktree::Checkout) -> st_worktree::Result<()> { st_worktree::Checkout::relink(this) }
    fn retire(this: &st_worktree::Checkout, is_needed: impl FnOnce() -> bool) -> st_worktree::Result<()> { st_worktree::Checkout::retire(this, is_needed) }
    fn root<'this>(this: &'this st_worktree::Checkout) -> &'this std::path::Path { st_worktree::Checkout::root(this) }
    fn scratch(this: &st_worktree::Checkout, path: impl AsRef<std::path::Path>, commit: &st_worktree::CommitId) -> st_worktree::Result<st_worktree::Scratch> { st_worktree::Checkout::scratch(this, path, commit) }
    fn seal(this: &st_worktree::Checkout, parcel: &st_worktree::Parcel) -> st_worktree::Result<st_worktree::CommitId> { st_worktree::Checkout::seal(this, parcel) }
    fn send(this: &st_worktree::Checkout, via: &[std::ffi::OsString], name: &str, commits: &[st_worktree::CommitId]) -> st_worktree::Result<()> { st_worktree::Checkout::send(this, via, name, commits) }
    fn shadow(folder: impl AsRef<std::path::Path>, home: impl AsRef<std::path::Path>) -> st_worktree::Result<st_worktree::Checkout> { st_worktree::Checkout::shadow(folder, home) }
    fn tip(this: &st_worktree::Checkout, branch: &str) -> st_worktree::Result<Option<st_worktree::CommitId>> { st_worktree::Checkout::tip(this, branch) }
    fn tree_of(this: &st_worktree::Checkout, commit: &st_worktree::CommitId) -> st_worktree::Result<st_worktree::TreeId> { st_worktree::Checkout::tree_of(this, commit) }
    fn try_merge_turn(this: &st_worktree::Checkout) -> st_worktree::Result<Option<st_worktree::MergeTurn>> { st_worktree::Checkout::try_merge_turn(this) }
    fn twin(dir: impl AsRef<std::path::Path>, habits: &st_worktree::Habits) -> st_worktree::Result<st_worktree::Checkout> { st_worktree::Checkout::twin(dir, habits) }
    fn uncommitted(this: &st_worktree::Checkout) -> st_worktree::Result<Vec<std::path::PathBuf>> { st_worktree::Checkout::uncommitted(this) }
    fn working_trees(this: &st_worktree::Checkout) -> Vec<std::path::PathBuf> { st_worktree::Checkout::working_trees(this) }
    fn worktree(this: &st_worktree::Checkout, path: impl AsRef<std::path::Path>, branch: &str) -> st_worktree::Result<st_worktree::Worktree> { st_worktree::Checkout::worktree(this, path, branch) }
}
mod CommitId {
    fn traits_0(it: st_worktree::CommitId) -> impl Clone + Eq + Ord + PartialEq + PartialOrd + Send + Sync + TryFrom<String, Error = st_worktree::Error> + Unpin + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::panic::RefUnwindSafe + std::panic::UnwindSafe + std::str::FromStr<Err = st_worktree::Error> { it }
    fn traits_1<'de>(it: st_worktree::CommitId) -> impl serde::de::Deserialize<'de> { it }
    fn as_str<'this>(this: &'this st_worktree::CommitId) -> &'this str { st_worktree::CommitId::as_str(this) }
    fn short<'this>(this: &'this st_worktree::CommitId) -> &'this str { st_worktree::CommitId::short(this) }
}
mod DiffFormat {
    fn Patch() -> st_worktree::DiffFormat { st_worktree::DiffFormat::Patch }
    fn Stat() -> st_worktree::DiffFormat { st_worktree::DiffFormat::Stat }
    fn traits_0(it: st_worktree::DiffFormat) -> impl Clone + Copy + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Error {
    fn NoCommit() -> st_worktree::Error { st_worktree::Error::NoCommit }
    fn Bare(path: std::path::PathBuf) -> st_worktree::Error { st_worktree::Error::Bare { path } }
    fn TooLarge(path: std::path::PathBuf, files: usize, bytes: u64, counted_all: bool) -> st_worktree::Error { st_worktree::Error::TooLarge { path, files, bytes, counted_all } }
    fn BranchExists(branch: String) -> st_worktree::Error { st_worktree::Error::BranchExists { branch } }
    fn PathExists(path: std::path::PathBuf) -> st_worktree::Error { st_worktree::Error::PathExists { path } }
    fn Missing(path: std::path::PathBuf) -> st_worktree::Error { st_worktree::Error::Missing { path } }
    fn Unlinked(path: std::path::PathBuf) -> st_worktree::Error { st_worktree::Error::Unlinked { path } }
    fn NotOurs(path: std::path::PathBuf) -> st_worktree::Error { st_worktree::Error::NotOurs { path } }
    fn Unfinished(path: std::path::PathBuf, operation: &'static str) -> st_worktree::Error { st_worktree::Error::Unfinished { path, operation } }
    fn NestedWork(paths: Vec<std::path::PathBuf>) -> st_worktree::Error { st_worktree::Error::NestedWork { paths } }
    fn Conflict(files: Vec<std::path::PathBuf>) -> st_worktree::Error { st_worktree::Error::Conflict { files } }
    fn InTheWay(files: Vec<std::path::PathBuf>) -> st_worktree::Error { st_worktree::Error::InTheWay { files } }
    fn CommitRefused(output: String) -> st_worktree::Error { st_worktree::Error::CommitRefused { output } }
    fn Moved() -> st_worktree::Error { st_worktree::Error::Moved }
    fn Locked(path: std::path::PathBuf) -> st_worktree::Error { st_worktree::Error::Locked { path } }
    fn LfsMissing() -> st_worktree::Error { st_worktree::Error::LfsMissing }
    fn NotInTrash(name: String) -> st_worktree::Error { st_worktree::Error::NotInTrash { name } }
    fn Invalid(what: &'static str, text: String) -> st_worktree::Error { st_worktree::Error::Invalid { what, text } }
    fn Git(command: &'static str, stderr: String) -> st_worktree::Error { st_worktree::Error::Git { command, stderr } }
    fn Io(action: String, cause: std::io::Error) -> st_worktree::Error { st_worktree::Error::Io { action, cause } }
    fn traits_0(it: st_worktree::Error) -> impl Send + Sync + Unpin + std::error::Error + std::fmt::Debug + std::fmt::Display { it }
}
mod Habits {
    fn traits_0(it: st_worktree::Habits) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_worktree::Habits) -> impl serde::de::Deserialize<'de> { it }
}
mod IgnoredFolders {
    fn traits_0(it: st_worktree::IgnoredFolders) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_worktree::IgnoredFolders) -> impl serde::de::Deserialize<'de> { it }
    fn hold(this: &mut st_worktree::IgnoredFolders, path: &std::path::Path, is_folder: bool) -> bool { st_worktree::IgnoredFolders::hold(this, path, is_folder) }
    fn new(top: &std::path::Path, repository: Option<&st_worktree::Checkout>) -> st_worktree::IgnoredFolders { st_worktree::IgnoredFolders::new(top, repository) }
}
mod MergeStyle {
    fn Commit() -> st_worktree::MergeStyle { st_worktree::MergeStyle::Commit }
    fn Squash() -> st_worktree::MergeStyle { st_worktree::MergeStyle::Squash }
    fn traits_0(it: st_worktree::MergeStyle) -> impl Clone + Copy + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod MergeTurn {
    fn traits_0(it: st_worktree::MergeTurn) -> impl Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn prepare<'this>(this: &'this st_worktree::MergeTurn, theirs: &st_worktree::CommitId, message: &str, style: st_worktree::MergeStyle) -> st_worktree::Result<Option<st_worktree::PreparedMerge<'this>>> { st_worktree::MergeTurn::prepare(this, theirs, message, style) }
}
mod OnProgress {
    fn is<'a>(it: st_worktree::OnProgress<'a>) -> &'a (dyn Fn(st_worktree::Progress)) { it }
}
mod Parcel {
    fn Parcel_head(it: &st_worktree::Parcel) { if let st_worktree::Parcel { head: it, .. } = it { let _: *const st_worktree::CommitId = it; } }
    fn Parcel_index(it: &st_worktree::Parcel) { if let st_worktree::Parcel { index: it, .. } = it { let _: *const st_worktree::TreeId = it; } }
    fn Parcel_files(it: &st_worktree::Parcel) { if let st_worktree::Parcel { files: it, .. } = it { let _: *const st_worktree::TreeId = it; } }
    fn traits_0(it: st_worktree::Parcel) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_worktree::Parcel) -> impl serde::de::Deserialize<'de> { it }
    fn new(head: st_worktree::CommitId, files: st_worktree::TreeId) -> st_worktree::Parcel { st_worktree::Parcel::new(head, files) }
}
mod Pin {
    fn traits_0(it: st_worktree::Pin) -> impl Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod PreparedMerge {
    fn traits_0<'turn>(it: st_worktree::PreparedMerge<'turn>) -> impl Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn apply<'turn>(this: st_worktree::PreparedMerge<'turn>) -> st_worktree::Result<()> { st_worktree::PreparedMerge::apply(this) }
    fn commit<'this, 'turn>(this: &'this st_worktree::PreparedMerge<'turn>) -> &'this st_worktree::CommitId { st_worktree::PreparedMerge::commit(this) }
    fn files<'this, 'turn>(this: &'this st_worktree::PreparedMerge<'turn>) -> &'this [std::path::PathBuf] { st_worktree::PreparedMerge::files(this) }
    fn tree<'this, 'turn>(this: &'this st_worktree::PreparedMerge<'turn>) -> &'this st_worktree::TreeId { st_worktree::PreparedMerge::tree(this) }
    fn with_modes_of<'turn>(this: st_worktree::PreparedMerge<'turn>, source: &st_worktree::Worktree) -> st_worktree::PreparedMerge<'turn> { st_worktree::PreparedMerge::with_modes_of(this, source) }
}
mod Progress {
    fn Progress_doing(it: &st_worktree::Progress) { if let st_worktree::Progress { doing: it, .. } = it { let _: *const &'static str = it; } }
    fn Progress_done(it: &st_worktree::Progress) { if let st_worktree::Progress { done: it, .. } = it { let _: *const usize = it; } }
    fn Progress_total(it: &st_worktree::Progress) { if let st_worktree::Progress { total: it, .. } = it { let _: *const Option<usize> = it; } }
    fn traits_0(it: st_worktree::Progress) -> impl Clone + Copy + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::fmt::Display + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Result {
    fn is<T, E>(it: st_worktree::Result<T, E>) -> Result<T, E> { it }
    fn is_by_default<T>(it: st_worktree::Result<T>) -> Result<T, st_worktree::Error> { it }
}
mod Scratch {
    fn traits_0(it: st_worktree::Scratch) -> impl Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn path<'this>(this: &'this st_worktree::Scratch) -> &'this std::path::Path { st_worktree::Scratch::path(this) }
}
mod Snapshot {
    fn Snapshot(head: st_worktree::CommitId, tree: st_worktree::TreeId, uncommitted: Vec<std::path::PathBuf>) -> st_worktree::Snapshot { st_worktree::Snapshot { head, tree, uncommitted } }
    fn traits_0(it: st_worktree::Snapshot) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Spares {
    fn Spares_most(it: &st_worktree::Spares) { if let st_worktree::Spares { most: it, .. } = it { let _: *const usize = it; } }
    fn Spares_warm(it: &st_worktree::Spares) { if let st_worktree::Spares { warm: it, .. } = it { let _: *const Vec<String> = it; } }
    fn traits_0(it: st_worktree::Spares) -> impl Clone + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn clear(this: &st_worktree::Spares) -> st_worktree::Result<usize> { st_worktree::Spares::clear(this) }
    fn new(dir: impl Into<std::path::PathBuf>) -> st_worktree::Spares { st_worktree::Spares::new(dir) }
}
mod Tally {
    fn Tally_files(it: &st_worktree::Tally) { if let st_worktree::Tally { files: it, .. } = it { let _: *const usize = it; } }
    fn Tally_added(it: &st_worktree::Tally) { if let st_worktree::Tally { added: it, .. } = it { let _: *const u64 = it; } }
    fn Tally_removed(it: &st_worktree::Tally) { if let st_worktree::Tally { removed: it, .. } = it { let _: *const u64 = it; } }
    fn Tally_uncommitted(it: &st_worktree::Tally) { if let st_worktree::Tally { uncommitted: it, .. } = it { let _: *const bool = it; } }
    fn traits_0(it: st_worktree::Tally) -> impl Clone + Copy + Default + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod TreeId {
    fn traits_0(it: st_worktree::TreeId) -> impl Clone + Eq + Ord + PartialEq + PartialOrd + Send + Sync + TryFrom<String, Error = st_worktree::Error> + Unpin + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::panic::RefUnwindSafe + std::panic::UnwindSafe + std::str::FromStr<Err = st_worktree::Error> { it }
    fn traits_1<'de>(it: st_worktree::TreeId) -> impl serde::de::Deserialize<'de> { it }
    fn as_str<'this>(this: &'this st_worktree::TreeId) -> &'this str { st_worktree::TreeId::as_str(this) }
    fn short<'this>(this: &'this st_worktree::TreeId) -> &'this str { st_worktree::TreeId::short(this) }
}
mod Unsaved {
    fn Unsaved(commits: Vec<String>, files: Vec<std::path::PathBuf>, submodules: Vec<std::path::PathBuf>) -> st_worktree::Unsaved { st_worktree::Unsaved { commits, files, submodules } }
    fn traits_0(it: st_worktree::Unsaved) -> impl Clone + Default + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn is_empty(this: &st_worktree::Unsaved) -> bool { st_worktree::Unsaved::is_empty(this) }
}
mod Worktree {
    fn traits_0(it: st_worktree::Worktree) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_worktree::Worktree) -> impl serde::de::Deserialize<'de> { it }
    fn adopt(this: &st_worktree::Worktree, recorded: &st_worktree::CommitId) -> st_worktree::Result<bool> { st_worktree::Worktree::adopt(this, recorded) }
    fn branch<'this>(this: &'this st_worktree::Worktree) -> &'this str { st_worktree::Worktree::branch(this) }
    fn changes(this: &st_worktree::Worktree, against: &st_worktree::CommitId) -> st_worktree::Result<Vec<st_worktree::Change>> { st_worktree::Worktree::changes(this, against) }
    fn checkout<'this>(this: &'this st_worktree::Worktree) -> &'this st_worktree::Checkout { st_worktree::Worktree::checkout(this) }
    fn commit(this: &st_worktree::Worktree, snapshot: &st_worktree::Snapshot, message: &str) -> st_worktree::Result<st_worktree::CommitId> { st_worktree::Worktree::commit(this, snapshot, message) }
    fn create(this: &st_worktree::Worktree, start: &st_worktree::CommitId) -> st_worktree::Result<()> { st_worktree::Worktree::create(this, start) }
    fn create_with(this: &st_worktree::Worktree, start: &st_worktree::CommitId, spares: Option<&st_worktree::Spares>, progress: st_worktree::OnProgress<'_>) -> st_worktree::Result<()> { st_worktree::Worktree::create_with(this, start, spares, progress) }
    fn diff(this: &st_worktree::Worktree, against: &st_worktree::CommitId, format: st_worktree::DiffFormat, out: &mut (dyn std::io::Write)) -> st_worktree::Result<()> { st_worktree::Worktree::diff(this, against, format, out) }
    fn exists(this: &st_worktree::Worktree) -> bool { st_worktree::Worktree::exists(this) }
    fn fork_point(this: &st_worktree::Worktree, against: &st_worktree::CommitId) -> st_worktree::Result<st_worktree::CommitId> { st_worktree::Worktree::fork_point(this, against) }
    fn git_dir(this: &st_worktree::Worktree) -> st_worktree::Result<std::path::PathBuf> { st_worktree::Worktree::git_dir(this) }
    fn parcel(this: &st_worktree::Worktree) -> st_worktree::Result<st_worktree::Parcel> { st_worktree::Worktree::parcel(this) }
    fn path<'this>(this: &'this st_worktree::Worktree) -> &'this std::path::Path { st_worktree::Worktree::path(this) }
    fn record(this: &st_worktree::Worktree, snapshot: &st_worktree::Snapshot, message: &str) -> st_worktree::Result<st_worktree::CommitId> { st_worktree::Worktree::record(this, snapshot, message) }
    fn recover(this: &st_worktree::Worktree) -> st_worktree::Result<()> { st_worktree::Worktree::recover(this) }
    fn remove(this: &st_worktree::Worktree, trash_name: &str, keep_branch: bool) -> st_worktree::Result<()> { st_worktree::Worktree::remove(this, trash_name, keep_branch) }
    fn remove_with(this: &st_worktree::Worktree, trash_name: &str, keep_branch: bool, spares: Option<&st_worktree::Spares>) -> st_worktree::Result<()> { st_worktree::Worktree::remove_with(this, trash_name, keep_branch, spares) }
    fn restore(this: &st_worktree::Worktree, trash_name: &str) -> st_worktree::Result<()> { st_worktree::Worktree::restore(this, trash_name) }
    fn snapshot(this: &st_worktree::Worktree) -> st_worktree::Result<st_worktree::Snapshot> { st_worktree::Worktree::snapshot(this) }
    fn tally(this: &st_worktree::Worktree, against: &st_worktree::CommitId, idle: bool) -> st_worktree::Result<st_worktree::Tally> { st_worktree::Worktree::tally(this, against, idle) }
    fn undo_create(this: &st_worktree::Worktree, start: &st_worktree::CommitId) -> st_worktree::Result<()> { st_worktree::Worktree::undo_create(this, start) }
    fn unpack(this: &st_worktree::Worktree, parcel: &st_worktree::Parcel) -> st_worktree::Result<()> { st_worktree::Worktree::unpack(this, parcel) }
    fn unpack_included(this: &st_worktree::Worktree, archive: &mut (dyn std::io::Read)) -> st_worktree::Result<()> { st_worktree::Worktree::unpack_included(this, archive) }
    fn unsaved(this: &st_worktree::Worktree, safe: &[st_worktree::CommitId]) -> st_worktree::Result<st_worktree::Unsaved> { st_worktree::Worktree::unsaved(this, safe) }
}
