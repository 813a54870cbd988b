//! Another machine for a test: a scratch home of its own, behind a real `sshd`.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use st_test_support::{Scratch, Sshd, wait_until};

use crate::world::{ST, World};

/// Its commands find its name in `$WHERE`. Its `ST_HOME` has spaces and quotes in its path.
pub(crate) struct Outpost {
    sshd: Sshd,
    pub scratch: Scratch,
}

impl Outpost {
    /// Makes it a host in the world's ssh config.
    pub(crate) fn new(world: &mut World, name: &str) -> Self {
        Self::with(world, name, |_| {})
    }

    pub(crate) fn with(world: &mut World, name: &str, prepare: impl FnOnce(&mut Scratch)) -> Self {
        // A tmux socket's path has to be short.
        let mut scratch = Scratch::plain();
        scratch.write("home/.gitconfig", "[user]\nuseConfigOnly = true\n");
        scratch.prepend_path(PathBuf::from(ST).parent().unwrap());
        scratch.set_env("ST_HOME", scratch.path().join(HOME));
        scratch.set_env("WHERE", name);
        prepare(&mut scratch);
        let sshd = Sshd::start(&scratch);
        sshd.introduce(name, world);
        world.set_env("WHERE", "here");
        Self { sshd, scratch }
    }

    /// What a folder of its `ST_HOME` holds for coordinators.
    pub(crate) fn stored(&self, folder: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.scratch.path().join(HOME).join("guests").join(folder));
        entries
            .into_iter()
            .flatten()
            .map(|it| it.unwrap().path())
            .collect()
    }

    /// Waits until it has no post, and asserts that no worktree or branch is left either.
    #[track_caller]
    pub(crate) fn until_bare(&self) {
        wait_until("its posts to be removed", || {
            self.stored("posts").is_empty()
        });
        for twin in self.stored("repositories").iter().filter(|it| it.is_dir()) {
            let git = |args: &[&str]| {
                self.scratch
                    .git(&[&["-C", twin.to_str().unwrap()], args].concat())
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

impl Deref for Outpost {
    type Target = Sshd;

    fn deref(&self) -> &Sshd {
        &self.sshd
    }
}

impl Drop for Outpost {
    fn drop(&mut self) {
        // Its own server, if a window was opened.
        let _ = self.scratch.command("tmux").arg("kill-server").output();
    }
}

/// A repository, and the machine `box`.
pub(crate) fn with_box() -> (World, Outpost) {
    let mut world = World::new();
    let outpost = Outpost::new(&mut world, "box");
    (world, outpost)
}
