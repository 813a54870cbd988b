// Written by `cargo xtask pin-api`. Do not edit.
#![cfg(feature = "st-gates")]

const _: bool = cfg!(feature = "st-gates-github");
const _: bool = cfg!(feature = "st-gates-llm-http");
mod Answer {
    fn Answer_approved(it: &st_gates::Answer) { if let st_gates::Answer { approved: it, .. } = it { let _: *const bool = it; } }
    fn Answer_by(it: &st_gates::Answer) { if let st_gates::Answer { by: it, .. } = it { let _: *const String = it; } }
    fn Answer_reason(it: &st_gates::Answer) { if let st_gates::Answer { reason: it, .. } = it { let _: *const Option<String> = it; } }
    fn traits_0(it: st_gates::Answer) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn new(approved: bool, by: impl Into<String>, reason: Option<String>) -> st_gates::Answer { st_gates::Answer::new(approved, by, reason) }
}
mod Command {
    fn Command_script(it: &st_gates::Command) { if let st_gates::Command { script: it, .. } = it { let _: *const String = it; } }
    fn Command_dir(it: &st_gates::Command) { if let st_gates::Command { dir: it, .. } = it { let _: *const std::path::PathBuf = it; } }
    fn Command_env(it: &st_gates::Command) { if let st_gates::Command { env: it, .. } = it { let _: *const std::collections::BTreeMap<std::ffi::OsString, std::ffi::OsString> = it; } }
    fn Command_time_limit(it: &st_gates::Command) { if let st_gates::Command { time_limit: it, .. } = it { let _: *const std::time::Duration = it; } }
    fn traits_0(it: st_gates::Command) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn new(script: impl Into<String>, dir: impl Into<std::path::PathBuf>, time_limit: std::time::Duration) -> st_gates::Command { st_gates::Command::new(script, dir, time_limit) }
}
mod Context {
    fn traits_0(it: st_gates::Context) -> impl Clone + Send + Sync + Unpin + std::fmt::Debug { it }
    fn command(this: &st_gates::Context, script: impl Into<String>, time_limit: std::time::Duration) -> st_gates::Command { st_gates::Context::command(this, script, time_limit) }
    fn env<'this>(this: &'this st_gates::Context) -> &'this std::collections::BTreeMap<std::ffi::OsString, std::ffi::OsString> { st_gates::Context::env(this) }
    fn facts<'this>(this: &'this st_gates::Context) -> &'this (dyn st_gates::Facts) { st_gates::Context::facts(this) }
    fn new(workspace: impl Into<std::path::PathBuf>) -> st_gates::Context { st_gates::Context::new(workspace) }
    fn runner<'this>(this: &'this st_gates::Context) -> &'this (dyn st_gates::Runner) { st_gates::Context::runner(this) }
    fn service<'this, T>(this: &'this st_gates::Context) -> Option<&'this T> where T: std::any::Any { st_gates::Context::service(this) }
    fn variables<'this>(this: &'this st_gates::Context) -> &'this st_gates::Variables { st_gates::Context::variables(this) }
    fn with_env(this: st_gates::Context, env: impl IntoIterator<Item = (std::ffi::OsString, std::ffi::OsString)>) -> st_gates::Context { st_gates::Context::with_env(this, env) }
    fn with_facts(this: st_gates::Context, facts: std::sync::Arc<dyn st_gates::Facts>) -> st_gates::Context { st_gates::Context::with_facts(this, facts) }
    #[cfg(feature = "st-gates-github")] fn with_github(this: st_gates::Context, github: std::sync::Arc<st_gates::github::GitHub>) -> st_gates::Context { st_gates::Context::with_github(this, github) }
    fn with_host(this: st_gates::Context, host: impl Into<String>) -> st_gates::Context { st_gates::Context::with_host(this, host) }
    fn with_models(this: st_gates::Context, models: std::sync::Arc<dyn st_gates::llm::Models>) -> st_gates::Context { st_gates::Context::with_models(this, models) }
    fn with_people(this: st_gates::Context, people: std::sync::Arc<dyn st_gates::People>) -> st_gates::Context { st_gates::Context::with_people(this, people) }
    fn with_runner(this: st_gates::Context, runner: std::sync::Arc<dyn st_gates::Runner>) -> st_gates::Context { st_gates::Context::with_runner(this, runner) }
    fn with_service<T>(this: st_gates::Context, service: T) -> st_gates::Context where T: std::any::Any + Send + Sync { st_gates::Context::with_service(this, service) }
    fn with_variables(this: st_gates::Context, variables: st_gates::Variables) -> st_gates::Context { st_gates::Context::with_variables(this, variables) }
    fn workspace<'this>(this: &'this st_gates::Context) -> &'this std::path::Path { st_gates::Context::workspace(this) }
}
mod Ending {
    fn Exited(_0: i32) -> st_gates::Ending { st_gates::Ending::Exited(_0) }
    fn Signaled(_0: i32) -> st_gates::Ending { st_gates::Ending::Signaled(_0) }
    fn TimedOut() -> st_gates::Ending { st_gates::Ending::TimedOut }
    fn traits_0(it: st_gates::Ending) -> impl Clone + Copy + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Evidence {
    fn traits_0(it: st_gates::Evidence) -> impl Clone + Default + Eq + PartialEq + Send + Sync + Unpin + for<'any> std::ops::Index<&'any str, Output = serde_json::Value> + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_gates::Evidence) -> impl serde::de::Deserialize<'de> { it }
    fn get<'this>(this: &'this st_gates::Evidence, key: &str) -> Option<&'this serde_json::Value> { st_gates::Evidence::get(this, key) }
    fn iter<'this>(this: &'this st_gates::Evidence) -> impl Iterator<Item = (&'this str, &'this serde_json::Value)> { st_gates::Evidence::iter(this) }
    fn new() -> st_gates::Evidence { st_gates::Evidence::new() }
    fn with(this: st_gates::Evidence, key: impl Into<String>, value: impl Into<serde_json::Value>) -> st_gates::Evidence { st_gates::Evidence::with(this, key, value) }
}
mod Exec {
    fn traits_0(it: st_gates::Exec) -> impl Clone + Send + Sync + Unpin + st_gates::Gate + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn env(this: st_gates::Exec, name: impl Into<String>, value: impl Into<String>) -> st_gates::Exec { st_gates::Exec::env(this, name, value) }
    fn new(name: impl Into<String>, command: impl Into<String>) -> st_gates::Exec { st_gates::Exec::new(name, command) }
    fn time_limit(this: st_gates::Exec, time_limit: std::time::Duration) -> st_gates::Exec { st_gates::Exec::time_limit(this, time_limit) }
    fn workspace(this: st_gates::Exec, path: &str) -> st_gates::Exec { st_gates::Exec::workspace(this, path) }
}
mod Facts {
    #[derive(Debug)] struct Mine;
    impl st_gates::Facts for Mine {
        fn get<'life0, 'life1, 'async_trait>(self: &'life0 Self, subject: &'life1 str) -> std::pin::Pin<Box<dyn Future<Output = std::io::Result<Option<st_gates::Fields>>> + Send + 'async_trait>> where Self: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait { loop {} }
        fn record<'life0, 'life1, 'async_trait>(self: &'life0 Self, subject: &'life1 str, fields: st_gates::Fields) -> std::pin::Pin<Box<dyn Future<Output = std::io::Result<()>> + Send + 'async_trait>> where Self: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait { loop {} }
    }
    fn get<'life0, 'life1, 'async_trait>(this: &'life0 Mine, subject: &'life1 str) -> std::pin::Pin<Box<dyn Future<Output = std::io::Result<Option<st_gates::Fields>>> + Send + 'async_trait>> where Mine: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait { st_gates::Facts::get(this, subject) }
    fn produced<'life0, 'life1, 'async_trait>(this: &'life0 Mine, subject: &'life1 str) -> std::pin::Pin<Box<dyn Future<Output = std::io::Result<Option<st_gates::Fields>>> + Send + 'async_trait>> where Mine: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait { st_gates::Facts::produced(this, subject) }
    fn record<'life0, 'life1, 'async_trait>(this: &'life0 Mine, subject: &'life1 str, fields: st_gates::Fields) -> std::pin::Pin<Box<dyn Future<Output = std::io::Result<()>> + Send + 'async_trait>> where Mine: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait { st_gates::Facts::record(this, subject, fields) }
    fn implies(it: impl st_gates::Facts) -> impl std::fmt::Debug + Send + Sync { it }
    fn as_dyn(it: &dyn st_gates::Facts) {}
}
mod Fields {
    fn is(it: st_gates::Fields) -> serde_json::Map<String, serde_json::Value> { it }
}
mod Finished {
    fn Finished_ending(it: &st_gates::Finished) { if let st_gates::Finished { ending: it, .. } = it { let _: *const st_gates::Ending = it; } }
    fn Finished_duration(it: &st_gates::Finished) { if let st_gates::Finished { duration: it, .. } = it { let _: *const std::time::Duration = it; } }
    fn Finished_output(it: &st_gates::Finished) { if let st_gates::Finished { output: it, .. } = it { let _: *const String = it; } }
    fn traits_0(it: st_gates::Finished) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn new(ending: st_gates::Ending, duration: std::time::Duration, output: impl Into<String>) -> st_gates::Finished { st_gates::Finished::new(ending, duration, output) }
}
mod Gate {
    #[derive(Debug)] struct Mine;
    impl st_gates::Gate for Mine {
        fn name(self: &Self) -> &str { loop {} }
        fn stage(self: &Self) -> st_gates::Stage { loop {} }
        fn definition(self: &Self) -> String { loop {} }
        fn check<'life0, 'life1, 'async_trait>(self: &'life0 Self, context: &'life1 st_gates::Context) -> std::pin::Pin<Box<dyn Future<Output = st_gates::Outcome> + Send + 'async_trait>> where Self: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait { loop {} }
    }
    fn name<'this>(this: &'this Mine) -> &'this str { st_gates::Gate::name(this) }
    fn stage(this: &Mine) -> st_gates::Stage { st_gates::Gate::stage(this) }
    fn definition(this: &Mine) -> String { st_gates::Gate::definition(this) }
    fn describe(this: &Mine, argument_1: &st_gates::Variables) -> String { st_gates::Gate::describe(this, argument_1) }
    fn promise(this: &Mine, argument_1: &st_gates::Variables) -> Option<(String, st_gates::Fields)> { st_gates::Gate::promise(this, argument_1) }
    fn host(this: &Mine, argument_1: &st_gates::Variables) -> Option<String> { st_gates::Gate::host(this, argument_1) }
    fn check<'life0, 'life1, 'async_trait>(this: &'life0 Mine, context: &'life1 st_gates::Context) -> std::pin::Pin<Box<dyn Future<Output = st_gates::Outcome> + Send + 'async_trait>> where Mine: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait { st_gates::Gate::check(this, context) }
    fn implies(it: impl st_gates::Gate) -> impl std::fmt::Debug + Send + Sync { it }
    fn as_dyn(it: &dyn st_gates::Gate) {}
}
mod Human {
    fn traits_0(it: st_gates::Human) -> impl Clone + Send + Sync + Unpin + st_gates::Gate + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn new(name: impl Into<String>, reviewer: &str, question: &str) -> st_gates::Human { st_gates::Human::new(name, reviewer, question) }
}
mod LocalRunner {
    fn traits_0(it: st_gates::LocalRunner) -> impl Clone + Default + Send + Sync + Unpin + st_gates::Runner + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn marked(mark: &str) -> st_gates::LocalRunner { st_gates::LocalRunner::marked(mark) }
    fn new() -> st_gates::LocalRunner { st_gates::LocalRunner::new() }
    fn sweep(mark: &str) -> usize { st_gates::LocalRunner::sweep(mark) }
}
mod MemoryFacts {
    fn traits_0(it: st_gates::MemoryFacts) -> impl Default + Send + Sync + Unpin + st_gates::Facts + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn new() -> st_gates::MemoryFacts { st_gates::MemoryFacts::new() }
    fn set(this: &st_gates::MemoryFacts, subject: &str, field: &str, value: impl Into<serde_json::Value>) { st_gates::MemoryFacts::set(this, subject, field, value) }
}
mod Outcome {
    fn Outcome_verdict(it: &st_gates::Outcome) { if let st_gates::Outcome { verdict: it, .. } = it { let _: *const st_gates::Verdict = it; } }
    fn Outcome_reason(it: &st_gates::Outcome) { if let st_gates::Outcome { reason: it, .. } = it { let _: *const String = it; } }
    fn Outcome_evidence(it: &st_gates::Outcome) { if let st_gates::Outcome { evidence: it, .. } = it { let _: *const st_gates::Evidence = it; } }
    fn Outcome_retry_after(it: &st_gates::Outcome) { if let st_gates::Outcome { retry_after: it, .. } = it { let _: *const Option<std::time::Duration> = it; } }
    fn Outcome_files(it: &st_gates::Outcome) { if let st_gates::Outcome { files: it, .. } = it { let _: *const Vec<std::path::PathBuf> = it; } }
    fn traits_0(it: st_gates::Outcome) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_gates::Outcome) -> impl serde::de::Deserialize<'de> { it }
    fn fail(reason: impl AsRef<str>) -> st_gates::Outcome { st_gates::Outcome::fail(reason) }
    fn new(verdict: st_gates::Verdict, reason: impl AsRef<str>) -> st_gates::Outcome { st_gates::Outcome::new(verdict, reason) }
    fn pass(reason: impl AsRef<str>) -> st_gates::Outcome { st_gates::Outcome::pass(reason) }
    fn pending(reason: impl AsRef<str>) -> st_gates::Outcome { st_gates::Outcome::pending(reason) }
    fn with_evidence(this: st_gates::Outcome, evidence: st_gates::Evidence) -> st_gates::Outcome { st_gates::Outcome::with_evidence(this, evidence) }
    fn with_retry_after(this: st_gates::Outcome, pause: std::time::Duration) -> st_gates::Outcome { st_gates::Outcome::with_retry_after(this, pause) }
}
mod People {
    #[derive(Debug)] struct Mine;
    impl st_gates::People for Mine {
        fn ask<'life0, 'life1, 'async_trait>(self: &'life0 Self, question: &'life1 st_gates::Question) -> std::pin::Pin<Box<dyn Future<Output = std::io::Result<Option<st_gates::Answer>>> + Send + 'async_trait>> where Self: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait { loop {} }
    }
    fn ask<'life0, 'life1, 'async_trait>(this: &'life0 Mine, question: &'life1 st_gates::Question) -> std::pin::Pin<Box<dyn Future<Output = std::io::Result<Option<st_gates::Answer>>> + Send + 'async_trait>> where Mine: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait { st_gates::People::ask(this, question) }
    fn implies(it: impl st_gates::People) -> impl std::fmt::Debug + Send + Sync { it }
    fn as_dyn(it: &dyn st_gates::People) {}
}
mod Question {
    fn Question_gate(it: &st_gates::Question) { if let st_gates::Question { gate: it, .. } = it { let _: *const String = it; } }
    fn Question_definition(it: &st_gates::Question) { if let st_gates::Question { definition: it, .. } = it { let _: *const String = it; } }
    fn Question_reviewer(it: &st_gates::Question) { if let st_gates::Question { reviewer: it, .. } = it { let _: *const String = it; } }
    fn Question_text(it: &st_gates::Question) { if let st_gates::Question { text: it, .. } = it { let _: *const String = it; } }
    fn Question_review(it: &st_gates::Question) { if let st_gates::Question { review: it, .. } = it { let _: *const Vec<String> = it; } }
    fn Question_feedback(it: &st_gates::Question) { if let st_gates::Question { feedback: it, .. } = it { let _: *const bool = it; } }
    fn traits_0(it: st_gates::Question) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Report {
    fn traits_0(it: st_gates::Report) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_gates::Report) -> impl serde::de::Deserialize<'de> { it }
    fn failure<'this>(this: &'this st_gates::Report) -> Option<(&'this str, &'this st_gates::Outcome)> { st_gates::Report::failure(this) }
    fn outcome<'this>(this: &'this st_gates::Report, name: &str) -> Option<&'this st_gates::Outcome> { st_gates::Report::outcome(this, name) }
    fn outcomes<'this>(this: &'this st_gates::Report) -> impl Iterator<Item = (&'this str, &'this st_gates::Outcome)> { st_gates::Report::outcomes(this) }
    fn unchecked<'this>(this: &'this st_gates::Report) -> impl Iterator<Item = &'this str> { st_gates::Report::unchecked(this) }
    fn verdict(this: &st_gates::Report) -> st_gates::Verdict { st_gates::Report::verdict(this) }
}
mod Runner {
    #[derive(Debug)] struct Mine;
    impl st_gates::Runner for Mine {
        fn run<'life0, 'life1, 'async_trait>(self: &'life0 Self, command: &'life1 st_gates::Command) -> std::pin::Pin<Box<dyn Future<Output = std::io::Result<st_gates::Finished>> + Send + 'async_trait>> where Self: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait { loop {} }
    }
    fn run<'life0, 'life1, 'async_trait>(this: &'life0 Mine, command: &'life1 st_gates::Command) -> std::pin::Pin<Box<dyn Future<Output = std::io::Result<st_gates::Finished>> + Send + 'async_trait>> where Mine: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait { st_gates::Runner::run(this, command) }
    fn implies(it: impl st_gates::Runner) -> impl std::fmt::Debug + Send + Sync { it }
    fn as_dyn(it: &dyn st_gates::Runner) {}
}
mod Stage {
    fn Product() -> st_gates::Stage { st_gates::Stage::Product }
    fn Graph() -> st_gates::Stage { st_gates::Stage::Graph }
    fn Command() -> st_gates::Stage { st_gates::Stage::Command }
    fn Model() -> st_gates::Stage { st_gates::Stage::Model }
    fn Person() -> st_gates::Stage { st_gates::Stage::Person }
    fn traits_0(it: st_gates::Stage) -> impl Clone + Copy + Eq + Ord + PartialEq + PartialOrd + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::hash::Hash + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_gates::Stage) -> impl serde::de::Deserialize<'de> { it }
}
mod Template {
    fn traits_0(it: st_gates::Template) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::fmt::Display + std::panic::RefUnwindSafe + std::panic::UnwindSafe + std::str::FromStr<Err = st_gates::TemplateError> { it }
    fn expand(this: &st_gates::Template, variables: &st_gates::Variables) -> Result<String, st_gates::TemplateError> { st_gates::Template::expand(this, variables) }
    fn literal(text: impl Into<String>) -> st_gates::Template { st_gates::Template::literal(text) }
    fn names<'this>(this: &'this st_gates::Template) -> impl Iterator<Item = &'this str> { st_gates::Template::names(this) }
    fn script(this: &st_gates::Template, variables: &st_gates::Variables) -> Result<String, st_gates::TemplateError> { st_gates::Template::script(this, variables) }
    fn show(this: &st_gates::Template, variables: &st_gates::Variables) -> String { st_gates::Template::show(this, variables) }
}
mod TemplateError {
    fn Unclosed() -> st_gates::TemplateError { st_gates::TemplateError::Unclosed }
    fn Unset(_0: String) -> st_gates::TemplateError { st_gates::TemplateError::Unset(_0) }
    fn Unreachable(_0: String) -> st_gates::TemplateError { st_gates::TemplateError::Unreachable(_0) }
    fn traits_0(it: st_gates::TemplateError) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::error::Error + std::fmt::Debug + std::fmt::Display + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod Variables {
    fn traits_0(it: st_gates::Variables) -> impl Clone + Default + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn env<'this>(this: &'this st_gates::Variables) -> impl Iterator<Item = (String, &'this str)> { st_gates::Variables::env(this) }
    fn env_name(name: &str) -> String { st_gates::Variables::env_name(name) }
    fn get<'this>(this: &'this st_gates::Variables, name: &str) -> Option<&'this str> { st_gates::Variables::get(this, name) }
    fn new() -> st_gates::Variables { st_gates::Variables::new() }
    fn with(this: st_gates::Variables, name: impl Into<String>, value: impl Into<String>) -> st_gates::Variables { st_gates::Variables::with(this, name, value) }
}
mod Verdict {
    fn Pass() -> st_gates::Verdict { st_gates::Verdict::Pass }
    fn Fail() -> st_gates::Verdict { st_gates::Verdict::Fail }
    fn Pending() -> st_gates::Verdict { st_gates::Verdict::Pending }
    fn has_no_other(it: st_gates::Verdict) { match it { st_gates::Verdict::Pass { .. } | st_gates::Verdict::Fail { .. } | st_gates::Verdict::Pending { .. } => {} } }
    fn traits_0(it: st_gates::Verdict) -> impl Clone + Copy + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn traits_1<'de>(it: st_gates::Verdict) -> impl serde::de::Deserialize<'de> { it }
    fn of_all(verdicts: impl IntoIterator<Item = st_gates::Verdict>) -> st_gates::Verdict { st_gates::Verdict::of_all(verdicts) }
}
mod async_trait {
    use st_gates::async_trait as _;
}
mod check_all {
    fn check_all(gates: &[std::sync::Arc<dyn st_gates::Gate>], context: &st_gates::Context) -> impl Future<Output = st_gates::Report> + Send { st_gates::check_all(gates, context) }
}
#[cfg(feature = "st-gates-github")] mod github {
    use st_gates::github as _;
}
#[cfg(feature = "st-gates-github")] mod github_ChecksPass {
    fn traits_0(it: st_gates::github::ChecksPass) -> impl Clone + Send + Sync + Unpin + st_gates::Gate + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn new(name: impl Into<String>, pull_request: &str) -> st_gates::github::ChecksPass { st_gates::github::ChecksPass::new(name, pull_request) }
}
#[cfg(feature = "st-gates-github")] mod github_GitHub {
    fn traits_0(it: st_gates::github::GitHub) -> impl Default + Send + Sync + Unpin + std::fmt::Debug { it }
    fn from_env() -> st_gates::github::GitHub { st_gates::github::GitHub::from_env() }
    fn new(url: impl Into<String>, token: Option<String>) -> st_gates::github::GitHub { st_gates::github::GitHub::new(url, token) }
}
mod kdl {
    use st_gates::kdl as _;
}
mod kdl_Declared {
    fn Declared_gate(it: &st_gates::kdl::Declared) { if let st_gates::kdl::Declared { gate: it, .. } = it { let _: *const std::sync::Arc<dyn st_gates::Gate> = it; } }
    fn Declared_text(it: &st_gates::kdl::Declared) { if let st_gates::kdl::Declared { text: it, .. } = it { let _: *const String = it; } }
    fn traits_0(it: st_gates::kdl::Declared) -> impl Clone + Send + Sync + Unpin + std::fmt::Debug { it }
}
mod kdl_Entry {
    fn traits_0<'a>(it: st_gates::kdl::Entry<'a>) -> impl Clone + Copy + Unpin + std::fmt::Debug { it }
    fn duration<'a>(this: st_gates::kdl::Entry<'a>) -> Option<std::time::Duration> { st_gates::kdl::Entry::duration(this) }
    fn filled_template<'a>(this: st_gates::kdl::Entry<'a>) -> Option<st_gates::Template> { st_gates::kdl::Entry::filled_template(this) }
    fn limit<'a>(this: st_gates::kdl::Entry<'a>) -> Option<std::time::Duration> { st_gates::kdl::Entry::limit(this) }
    fn number<'a>(this: st_gates::kdl::Entry<'a>) -> Option<u64> { st_gates::kdl::Entry::number(this) }
    fn one_of<'a>(this: st_gates::kdl::Entry<'a>, words: &[&str]) -> Option<&'a str> { st_gates::kdl::Entry::one_of(this, words) }
    fn problem<'a>(this: st_gates::kdl::Entry<'a>, message: impl Into<String>, help: impl Into<String>) { st_gates::kdl::Entry::problem(this, message, help) }
    fn template<'a>(this: st_gates::kdl::Entry<'a>) -> Option<st_gates::Template> { st_gates::kdl::Entry::template(this) }
    fn text<'a>(this: st_gates::kdl::Entry<'a>) -> Option<&'a str> { st_gates::kdl::Entry::text(this) }
    fn value<'a>(this: st_gates::kdl::Entry<'a>) -> &'a serde_json::Value { st_gates::kdl::Entry::value(this) }
}
mod kdl_LONGEST {
    const LONGEST: usize = st_gates::kdl::LONGEST;
}
mod kdl_Node {
    fn traits_0<'a>(it: st_gates::kdl::Node<'a>) -> impl Clone + Copy + Unpin + std::fmt::Debug { it }
    fn all_children<'a>(this: st_gates::kdl::Node<'a>) -> impl Iterator<Item = st_gates::kdl::Node<'a>> { st_gates::kdl::Node::all_children(this) }
    fn argument<'a>(this: st_gates::kdl::Node<'a>, what: &str) -> Option<st_gates::kdl::Entry<'a>> { st_gates::kdl::Node::argument(this, what) }
    fn arguments<'a>(this: st_gates::kdl::Node<'a>) -> impl Iterator<Item = st_gates::kdl::Entry<'a>> { st_gates::kdl::Node::arguments(this) }
    fn child<'a>(this: st_gates::kdl::Node<'a>, name: &'static str) -> Option<st_gates::kdl::Node<'a>> { st_gates::kdl::Node::child(this, name) }
    fn children<'a>(this: st_gates::kdl::Node<'a>, names: &[&'static str]) -> Vec<st_gates::kdl::Node<'a>> { st_gates::kdl::Node::children(this, names) }
    fn duration<'a>(this: st_gates::kdl::Node<'a>) -> Option<std::time::Duration> { st_gates::kdl::Node::duration(this) }
    fn find<'a>(this: st_gates::kdl::Node<'a>, names: &[&str]) -> Vec<st_gates::kdl::Node<'a>> { st_gates::kdl::Node::find(this, names) }
    fn is_leaf<'a>(this: st_gates::kdl::Node<'a>) -> bool { st_gates::kdl::Node::is_leaf(this) }
    fn name<'a>(this: st_gates::kdl::Node<'a>) -> &'a str { st_gates::kdl::Node::name(this) }
    fn problem<'a>(this: st_gates::kdl::Node<'a>, message: impl Into<String>, help: impl Into<String>) { st_gates::kdl::Node::problem(this, message, help) }
    fn property<'a>(this: st_gates::kdl::Node<'a>, name: &'static str) -> Option<st_gates::kdl::Entry<'a>> { st_gates::kdl::Node::property(this, name) }
    fn reject<'a>(this: st_gates::kdl::Node<'a>, message: impl Into<String>, help: impl Into<String>) { st_gates::kdl::Node::reject(this, message, help) }
    fn required_child<'a>(this: st_gates::kdl::Node<'a>, name: &'static str, example: &str) -> Option<st_gates::kdl::Node<'a>> { st_gates::kdl::Node::required_child(this, name, example) }
    fn text<'a>(this: st_gates::kdl::Node<'a>) -> &'a str { st_gates::kdl::Node::text(this) }
}
mod kdl_Problem {
    fn Problem_line(it: &st_gates::kdl::Problem) { if let st_gates::kdl::Problem { line: it, .. } = it { let _: *const usize = it; } }
    fn Problem_column(it: &st_gates::kdl::Problem) { if let st_gates::kdl::Problem { column: it, .. } = it { let _: *const usize = it; } }
    fn Problem_message(it: &st_gates::kdl::Problem) { if let st_gates::kdl::Problem { message: it, .. } = it { let _: *const String = it; } }
    fn Problem_help(it: &st_gates::kdl::Problem) { if let st_gates::kdl::Problem { help: it, .. } = it { let _: *const String = it; } }
    fn traits_0(it: st_gates::kdl::Problem) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + serde::ser::Serialize + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod kdl_Problems {
    fn traits_0(it: st_gates::kdl::Problems) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::error::Error + std::fmt::Debug + std::fmt::Display + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn as_slice<'this>(this: &'this st_gates::kdl::Problems) -> &'this [st_gates::kdl::Problem] { st_gates::kdl::Problems::as_slice(this) }
    fn file<'this>(this: &'this st_gates::kdl::Problems) -> &'this str { st_gates::kdl::Problems::file(this) }
}
mod kdl_Registry {
    fn traits_0(it: st_gates::kdl::Registry) -> impl Default + Send + Sync + Unpin + std::fmt::Debug { it }
    fn add_kind<G>(this: &mut st_gates::kdl::Registry, kind: &'static str, read: impl Fn(&str, st_gates::kdl::Node<'_>) -> Option<G> + Send + Sync + 'static) where G: st_gates::Gate + 'static { st_gates::kdl::Registry::add_kind(this, kind, read) }
    fn add_predicate<G>(this: &mut st_gates::kdl::Registry, name: &'static str, read: impl Fn(st_gates::kdl::Node<'_>) -> Option<G> + Send + Sync + 'static) where G: st_gates::Gate + 'static { st_gates::kdl::Registry::add_predicate(this, name, read) }
    fn gates(this: &st_gates::kdl::Registry, parent: st_gates::kdl::Node<'_>) -> Vec<st_gates::kdl::Declared> { st_gates::kdl::Registry::gates(this, parent) }
    fn new() -> st_gates::kdl::Registry { st_gates::kdl::Registry::new() }
    fn parse(this: &st_gates::kdl::Registry, file: &str, text: &str, variables: &[&str]) -> Result<Vec<st_gates::kdl::Declared>, st_gates::kdl::Problems> { st_gates::kdl::Registry::parse(this, file, text, variables) }
    fn predicates(this: &st_gates::kdl::Registry, parent: st_gates::kdl::Node<'_>) -> Vec<st_gates::kdl::Declared> { st_gates::kdl::Registry::predicates(this, parent) }
    fn restore(this: &st_gates::kdl::Registry, text: &str) -> Result<std::sync::Arc<dyn st_gates::Gate>, st_gates::kdl::Problems> { st_gates::kdl::Registry::restore(this, text) }
}
mod kdl_Source {
    fn traits_0(it: st_gates::kdl::Source) -> impl Send + Unpin + std::fmt::Debug + std::panic::UnwindSafe { it }
    fn allow_variables(this: &st_gates::kdl::Source, names: impl IntoIterator<Item: Into<String>>) { st_gates::kdl::Source::allow_variables(this, names) }
    fn finish(this: st_gates::kdl::Source) -> Result<(), st_gates::kdl::Problems> { st_gates::kdl::Source::finish(this) }
    fn parse(name: &str, text: &str) -> Result<st_gates::kdl::Source, st_gates::kdl::Problems> { st_gates::kdl::Source::parse(name, text) }
    fn root<'this>(this: &'this st_gates::kdl::Source) -> st_gates::kdl::Node<'this> { st_gates::kdl::Source::root(this) }
}
mod kdl_suggest {
    fn suggest<S>(typed: &str, known: impl IntoIterator<Item = S>) -> String where S: AsRef<str> { st_gates::kdl::suggest(typed, known) }
}
mod llm {
    use st_gates::llm as _;
}
#[cfg(feature = "st-gates-llm-http")] mod llm_Api {
    fn traits_0(it: st_gates::llm::Api) -> impl Clone + Send + Sync + Unpin + st_gates::llm::Models + std::fmt::Debug { it }
    fn anthropic(base_url: impl Into<String>) -> st_gates::llm::Api { st_gates::llm::Api::anthropic(base_url) }
    fn openai(base_url: impl Into<String>) -> st_gates::llm::Api { st_gates::llm::Api::openai(base_url) }
    fn with_key(this: st_gates::llm::Api, key: impl AsRef<str>) -> st_gates::llm::Api { st_gates::llm::Api::with_key(this, key) }
}
mod llm_Brief {
    fn Brief_task(it: &st_gates::llm::Brief) { if let st_gates::llm::Brief { task: it, .. } = it { let _: *const String = it; } }
    fn Brief_base(it: &st_gates::llm::Brief) { if let st_gates::llm::Brief { base: it, .. } = it { let _: *const Option<String> = it; } }
    fn traits_0(it: st_gates::llm::Brief) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn new(task: impl Into<String>, base: Option<String>) -> st_gates::llm::Brief { st_gates::llm::Brief::new(task, base) }
}
mod llm_Call {
    fn Call_name(it: &st_gates::llm::Call) { if let st_gates::llm::Call { name: it, .. } = it { let _: *const String = it; } }
    fn Call_input(it: &st_gates::llm::Call) { if let st_gates::llm::Call { input: it, .. } = it { let _: *const serde_json::Value = it; } }
    fn traits_0(it: st_gates::llm::Call) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn new(name: impl Into<String>, input: serde_json::Value) -> st_gates::llm::Call { st_gates::llm::Call::new(name, input) }
}
mod llm_Conversation {
    #[derive(Debug)] struct Mine;
    impl st_gates::llm::Conversation for Mine {
        fn send<'life0, 'life1, 'async_trait>(self: &'life0 mut Self, message: &'life1 st_gates::llm::Message, allowance: u64) -> std::pin::Pin<Box<dyn Future<Output = Result<st_gates::llm::Reply, st_gates::llm::Error>> + Send + 'async_trait>> where Self: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait { loop {} }
    }
    fn send<'life0, 'life1, 'async_trait>(this: &'life0 mut Mine, message: &'life1 st_gates::llm::Message, allowance: u64) -> std::pin::Pin<Box<dyn Future<Output = Result<st_gates::llm::Reply, st_gates::llm::Error>> + Send + 'async_trait>> where Mine: 'async_trait, 'life0: 'async_trait, 'life1: 'async_trait { st_gates::llm::Conversation::send(this, message, allowance) }
    fn implies(it: impl st_gates::llm::Conversation) -> impl Send { it }
    fn as_dyn(it: &dyn st_gates::llm::Conversation) {}
}
mod llm_Error {
    fn Outage(cause: String, retry_after: Option<std::time::Duration>) -> st_gates::llm::Error { st_gates::llm::Error::Outage { cause, retry_after } }
    fn Unusable(_0: String) -> st_gates::llm::Error { st_gates::llm::Error::Unusable(_0) }
    fn traits_0(it: st_gates::llm::Error) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::error::Error + std::fmt::Debug + std::fmt::Display + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn outage(cause: impl Into<String>) -> st_gates::llm::Error { st_gates::llm::Error::outage(cause) }
}
mod llm_FakeModel {
    fn traits_0(it: st_gates::llm::FakeModel) -> impl Clone + Default + Send + Sync + Unpin + st_gates::llm::Models + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn errs(this: st_gates::llm::FakeModel, error: st_gates::llm::Error) -> st_gates::llm::FakeModel { st_gates::llm::FakeModel::errs(this, error) }
    fn fails(this: st_gates::llm::FakeModel, reason: &str) -> st_gates::llm::FakeModel { st_gates::llm::FakeModel::fails(this, reason) }
    fn new() -> st_gates::llm::FakeModel { st_gates::llm::FakeModel::new() }
    fn passes(this: st_gates::llm::FakeModel, reason: &str) -> st_gates::llm::FakeModel { st_gates::llm::FakeModel::passes(this, reason) }
    fn received(this: &st_gates::llm::FakeModel) -> Vec<st_gates::llm::Message> { st_gates::llm::FakeModel::received(this) }
    fn replies(this: st_gates::llm::FakeModel, reply: st_gates::llm::Reply) -> st_gates::llm::FakeModel { st_gates::llm::FakeModel::replies(this, reply) }
    fn waits(this: st_gates::llm::FakeModel, time: std::time::Duration) -> st_gates::llm::FakeModel { st_gates::llm::FakeModel::waits(this, time) }
}
mod llm_Function {
    fn Function_name(it: &st_gates::llm::Function) { if let st_gates::llm::Function { name: it, .. } = it { let _: *const &'static str = it; } }
    fn Function_description(it: &st_gates::llm::Function) { if let st_gates::llm::Function { description: it, .. } = it { let _: *const String = it; } }
    fn Function_schema(it: &st_gates::llm::Function) { if let st_gates::llm::Function { schema: it, .. } = it { let _: *const serde_json::Value = it; } }
    fn traits_0(it: st_gates::llm::Function) -> impl Clone + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod llm_Judge {
    fn traits_0(it: st_gates::llm::Judge) -> impl Clone + Send + Sync + Unpin + st_gates::Gate + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn new(name: impl Into<String>, model: &str, prompt: &str, token_budget: u64, time_limit: std::time::Duration) -> st_gates::llm::Judge { st_gates::llm::Judge::new(name, model, prompt, token_budget, time_limit) }
    fn tools(this: st_gates::llm::Judge, tools: impl IntoIterator<Item = st_gates::llm::Tool>) -> st_gates::llm::Judge { st_gates::llm::Judge::tools(this, tools) }
    fn workspace(this: st_gates::llm::Judge, path: &str) -> st_gates::llm::Judge { st_gates::llm::Judge::workspace(this, path) }
}
mod llm_Message {
    fn Text(_0: String) -> st_gates::llm::Message { st_gates::llm::Message::Text(_0) }
    fn Results(_0: Vec<String>) -> st_gates::llm::Message { st_gates::llm::Message::Results(_0) }
    fn has_no_other(it: st_gates::llm::Message) { match it { st_gates::llm::Message::Text { .. } | st_gates::llm::Message::Results { .. } => {} } }
    fn traits_0(it: st_gates::llm::Message) -> impl Clone + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod llm_Models {
    #[derive(Debug)] struct Mine;
    impl st_gates::llm::Models for Mine {
        fn open(self: &Self, model: &str, role: &st_gates::llm::Role) -> Result<Box<dyn st_gates::llm::Conversation>, st_gates::llm::Error> { loop {} }
    }
    fn open(this: &Mine, model: &str, role: &st_gates::llm::Role) -> Result<Box<dyn st_gates::llm::Conversation>, st_gates::llm::Error> { st_gates::llm::Models::open(this, model, role) }
    fn secrets(this: &Mine) -> Vec<String> { st_gates::llm::Models::secrets(this) }
    fn implies(it: impl st_gates::llm::Models) -> impl std::fmt::Debug + Send + Sync { it }
    fn as_dyn(it: &dyn st_gates::llm::Models) {}
}
mod llm_Reply {
    fn Reply_text(it: &st_gates::llm::Reply) { if let st_gates::llm::Reply { text: it, .. } = it { let _: *const String = it; } }
    fn Reply_calls(it: &st_gates::llm::Reply) { if let st_gates::llm::Reply { calls: it, .. } = it { let _: *const Vec<st_gates::llm::Call> = it; } }
    fn Reply_input_tokens(it: &st_gates::llm::Reply) { if let st_gates::llm::Reply { input_tokens: it, .. } = it { let _: *const u64 = it; } }
    fn Reply_output_tokens(it: &st_gates::llm::Reply) { if let st_gates::llm::Reply { output_tokens: it, .. } = it { let _: *const u64 = it; } }
    fn Reply_cut_short(it: &st_gates::llm::Reply) { if let st_gates::llm::Reply { cut_short: it, .. } = it { let _: *const bool = it; } }
    fn traits_0(it: st_gates::llm::Reply) -> impl Clone + Default + Eq + PartialEq + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn call(name: impl Into<String>, input: serde_json::Value) -> st_gates::llm::Reply { st_gates::llm::Reply::call(name, input) }
    fn text(text: impl Into<String>) -> st_gates::llm::Reply { st_gates::llm::Reply::text(text) }
    fn with_tokens(this: st_gates::llm::Reply, input_tokens: u64, output_tokens: u64) -> st_gates::llm::Reply { st_gates::llm::Reply::with_tokens(this, input_tokens, output_tokens) }
}
mod llm_Role {
    fn Role_instructions(it: &st_gates::llm::Role) { if let st_gates::llm::Role { instructions: it, .. } = it { let _: *const String = it; } }
    fn Role_functions(it: &st_gates::llm::Role) { if let st_gates::llm::Role { functions: it, .. } = it { let _: *const Vec<st_gates::llm::Function> = it; } }
    fn traits_0(it: st_gates::llm::Role) -> impl Clone + Send + Sync + Unpin + std::fmt::Debug + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
}
mod llm_Tool {
    fn Read() -> st_gates::llm::Tool { st_gates::llm::Tool::Read }
    fn Git() -> st_gates::llm::Tool { st_gates::llm::Tool::Git }
    fn Shell() -> st_gates::llm::Tool { st_gates::llm::Tool::Shell }
    fn Gh() -> st_gates::llm::Tool { st_gates::llm::Tool::Gh }
    fn Network() -> st_gates::llm::Tool { st_gates::llm::Tool::Network }
    fn traits_0(it: st_gates::llm::Tool) -> impl Clone + Copy + Eq + Ord + PartialEq + PartialOrd + Send + Sync + Unpin + std::fmt::Debug + std::hash::Hash + std::panic::RefUnwindSafe + std::panic::UnwindSafe { it }
    fn name(this: st_gates::llm::Tool) -> &'static str { st_gates::llm::Tool::name(this) }
}
