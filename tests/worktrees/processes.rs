//! How many git processes a task takes. Each costs milliseconds here, and far more in a large repository.

use std::fs;

use crate::world::World;

#[test]
fn one_task_takes_at_most_twenty_git_processes_from_worktree_to_merge() {
    let world = World::new();
    world.commit("src/lib", "old\n");
    world.git(&["gc", "--quiet"]);
    for name in ["first", "second"] {
        let options = format!("--agent sh --worktree --gate 'test -f src/{name}'");
        world.task(name, &format!("echo new >src/{name}"), &options);
        // Git's own trace also shows the processes that git and its hooks start.
        let trace = world.write(format!("trace-{name}"), "");
        let mut run = world.st_command("task run --merge");
        world
            .ran(run.env("GIT_TRACE", &trace).output().unwrap())
            .ok();
        world.until_no_process_runs();

        assert_eq!(
            world.git(&["show", &format!("HEAD:src/{name}")]).trim(),
            "new"
        );
        let trace = fs::read_to_string(trace).unwrap();
        assert!(trace.contains("built-in: git read-tree"), "{trace}");
        let count = trace.matches("built-in: git ").count();
        assert!(count <= 20, "{count} processes:\n{trace}");
    }
}
