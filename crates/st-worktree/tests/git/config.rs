//! A process remembers the user's config, and still heeds each change of it at once.

use std::fs;

use st_worktree::Error;

use crate::project::{Project, commit, git, refused, write};

/// A project whose `post-checkout` hook fails, in a folder that git does not look in yet.
fn with_hook_aside() -> (Project, String) {
    let project = Project::new();
    project.hook("post-checkout", "echo the hook ran; exit 1");
    let aside = project.top.join("aside");
    fs::rename(project.root.join(".git/hooks"), &aside).unwrap();
    let setting = format!("[core]\nhooksPath = {}\n", aside.display());
    (project, setting)
}

#[track_caller]
fn assert_hook_runs(project: &Project) {
    let made = project.describe("last").create(&project.head());
    let stderr = refused!(made, Error::Git { stderr, .. } => stderr);
    assert!(stderr.contains("the hook ran"), "{stderr}");
}

#[test]
fn a_hook_that_is_added_later_runs() {
    let project = Project::new();
    project.worktree("first");
    project.hook("post-checkout", "echo the hook ran; exit 1");
    assert_hook_runs(&project);
}

#[test]
fn a_folder_of_hooks_that_is_named_later_counts() {
    let (project, setting) = with_hook_aside();
    project.worktree("first");
    let config = fs::read_to_string(project.root.join(".git/config")).unwrap();
    write(&project.root, ".git/config", &(config + &setting));
    assert_hook_runs(&project);
}

#[test]
fn an_included_file_that_is_written_later_counts() {
    let (project, setting) = with_hook_aside();
    git(&project.root, "config include.path ../../included");
    project.worktree("first");
    write(&project.top, "included", &setting);
    assert_hook_runs(&project);
}

#[test]
fn an_include_that_holds_only_on_the_workers_branch_counts() {
    let (project, setting) = with_hook_aside();
    write(&project.top, "included", &setting);
    let condition = "includeIf.onbranch:st/run/last.path";
    git(&project.root, &format!("config {condition} ../../included"));
    project.worktree("first");
    assert_hook_runs(&project);
}

#[test]
fn a_missing_lfs_is_noticed_wherever_the_attribute_is_set() {
    let rule = "lib filter=lfs\n";
    let places: [&dyn Fn(&Project); 3] = [
        &|it| drop(commit(&it.root, &[("src/.gitattributes", rule)])),
        &|it| write(&it.root, ".git/info/attributes", rule),
        &|it| {
            write(&it.top, "rules", rule);
            let file = it.top.join("rules");
            git(
                &it.root,
                &format!("config core.attributesFile {}", file.display()),
            );
        },
    ];
    for set_attribute in places {
        let project = Project::new();
        project.worktree("first");
        set_attribute(&project);
        refused!(
            project.describe("last").create(&project.head()),
            Error::LfsMissing
        );
    }
}
