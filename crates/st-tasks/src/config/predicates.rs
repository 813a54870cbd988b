//! The predicates that `st` adds to those of `st-gates`, since they need a forge or a run.

use std::time::{Duration, Instant};

use serde_json::Value;
use st_gates::kdl::{Node, Registry};
use st_gates::{Context, Evidence, Gate, Outcome, Stage, Template, Variables, async_trait};

use super::observer::{Observing, parse_pull};
use crate::model::{Error, Result};

pub(crate) fn with_own_predicates(mut registry: Registry) -> Registry {
    for name in ["merged", "ci-passed", "deadline"] {
        registry.add_predicate(name, Predicate::read);
    }
    for (name, help) in [
        (
            "empty",
            "depend on the steps whose agents are to have ended",
        ),
        ("cargo-test", "write exec \"cargo test …\""),
    ] {
        registry.add_predicate(name, move |node| {
            node.reject(
                format!("`{name}` needs smalltalk's daemon, and st has none"),
                help,
            );
            None::<Predicate>
        });
    }
    registry
}

#[derive(Debug)]
struct Predicate {
    definition: String,
    test: Test,
}

#[derive(Debug)]
enum Test {
    Merged(Template),
    CiPassed {
        check: Template,
        repository: Template,
        commit: Template,
    },
    Deadline(Duration),
}

impl Predicate {
    fn read(node: Node<'_>) -> Option<Self> {
        let test = match node.name() {
            "deadline" => Test::Deadline(node.duration()?),
            "merged" => {
                let entry = node.argument("a pull request, like \"OWNER/REPO#N\"")?;
                let pull = entry.filled_template()?;
                if pull.names().next().is_none() && parse_pull(&pull.to_string()).is_none() {
                    entry.problem("this is no pull request", "write \"OWNER/REPO#N\"");
                }
                Test::Merged(pull)
            }
            _ => {
                let check = node.argument("the name of a check");
                let (repository, commit, branch) = (
                    node.property("repo"),
                    node.property("commit"),
                    node.property("branch"),
                );
                if repository.is_none() || commit.xor(branch).is_none() {
                    node.problem(
                        "`ci-passed` does not say where",
                        "add repo=\"OWNER/REPO\", and one of commit= and branch=",
                    );
                }
                Test::CiPassed {
                    check: check?.filled_template()?,
                    repository: repository?.filled_template()?,
                    commit: commit.or(branch)?.filled_template()?,
                }
            }
        };
        let definition = match &test {
            Test::Merged(pull) => format!("merged {pull}"),
            Test::CiPassed {
                check,
                repository,
                commit,
            } => format!("ci-passed {check} in {repository} at {commit}"),
            Test::Deadline(limit) => format!("deadline {}", humantime::format_duration(*limit)),
        };
        Some(Self { definition, test })
    }

    async fn evaluate(&self, context: &Context) -> Result<Outcome> {
        let (variables, claim) = (context.variables(), self.describe(context.variables()));
        let cannot = |why| Error::unusable(&self.definition, why);
        let observing = context
            .service::<Observing>()
            .ok_or_else(|| cannot("it is checked only by st"))?;
        let (seen, verdict) = match &self.test {
            Test::Deadline(limit) => {
                let started = observing
                    .started
                    .ok_or_else(|| cannot("only a mission's own gate has a deadline"))?;
                let left = limit.saturating_sub(started.elapsed().unwrap_or_default());
                if left.is_zero() {
                    return Ok(Outcome::fail(format!("needs {claim}, and that time is up")));
                }
                observing.observer.look_again_at(Instant::now() + left);
                return Ok(Outcome::pass(claim));
            }
            Test::Merged(pull) => {
                let seen = observing.pull_request(&pull.show(variables)).await?;
                let verdict = match seen["state"].as_str() {
                    Some("merged") => Outcome::pass(claim),
                    Some("closed") => Outcome::fail(format!("needs {claim}, but it was closed")),
                    _ => Outcome::pending(format!(
                        "needs {claim}, but {}",
                        seen["error"].as_str().unwrap_or("it is open")
                    )),
                };
                (seen, verdict)
            }
            Test::CiPassed {
                check,
                repository,
                commit,
            } => {
                let seen = observing
                    .checks(&repository.show(variables), &commit.show(variables))
                    .await?;
                let (all, name) = (
                    seen["checks"].as_array().into_iter().flatten(),
                    check.show(variables),
                );
                let results = Vec::from_iter(
                    all.filter(|it| it["name"] == name)
                        .map(|it| &it["conclusion"]),
                );
                let has = |conclusion: Value| results.contains(&&conclusion);
                let verdict = if has("failure".into()) {
                    Outcome::fail(format!("needs {claim}, but it failed"))
                } else if has("success".into()) && !has(Value::Null) {
                    Outcome::pass(claim)
                } else {
                    Outcome::pending(format!(
                        "needs {claim}, but {}",
                        seen["error"].as_str().unwrap_or("it has no result yet")
                    ))
                };
                (seen, verdict)
            }
        };
        Ok(verdict.with_evidence(Evidence::new().with("found", seen)))
    }
}

#[async_trait]
impl Gate for Predicate {
    fn name(&self) -> &str {
        &self.definition
    }

    fn stage(&self) -> Stage {
        Stage::Graph
    }

    fn definition(&self) -> String {
        self.definition.clone()
    }

    fn describe(&self, variables: &Variables) -> String {
        match &self.test {
            Test::Merged(pull) => format!("{} merged", pull.show(variables)),
            Test::CiPassed {
                check,
                repository,
                commit,
            } => {
                let [check, repository, commit] =
                    [check, repository, commit].map(|it| it.show(variables));
                format!("the check {check} green on {commit} in {repository}")
            }
            Test::Deadline(limit) => format!(
                "the mission through within {}",
                humantime::format_duration(*limit)
            ),
        }
    }

    async fn check(&self, context: &Context) -> Outcome {
        let outcome = self.evaluate(context).await;
        outcome.unwrap_or_else(|why| Outcome::fail(format!("could not check: {why}")))
    }
}
