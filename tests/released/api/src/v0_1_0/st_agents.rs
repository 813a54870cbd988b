// Written by `cargo xtask pin-api`. Do not edit.
#![cfg(feature = "st-agents")]

mod Adopted {
    fn Adopted_pane(it: &st_agents::Adopted) { if let st_agents::Adopted { pane: it, .. } = it { let _: *const st_agents::Pane = it; } }
    fn Adopted_dir(it: &st_agents::Adopted) { if let st_agents::Adopted { dir: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn Adopted_agent(it: &st_agents::Adopted) { if let st_agents::Adopted { agent: it, .. } = it { let _: *const Option<st_agents::Agent> = it; } }
    fn Adopted_key(it: &st_agents::Adopted) { if let st_agents::Adopted { key: it, .. } = it { let _: *const String = it; } }
    fn traits_0(it: st_agents::Adopted) -> impl Clone + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_agents::Adopted) -> impl serde::de::Deserialize<'de> { it }
    fn find(id: &str) -> st_agents::Result<st_agents::Adopted> { st_agents::Adopted::find(id) }
    fn key_of_caller() -> Option<String> { st_agents::Adopted::key_of_caller() }
    fn outlast(this: &st_agents::Adopted) -> st_agents::Result<()> { st_agents::Adopted::outlast(this) }
    fn send(this: &st_agents::Adopted, text: &str, dir: &std::path::Path) -> st_agents::Result<()> { st_agents::Adopted::send(this, text, dir) }
}
mod Agent {
    fn traits_0(it: st_agents::Agent) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_agents::Agent) -> impl serde::de::Deserialize<'de> { it }
    const CODING: [&'static str; 4] = st_agents::Agent::CODING;
    fn builtin(name: &str) -> Option<st_agents::Agent> { st_agents::Agent::builtin(name) }
    fn converses(this: &st_agents::Agent) -> bool { st_agents::Agent::converses(this) }
    fn custom(name: &str, command: Vec<String>) -> st_agents::Result<st_agents::Agent> { st_agents::Agent::custom(name, command) }
    fn locate(this: &st_agents::Agent) -> st_agents::Result<std::path::PathBuf> { st_agents::Agent::locate(this) }
    fn name<'this>(this: &'this st_agents::Agent) -> &'this str { st_agents::Agent::name(this) }
    fn runs_script(this: &st_agents::Agent) -> bool { st_agents::Agent::runs_script(this) }
}
mod Error {
    fn NotInstalled(program: String, advice: String) -> st_agents::Error { st_agents::Error::NotInstalled { program, advice } }
    fn Invalid(_0: String) -> st_agents::Error { st_agents::Error::Invalid(_0) }
    fn CannotSend() -> st_agents::Error { st_agents::Error::CannotSend }
    fn AtDialog(_0: String) -> st_agents::Error { st_agents::Error::AtDialog(_0) }
    fn PaneGone(_0: String) -> st_agents::Error { st_agents::Error::PaneGone(_0) }
    fn Tmux(_0: String) -> st_agents::Error { st_agents::Error::Tmux(_0) }
    fn NotStarted(_0: String) -> st_agents::Error { st_agents::Error::NotStarted(_0) }
    fn Io(action: String, cause: std::io::Error) -> st_agents::Error { st_agents::Error::Io { action, cause } }
    fn traits_0(it: st_agents::Error) -> impl Send + Sync + Unpin + std::error::Error + std::fmt::Debug + std::fmt::Display { it }
}
mod Event {
    fn Session(_0: String) -> st_agents::Event { st_agents::Event::Session(_0) }
    fn Usage(_0: st_agents::Tokens) -> st_agents::Event { st_agents::Event::Usage(_0) }
    fn Said(_0: String) -> st_agents::Event { st_agents::Event::Said(_0) }
    fn Working() -> st_agents::Event { st_agents::Event::Working }
    fn Idle() -> st_agents::Event { st_agents::Event::Idle }
    fn NeedsPerson(_0: String) -> st_agents::Event { st_agents::Event::NeedsPerson(_0) }
    fn Exited(_0: st_agents::Exit) -> st_agents::Event { st_agents::Event::Exited(_0) }
    fn traits_0(it: st_agents::Event) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Exit {
    fn Success() -> st_agents::Exit { st_agents::Exit::Success }
    fn Failed(_0: String) -> st_agents::Exit { st_agents::Exit::Failed(_0) }
    fn Vanished() -> st_agents::Exit { st_agents::Exit::Vanished }
    fn has_no_other(it: st_agents::Exit) { match it { st_agents::Exit::Success { .. } | st_agents::Exit::Failed { .. } | st_agents::Exit::Vanished { .. } => {} } }
    fn traits_0(it: st_agents::Exit) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_agents::Exit) -> impl serde::de::Deserialize<'de> { it }
}
mod Host {
    fn Headless() -> st_agents::Host { st_agents::Host::Headless }
    fn Window(_0: st_agents::Tmux) -> st_agents::Host { st_agents::Host::Window(_0) }
    fn Split(_0: st_agents::Tmux) -> st_agents::Host { st_agents::Host::Split(_0) }
    fn has_no_other(it: st_agents::Host) { match it { st_agents::Host::Headless { .. } | st_agents::Host::Window { .. } | st_agents::Host::Split { .. } => {} } }
    fn traits_0(it: st_agents::Host) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_agents::Host) -> impl serde::de::Deserialize<'de> { it }
}
mod LAUNCH_MARK {
    const LAUNCH_MARK: &str = st_agents::LAUNCH_MARK;
}
mod Launch {
    fn Launch_agent(it: &st_agents::Launch) { if let st_agents::Launch { agent: it, .. } = it { let _: *const st_agents::Agent = it; } }
    fn Launch_cwd(it: &st_agents::Launch) { if let st_agents::Launch { cwd: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn Launch_prompt_file(it: &st_agents::Launch) { if let st_agents::Launch { prompt_file: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn Launch_dir(it: &st_agents::Launch) { if let st_agents::Launch { dir: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn Launch_log(it: &st_agents::Launch) { if let st_agents::Launch { log: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn Launch_model(it: &st_agents::Launch) { if let st_agents::Launch { model: it, .. } = it { let _: *const Option<String> = it; } }
    fn Launch_env(it: &st_agents::Launch) { if let st_agents::Launch { env: it, .. } = it { let _: *const Vec<(std::ffi::OsString, std::ffi::OsString)> = it; } }
    fn Launch_env_remove(it: &st_agents::Launch) { if let st_agents::Launch { env_remove: it, .. } = it { let _: *const Vec<std::ffi::OsString> = it; } }
    fn Launch_writable(it: &st_agents::Launch) { if let st_agents::Launch { writable: it, .. } = it { let _: *const Vec<std::path::PathBuf> = it; } }
    fn Launch_readable(it: &st_agents::Launch) { if let st_agents::Launch { readable: it, .. } = it { let _: *const Vec<std::path::PathBuf> = it; } }
    fn Launch_resume(it: &st_agents::Launch) { if let st_agents::Launch { resume: it, .. } = it { let _: *const Option<String> = it; } }
    fn Launch_skip_permissions(it: &st_agents::Launch) { if let st_agents::Launch { skip_permissions: it, .. } = it { let _: *const bool = it; } }
    fn Launch_read_only(it: &st_agents::Launch) { if let st_agents::Launch { read_only: it, .. } = it { let _: *const bool = it; } }
    fn Launch_extra_args(it: &st_agents::Launch) { if let st_agents::Launch { extra_args: it, .. } = it { let _: *const Vec<String> = it; } }
    fn Launch_helper(it: &st_agents::Launch) { if let st_agents::Launch { helper: it, .. } = it { let _: *const Vec<std::ffi::OsString> = it; } }
    fn Launch_edit_hook(it: &st_agents::Launch) { if let st_agents::Launch { edit_hook: it, .. } = it { let _: *const Vec<std::ffi::OsString> = it; } }
    fn Launch_wrapper(it: &st_agents::Launch) { if let st_agents::Launch { wrapper: it, .. } = it { let _: *const Vec<std::ffi::OsString> = it; } }
    fn traits_0(it: st_agents::Launch) -> impl Clone + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn new(agent: st_agents::Agent, cwd: impl Into<std::path::PathBuf>, prompt_file: impl Into<std::path::PathBuf>, dir: impl Into<std::path::PathBuf>) -> st_agents::Launch { st_agents::Launch::new(agent, cwd, prompt_file, dir) }
    fn start(this: st_agents::Launch, host: &st_agents::Host, title: &str, on_event: impl Fn(st_agents::Event) + Send + Sync + 'static) -> st_agents::Result<st_agents::Running> { st_agents::Launch::start(this, host, title, on_event) }
}
mod MAX_PROMPT_BYTES {
    const MAX_PROMPT_BYTES: usize = st_agents::MAX_PROMPT_BYTES;
}
mod Pane {
    fn traits_0(it: st_agents::Pane) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_agents::Pane) -> impl serde::de::Deserialize<'de> { it }
    fn attach(this: &st_agents::Pane) -> st_agents::Result<()> { st_agents::Pane::attach(this) }
    fn capture(this: &st_agents::Pane) -> st_agents::Result<String> { st_agents::Pane::capture(this) }
    fn id<'this>(this: &'this st_agents::Pane) -> &'this str { st_agents::Pane::id(this) }
    fn is_ours(this: &st_agents::Pane) -> bool { st_agents::Pane::is_ours(this) }
    fn socket<'this>(this: &'this st_agents::Pane) -> &'this std::path::Path { st_agents::Pane::socket(this) }
}
mod Result {
    fn is<T, E>(it: st_agents::Result<T, E>) -> Result<T, E> { it }
    fn is_by_default<T>(it: st_agents::Result<T>) -> Result<T, st_agents::Error> { it }
}
mod Running {
    fn traits_0(it: st_agents::Running) -> impl Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn pane<'this>(this: &'this st_agents::Running) -> Option<&'this st_agents::Pane> { st_agents::Running::pane(this) }
    fn rejoin(dir: &std::path::Path, on_event: impl Fn(st_agents::Event) + Send + Sync + 'static) -> st_agents::Result<Option<st_agents::Running>> { st_agents::Running::rejoin(dir, on_event) }
    fn send(this: &st_agents::Running, text: &str) -> st_agents::Result<()> { st_agents::Running::send(this, text) }
    fn stop(this: st_agents::Running) { st_agents::Running::stop(this) }
}
mod Tmux {
    fn traits_0(it: st_agents::Tmux) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_agents::Tmux) -> impl serde::de::Deserialize<'de> { it }
    fn at(socket: impl Into<std::path::PathBuf>) -> st_agents::Tmux { st_agents::Tmux::at(socket) }
    fn current() -> Option<st_agents::Tmux> { st_agents::Tmux::current() }
    fn detached() -> st_agents::Result<st_agents::Tmux> { st_agents::Tmux::detached() }
    fn from_variables(tmux: &str, pane: Option<&str>) -> Option<st_agents::Tmux> { st_agents::Tmux::from_variables(tmux, pane) }
    fn socket<'this>(this: &'this st_agents::Tmux) -> Option<&'this std::path::Path> { st_agents::Tmux::socket(this) }
}
mod Tokens {
    fn Tokens(input: u64, output: u64, cached: u64) -> st_agents::Tokens { st_agents::Tokens { input, output, cached } }
    fn traits_0(it: st_agents::Tokens) -> impl Clone + Copy + Default + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::iter::Sum + std::ops::Add<Output = st_agents::Tokens> + std::ops::AddAssign + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_agents::Tokens) -> impl serde::de::Deserialize<'de> { it }
    fn total(this: &st_agents::Tokens) -> u64 { st_agents::Tokens::total(this) }
}
mod end_launch {
    fn end_launch(dir: &std::path::Path) -> st_agents::Result<()> { st_agents::end_launch(dir) }
}
mod guard {
    use st_agents::guard as _;
}
mod guard_Action {
    fn Write() -> st_agents::guard::Action { st_agents::guard::Action::Write }
    fn Alter() -> st_agents::guard::Action { st_agents::guard::Action::Alter }
    fn MakeFolder() -> st_agents::guard::Action { st_agents::guard::Action::MakeFolder }
    fn Remove() -> st_agents::guard::Action { st_agents::guard::Action::Remove }
    fn LinkAs(_0: std::path::PathBuf) -> st_agents::guard::Action { st_agents::guard::Action::LinkAs(_0) }
    fn MoveTo(_0: std::path::PathBuf) -> st_agents::guard::Action { st_agents::guard::Action::MoveTo(_0) }
    fn traits_0(it: st_agents::guard::Action) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod guard_Attempt {
    fn Attempt_action(it: &st_agents::guard::Attempt) { if let st_agents::guard::Attempt { action: it, .. } = it { let _: *const st_agents::guard::Action = it; } }
    fn Attempt_path(it: &st_agents::guard::Attempt) { if let st_agents::guard::Attempt { path: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn traits_0(it: st_agents::guard::Attempt) -> impl Clone + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn command(this: &st_agents::guard::Attempt) -> Option<(std::path::PathBuf, Vec<std::ffi::OsString>)> { st_agents::guard::Attempt::command(this) }
}
mod guard_Policy {
    #[derive(Debug)] struct Mine;
    impl st_agents::guard::Policy for Mine {
        fn allows(self: &mut Self, attempt: &st_agents::guard::Attempt) -> bool { loop {} }
        fn unguarded(self: &mut Self, why: &str) { loop {} }
    }
    fn allows(this: &mut Mine, attempt: &st_agents::guard::Attempt) -> bool { st_agents::guard::Policy::allows(this, attempt) }
    fn unguarded(this: &mut Mine, why: &str) { st_agents::guard::Policy::unguarded(this, why) }
    fn as_dyn(it: &dyn st_agents::guard::Policy) {}
}
mod guard_inherit {
    fn inherit(policy: &mut (dyn st_agents::guard::Policy)) -> st_agents::Result<()> { st_agents::guard::inherit(policy) }
}
mod guard_pass_on {
    fn pass_on(status: std::process::ExitStatus) -> u8 { st_agents::guard::pass_on(status) }
}
mod guard_probe {
    fn probe() -> st_agents::Result<(), String> { st_agents::guard::probe() }
}
mod guard_run {
    fn run(program: std::process::Command, policy: &mut (dyn st_agents::guard::Policy), heir: std::process::Command) -> st_agents::Result<std::process::ExitStatus> { st_agents::guard::run(program, policy, heir) }
}
mod helper {
    fn helper(args: &[std::ffi::OsString]) -> st_agents::Result<u8> { st_agents::helper(args) }
}
mod hook {
    use st_agents::hook as _;
}
mod hook_Setup {
    fn traits_0(it: st_agents::hook::Setup) -> impl Clone + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn install(this: &st_agents::hook::Setup, command: &[std::ffi::OsString]) -> st_agents::Result<Vec<std::path::PathBuf>> { st_agents::hook::Setup::install(this, command) }
    fn is_installed(this: &st_agents::hook::Setup) -> bool { st_agents::hook::Setup::is_installed(this) }
    fn of(agent: &st_agents::Agent) -> st_agents::Result<st_agents::hook::Setup> { st_agents::hook::Setup::of(agent) }
    fn remove(this: &st_agents::hook::Setup) -> st_agents::Result<Vec<std::path::PathBuf>> { st_agents::hook::Setup::remove(this) }
    fn with_skill(this: st_agents::hook::Setup, name: &str, text: &str) -> st_agents::hook::Setup { st_agents::hook::Setup::with_skill(this, name, text) }
}
mod hook_edited_paths {
    fn edited_paths(input: &[u8]) -> st_agents::Result<Vec<std::path::PathBuf>> { st_agents::hook::edited_paths(input) }
}
