// Written by `cargo xtask pin-api`. Do not edit.
#![cfg(feature = "st-tasks")]

const _: bool = cfg!(feature = "st-tasks-fail-points");
mod AGENT_COMMAND {
    const AGENT_COMMAND: &str = st_tasks::AGENT_COMMAND;
}
mod Answer {
    fn Answer_id(it: &st_tasks::Answer) { if let st_tasks::Answer { id: it, .. } = it { let _: *const st_tasks::Id = it; } }
    fn Answer_agent(it: &st_tasks::Answer) { if let st_tasks::Answer { agent: it, .. } = it { let _: *const String = it; } }
    fn Answer_answer(it: &st_tasks::Answer) { if let st_tasks::Answer { answer: it, .. } = it { let _: *const Option<String> = it; } }
    fn Answer_pane(it: &st_tasks::Answer) { if let st_tasks::Answer { pane: it, .. } = it { let _: *const Option<String> = it; } }
    fn Answer_log(it: &st_tasks::Answer) { if let st_tasks::Answer { log: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn Answer_warnings(it: &st_tasks::Answer) { if let st_tasks::Answer { warnings: it, .. } = it { let _: *const Vec<String> = it; } }
    fn traits_0(it: st_tasks::Answer) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_tasks::Answer) -> impl serde::de::Deserialize<'de> { it }
}
mod Answered {
    fn Answered_id(it: &st_tasks::Answered) { if let st_tasks::Answered { id: it, .. } = it { let _: *const String = it; } }
    fn Answered_task(it: &st_tasks::Answered) { if let st_tasks::Answered { task: it, .. } = it { let _: *const st_tasks::Id = it; } }
    fn Answered_gate(it: &st_tasks::Answered) { if let st_tasks::Answered { gate: it, .. } = it { let _: *const String = it; } }
    fn Answered_reviewer(it: &st_tasks::Answered) { if let st_tasks::Answered { reviewer: it, .. } = it { let _: *const String = it; } }
    fn Answered_approved(it: &st_tasks::Answered) { if let st_tasks::Answered { approved: it, .. } = it { let _: *const bool = it; } }
    fn traits_0(it: st_tasks::Answered) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod AskOptions {
    fn AskOptions_agent(it: &st_tasks::AskOptions) { if let st_tasks::AskOptions { agent: it, .. } = it { let _: *const Option<String> = it; } }
    fn AskOptions_model(it: &st_tasks::AskOptions) { if let st_tasks::AskOptions { model: it, .. } = it { let _: *const Option<String> = it; } }
    fn AskOptions_placement(it: &st_tasks::AskOptions) { if let st_tasks::AskOptions { placement: it, .. } = it { let _: *const st_tasks::Placement = it; } }
    fn traits_0(it: st_tasks::AskOptions) -> impl Clone + Default + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod AttemptReport {
    fn AttemptReport_number(it: &st_tasks::AttemptReport) { if let st_tasks::AttemptReport { number: it, .. } = it { let _: *const u32 = it; } }
    fn AttemptReport_started(it: &st_tasks::AttemptReport) { if let st_tasks::AttemptReport { started: it, .. } = it { let _: *const Option<String> = it; } }
    fn AttemptReport_ended(it: &st_tasks::AttemptReport) { if let st_tasks::AttemptReport { ended: it, .. } = it { let _: *const Option<String> = it; } }
    fn AttemptReport_summary(it: &st_tasks::AttemptReport) { if let st_tasks::AttemptReport { summary: it, .. } = it { let _: *const Option<String> = it; } }
    fn AttemptReport_failure(it: &st_tasks::AttemptReport) { if let st_tasks::AttemptReport { failure: it, .. } = it { let _: *const Option<String> = it; } }
    fn AttemptReport_gates(it: &st_tasks::AttemptReport) { if let st_tasks::AttemptReport { gates: it, .. } = it { let _: *const Vec<st_tasks::GateReport> = it; } }
    fn traits_0(it: st_tasks::AttemptReport) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Change {
    fn is(it: st_tasks::Change) -> st_worktree::Change { it }
}
mod CleanOptions {
    fn CleanOptions_force(it: &st_tasks::CleanOptions) { if let st_tasks::CleanOptions { force: it, .. } = it { let _: *const bool = it; } }
    fn CleanOptions_keep_branch(it: &st_tasks::CleanOptions) { if let st_tasks::CleanOptions { keep_branch: it, .. } = it { let _: *const bool = it; } }
    fn traits_0(it: st_tasks::CleanOptions) -> impl Clone + Default + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod CommitId {
    fn is(it: st_tasks::CommitId) -> st_worktree::CommitId { it }
}
mod DiffFormat {
    fn is(it: st_tasks::DiffFormat) -> st_worktree::DiffFormat { it }
}
mod Environment {
    fn Environment_home(it: &st_tasks::Environment) { if let st_tasks::Environment { home: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn Environment_config_file(it: &st_tasks::Environment) { if let st_tasks::Environment { config_file: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn Environment_cwd(it: &st_tasks::Environment) { if let st_tasks::Environment { cwd: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn Environment_run(it: &st_tasks::Environment) { if let st_tasks::Environment { run: it, .. } = it { let _: *const Option<st_tasks::Name> = it; } }
    fn Environment_worker(it: &st_tasks::Environment) { if let st_tasks::Environment { worker: it, .. } = it { let _: *const Option<st_tasks::Id> = it; } }
    fn Environment_program(it: &st_tasks::Environment) { if let st_tasks::Environment { program: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn traits_0(it: st_tasks::Environment) -> impl Clone + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn from_process() -> Result<st_tasks::Environment, st_tasks::Error> { st_tasks::Environment::from_process() }
}
mod Error {
    fn InvalidName(name: String, why: String) -> st_tasks::Error { st_tasks::Error::InvalidName { name, why } }
    fn Unusable(what: String, why: String) -> st_tasks::Error { st_tasks::Error::Unusable { what, why } }
    fn Config(path: std::path::PathBuf, line: usize, column: usize, message: String, advice: Option<String>) -> st_tasks::Error { st_tasks::Error::Config { path, line, column, message, advice } }
    fn Invalid(_0: st_gates::kdl::Problems) -> st_tasks::Error { st_tasks::Error::Invalid(_0) }
    fn Inputs(_0: Vec<String>) -> st_tasks::Error { st_tasks::Error::Inputs(_0) }
    fn UnknownItem(_0: String) -> st_tasks::Error { st_tasks::Error::UnknownItem(_0) }
    fn ItemClosed(id: String, why: &'static str) -> st_tasks::Error { st_tasks::Error::ItemClosed { id, why } }
    fn NotTheReviewer(person: String, reviewer: String) -> st_tasks::Error { st_tasks::Error::NotTheReviewer { person, reviewer } }
    fn NotAProduct(id: st_tasks::Id, subject: String, products: Vec<String>) -> st_tasks::Error { st_tasks::Error::NotAProduct { id, subject, products } }
    fn OutOfBounds(id: st_tasks::Id, files: Vec<std::path::PathBuf>, allow: String) -> st_tasks::Error { st_tasks::Error::OutOfBounds { id, files, allow } }
    fn Agentless() -> st_tasks::Error { st_tasks::Error::Agentless }
    fn SeatTaken(id: st_tasks::Id, seat: String) -> st_tasks::Error { st_tasks::Error::SeatTaken { id, seat } }
    fn Held(id: st_tasks::Id, what: Vec<String>) -> st_tasks::Error { st_tasks::Error::Held { id, what } }
    fn Outdated(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::Outdated(_0) }
    fn JudgedWhole(id: st_tasks::Id, files: Vec<std::path::PathBuf>) -> st_tasks::Error { st_tasks::Error::JudgedWhole { id, files } }
    fn MissionNotPassed(id: st_tasks::Id, state: st_tasks::TaskState) -> st_tasks::Error { st_tasks::Error::MissionNotPassed { id, state } }
    fn Unknown(what: &'static str, name: String, similar: Option<String>) -> st_tasks::Error { st_tasks::Error::Unknown { what, name, similar } }
    fn UnknownAgent(name: String, known: Vec<String>) -> st_tasks::Error { st_tasks::Error::UnknownAgent { name, known } }
    fn NoAgent() -> st_tasks::Error { st_tasks::Error::NoAgent }
    fn NameTaken(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::NameTaken(_0) }
    fn RunTaken(_0: st_tasks::Name) -> st_tasks::Error { st_tasks::Error::RunTaken(_0) }
    fn OtherProject(run: st_tasks::Name, root: std::path::PathBuf) -> st_tasks::Error { st_tasks::Error::OtherProject { run, root } }
    fn NameReserved(id: st_tasks::Id, fan: st_tasks::Name) -> st_tasks::Error { st_tasks::Error::NameReserved { id, fan } }
    fn FanSize() -> st_tasks::Error { st_tasks::Error::FanSize }
    fn IsAFan(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::IsAFan(_0) }
    fn NotAFan(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::NotAFan(_0) }
    fn NoFan() -> st_tasks::Error { st_tasks::Error::NoFan }
    fn NonePassed(id: st_tasks::Id, workers: Vec<String>) -> st_tasks::Error { st_tasks::Error::NonePassed { id, workers } }
    fn AlreadyPicked(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::AlreadyPicked(_0) }
    fn NotPicked(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::NotPicked(_0) }
    fn ChangedSince(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::ChangedSince(_0) }
    fn NotReviewed(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::NotReviewed(_0) }
    fn PickUncommitted(id: st_tasks::Id, files: Vec<std::path::PathBuf>) -> st_tasks::Error { st_tasks::Error::PickUncommitted { id, files } }
    fn InsideReader() -> st_tasks::Error { st_tasks::Error::InsideReader }
    fn NoAnswer(agent: String, why: String) -> st_tasks::Error { st_tasks::Error::NoAnswer { agent, why } }
    fn NotAWorker() -> st_tasks::Error { st_tasks::Error::NotAWorker }
    fn InsideWorker(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::InsideWorker(_0) }
    fn WrongState(id: st_tasks::Id, state: st_tasks::TaskState, action: &'static str) -> st_tasks::Error { st_tasks::Error::WrongState { id, state, action } }
    fn DependencyNotDone(id: st_tasks::Id, needs: Vec<(st_tasks::Name, st_tasks::TaskState)>) -> st_tasks::Error { st_tasks::Error::DependencyNotDone { id, needs } }
    fn DependencyNotMerged(id: st_tasks::Id, needed: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::DependencyNotMerged { id, needed } }
    fn DependencyNotCommitted(id: st_tasks::Id, needed: st_tasks::Id, files: Vec<std::path::PathBuf>) -> st_tasks::Error { st_tasks::Error::DependencyNotCommitted { id, needed, files } }
    fn DependencyConflict(id: st_tasks::Id, needed: st_tasks::Id, others: Vec<st_tasks::Id>, files: Vec<std::path::PathBuf>) -> st_tasks::Error { st_tasks::Error::DependencyConflict { id, needed, others, files } }
    fn StartFailed(id: st_tasks::Id, why: String) -> st_tasks::Error { st_tasks::Error::StartFailed { id, why } }
    fn NotStarted(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::NotStarted(_0) }
    fn NoGates(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::NoGates(_0) }
    fn NoWorktree(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::NoWorktree(_0) }
    fn Cleaned(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::Cleaned(_0) }
    fn NoWindow(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::NoWindow(_0) }
    fn NotPassed(id: st_tasks::Id, state: st_tasks::TaskState) -> st_tasks::Error { st_tasks::Error::NotPassed { id, state } }
    fn OnlyUncommitted(id: st_tasks::Id, files: Vec<std::path::PathBuf>) -> st_tasks::Error { st_tasks::Error::OnlyUncommitted { id, files } }
    fn Conflict(id: st_tasks::Id, branch: String, files: Vec<std::path::PathBuf>) -> st_tasks::Error { st_tasks::Error::Conflict { id, branch, files } }
    fn InTheWay(id: st_tasks::Id, files: Vec<std::path::PathBuf>) -> st_tasks::Error { st_tasks::Error::InTheWay { id, files } }
    fn LeftBranch(id: st_tasks::Id, branch: String) -> st_tasks::Error { st_tasks::Error::LeftBranch { id, branch } }
    fn MergedResultFailed(id: st_tasks::Id, branch: String, why: String, evidence: String) -> st_tasks::Error { st_tasks::Error::MergedResultFailed { id, branch, why, evidence } }
    fn SetupFailed(command: String, reason: String, output: String) -> st_tasks::Error { st_tasks::Error::SetupFailed { command, reason, output } }
    fn Unsaved(id: st_tasks::Id, work: Vec<String>) -> st_tasks::Error { st_tasks::Error::Unsaved { id, work } }
    fn UnknownMachine(name: String, similar: Option<String>) -> st_tasks::Error { st_tasks::Error::UnknownMachine { name, similar } }
    fn Unreachable(machine: String, why: String) -> st_tasks::Error { st_tasks::Error::Unreachable { machine, why } }
    fn Unfit(machine: String, why: String) -> st_tasks::Error { st_tasks::Error::Unfit { machine, why } }
    fn OnMachine(machine: String, why: String) -> st_tasks::Error { st_tasks::Error::OnMachine { machine, why } }
    fn NoSlot(_0: st_tasks::Id) -> st_tasks::Error { st_tasks::Error::NoSlot(_0) }
    fn NoPost() -> st_tasks::Error { st_tasks::Error::NoPost }
    fn CoordinatorAway() -> st_tasks::Error { st_tasks::Error::CoordinatorAway }
    fn Belated() -> st_tasks::Error { st_tasks::Error::Belated }
    fn NoIdentity() -> st_tasks::Error { st_tasks::Error::NoIdentity }
    fn NoPorts() -> st_tasks::Error { st_tasks::Error::NoPorts }
    fn TimedOut() -> st_tasks::Error { st_tasks::Error::TimedOut }
    fn Interrupted() -> st_tasks::Error { st_tasks::Error::Interrupted }
    fn Removed() -> st_tasks::Error { st_tasks::Error::Removed }
    fn Damaged(_0: String) -> st_tasks::Error { st_tasks::Error::Damaged(_0) }
    fn SupervisorLost(id: st_tasks::Id, log: std::path::PathBuf) -> st_tasks::Error { st_tasks::Error::SupervisorLost { id, log } }
    fn Io(action: String, cause: std::io::Error) -> st_tasks::Error { st_tasks::Error::Io { action, cause } }
    fn Graph(_0: st_graph::Error) -> st_tasks::Error { st_tasks::Error::Graph(_0) }
    fn Git(_0: st_worktree::Error) -> st_tasks::Error { st_tasks::Error::Git(_0) }
    fn Agent(_0: st_agents::Error) -> st_tasks::Error { st_tasks::Error::Agent(_0) }
    fn traits_0(it: st_tasks::Error) -> impl From<st_agents::Error> + From<st_gates::kdl::Problems> + From<st_graph::Error> + From<st_worktree::Error> + Send + Sync + Unpin + std::error::Error + std::fmt::Debug + std::fmt::Display { it }
    fn details(this: &st_tasks::Error) -> Vec<String> { st_tasks::Error::details(this) }
    fn hint(this: &st_tasks::Error) -> Option<String> { st_tasks::Error::hint(this) }
    fn kind(this: &st_tasks::Error) -> st_tasks::ErrorKind { st_tasks::Error::kind(this) }
}
mod ErrorKind {
    fn BadInput() -> st_tasks::ErrorKind { st_tasks::ErrorKind::BadInput }
    fn Refused() -> st_tasks::ErrorKind { st_tasks::ErrorKind::Refused }
    fn TimedOut() -> st_tasks::ErrorKind { st_tasks::ErrorKind::TimedOut }
    fn Interrupted() -> st_tasks::ErrorKind { st_tasks::ErrorKind::Interrupted }
    fn traits_0(it: st_tasks::ErrorKind) -> impl Clone + Copy + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Evidence {
    fn is(it: st_tasks::Evidence) -> st_gates::Evidence { it }
}
mod FINISH_COMMAND {
    const FINISH_COMMAND: &str = st_tasks::FINISH_COMMAND;
}
mod Fact {
    fn Fact_subject(it: &st_tasks::Fact) { if let st_tasks::Fact { subject: it, .. } = it { let _: *const String = it; } }
    fn Fact_fields(it: &st_tasks::Fact) { if let st_tasks::Fact { fields: it, .. } = it { let _: *const st_gates::Fields = it; } }
    fn traits_0(it: st_tasks::Fact) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1(it: st_tasks::Message) -> impl From<st_tasks::Fact> { it }
}
mod FactChange {
    fn FactChange_at(it: &st_tasks::FactChange) { if let st_tasks::FactChange { at: it, .. } = it { let _: *const String = it; } }
    fn FactChange_by(it: &st_tasks::FactChange) { if let st_tasks::FactChange { by: it, .. } = it { let _: *const String = it; } }
    fn FactChange_fields(it: &st_tasks::FactChange) { if let st_tasks::FactChange { fields: it, .. } = it { let _: *const st_gates::Fields = it; } }
    fn traits_0(it: st_tasks::FactChange) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod FanSize {
    fn traits_0(it: st_tasks::FanSize) -> impl Clone + Copy + Eq + PartialEq + Send + Sync + TryFrom<u8, Error = st_tasks::Error> + Unpin + serde::ser::Serialize + std::fmt::Debug + std::hash::Hash + std::panic::RefUnwindSafe + std::panic::UnwindSafe + std::str::FromStr<Err = st_tasks::Error> { it }
    fn traits_1<'de>(it: st_tasks::FanSize) -> impl serde::de::Deserialize<'de> { it }
}
mod FanWorker {
    fn FanWorker_worker(it: &st_tasks::FanWorker) { if let st_tasks::FanWorker { worker: it, .. } = it { let _: *const st_tasks::WorkerSummary = it; } }
    fn FanWorker_files(it: &st_tasks::FanWorker) { if let st_tasks::FanWorker { files: it, .. } = it { let _: *const Option<usize> = it; } }
    fn FanWorker_added(it: &st_tasks::FanWorker) { if let st_tasks::FanWorker { added: it, .. } = it { let _: *const Option<u64> = it; } }
    fn FanWorker_removed(it: &st_tasks::FanWorker) { if let st_tasks::FanWorker { removed: it, .. } = it { let _: *const Option<u64> = it; } }
    fn FanWorker_uncommitted(it: &st_tasks::FanWorker) { if let st_tasks::FanWorker { uncommitted: it, .. } = it { let _: *const bool = it; } }
    fn FanWorker_gates(it: &st_tasks::FanWorker) { if let st_tasks::FanWorker { gates: it, .. } = it { let _: *const Vec<st_tasks::GateReport> = it; } }
    fn FanWorker_seconds(it: &st_tasks::FanWorker) { if let st_tasks::FanWorker { seconds: it, .. } = it { let _: *const u64 = it; } }
    fn FanWorker_picked(it: &st_tasks::FanWorker) { if let st_tasks::FanWorker { picked: it, .. } = it { let _: *const bool = it; } }
    fn traits_0(it: st_tasks::FanWorker) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Fields {
    fn is(it: st_tasks::Fields) -> st_gates::Fields { it }
}
mod Finding {
    fn Finding_name(it: &st_tasks::Finding) { if let st_tasks::Finding { name: it, .. } = it { let _: *const String = it; } }
    fn Finding_ok(it: &st_tasks::Finding) { if let st_tasks::Finding { ok: it, .. } = it { let _: *const bool = it; } }
    fn Finding_detail(it: &st_tasks::Finding) { if let st_tasks::Finding { detail: it, .. } = it { let _: *const String = it; } }
    fn Finding_essential(it: &st_tasks::Finding) { if let st_tasks::Finding { essential: it, .. } = it { let _: *const bool = it; } }
    fn traits_0(it: st_tasks::Finding) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_tasks::Finding) -> impl serde::de::Deserialize<'de> { it }
}
mod GUARD_COMMAND {
    const GUARD_COMMAND: &str = st_tasks::GUARD_COMMAND;
}
mod GateCheck {
    fn GateCheck_verdict(it: &st_tasks::GateCheck) { if let st_tasks::GateCheck { verdict: it, .. } = it { let _: *const st_gates::Verdict = it; } }
    fn GateCheck_gates(it: &st_tasks::GateCheck) { if let st_tasks::GateCheck { gates: it, .. } = it { let _: *const Vec<st_tasks::GateReport> = it; } }
    fn traits_0(it: st_tasks::GateCheck) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod GateReport {
    fn GateReport_name(it: &st_tasks::GateReport) { if let st_tasks::GateReport { name: it, .. } = it { let _: *const String = it; } }
    fn GateReport_verdict(it: &st_tasks::GateReport) { if let st_tasks::GateReport { verdict: it, .. } = it { let _: *const Option<st_gates::Verdict> = it; } }
    fn GateReport_reason(it: &st_tasks::GateReport) { if let st_tasks::GateReport { reason: it, .. } = it { let _: *const Option<String> = it; } }
    fn GateReport_evidence(it: &st_tasks::GateReport) { if let st_tasks::GateReport { evidence: it, .. } = it { let _: *const Option<st_gates::Evidence> = it; } }
    fn GateReport_definition(it: &st_tasks::GateReport) { if let st_tasks::GateReport { definition: it, .. } = it { let _: *const String = it; } }
    fn GateReport_tree(it: &st_tasks::GateReport) { if let st_tasks::GateReport { tree: it, .. } = it { let _: *const Option<String> = it; } }
    fn GateReport_merged(it: &st_tasks::GateReport) { if let st_tasks::GateReport { merged: it, .. } = it { let _: *const bool = it; } }
    fn traits_0(it: st_tasks::GateReport) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod HOOK_COMMAND {
    const HOOK_COMMAND: &str = st_tasks::HOOK_COMMAND;
}
mod Id {
    fn traits_0(it: String) -> impl From<st_tasks::Id> { it }
    fn traits_1(it: st_tasks::Id) -> impl Clone + Eq + Ord + PartialEq + PartialOrd + Send + Sync + TryFrom<String, Error = st_tasks::Error> + Unpin + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::panic::RefUnwindSafe + std::panic::UnwindSafe + std::str::FromStr<Err = st_tasks::Error> { it }
    fn traits_2<'de>(it: st_tasks::Id) -> impl serde::de::Deserialize<'de> { it }
    fn name<'this>(this: &'this st_tasks::Id) -> &'this st_tasks::Name { st_tasks::Id::name(this) }
    fn run<'this>(this: &'this st_tasks::Id) -> &'this st_tasks::Name { st_tasks::Id::run(this) }
}
mod Interrupter {
    fn traits_0(it: st_tasks::Interrupter) -> impl Clone + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn interrupt(this: &st_tasks::Interrupter) { st_tasks::Interrupter::interrupt(this) }
}
mod Item {
    fn Item_id(it: &st_tasks::Item) { if let st_tasks::Item { id: it, .. } = it { let _: *const String = it; } }
    fn Item_kind(it: &st_tasks::Item) { if let st_tasks::Item { kind: it, .. } = it { let _: *const st_tasks::ItemKind = it; } }
    fn Item_run(it: &st_tasks::Item) { if let st_tasks::Item { run: it, .. } = it { let _: *const st_tasks::Name = it; } }
    fn Item_task(it: &st_tasks::Item) { if let st_tasks::Item { task: it, .. } = it { let _: *const Option<st_tasks::Id> = it; } }
    fn Item_reviewer(it: &st_tasks::Item) { if let st_tasks::Item { reviewer: it, .. } = it { let _: *const String = it; } }
    fn Item_question(it: &st_tasks::Item) { if let st_tasks::Item { question: it, .. } = it { let _: *const String = it; } }
    fn Item_gate(it: &st_tasks::Item) { if let st_tasks::Item { gate: it, .. } = it { let _: *const Option<String> = it; } }
    fn Item_review(it: &st_tasks::Item) { if let st_tasks::Item { review: it, .. } = it { let _: *const Vec<String> = it; } }
    fn Item_feedback(it: &st_tasks::Item) { if let st_tasks::Item { feedback: it, .. } = it { let _: *const bool = it; } }
    fn Item_approve(it: &st_tasks::Item) { if let st_tasks::Item { approve: it, .. } = it { let _: *const Vec<String> = it; } }
    fn Item_reject(it: &st_tasks::Item) { if let st_tasks::Item { reject: it, .. } = it { let _: *const Vec<String> = it; } }
    fn traits_0(it: st_tasks::Item) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod ItemKind {
    fn Gate() -> st_tasks::ItemKind { st_tasks::ItemKind::Gate }
    fn Worker() -> st_tasks::ItemKind { st_tasks::ItemKind::Worker }
    fn Run() -> st_tasks::ItemKind { st_tasks::ItemKind::Run }
    fn traits_0(it: st_tasks::ItemKind) -> impl Clone + Copy + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Layer {
    fn Hook() -> st_tasks::Layer { st_tasks::Layer::Hook }
    fn Guard() -> st_tasks::Layer { st_tasks::Layer::Guard }
    fn Audit() -> st_tasks::Layer { st_tasks::Layer::Audit }
    fn traits_0(it: st_tasks::Layer) -> impl Clone + Copy + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_tasks::Layer) -> impl serde::de::Deserialize<'de> { it }
}
mod MACHINE_COMMAND {
    const MACHINE_COMMAND: &str = st_tasks::MACHINE_COMMAND;
}
mod Machines {
    fn traits_0(it: String) -> impl From<st_tasks::Machines> { it }
    fn traits_1(it: st_tasks::Machines) -> impl Clone + Eq + PartialEq + Send + Sync + TryFrom<String, Error = st_tasks::Error> + Unpin + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::panic::RefUnwindSafe + std::panic::UnwindSafe + std::str::FromStr<Err = st_tasks::Error> { it }
    fn traits_2<'de>(it: st_tasks::Machines) -> impl serde::de::Deserialize<'de> { it }
}
mod MergeOptions {
    fn MergeOptions_commit(it: &st_tasks::MergeOptions) { if let st_tasks::MergeOptions { commit: it, .. } = it { let _: *const bool = it; } }
    fn MergeOptions_squash(it: &st_tasks::MergeOptions) { if let st_tasks::MergeOptions { squash: it, .. } = it { let _: *const bool = it; } }
    fn MergeOptions_no_gates(it: &st_tasks::MergeOptions) { if let st_tasks::MergeOptions { no_gates: it, .. } = it { let _: *const bool = it; } }
    fn MergeOptions_tree(it: &st_tasks::MergeOptions) { if let st_tasks::MergeOptions { tree: it, .. } = it { let _: *const Option<st_worktree::TreeId> = it; } }
    fn traits_0(it: st_tasks::MergeOptions) -> impl Clone + Default + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Merged {
    fn Merged_id(it: &st_tasks::Merged) { if let st_tasks::Merged { id: it, .. } = it { let _: *const st_tasks::Id = it; } }
    fn Merged_into(it: &st_tasks::Merged) { if let st_tasks::Merged { into: it, .. } = it { let _: *const String = it; } }
    fn Merged_merged(it: &st_tasks::Merged) { if let st_tasks::Merged { merged: it, .. } = it { let _: *const bool = it; } }
    fn Merged_files(it: &st_tasks::Merged) { if let st_tasks::Merged { files: it, .. } = it { let _: *const Vec<String> = it; } }
    fn Merged_uncommitted(it: &st_tasks::Merged) { if let st_tasks::Merged { uncommitted: it, .. } = it { let _: *const Vec<String> = it; } }
    fn traits_0(it: st_tasks::Merged) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Message {
    fn Message_name(it: &st_tasks::Message) { if let st_tasks::Message { name: it, .. } = it { let _: *const String = it; } }
    fn Message_from(it: &st_tasks::Message) { if let st_tasks::Message { from: it, .. } = it { let _: *const String = it; } }
    fn Message_to(it: &st_tasks::Message) { if let st_tasks::Message { to: it, .. } = it { let _: *const String = it; } }
    fn Message_status(it: &st_tasks::Message) { if let st_tasks::Message { status: it, .. } = it { let _: *const String = it; } }
    fn Message_text(it: &st_tasks::Message) { if let st_tasks::Message { text: it, .. } = it { let _: *const String = it; } }
    fn traits_0(it: st_tasks::Message) -> impl Clone + From<st_tasks::Fact> + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod MissionOptions {
    fn MissionOptions_inputs(it: &st_tasks::MissionOptions) { if let st_tasks::MissionOptions { inputs: it, .. } = it { let _: *const Vec<(String, String)> = it; } }
    fn MissionOptions_agent(it: &st_tasks::MissionOptions) { if let st_tasks::MissionOptions { agent: it, .. } = it { let _: *const Option<String> = it; } }
    fn MissionOptions_any_size(it: &st_tasks::MissionOptions) { if let st_tasks::MissionOptions { any_size: it, .. } = it { let _: *const bool = it; } }
    fn traits_0(it: st_tasks::MissionOptions) -> impl Clone + Default + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod MissionSummary {
    fn MissionSummary_mission(it: &st_tasks::MissionSummary) { if let st_tasks::MissionSummary { mission: it, .. } = it { let _: *const String = it; } }
    fn MissionSummary_state(it: &st_tasks::MissionSummary) { if let st_tasks::MissionSummary { state: it, .. } = it { let _: *const String = it; } }
    fn MissionSummary_inputs(it: &st_tasks::MissionSummary) { if let st_tasks::MissionSummary { inputs: it, .. } = it { let _: *const Vec<String> = it; } }
    fn MissionSummary_steps(it: &st_tasks::MissionSummary) { if let st_tasks::MissionSummary { steps: it, .. } = it { let _: *const Vec<st_tasks::Name> = it; } }
    fn traits_0(it: st_tasks::MissionSummary) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Name {
    fn traits_0(it: st_tasks::Name) -> impl Clone + Eq + Ord + PartialEq + PartialOrd + Send + Sync + TryFrom<String, Error = st_tasks::Error> + Unpin + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::panic::RefUnwindSafe + std::panic::UnwindSafe + std::str::FromStr<Err = st_tasks::Error> { it }
    fn traits_1<'de>(it: st_tasks::Name) -> impl serde::de::Deserialize<'de> { it }
    fn as_str<'this>(this: &'this st_tasks::Name) -> &'this str { st_tasks::Name::as_str(this) }
}
mod News {
    fn News_id(it: &st_tasks::News) { if let st_tasks::News { id: it, .. } = it { let _: *const st_tasks::Id = it; } }
    fn News_state(it: &st_tasks::News) { if let st_tasks::News { state: it, .. } = it { let _: *const st_tasks::TaskState = it; } }
    fn News_text(it: &st_tasks::News) { if let st_tasks::News { text: it, .. } = it { let _: *const String = it; } }
    fn traits_0(it: st_tasks::News) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_tasks::News) -> impl serde::de::Deserialize<'de> { it }
}
mod Next {
    fn Start(_0: st_tasks::Name) -> st_tasks::Next { st_tasks::Next::Start(_0) }
    fn AllDone() -> st_tasks::Next { st_tasks::Next::AllDone }
    fn HeldBack(_0: Vec<st_tasks::TaskSummary>) -> st_tasks::Next { st_tasks::Next::HeldBack(_0) }
    fn Blocked(_0: Vec<st_tasks::Error>) -> st_tasks::Next { st_tasks::Next::Blocked(_0) }
    fn traits_0(it: st_tasks::Next) -> impl Send + Sync + Unpin + std::fmt::Debug { it }
}
mod Owns {
    fn traits_0(it: st_tasks::Owns) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe + std::str::FromStr<Err = st_tasks::Error> { it }
}
mod PickOptions {
    fn PickOptions_commit(it: &st_tasks::PickOptions) { if let st_tasks::PickOptions { commit: it, .. } = it { let _: *const bool = it; } }
    fn PickOptions_keep(it: &st_tasks::PickOptions) { if let st_tasks::PickOptions { keep: it, .. } = it { let _: *const bool = it; } }
    fn PickOptions_best(it: &st_tasks::PickOptions) { if let st_tasks::PickOptions { best: it, .. } = it { let _: *const bool = it; } }
    fn PickOptions_no_gates(it: &st_tasks::PickOptions) { if let st_tasks::PickOptions { no_gates: it, .. } = it { let _: *const bool = it; } }
    fn PickOptions_tree(it: &st_tasks::PickOptions) { if let st_tasks::PickOptions { tree: it, .. } = it { let _: *const Option<st_worktree::TreeId> = it; } }
    fn traits_0(it: st_tasks::PickOptions) -> impl Clone + Default + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Picked {
    fn Picked_id(it: &st_tasks::Picked) { if let st_tasks::Picked { id: it, .. } = it { let _: *const st_tasks::Id = it; } }
    fn Picked_why(it: &st_tasks::Picked) { if let st_tasks::Picked { why: it, .. } = it { let _: *const Option<String> = it; } }
    fn Picked_merge(it: &st_tasks::Picked) { if let st_tasks::Picked { merge: it, .. } = it { let _: *const Option<st_tasks::Merged> = it; } }
    fn Picked_removed(it: &st_tasks::Picked) { if let st_tasks::Picked { removed: it, .. } = it { let _: *const Vec<st_tasks::Id> = it; } }
    fn Picked_kept(it: &st_tasks::Picked) { if let st_tasks::Picked { kept: it, .. } = it { let _: *const Vec<st_tasks::Id> = it; } }
    fn traits_0(it: st_tasks::Picked) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Placement {
    fn Automatic() -> st_tasks::Placement { st_tasks::Placement::Automatic }
    fn Headless() -> st_tasks::Placement { st_tasks::Placement::Headless }
    fn Window() -> st_tasks::Placement { st_tasks::Placement::Window }
    fn Split() -> st_tasks::Placement { st_tasks::Placement::Split }
    fn traits_0(it: st_tasks::Placement) -> impl Clone + Copy + Default + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Problem {
    fn is(it: st_tasks::Problem) -> st_gates::kdl::Problem { it }
}
mod Problems {
    fn is(it: st_tasks::Problems) -> st_gates::kdl::Problems { it }
}
mod Project {
    fn traits_0(it: st_tasks::Project) -> impl Send + Sync + Unpin + std::fmt::Debug { it }
    fn accept_task(this: &st_tasks::Project, task: &str, reason: &st_tasks::Text) -> Result<st_tasks::TaskSummary, st_tasks::Error> { st_tasks::Project::accept_task(this, task, reason) }
    fn adopt(this: &st_tasks::Project, pane: &str, name: Option<st_tasks::Name>) -> Result<st_tasks::WorkerSummary, st_tasks::Error> { st_tasks::Project::adopt(this, pane, name) }
    fn answer(this: &st_tasks::Project, id: &str, person: Option<&str>, approved: bool, reason: Option<&st_tasks::Text>) -> Result<st_tasks::Answered, st_tasks::Error> { st_tasks::Project::answer(this, id, person, approved, reason) }
    fn ask(this: &st_tasks::Project, worker: &str, question: Option<&st_tasks::Text>, options: &st_tasks::AskOptions) -> Result<st_tasks::Answer, st_tasks::Error> { st_tasks::Project::ask(this, worker, question, options) }
    fn attach(this: &st_tasks::Project, worker: &str) -> Result<st_tasks::WorkerSummary, st_tasks::Error> { st_tasks::Project::attach(this, worker) }
    fn attention(this: &st_tasks::Project, person: Option<&str>) -> Result<Vec<st_tasks::Item>, st_tasks::Error> { st_tasks::Project::attention(this, person) }
    fn cancel_run(this: &st_tasks::Project) -> Result<Vec<st_tasks::Id>, st_tasks::Error> { st_tasks::Project::cancel_run(this) }
    fn cancel_task(this: &st_tasks::Project, task: &str) -> Result<st_tasks::TaskSummary, st_tasks::Error> { st_tasks::Project::cancel_task(this, task) }
    fn changes(this: &st_tasks::Project, worker: &str) -> Result<Vec<st_worktree::Change>, st_tasks::Error> { st_tasks::Project::changes(this, worker) }
    fn check_gates(this: &st_tasks::Project, file: &std::path::Path) -> Result<st_tasks::GateCheck, st_tasks::Error> { st_tasks::Project::check_gates(this, file) }
    fn clean(this: &st_tasks::Project, worker: &str, options: &st_tasks::CleanOptions) -> Result<Vec<st_tasks::TreeSummary>, st_tasks::Error> { st_tasks::Project::clean(this, worker, options) }
    fn clean_merged(this: &st_tasks::Project, options: &st_tasks::CleanOptions) -> Result<Vec<st_tasks::TreeSummary>, st_tasks::Error> { st_tasks::Project::clean_merged(this, options) }
    fn create_task(this: &st_tasks::Project, name: st_tasks::Name, text: &st_tasks::Text, deps: &[st_tasks::Name], options: &st_tasks::WorkOptions) -> Result<st_tasks::TaskSummary, st_tasks::Error> { st_tasks::Project::create_task(this, name, text, deps, options) }
    fn diff(this: &st_tasks::Project, worker: &str, format: st_worktree::DiffFormat, out: &mut (dyn std::io::Write)) -> Result<(), st_tasks::Error> { st_tasks::Project::diff(this, worker, format, out) }
    fn doctor(this: &st_tasks::Project) -> Vec<st_tasks::Finding> { st_tasks::Project::doctor(this) }
    fn doctor_of(this: &st_tasks::Project, machine: &str) -> Result<Vec<st_tasks::Finding>, st_tasks::Error> { st_tasks::Project::doctor_of(this, machine) }
    fn drop_spares(this: &st_tasks::Project) -> Result<usize, st_tasks::Error> { st_tasks::Project::drop_spares(this) }
    fn edit_task(this: &st_tasks::Project, task: &str, text: Option<&st_tasks::Text>, options: &st_tasks::WorkOptions) -> Result<st_tasks::TaskSummary, st_tasks::Error> { st_tasks::Project::edit_task(this, task, text, options) }
    fn fact(this: &st_tasks::Project, subject: &str) -> Result<st_tasks::Fact, st_tasks::Error> { st_tasks::Project::fact(this, subject) }
    fn fact_log(this: &st_tasks::Project, subject: &str) -> Result<Vec<st_tasks::FactChange>, st_tasks::Error> { st_tasks::Project::fact_log(this, subject) }
    fn facts(this: &st_tasks::Project, prefix: &str) -> Result<Vec<st_tasks::Fact>, st_tasks::Error> { st_tasks::Project::facts(this, prefix) }
    fn fan(this: &st_tasks::Project, fan: Option<&str>) -> Result<Vec<st_tasks::FanWorker>, st_tasks::Error> { st_tasks::Project::fan(this, fan) }
    fn interrupter(this: &st_tasks::Project) -> st_tasks::Interrupter { st_tasks::Project::interrupter(this) }
    fn merge_run(this: &st_tasks::Project, on_merged: impl FnMut(st_tasks::Merged)) -> Result<(), st_tasks::Error> { st_tasks::Project::merge_run(this, on_merged) }
    fn merge_worker(this: &st_tasks::Project, worker: &str, options: &st_tasks::MergeOptions) -> Result<st_tasks::Merged, st_tasks::Error> { st_tasks::Project::merge_worker(this, worker, options) }
    fn messages(this: &st_tasks::Project) -> Result<Vec<st_tasks::Message>, st_tasks::Error> { st_tasks::Project::messages(this) }
    fn new_run(this: &st_tasks::Project, name: Option<st_tasks::Name>) -> Result<st_tasks::Name, st_tasks::Error> { st_tasks::Project::new_run(this, name) }
    fn on_progress(this: &mut st_tasks::Project, listener: impl Fn(&str) + Send + Sync + 'static) { st_tasks::Project::on_progress(this, listener) }
    fn open(environment: st_tasks::Environment) -> Result<st_tasks::Project, st_tasks::Error> { st_tasks::Project::open(environment) }
    fn open_idle(environment: st_tasks::Environment) -> Result<st_tasks::Project, st_tasks::Error> { st_tasks::Project::open_idle(environment) }
    fn open_mission(this: &mut st_tasks::Project, file: &std::path::Path, options: &st_tasks::MissionOptions) -> Result<(st_tasks::Name, bool), st_tasks::Error> { st_tasks::Project::open_mission(this, file, options) }
    fn output_tail(this: &st_tasks::Project, worker: &str, bytes: u64) -> Result<String, st_tasks::Error> { st_tasks::Project::output_tail(this, worker, bytes) }
    fn own(this: &st_tasks::Project, worker: &str, owns: Option<&st_tasks::Owns>) -> Result<st_tasks::WorkerSummary, st_tasks::Error> { st_tasks::Project::own(this, worker, owns) }
    fn patch(this: &st_tasks::Project, task: &str, base: &st_worktree::CommitId, tree: &st_worktree::TreeId, paths: &[std::path::PathBuf], out: &mut (dyn std::io::Write)) -> Result<(), st_tasks::Error> { st_tasks::Project::patch(this, task, base, tree, paths, out) }
    fn pick(this: &st_tasks::Project, worker: &str, options: &st_tasks::PickOptions) -> Result<st_tasks::Picked, st_tasks::Error> { st_tasks::Project::pick(this, worker, options) }
    fn read_message(this: &st_tasks::Project, name: &str) -> Result<st_tasks::Message, st_tasks::Error> { st_tasks::Project::read_message(this, name) }
    fn read_output(this: &st_tasks::Project, worker: &str, follow: bool, out: &mut (dyn std::io::Write)) -> Result<(), st_tasks::Error> { st_tasks::Project::read_output(this, worker, follow, out) }
    fn remove_run(this: &st_tasks::Project, name: &st_tasks::Name, force: bool) -> Result<(), st_tasks::Error> { st_tasks::Project::remove_run(this, name, force) }
    fn report_done(this: &st_tasks::Project, summary: Option<&str>) -> Result<st_tasks::WorkerSummary, st_tasks::Error> { st_tasks::Project::report_done(this, summary) }
    fn report_failure(this: &st_tasks::Project, reason: &st_tasks::Text) -> Result<st_tasks::WorkerSummary, st_tasks::Error> { st_tasks::Project::report_failure(this, reason) }
    fn restore(this: &st_tasks::Project, worker: &str) -> Result<st_tasks::TreeSummary, st_tasks::Error> { st_tasks::Project::restore(this, worker) }
    fn retry_task(this: &st_tasks::Project, task: &str, feedback: Option<&st_tasks::Text>) -> Result<st_tasks::TaskSummary, st_tasks::Error> { st_tasks::Project::retry_task(this, task, feedback) }
    fn review(this: &st_tasks::Project, task: &str) -> Result<st_tasks::Review, st_tasks::Error> { st_tasks::Project::review(this, task) }
    fn run_plan(this: &st_tasks::Project, options: &st_tasks::RunOptions, tell: impl FnMut(st_tasks::RunEvent<'_>)) -> Result<st_tasks::RunOutcome, st_tasks::Error> { st_tasks::Project::run_plan(this, options, tell) }
    fn runs(this: &st_tasks::Project) -> Result<Vec<st_tasks::RunSummary>, st_tasks::Error> { st_tasks::Project::runs(this) }
    fn send(this: &st_tasks::Project, worker: &str, text: &st_tasks::Text) -> Result<st_tasks::WorkerSummary, st_tasks::Error> { st_tasks::Project::send(this, worker, text) }
    fn send_message(this: &st_tasks::Project, to: &str, text: &st_tasks::Text, name: Option<&str>) -> Result<st_tasks::Message, st_tasks::Error> { st_tasks::Project::send_message(this, to, text, name) }
    fn set_fact(this: &st_tasks::Project, subject: &str, fields: st_gates::Fields) -> Result<st_tasks::Fact, st_tasks::Error> { st_tasks::Project::set_fact(this, subject, fields) }
    fn set_up_agent(this: &st_tasks::Project, name: &str, remove: bool) -> Result<Vec<std::path::PathBuf>, st_tasks::Error> { st_tasks::Project::set_up_agent(this, name, remove) }
    fn start_task(this: &st_tasks::Project, task: &str, options: &st_tasks::StartOptions) -> Result<Vec<st_tasks::WorkerSummary>, st_tasks::Error> { st_tasks::Project::start_task(this, task, options) }
    fn start_worker(this: &st_tasks::Project, name: Option<st_tasks::Name>, text: &st_tasks::Text, options: &st_tasks::WorkOptions, placement: st_tasks::Placement) -> Result<Vec<st_tasks::WorkerSummary>, st_tasks::Error> { st_tasks::Project::start_worker(this, name, text, options, placement) }
    fn status(this: &st_tasks::Project) -> Result<st_tasks::Status, st_tasks::Error> { st_tasks::Project::status(this) }
    fn stop_worker(this: &st_tasks::Project, worker: &str) -> Result<st_tasks::WorkerSummary, st_tasks::Error> { st_tasks::Project::stop_worker(this, worker) }
    fn tally(this: &st_tasks::Project, worker: &str) -> Result<st_worktree::Tally, st_tasks::Error> { st_tasks::Project::tally(this, worker) }
    fn task(this: &st_tasks::Project, task: &str) -> Result<st_tasks::TaskReport, st_tasks::Error> { st_tasks::Project::task(this, task) }
    fn tasks(this: &st_tasks::Project, state: Option<st_tasks::TaskState>) -> Result<Vec<st_tasks::TaskSummary>, st_tasks::Error> { st_tasks::Project::tasks(this, state) }
    fn trash(this: &st_tasks::Project) -> Result<Vec<st_tasks::Trashed>, st_tasks::Error> { st_tasks::Project::trash(this) }
    fn trees(this: &st_tasks::Project) -> Result<Vec<st_tasks::TreeSummary>, st_tasks::Error> { st_tasks::Project::trees(this) }
    fn use_run(this: &st_tasks::Project, name: &st_tasks::Name) -> Result<(), st_tasks::Error> { st_tasks::Project::use_run(this, name) }
    fn verify_task(this: &st_tasks::Project, task: &str) -> Result<st_tasks::TaskReport, st_tasks::Error> { st_tasks::Project::verify_task(this, task) }
    fn wait_for_task(this: &st_tasks::Project, timeout: Option<std::time::Duration>) -> Result<st_tasks::Next, st_tasks::Error> { st_tasks::Project::wait_for_task(this, timeout) }
    fn wait_for_workers(this: &st_tasks::Project, workers: &[String], timeout: Option<std::time::Duration>) -> Result<Vec<st_tasks::WorkerSummary>, st_tasks::Error> { st_tasks::Project::wait_for_workers(this, workers, timeout) }
    fn watch<T>(this: &st_tasks::Project, look: impl FnMut() -> std::ops::ControlFlow<T>) -> Result<T, st_tasks::Error> { st_tasks::Project::watch(this, look) }
    fn worker(this: &st_tasks::Project, worker: &str) -> Result<st_tasks::WorkerSummary, st_tasks::Error> { st_tasks::Project::worker(this, worker) }
    fn workers(this: &st_tasks::Project) -> Result<Vec<st_tasks::WorkerSummary>, st_tasks::Error> { st_tasks::Project::workers(this) }
}
mod Refusal {
    fn Refusal_worker(it: &st_tasks::Refusal) { if let st_tasks::Refusal { worker: it, .. } = it { let _: *const st_tasks::Id = it; } }
    fn Refusal_path(it: &st_tasks::Refusal) { if let st_tasks::Refusal { path: it, .. } = it { let _: *const String = it; } }
    fn Refusal_layer(it: &st_tasks::Refusal) { if let st_tasks::Refusal { layer: it, .. } = it { let _: *const st_tasks::Layer = it; } }
    fn Refusal_attempt(it: &st_tasks::Refusal) { if let st_tasks::Refusal { attempt: it, .. } = it { let _: *const u32 = it; } }
    fn Refusal_owners(it: &st_tasks::Refusal) { if let st_tasks::Refusal { owners: it, .. } = it { let _: *const Vec<st_tasks::Id> = it; } }
    fn Refusal_allow(it: &st_tasks::Refusal) { if let st_tasks::Refusal { allow: it, .. } = it { let _: *const Vec<String> = it; } }
    fn traits_0(it: st_tasks::Refusal) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Relayed {
    fn Relayed_code(it: &st_tasks::Relayed) { if let st_tasks::Relayed { code: it, .. } = it { let _: *const u8 = it; } }
    fn Relayed_out(it: &st_tasks::Relayed) { if let st_tasks::Relayed { out: it, .. } = it { let _: *const String = it; } }
    fn Relayed_err(it: &st_tasks::Relayed) { if let st_tasks::Relayed { err: it, .. } = it { let _: *const String = it; } }
    fn traits_0(it: st_tasks::Relayed) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_tasks::Relayed) -> impl serde::de::Deserialize<'de> { it }
}
mod Review {
    fn Review_id(it: &st_tasks::Review) { if let st_tasks::Review { id: it, .. } = it { let _: *const st_tasks::Id = it; } }
    fn Review_base(it: &st_tasks::Review) { if let st_tasks::Review { base: it, .. } = it { let _: *const st_worktree::CommitId = it; } }
    fn Review_tree(it: &st_tasks::Review) { if let st_tasks::Review { tree: it, .. } = it { let _: *const st_worktree::TreeId = it; } }
    fn Review_files(it: &st_tasks::Review) { if let st_tasks::Review { files: it, .. } = it { let _: *const Vec<st_worktree::Change> = it; } }
    fn Review_merged(it: &st_tasks::Review) { if let st_tasks::Review { merged: it, .. } = it { let _: *const bool = it; } }
    fn traits_0(it: st_tasks::Review) -> impl Clone + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod RunEvent {
    fn News<'a>(_0: &'a st_tasks::News) -> st_tasks::RunEvent<'a> { st_tasks::RunEvent::News(_0) }
    fn SharesFolder_id<'a>(it: &st_tasks::RunEvent<'a>) { if let st_tasks::RunEvent::SharesFolder { id: it, .. } = it { let _: *const &'a st_tasks::Id = it; } }
    fn SharesFolder_with<'a>(it: &st_tasks::RunEvent<'a>) { if let st_tasks::RunEvent::SharesFolder { with: it, .. } = it { let _: *const &'a st_tasks::Id = it; } }
    fn Refused<'a>(_0: &'a st_tasks::Error) -> st_tasks::RunEvent<'a> { st_tasks::RunEvent::Refused(_0) }
    fn Stuck<'a>(_0: &'a str) -> st_tasks::RunEvent<'a> { st_tasks::RunEvent::Stuck(_0) }
    fn Progress_tasks<'a>(it: &st_tasks::RunEvent<'a>) { if let st_tasks::RunEvent::Progress { tasks: it, .. } = it { let _: *const &'a std::collections::BTreeMap<st_tasks::TaskState, usize> = it; } }
    fn Progress_workers<'a>(it: &st_tasks::RunEvent<'a>) { if let st_tasks::RunEvent::Progress { workers: it, .. } = it { let _: *const &'a [st_tasks::WorkerSummary] = it; } }
    fn traits_0<'a>(it: st_tasks::RunEvent<'a>) -> impl Send + Sync + Unpin + std::fmt::Debug { it }
}
mod RunOptions {
    fn RunOptions_jobs(it: &st_tasks::RunOptions) { if let st_tasks::RunOptions { jobs: it, .. } = it { let _: *const Option<std::num::NonZeroUsize> = it; } }
    fn RunOptions_merge(it: &st_tasks::RunOptions) { if let st_tasks::RunOptions { merge: it, .. } = it { let _: *const bool = it; } }
    fn RunOptions_timeout(it: &st_tasks::RunOptions) { if let st_tasks::RunOptions { timeout: it, .. } = it { let _: *const Option<std::time::Duration> = it; } }
    fn RunOptions_agent(it: &st_tasks::RunOptions) { if let st_tasks::RunOptions { agent: it, .. } = it { let _: *const Option<String> = it; } }
    fn RunOptions_placement(it: &st_tasks::RunOptions) { if let st_tasks::RunOptions { placement: it, .. } = it { let _: *const st_tasks::Placement = it; } }
    fn traits_0(it: st_tasks::RunOptions) -> impl Clone + Default + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod RunOutcome {
    fn RunOutcome_run(it: &st_tasks::RunOutcome) { if let st_tasks::RunOutcome { run: it, .. } = it { let _: *const Option<st_tasks::Name> = it; } }
    fn RunOutcome_done(it: &st_tasks::RunOutcome) { if let st_tasks::RunOutcome { done: it, .. } = it { let _: *const bool = it; } }
    fn RunOutcome_counts(it: &st_tasks::RunOutcome) { if let st_tasks::RunOutcome { counts: it, .. } = it { let _: *const std::collections::BTreeMap<st_tasks::TaskState, usize> = it; } }
    fn RunOutcome_failed(it: &st_tasks::RunOutcome) { if let st_tasks::RunOutcome { failed: it, .. } = it { let _: *const Vec<st_tasks::TaskSummary> = it; } }
    fn RunOutcome_timed_out(it: &st_tasks::RunOutcome) { if let st_tasks::RunOutcome { timed_out: it, .. } = it { let _: *const bool = it; } }
    fn RunOutcome_merged(it: &st_tasks::RunOutcome) { if let st_tasks::RunOutcome { merged: it, .. } = it { let _: *const Vec<st_tasks::Merged> = it; } }
    fn RunOutcome_picks(it: &st_tasks::RunOutcome) { if let st_tasks::RunOutcome { picks: it, .. } = it { let _: *const Vec<st_tasks::Id> = it; } }
    fn traits_0(it: st_tasks::RunOutcome) -> impl Clone + Default + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod RunSummary {
    fn RunSummary_name(it: &st_tasks::RunSummary) { if let st_tasks::RunSummary { name: it, .. } = it { let _: *const st_tasks::Name = it; } }
    fn RunSummary_current(it: &st_tasks::RunSummary) { if let st_tasks::RunSummary { current: it, .. } = it { let _: *const bool = it; } }
    fn RunSummary_tasks(it: &st_tasks::RunSummary) { if let st_tasks::RunSummary { tasks: it, .. } = it { let _: *const std::collections::BTreeMap<st_tasks::TaskState, usize> = it; } }
    fn traits_0(it: st_tasks::RunSummary) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod SUPERVISOR_COMMAND {
    const SUPERVISOR_COMMAND: &str = st_tasks::SUPERVISOR_COMMAND;
}
mod Skill {
    fn Orchestrate() -> st_tasks::Skill { st_tasks::Skill::Orchestrate }
    fn Worker() -> st_tasks::Skill { st_tasks::Skill::Worker }
    fn traits_0(it: st_tasks::Skill) -> impl Clone + Copy + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe + std::str::FromStr<Err = st_tasks::Error> { it }
    const ALL: &[st_tasks::Skill] = st_tasks::Skill::ALL;
    fn name(this: st_tasks::Skill) -> &'static str { st_tasks::Skill::name(this) }
    fn text(this: st_tasks::Skill) -> &'static str { st_tasks::Skill::text(this) }
}
mod StartOptions {
    fn StartOptions_agent(it: &st_tasks::StartOptions) { if let st_tasks::StartOptions { agent: it, .. } = it { let _: *const Option<String> = it; } }
    fn StartOptions_cwd(it: &st_tasks::StartOptions) { if let st_tasks::StartOptions { cwd: it, .. } = it { let _: *const Option<std::path::PathBuf> = it; } }
    fn StartOptions_placement(it: &st_tasks::StartOptions) { if let st_tasks::StartOptions { placement: it, .. } = it { let _: *const st_tasks::Placement = it; } }
    fn traits_0(it: st_tasks::StartOptions) -> impl Clone + Default + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Status {
    fn Status_run(it: &st_tasks::Status) { if let st_tasks::Status { run: it, .. } = it { let _: *const Option<st_tasks::Name> = it; } }
    fn Status_counts(it: &st_tasks::Status) { if let st_tasks::Status { counts: it, .. } = it { let _: *const std::collections::BTreeMap<st_tasks::TaskState, usize> = it; } }
    fn Status_tasks(it: &st_tasks::Status) { if let st_tasks::Status { tasks: it, .. } = it { let _: *const Vec<st_tasks::TaskSummary> = it; } }
    fn Status_workers(it: &st_tasks::Status) { if let st_tasks::Status { workers: it, .. } = it { let _: *const Vec<st_tasks::WorkerSummary> = it; } }
    fn Status_refusals(it: &st_tasks::Status) { if let st_tasks::Status { refusals: it, .. } = it { let _: *const Vec<st_tasks::Refusal> = it; } }
    fn Status_attention(it: &st_tasks::Status) { if let st_tasks::Status { attention: it, .. } = it { let _: *const Vec<st_tasks::Item> = it; } }
    fn Status_tokens(it: &st_tasks::Status) { if let st_tasks::Status { tokens: it, .. } = it { let _: *const st_agents::Tokens = it; } }
    fn traits_0(it: st_tasks::Status) -> impl Clone + Default + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Tally {
    fn is(it: st_tasks::Tally) -> st_worktree::Tally { it }
}
mod TaskReport {
    fn TaskReport_id(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { id: it, .. } = it { let _: *const st_tasks::Id = it; } }
    fn TaskReport_task(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { task: it, .. } = it { let _: *const st_tasks::TaskSummary = it; } }
    fn TaskReport_text(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { text: it, .. } = it { let _: *const String = it; } }
    fn TaskReport_attempt(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { attempt: it, .. } = it { let _: *const u32 = it; } }
    fn TaskReport_waiting_for(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { waiting_for: it, .. } = it { let _: *const Vec<String> = it; } }
    fn TaskReport_gates(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { gates: it, .. } = it { let _: *const Vec<st_tasks::GateReport> = it; } }
    fn TaskReport_attempts(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { attempts: it, .. } = it { let _: *const Vec<st_tasks::AttemptReport> = it; } }
    fn TaskReport_accepted(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { accepted: it, .. } = it { let _: *const Option<String> = it; } }
    fn TaskReport_summary(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { summary: it, .. } = it { let _: *const Option<String> = it; } }
    fn TaskReport_tokens(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { tokens: it, .. } = it { let _: *const st_agents::Tokens = it; } }
    fn TaskReport_owns(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { owns: it, .. } = it { let _: *const Vec<String> = it; } }
    fn TaskReport_refusals(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { refusals: it, .. } = it { let _: *const Vec<st_tasks::Refusal> = it; } }
    fn TaskReport_leftovers(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { leftovers: it, .. } = it { let _: *const Vec<String> = it; } }
    fn TaskReport_history(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { history: it, .. } = it { let _: *const Vec<String> = it; } }
    fn TaskReport_workers(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { workers: it, .. } = it { let _: *const Vec<st_tasks::Id> = it; } }
    fn TaskReport_picked(it: &st_tasks::TaskReport) { if let st_tasks::TaskReport { picked: it, .. } = it { let _: *const Option<st_tasks::Id> = it; } }
    fn traits_0(it: st_tasks::TaskReport) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod TaskState {
    fn Waiting() -> st_tasks::TaskState { st_tasks::TaskState::Waiting }
    fn Ready() -> st_tasks::TaskState { st_tasks::TaskState::Ready }
    fn Running() -> st_tasks::TaskState { st_tasks::TaskState::Running }
    fn Verifying() -> st_tasks::TaskState { st_tasks::TaskState::Verifying }
    fn Done() -> st_tasks::TaskState { st_tasks::TaskState::Done }
    fn Failed() -> st_tasks::TaskState { st_tasks::TaskState::Failed }
    fn Cancelled() -> st_tasks::TaskState { st_tasks::TaskState::Cancelled }
    fn traits_0(it: st_tasks::TaskState) -> impl Clone + Copy + Eq + Ord + PartialEq + PartialOrd + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_tasks::TaskState) -> impl serde::de::Deserialize<'de> { it }
    fn as_str(this: st_tasks::TaskState) -> &'static str { st_tasks::TaskState::as_str(this) }
    fn has_ended(this: st_tasks::TaskState) -> bool { st_tasks::TaskState::has_ended(this) }
    fn is_active(this: st_tasks::TaskState) -> bool { st_tasks::TaskState::is_active(this) }
}
mod TaskSummary {
    fn TaskSummary_name(it: &st_tasks::TaskSummary) { if let st_tasks::TaskSummary { name: it, .. } = it { let _: *const st_tasks::Name = it; } }
    fn TaskSummary_state(it: &st_tasks::TaskSummary) { if let st_tasks::TaskSummary { state: it, .. } = it { let _: *const st_tasks::TaskState = it; } }
    fn TaskSummary_deps(it: &st_tasks::TaskSummary) { if let st_tasks::TaskSummary { deps: it, .. } = it { let _: *const Vec<st_tasks::Name> = it; } }
    fn TaskSummary_worker(it: &st_tasks::TaskSummary) { if let st_tasks::TaskSummary { worker: it, .. } = it { let _: *const Option<st_tasks::Id> = it; } }
    fn traits_0(it: st_tasks::TaskSummary) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Text {
    fn traits_0(it: st_tasks::Text) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    const MAX_BYTES: usize = st_tasks::Text::MAX_BYTES;
    fn as_str<'this>(this: &'this st_tasks::Text) -> &'this str { st_tasks::Text::as_str(this) }
    fn from_file(path: &std::path::Path) -> Result<st_tasks::Text, st_tasks::Error> { st_tasks::Text::from_file(path) }
    fn new(text: impl Into<String>, what: &str) -> Result<st_tasks::Text, st_tasks::Error> { st_tasks::Text::new(text, what) }
    fn read(source: impl std::io::Read, what: &str) -> Result<st_tasks::Text, st_tasks::Error> { st_tasks::Text::read(source, what) }
}
mod Tokens {
    fn is(it: st_tasks::Tokens) -> st_agents::Tokens { it }
}
mod Trashed {
    fn Trashed_tree(it: &st_tasks::Trashed) { if let st_tasks::Trashed { tree: it, .. } = it { let _: *const st_tasks::TreeSummary = it; } }
    fn Trashed_summary(it: &st_tasks::Trashed) { if let st_tasks::Trashed { summary: it, .. } = it { let _: *const Option<String> = it; } }
    fn Trashed_removed(it: &st_tasks::Trashed) { if let st_tasks::Trashed { removed: it, .. } = it { let _: *const String = it; } }
    fn Trashed_expires(it: &st_tasks::Trashed) { if let st_tasks::Trashed { expires: it, .. } = it { let _: *const String = it; } }
    fn traits_0(it: st_tasks::Trashed) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod TreeId {
    fn is(it: st_tasks::TreeId) -> st_worktree::TreeId { it }
}
mod TreeSummary {
    fn TreeSummary_id(it: &st_tasks::TreeSummary) { if let st_tasks::TreeSummary { id: it, .. } = it { let _: *const st_tasks::Id = it; } }
    fn TreeSummary_path(it: &st_tasks::TreeSummary) { if let st_tasks::TreeSummary { path: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn TreeSummary_branch(it: &st_tasks::TreeSummary) { if let st_tasks::TreeSummary { branch: it, .. } = it { let _: *const String = it; } }
    fn TreeSummary_state(it: &st_tasks::TreeSummary) { if let st_tasks::TreeSummary { state: it, .. } = it { let _: *const st_tasks::WorkerState = it; } }
    fn TreeSummary_project(it: &st_tasks::TreeSummary) { if let st_tasks::TreeSummary { project: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn TreeSummary_machine(it: &st_tasks::TreeSummary) { if let st_tasks::TreeSummary { machine: it, .. } = it { let _: *const Option<String> = it; } }
    fn traits_0(it: st_tasks::TreeSummary) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Verdict {
    fn is(it: st_tasks::Verdict) -> st_gates::Verdict { it }
}
mod WorkOptions {
    fn WorkOptions_agent(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { agent: it, .. } = it { let _: *const Option<String> = it; } }
    fn WorkOptions_model(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { model: it, .. } = it { let _: *const Option<String> = it; } }
    fn WorkOptions_cwd(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { cwd: it, .. } = it { let _: *const Option<std::path::PathBuf> = it; } }
    fn WorkOptions_owns(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { owns: it, .. } = it { let _: *const Option<st_tasks::Owns> = it; } }
    fn WorkOptions_worktree(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { worktree: it, .. } = it { let _: *const Option<bool> = it; } }
    fn WorkOptions_any_size(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { any_size: it, .. } = it { let _: *const Option<bool> = it; } }
    fn WorkOptions_fan(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { fan: it, .. } = it { let _: *const Option<st_tasks::FanSize> = it; } }
    fn WorkOptions_machine(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { machine: it, .. } = it { let _: *const Option<st_tasks::Machines> = it; } }
    fn WorkOptions_gates(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { gates: it, .. } = it { let _: *const Option<Vec<String>> = it; } }
    fn WorkOptions_gates_file(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { gates_file: it, .. } = it { let _: *const Option<std::path::PathBuf> = it; } }
    fn WorkOptions_gate_time_limit(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { gate_time_limit: it, .. } = it { let _: *const Option<std::time::Duration> = it; } }
    fn WorkOptions_default_gates(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { default_gates: it, .. } = it { let _: *const Option<bool> = it; } }
    fn WorkOptions_attempts(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { attempts: it, .. } = it { let _: *const Option<std::num::NonZeroU32> = it; } }
    fn WorkOptions_timeout(it: &st_tasks::WorkOptions) { if let st_tasks::WorkOptions { timeout: it, .. } = it { let _: *const Option<std::time::Duration> = it; } }
    fn traits_0(it: st_tasks::WorkOptions) -> impl Clone + Default + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod WorkerState {
    fn Running() -> st_tasks::WorkerState { st_tasks::WorkerState::Running }
    fn Waiting() -> st_tasks::WorkerState { st_tasks::WorkerState::Waiting }
    fn Verifying() -> st_tasks::WorkerState { st_tasks::WorkerState::Verifying }
    fn Passed() -> st_tasks::WorkerState { st_tasks::WorkerState::Passed }
    fn Failed() -> st_tasks::WorkerState { st_tasks::WorkerState::Failed }
    fn Gone() -> st_tasks::WorkerState { st_tasks::WorkerState::Gone }
    fn Unreachable() -> st_tasks::WorkerState { st_tasks::WorkerState::Unreachable }
    fn traits_0(it: st_tasks::WorkerState) -> impl Clone + Copy + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod WorkerSummary {
    fn WorkerSummary_id(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { id: it, .. } = it { let _: *const st_tasks::Id = it; } }
    fn WorkerSummary_name(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { name: it, .. } = it { let _: *const st_tasks::Name = it; } }
    fn WorkerSummary_state(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { state: it, .. } = it { let _: *const st_tasks::WorkerState = it; } }
    fn WorkerSummary_agent(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { agent: it, .. } = it { let _: *const String = it; } }
    fn WorkerSummary_dir(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { dir: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn WorkerSummary_machine(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { machine: it, .. } = it { let _: *const Option<String> = it; } }
    fn WorkerSummary_machine_dir(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { machine_dir: it, .. } = it { let _: *const Option<std::path::PathBuf> = it; } }
    fn WorkerSummary_unreachable(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { unreachable: it, .. } = it { let _: *const Option<String> = it; } }
    fn WorkerSummary_branch(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { branch: it, .. } = it { let _: *const Option<String> = it; } }
    fn WorkerSummary_pane(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { pane: it, .. } = it { let _: *const Option<String> = it; } }
    fn WorkerSummary_port(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { port: it, .. } = it { let _: *const u16 = it; } }
    fn WorkerSummary_attempt(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { attempt: it, .. } = it { let _: *const u32 = it; } }
    fn WorkerSummary_summary(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { summary: it, .. } = it { let _: *const Option<String> = it; } }
    fn WorkerSummary_tokens(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { tokens: it, .. } = it { let _: *const st_agents::Tokens = it; } }
    fn WorkerSummary_needs(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { needs: it, .. } = it { let _: *const Option<String> = it; } }
    fn WorkerSummary_checking(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { checking: it, .. } = it { let _: *const Option<String> = it; } }
    fn WorkerSummary_failure(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { failure: it, .. } = it { let _: *const Option<String> = it; } }
    fn WorkerSummary_owns(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { owns: it, .. } = it { let _: *const Vec<String> = it; } }
    fn WorkerSummary_fan(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { fan: it, .. } = it { let _: *const Option<st_tasks::Id> = it; } }
    fn WorkerSummary_warnings(it: &st_tasks::WorkerSummary) { if let st_tasks::WorkerSummary { warnings: it, .. } = it { let _: *const Vec<String> = it; } }
    fn traits_0(it: st_tasks::WorkerSummary) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod agent_helper {
    fn helper(args: &[std::ffi::OsString]) -> st_agents::Result<u8> { st_tasks::agent_helper(args) }
}
mod check_mission {
    fn check_mission(file: &std::path::Path) -> Result<st_tasks::MissionSummary, st_tasks::Error> { st_tasks::check_mission(file) }
}
mod edit_hook {
    fn edit_hook(args: &[std::ffi::OsString], input: impl std::io::Read) -> Option<String> { st_tasks::edit_hook(args, input) }
}
mod finish {
    fn finish(environment: st_tasks::Environment, run: st_tasks::Name) -> Result<(), st_tasks::Error> { st_tasks::finish(environment, run) }
}
mod guard {
    fn guard(args: &[std::ffi::OsString]) -> Result<u8, st_tasks::Error> { st_tasks::guard(args) }
}
mod relay {
    fn relay(args: &[std::ffi::OsString]) -> Option<Result<st_tasks::Relayed, st_tasks::Error>> { st_tasks::relay(args) }
}
mod serve_machine {
    fn serve_machine(environment: st_tasks::Environment, args: &[std::ffi::OsString], input: impl std::io::Read + Send + 'static, out: &mut (dyn std::io::Write)) -> Result<u8, st_tasks::Error> { st_tasks::serve_machine(environment, args, input, out) }
}
mod supervise {
    fn supervise(environment: st_tasks::Environment, id: &st_tasks::Id) -> Result<(), st_tasks::Error> { st_tasks::supervise(environment, id) }
}
