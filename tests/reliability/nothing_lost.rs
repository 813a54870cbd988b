//! Whatever is done in whatever order, each byte that a worker left is in the checkout, in its
//! worktree or in the trash.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::world::World;

const WORKERS: usize = 3;

#[derive(Clone, Debug)]
enum Step {
    /// Adds bytes to a file of the worker's own, or to one that all write, which makes conflicts.
    Edit {
        shared: bool,
        bytes: Vec<u8>,
    },
    Stage,
    Commit,
    /// The user writes the shared file.
    UserEdit,
    /// A command, with `ID` for the worker. It may be refused.
    St(&'static str),
}

fn step() -> impl Strategy<Value = Step> {
    let commands = vec![
        "merge ID",
        "merge ID --commit",
        "merge ID --commit --squash",
        "pick ID",
        "pick ID --commit",
        "pick ID --commit --keep",
        "pick f --best --commit",
        "clean ID",
        "clean ID --force",
        "clean ID --force --keep-branch",
        "clean --merged",
        "restore ID",
        "restore ID",
        "restore ID",
    ];
    let bytes = prop::collection::vec(any::<u8>(), 0..24);
    prop_oneof![
        5 => (prop::bool::weighted(0.25), bytes).prop_map(|(shared, bytes)| Step::Edit { shared, bytes }),
        1 => Just(Step::Stage),
        2 => Just(Step::Commit),
        1 => Just(Step::UserEdit),
        7 => prop::sample::select(commands).prop_map(Step::St),
    ]
}

fn holds(dir: &Path, file: &str, bytes: &[u8]) -> bool {
    fs::read(dir.join(file)).is_ok_and(|found| found == bytes)
}

fn play(world: &World, steps: Vec<(usize, Step)>) {
    world.worker("f", "true", &format!("--fan {WORKERS}"));
    world.st("worker wait f").ok();
    let id = |worker: usize| format!("f-{}", worker + 1);
    let dirs = Vec::from_iter(
        (0..WORKERS).map(|it| PathBuf::from(world.listed(&id(it))["dir"].as_str().unwrap())),
    );
    let mut left = BTreeMap::<(usize, String), Vec<u8>>::new();

    for (number, (worker, step)) in steps.into_iter().enumerate() {
        let dir = &dirs[worker];
        let git = |line: &str| drop(world.sh(&format!("cd {dir:?} && git add -A && {line}")));
        match step {
            Step::Edit { shared, bytes } if dir.exists() => {
                let file = if shared {
                    "shared".to_owned()
                } else {
                    format!("own-{worker}-{}", number % 2)
                };
                let all = left.entry((worker, file.clone())).or_default();
                all.extend(format!("{worker}.{number}:").bytes().chain(bytes));
                fs::write(dir.join(file), all).unwrap();
            }
            Step::Edit { .. } => {}
            Step::Stage => git("true"),
            Step::Commit => git("git commit -qm Work"),
            // It never overwrites a worker's bytes itself.
            Step::UserEdit if !world.has("shared") => {
                left.insert((WORKERS, "shared".into()), b"the user's".into());
                world.put("shared", "the user's");
            }
            Step::UserEdit => {}
            Step::St(line) => {
                let ran = world.st(&format!("worker {}", line.replace("ID", &id(worker))));
                assert!(ran.code <= 1, "{line}: {ran}");
            }
        }
    }

    for ((worker, file), bytes) in &left {
        if holds(&world.project(), file, bytes) {
            continue;
        }
        assert!(*worker < WORKERS, "the user's file was overwritten");
        if !dirs[*worker].exists() {
            world.st(&format!("worker restore {}", id(*worker))).ok();
        }
        assert!(
            holds(&dirs[*worker], file, bytes),
            "{file} of {} is lost",
            id(*worker)
        );
    }
}

fn steps() -> impl Strategy<Value = Vec<(usize, Step)>> {
    prop::collection::vec((0..WORKERS, step()), 10..40)
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` give a longer or another search.
fn config() -> ProptestConfig {
    let mut config = ProptestConfig::default();
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 16;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config.failure_persistence = None;
    config.max_shrink_iters = 100;
    config
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn in_a_repository(steps in steps()) {
        play(&World::new(), steps);
    }

    #[test]
    fn in_a_plain_folder(steps in steps()) {
        play(&World::plain(), steps);
    }
}
