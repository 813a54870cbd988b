//! Another machine for a test: a scratch home of its own, behind a real `sshd`.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use st_test_support::{Scratch, Sshd, wait_until};

use super::{ST, World};

/// Its commands find its name in `$WHERE`. Its `ST_HOME` has spaces and quotes in its path.
pub(crate) struct Machine {
    sshd: Sshd,
    pub scratch: Scratch,
}

impl Machine {
    /// Makes it a host in the world's ssh config.
    pub(crate) fn new(world: &mut World, name: &str) -> Self {
        Self::with(world, name, |_| {})
    }

    pub(crate) fn with(world: &mut World, name: &str, prepare: impl FnOnce(&mut Scratch)) -> Self {
        // A tmux socket's path has to be short.
        let mut scratch = Scratch::plain();
        scratch.write("home/.gitconfig", "[user]\nuseConfigOnly = true\n");
        // Another release's `st` can be put there, to see whether the two work together.
        let st = std::env::var_os("ST_ON_MACHINE").unwrap_or(ST.into());
        scratch.prepend_path(PathBuf::from(st).parent().unwrap());
        scratch.set_env("ST_HOME", scratch.path().join(HOME));
        scratch.set_env("WHERE", name);
        prepare(&mut scratch);
        let sshd = Sshd::start(&scratch);
        sshd.introduce(name, world);
        world.set_env("WHERE", "here");
        Self { sshd, scratch }
    }

    /// The entries of a folder in which it keeps things for the machines that send it work.
    pub(crate) fn stored(&self, folder: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.scratch.path().join(HOME).join("guests").join(folder));
        entries
            .into_iter()
            .flatten()
            .map(|it| it.unwrap().path())
            .collect()
    }

    /// Waits until the state of every worker is removed from it, and asserts that no worktree or branch is
    /// left either. That state is kept in the folder `posts`.
    #[track_caller]
    pub(crate) fn until_cleaned_up(&self) {
        wait_until("its workers' state to be removed", || {
            self.stored("posts").is_empty()
        });
        for repository in self.stored("repositories").iter().filter(|it| it.is_dir()) {
            let git = |args: &[&str]| {
                self.scratch
                    .git(&[&["-C", repository.to_str().unwrap()], args].concat())
            };
            assert_eq!(git(&["worktree", "list"]).lines().count(), 1);
            assert_eq!(
                git(&[
                    "for-each-ref",
                    "refs/heads/st",
                    "refs/st/posts",
                    "refs/st/trash"
                ]),
                ""
            );
        }
    }
}

const HOME: &str = "it's a \"home\" $x";

impl Deref for Machine {
    type Target = Sshd;

    fn deref(&self) -> &Sshd {
        &self.sshd
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // It has a tmux server of its own if a worker was given a window.
        let _ = self.scratch.command("tmux").arg("kill-server").output();
    }
}

/// A repository, and the machine `box`.
pub(crate) fn with_machine() -> (World, Machine) {
    let mut world = World::new();
    let machine = Machine::new(&mut world, "box");
    (world, machine)
}
