//! A world whose machine `ci` is a real cluster.

use std::ops::Deref;

use serde_json::Value;
use st_test_support::{Cluster, on_cluster, wait_for, wait_until};

use super::{Latch, ST, World};

pub(crate) struct Ci<'c>(&'c Cluster);

/// Runs a test with a repository, and the machine `ci`. Its commands find `ci` in `$WHERE`, which comes from a Secret.
#[track_caller]
pub(crate) fn with_cluster(body: impl FnOnce(&mut World, &Ci<'_>)) {
    on_cluster(ST.as_ref(), |cluster| {
        let (mut world, ci) = (World::new(), Ci(cluster));
        cluster.admin(&[
            "create",
            "secret",
            "generic",
            "place",
            "--from-literal=WHERE=ci",
        ]);
        ci.join(&mut world);
        body(&mut world, &ci);
    });
}

impl Ci<'_> {
    /// Gives another world the machine.
    pub(crate) fn join(&self, world: &mut World) {
        self.introduce(world);
        world.set_env("WHERE", "here");
        world.write("home/.config/st/pod.yaml", self.template().to_string());
        self.configure(world, "test/agents:1", "secrets = ['place']");
    }

    /// Replaces the user's config.
    pub(crate) fn configure(&self, world: &World, image: &str, more: &str) {
        world.config(&format!(
            "[machines.ci.kubernetes]\nimage = '{image}'\ntemplate = 'pod.yaml'\n{more}"
        ));
    }

    /// One that a script in a pod can reach.
    pub(crate) fn latch(&self, name: &str) -> Latch {
        Latch::in_folder(&self.shared(), name)
    }

    /// The pod that runs for a task, once there is one.
    #[track_caller]
    pub(crate) fn pod_of(&self, task: &str) -> Value {
        let is_it = |pod: &Value| {
            let (metadata, ending) = (&pod["metadata"], format!("/{task}"));
            metadata["annotations"]["st/task"]
                .as_str()
                .is_some_and(|it| it.ends_with(&ending))
                && metadata["deletionTimestamp"].is_null()
                && pod["status"]["phase"] == "Running"
        };
        wait_for("a pod", || self.get("pods").into_iter().find(is_it))
    }

    #[track_caller]
    pub(crate) fn pod_name(&self, task: &str) -> String {
        self.pod_of(task)["metadata"]["name"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Ends a task's pod with no time for a last word.
    #[track_caller]
    pub(crate) fn destroy_pod(&self, task: &str) {
        self.admin(&[
            "delete",
            "pod",
            &self.pod_name(task),
            "--force",
            "--grace-period=0",
        ]);
    }

    #[track_caller]
    pub(crate) fn assert_no_job(&self) {
        assert_eq!(self.admin(&["get", "jobs", "--output=name"]), "");
    }

    #[track_caller]
    pub(crate) fn until_empty(&self) {
        wait_until("all Jobs and pods to go", || {
            self.get("jobs,pods").is_empty()
        });
    }
}

impl Deref for Ci<'_> {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.0
    }
}
