//! A named gate made of predicates.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::{Context, Evidence, Gate, Outcome, Stage, Variables, Verdict, trace};

/// Passes when all its parts hold at once. With one part it has that part's evidence.
#[derive(Debug)]
pub(crate) struct All {
    name: String,
    parts: Vec<Arc<dyn Gate>>,
}

impl All {
    pub(crate) fn new(name: &str, parts: Vec<Arc<dyn Gate>>) -> Self {
        let name = name.to_owned();
        Self { name, parts }
    }
}

#[async_trait]
impl Gate for All {
    fn name(&self) -> &str {
        &self.name
    }

    fn stage(&self) -> Stage {
        let stages = self.parts.iter().map(|part| part.stage());
        stages.max().unwrap_or(Stage::Graph)
    }

    fn definition(&self) -> String {
        Vec::from_iter(self.parts.iter().map(|part| part.definition())).join("\n")
    }

    fn describe(&self, variables: &Variables) -> String {
        Vec::from_iter(self.parts.iter().map(|part| part.describe(variables))).join(", and ")
    }

    async fn check(&self, context: &Context) -> Outcome {
        let mut outcomes = Vec::new();
        for part in &self.parts {
            outcomes.push(part.check(context).await);
        }
        if outcomes.len() == 1 {
            return trace::checked(self, context, outcomes.remove(0));
        }
        let verdict = Verdict::of_all(outcomes.iter().map(|outcome| outcome.verdict));
        let deciding = outcomes.iter().filter(|outcome| outcome.verdict == verdict);
        let reasons = Vec::from_iter(deciding.map(|outcome| outcome.reason.as_str()));
        let parts = serde_json::to_value(&outcomes).unwrap_or(Value::Null);
        let mut whole = Outcome::new(verdict, reasons.join("; "))
            .with_evidence(Evidence::new().with("predicates", parts));
        whole.retry_after = outcomes.iter().filter_map(|it| it.retry_after).min();
        whole.files = outcomes.into_iter().flat_map(|it| it.files).collect();
        trace::checked(self, context, whole)
    }
}
