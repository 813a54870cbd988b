//! One look at a pull request's checks, and what it amounts to.

use std::fmt;

use serde_json::{Value, json};

use super::client::{Client, Trouble};
use crate::{Evidence, Fields, Outcome, Verdict};

/// `OWNER/REPO#N`, which is safe to put in a URL's path.
pub(super) struct Pull {
    repository: String,
    number: u64,
}

impl Pull {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (repository, number) = text.split_once('#')?;
        let (owner, name) = repository.split_once('/')?;
        let is_name = |name: &str| {
            let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            !matches!(name, "" | "." | "..") && name.chars().all(allowed)
        };
        (is_name(owner) && is_name(name)).then_some(Self {
            repository: repository.to_owned(),
            number: number.parse().ok()?,
        })
    }

    async fn head(&self, client: &Client) -> Result<String, Trouble> {
        let path = format!("repos/{}/pulls/{}", self.repository, self.number);
        let pages = client.get(&path).await?;
        let head = pages.first().and_then(|pull| pull["head"]["sha"].as_str());
        let head = head.filter(|sha| sha.chars().all(|c| c.is_ascii_alphanumeric()));
        head.map(String::from).ok_or_else(unreadable)
    }
}

impl fmt::Display for Pull {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repository, self.number)
    }
}

fn unreadable() -> Trouble {
    Trouble::Passing("GitHub's answer cannot be read".into(), None)
}

struct Check {
    name: String,
    /// In GitHub's words.
    state: String,
    verdict: Verdict,
    url: Value,
}

impl Check {
    fn of_run(run: &Value) -> Self {
        let (state, verdict) = match (run["status"].as_str(), run["conclusion"].as_str()) {
            (Some("completed"), Some(end @ ("success" | "skipped" | "neutral"))) => {
                (end, Verdict::Pass)
            }
            (Some("completed"), Some(end)) => (end, Verdict::Fail),
            (status, _) => (status.unwrap_or("unknown"), Verdict::Pending),
        };
        Self::new(&run["name"], state, verdict, &run["html_url"])
    }

    fn of_status(status: &Value) -> Self {
        let state = status["state"].as_str().unwrap_or("unknown");
        let verdict = match state {
            "success" => Verdict::Pass,
            "failure" | "error" => Verdict::Fail,
            _ => Verdict::Pending,
        };
        Self::new(&status["context"], state, verdict, &status["target_url"])
    }

    fn new(name: &Value, state: &str, verdict: Verdict, url: &Value) -> Self {
        Self {
            name: name.as_str().unwrap_or("unnamed").to_owned(),
            state: state.to_owned(),
            verdict,
            url: url.clone(),
        }
    }
}

pub(super) struct Survey {
    head: String,
    checks: Vec<Check>,
}

impl Survey {
    pub(super) async fn take(client: &Client, pull: &Pull) -> Result<Self, Trouble> {
        let head = pull.head(client).await?;
        let commit = format!("repos/{}/commits/{head}", pull.repository);
        let is_ours = |sha: &Value| sha.as_str().is_none_or(|sha| sha == head);
        let mut checks = Vec::new();

        let runs = format!("{commit}/check-runs?filter=latest&per_page=100");
        let runs = client.get(&runs).await?;
        let ours = items(&runs, "check_runs")?.filter(|run| is_ours(&run["head_sha"]));
        checks.extend(ours.map(Check::of_run));

        let mut statuses = client.get(&format!("{commit}/status?per_page=100")).await?;
        statuses.retain(|page| is_ours(&page["sha"]));
        checks.extend(items(&statuses, "statuses")?.map(Check::of_status));

        let survey = Self { head, checks };
        // A verdict on a head that has been replaced meanwhile would be about the wrong commit.
        if survey.verdict() != Verdict::Pending {
            let head = pull.head(client).await?;
            if head != survey.head {
                let checks = Vec::new();
                return Ok(Self { head, checks });
            }
        }
        Ok(survey)
    }

    fn verdict(&self) -> Verdict {
        match self.checks.is_empty() {
            true => Verdict::Pending,
            false => Verdict::of_all(self.checks.iter().map(|check| check.verdict)),
        }
    }

    fn listed(&self) -> Value {
        let entry = |it: &Check| json!({"name": it.name, "state": it.state, "url": it.url});
        self.checks.iter().map(entry).collect()
    }

    pub(super) fn fields(&self) -> Fields {
        Fields::from_iter([
            ("head".to_owned(), self.head.as_str().into()),
            ("state".to_owned(), self.verdict().to_string().into()),
            ("checks".to_owned(), self.listed()),
        ])
    }

    pub(super) fn outcome(&self, pull: &Pull) -> Outcome {
        const NAMED: usize = 5;
        let verdict = self.verdict();
        let deciding = Vec::from_iter(self.checks.iter().filter(|it| it.verdict == verdict));
        let named = deciding.iter().take(NAMED);
        let named =
            Vec::from_iter(named.map(|it| format!("{} ({})", it.name, it.state))).join(", ");
        let (some, all) = (deciding.len(), self.checks.len());
        let on = format!("{pull} at {}", &self.head[..self.head.len().min(7)]);
        let reason = match verdict {
            Verdict::Pending if all == 0 => format!("{on} has no checks yet"),
            Verdict::Pending => format!("{some} of {all} checks on {on} still run: {named}"),
            Verdict::Fail => format!("{some} of {all} checks on {on} failed: {named}"),
            Verdict::Pass => format!("{all} of {all} checks on {on} passed"),
        };
        let evidence = Evidence::new()
            .with("pull_request", pull.to_string())
            .with("head", self.head.as_str())
            .with("checks", self.listed());
        Outcome::new(verdict, reason).with_evidence(evidence)
    }
}

/// The items of a list over all its pages. If any is missing, the list changed while it was read,
/// and the missing one may be red.
fn items<'v>(pages: &'v [Value], list: &str) -> Result<impl Iterator<Item = &'v Value>, Trouble> {
    let lists = pages.iter().map(|page| page[list].as_array());
    let lists = lists.collect::<Option<Vec<_>>>().ok_or_else(unreadable)?;
    let count: usize = lists.iter().map(|items| items.len()).sum();
    let promised = |page: &Value| page["total_count"].as_u64();
    if pages
        .iter()
        .filter_map(promised)
        .any(|total| total != count as u64)
    {
        let why = "the checks changed while they were read";
        return Err(Trouble::Passing(why.into(), None));
    }
    Ok(lists.into_iter().flatten())
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_pull_request_holds_nothing_that_could_change_a_url(text in "[a.?%/]{0,4}/[a.?%/#]{0,4}#[-+0-9a]{0,3}") {
            if let Some(pull) = Pull::parse(&text) {
                let shown = pull.to_string();
                assert!(!shown.contains(['?', '%']) && shown.matches(['/', '#']).count() == 2, "{shown}");
                assert!(!shown.starts_with("../") && !shown.contains("/..#"), "{shown}");
            }
        }
    }
}
