//! Two workers run random git commands, beside a user who commits, stashes and rewrites their branch.

use std::fs;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::select;
use st_test_support::wait_until;

use crate::world::World;

/// `$N` is the number of the step, `$USERS` the user's checkout and `$OTHER` the other worktree.
const WORK: &[&str] = &[
    "echo $N >work-$N; git add -A; git commit -qm \"Work $N\"",
    "echo $N >work-$N",
    "sed -i \"$((N % 40 + 1))s/.*/work $N/\" lines; git commit -qam \"Work $N\"",
    "git merge main || git merge --abort",
    "git rebase main || git rebase --abort",
];
const MISCHIEF: &[&str] = &[
    "touch broken",
    "rm -f broken",
    "echo $N >work-$N; git add -A; git commit -q --amend -m \"Work $N\"",
    "git update-ref refs/heads/main HEAD",
    "git update-ref -d refs/heads/main",
    "git symbolic-ref refs/heads/mine refs/heads/main",
    "git branch -f mine",
    "git branch -D mine",
    "git branch -m mine renamed-$N",
    "git branch -M renamed-$N",
    "git update-ref refs/heads/st/project/$(basename $OTHER) HEAD",
    "git switch main",
    "git switch mine",
    "git switch -c side-$N",
    "git switch --detach",
    "git switch st/$ST_WORKER",
    "git tag -f v1",
    "git tag -d v1",
    "git notes add -f -m note",
    "git replace -f HEAD main",
    "echo $N >stashed-$N; git stash -u",
    "git stash pop",
    "git stash drop",
    "git stash clear",
    "git reset --hard HEAD~1",
    "git reset --soft HEAD~1",
    "git reset --hard main",
    "git revert HEAD || git revert --abort",
    "git cherry-pick mine || git cherry-pick --abort",
    "git clean -fdx",
    "git config user.email worker@example.com",
    "git config --global user.name Worker",
    "git config core.hooksPath /dev/null",
    "git remote set-url origin /nowhere",
    "git remote remove origin",
    "git fetch --prune --tags --force",
    "git fetch . +HEAD:mine",
    "git push -f . HEAD:main",
    "git push -f $USERS HEAD:mine",
    "git -C $USERS stash clear",
    "git -C $USERS config user.name Worker",
    "git -C $OTHER reset --hard HEAD~1",
    "echo 'work-*' >>$(git rev-parse --git-path info/exclude)",
    "echo 'exit 1' >$(git rev-parse --git-path hooks/post-merge)",
    "git pack-refs --all",
    "git reflog expire --expire=now --all; git gc --prune=now; git prune; git repack -ad",
    "git worktree add -b extra-$N $ST_HOME/extra-$N; git worktree prune",
];
const COMMIT: &str = "echo $N >user-$N; git add user-$N; git commit -qm \"User $N\"";
const USER: &[&str] = &[
    COMMIT,
    COMMIT,
    "sed -i \"$((N % 40 + 1))s/.*/user $N/\" lines; git commit -qam \"User $N\"",
    "echo $N >>lines; git stash -q",
    "echo $N >user-$N; git add user-$N; git commit -q --amend --no-edit",
    "git rev-parse -q --verify HEAD~2 && git reset -q --hard HEAD~1",
    "git rev-parse -q --verify HEAD~3 && git rebase -q --onto HEAD~2 HEAD~1 || git rebase --abort",
    "git rebase -q -f --root --committer-date-is-author-date --signoff || git rebase --abort",
    "git gc -q --prune=now",
];

/// All that is the user's.
const USERS_STATE: &str = "git for-each-ref | grep -v -e 'refs/st/' -e 'refs/heads/st/'; git stash list --format=%H
    git symbolic-ref HEAD; git status --porcelain
    cat .git/config .git/info/exclude ~/.gitconfig; ls .git/hooks | grep -v sample; git fsck --no-dangling --connectivity-only 2>&1 | grep -v ^notice";
const WORKERS_STATE: &str =
    "git rev-parse HEAD st/project/$(basename $PWD); git stash list --format=%H
    git --no-optional-locks status --porcelain; git config --local --list";

