//! What the debug trace shows of git commands. The subscriber is global, so this file has one test.

#[allow(dead_code, unused_imports, unused_macros, reason = "it uses a part")]
#[path = "git/project.rs"]
mod project;

use std::fs::{self, File};

use st_worktree::MergeStyle;

#[test]
fn each_git_command_is_traced_with_its_folder_and_status_and_no_message() {
    let project = project::Project::new();
    let trace = project.top.join("trace");
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_writer(File::create(&trace).unwrap())
        .init();

    let start = project.head();
    let theirs = project.work("w", &[("a", "theirs\n")]);
    let lock = project.checkout.lock_for_merge().unwrap();
    let merge = lock.prepare(&theirs, "private-subject", MergeStyle::Commit);
    merge.unwrap().unwrap().apply().unwrap();
    let via = ["false".into(), "private-option".into()];
    project.checkout.fetch(&via, "a", "b").unwrap_err();

    let trace = fs::read_to_string(trace).unwrap();
    for shown in [
        &format!("git update-ref ORIG_HEAD {start} dir={:?}", project.root),
        "git update-ref -m … --stdin",
        "git fetch ended with exit status: 128",
        "fast_forward=true",
    ] {
        assert!(trace.contains(shown), "no {shown} in {trace}");
    }
    assert_eq!(
        trace.matches(" pid=").count(),
        2 * trace.matches(" ended with ").count()
    );
    assert!(!trace.contains("private-"), "{trace}");
}
