//! `checks-pass` with no argument. Which pull request is the work's own, and on what forge, only the caller knows.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{Context, Gate, Outcome, Stage, Variables, trace};

const DEFINITION: &str = "checks-pass";

/// The pull request that the judged work is delivered in.
#[async_trait]
pub trait OwnPullRequest: Send + Sync {
    /// What its checks say of this very work. That is pending until the work has been pushed.
    async fn checks(&self, context: &Context) -> Outcome;
}

impl Context {
    /// Sets the pull request that an [`OwnChecksPass`] is about.
    #[must_use]
    pub fn with_own_pull_request(self, pull: Arc<dyn OwnPullRequest>) -> Self {
        self.with_service(pull)
    }
}

/// A gate that passes when CI has passed the work in its [`OwnPullRequest`].
///
/// It belongs to the last stage, so that work is published only after the commands and the models have passed it.
#[derive(Clone, Debug)]
pub struct OwnChecksPass {
    name: String,
}

impl OwnChecksPass {
    /// A gate of this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into() }
    }

    /// Whether `gate` is one of these, or holds one among its predicates. It cannot pass before a push.
    pub fn is_in(gate: &dyn Gate) -> bool {
        gate.stage() == Stage::Person && gate.definition().lines().any(|it| it == DEFINITION)
    }
}

#[async_trait]
impl Gate for OwnChecksPass {
    fn name(&self) -> &str {
        &self.name
    }

    fn stage(&self) -> Stage {
        Stage::Person
    }

    fn definition(&self) -> String {
        DEFINITION.to_owned()
    }

    fn describe(&self, _variables: &Variables) -> String {
        "green checks on its pull request, which is opened once the other gates have passed".into()
    }

    async fn check(&self, context: &Context) -> Outcome {
        let outcome = match context.service::<Arc<dyn OwnPullRequest>>() {
            Some(pull) => pull.checks(context).await,
            None => Outcome::fail(
                "could not check: only a task in a worktree has a pull request of its own; name one as \"OWNER/REPO#N\"",
            ),
        };
        trace::checked(self, context, outcome)
    }
}