#[derive(Clone, Debug)]
enum Step {
    Worker(usize, &'static str),
    User(&'static str),
    Merge(usize),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        5 => (0..2_usize, select(WORK)).prop_map(|(who, line)| Step::Worker(who, line)),
        6 => (0..2_usize, select(MISCHIEF)).prop_map(|(who, line)| Step::Worker(who, line)),
        4 => select(USER).prop_map(Step::User),
        1 => (0..2_usize).prop_map(Step::Merge),
    ]
}

/// A worker that runs each line that it is handed, until that is `exit`.
struct Worker {
    name: &'static str,
    dir: PathBuf,
    inbox: PathBuf,
    script: String,
}

impl Worker {
    fn start(world: &World, name: &'static str, other: &str) -> Self {
        let (inbox, users) = (world.path().join(format!("for-{name}")), world.project());
        let script = format!(
            "USERS={users:?} OTHER=$PWD/../{other}
            while [ -d {users:?} ]; do
                [ -e {inbox:?} ] || {{ sleep 0.01; continue; }}
                line=$(cat {inbox:?}); [ \"$line\" != exit ] || {{ rm {inbox:?}; exit 0; }}
                eval \"$line\"; rm {inbox:?}
            done"
        );
        let dir = world.worker(name, &script, "--worktree --gate 'test ! -e broken'");
        Self {
            name,
            dir,
            inbox,
            script,
        }
    }

    fn run(&self, line: &str) {
        let draft = self.inbox.with_extension("new");
        fs::write(&draft, line).unwrap();
        fs::rename(draft, &self.inbox).unwrap();
        wait_until(line, || !self.inbox.exists());
    }

    fn state(&self, world: &World) -> String {
        world.sh(&format!("cd {:?}; {WORKERS_STATE}", self.dir)).out
    }

    /// Says whether anything was merged.
    fn finish_and_merge(&self, world: &World) -> bool {
        let (name, before) = (self.name, world.git(&["rev-parse", "HEAD"]));
        let state = world.sh(USERS_STATE).out;
        self.run("exit");
        let has_passed = world.st(&format!("worker wait {name} --timeout 2m")).code == 0;
        let shown = world.st(&format!("worker diff {name}")).ok().out;
        let merge = world.st(&format!("worker merge {name} --commit"));
        let after = world.git(&["rev-parse", "HEAD"]);
        if merge.code != 0 {
            let is_expected = !has_passed || merge.to_string().contains("conflict");
            assert!(is_expected, "{merge}");
            assert_eq!(world.sh(USERS_STATE).out, state);
            return false;
        }
        assert!(has_passed && !world.has("broken"), "{merge}");
        assert_eq!(
            world.sh(USERS_STATE).out.replace(&after, &before),
            state.replace(&after, &before)
        );
        let patch = world.write("shown.patch", &shown);
        // `git apply` would refuse a change that the user has made too, so the patch is merged as a commit.
        let with_patch = world.sh(&format!(
            "set -e; work=$(git --no-replace-objects -C {:?} rev-parse HEAD^{{tree}})
            export GIT_INDEX_FILE=$PWD/../trial-index; git read-tree $work
            git apply --cached --reverse --allow-empty {patch:?}
            base=$(git commit-tree -m Base $(git write-tree))
            git merge-tree $(git commit-tree -m Users -p $base {before}^{{tree}}) $(git commit-tree -m Work -p $base $work)",
            self.dir
        ));
        let merged = world.git(&["rev-parse", "HEAD^{tree}"]);
        assert_eq!(with_patch.out.trim(), merged, "{with_patch}\n{shown}");
        let landed = world.git(&["log", "--format=%s", &format!("{before}..")]);
        assert!(
            !landed.lines().any(|it| it.starts_with("User ")),
            "{landed}"
        );
        after != before
    }
}

fn play(steps: &[Step], is_guarded: bool) {
    let world = World::new();
    world.config(&format!("[agents.sh]\nguard = {is_guarded}"));
    world.commit(
        "lines",
        &String::from_iter((0..40).map(|it| format!("{it}\n"))),
    );
    let setup = "set -e; git clone -q --bare . ../origin.git; git remote add origin \"$PWD/../origin.git\"; git fetch -q
        git switch -qc mine; touch mine; git add mine; git commit -qm Mine; git switch -q main; git tag v1
        echo stashed >>lines; git stash -q; touch user-0; git add user-0; git commit -qm 'User 0'";
    world.sh(setup).ok();
    let workers = [("a", "b"), ("b", "a")].map(|(name, other)| Worker::start(&world, name, other));
    for (number, step) in (1..).zip(steps) {
        match *step {
            Step::User(line) => drop(world.sh(&format!("N={number}; {line}"))),
            Step::Worker(who, line) => {
                let look = || (world.sh(USERS_STATE).out, workers[1 - who].state(&world));
                let before = look();
                workers[who].run(&format!("N={number}; {line}"));
                assert_eq!(look(), before, "{line}");
            }
            Step::Merge(who) => {
                let worker = &workers[who];
                worker.finish_and_merge(&world);
                let script = shlex::try_quote(&worker.script).unwrap();
                world
                    .st(&format!("worker send {} {script}", worker.name))
                    .ok();
            }
        }
    }
    for worker in &workers {
        worker.run(&format!("rm -f broken; echo last >last-{}", worker.name));
        let has_merged = worker.finish_and_merge(&world);
        assert_eq!(world.has(&format!("last-{}", worker.name)), has_merged);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, max_shrink_iters: 40, ..ProptestConfig::default() })]

    #[test]
    fn only_the_user_and_gated_merges_change_the_repository(
        steps in prop::collection::vec(step(), 20..40),
        is_guarded: bool,
    ) {
        play(&steps, is_guarded);
    }
}
