//! A mission's facts that stand for pull requests. Reading one asks the forge, so it is up to date for as long as a
//! gate waits on it.

use std::collections::BTreeMap;
use std::io;

use serde_json::Value;
use st_gates::{Facts, Fields, async_trait};

use crate::config::Observing;
use crate::store::ProjectFacts;

#[derive(Debug)]
pub(super) struct ObservedFacts {
    pub facts: ProjectFacts,
    pub observing: Observing,
    /// `OWNER/REPO#N`, by subject.
    pub pulls: BTreeMap<String, String>,
}

#[async_trait]
impl Facts for ObservedFacts {
    async fn get(&self, subject: &str) -> io::Result<Option<Fields>> {
        let Some(locator) = self.pulls.get(subject) else {
            return self.facts.get(subject).await;
        };
        let seen = self.observing.pull_request(locator).await;
        match seen.map_err(|it| io::Error::other(it.to_string()))? {
            // While the forge is away nothing is known, since what was recorded may be of an earlier push.
            Value::Object(fields) if !fields.contains_key("error") => {
                self.facts.record(subject, fields).await?;
                self.facts.get(subject).await
            }
            _ => Ok(None),
        }
    }

    async fn produced(&self, subject: &str) -> io::Result<Option<Fields>> {
        if self.pulls.contains_key(subject) {
            self.get(subject).await
        } else {
            self.facts.produced(subject).await
        }
    }

    async fn record(&self, subject: &str, fields: Fields) -> io::Result<()> {
        self.facts.record(subject, fields).await
    }
}
