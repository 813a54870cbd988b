//! Fetches the checks of a pull request's head commit, and makes an outcome of them.

use std::fmt;

use serde_json::{Value, json};

use super::client::{Client, RequestError};
use super::suites::{Records, is_cancelled, is_of_actions};
use crate::{Evidence, Fields, Outcome, Verdict};

/// `OWNER/REPO#N`, which is safe to put in a URL's path.
pub(super) struct PullRequest {
    repository: String,
    number: u64,
}

impl PullRequest {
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

    async fn head(&self, client: &Client) -> Result<String, RequestError> {
        let path = format!("repos/{}/pulls/{}", self.repository, self.number);
        let pages = client.get(&path).await?;
        let head = pages.first().and_then(|pull| pull["head"]["sha"].as_str());
        let head = head.filter(|sha| sha.chars().all(|c| c.is_ascii_alphanumeric()));
        head.map(String::from).ok_or_else(unreadable)
    }
}

impl fmt::Display for PullRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repository, self.number)
    }
}

fn unreadable() -> RequestError {
    RequestError::Temporary("GitHub's answer cannot be read".into(), None)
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

/// The check runs and commit statuses of a pull request's head, at one moment.
pub(super) struct HeadChecks {
    head: String,
    checks: Vec<Check>,
    lacks_workflows: bool,
}

impl HeadChecks {
    pub(super) async fn fetch(client: &Client, pull: &PullRequest) -> Result<Self, RequestError> {
        let head = pull.head(client).await?;
        let commit = format!("repos/{}/commits/{head}", pull.repository);
        let is_ours = |sha: &Value| sha.as_str().is_none_or(|sha| sha == head);
        let ours = |pages, list| {
            let ours = items(pages, list)?.filter(|it| is_ours(&it["head_sha"]));
            Ok(Vec::from_iter(ours))
        };

        // Suites are read first: all the runs of one that is complete are then in the list.
        let suites = format!("{commit}/check-suites?per_page=100");
        let suites = client.get(&suites).await?;
        let runs = format!("{commit}/check-runs?filter=latest&per_page=100");
        let runs = client.get(&runs).await?;
        let (suites, runs) = (ours(&suites, "check_suites")?, ours(&runs, "check_runs")?);

        // Two workflows may each have a job of one name, so only the workflow tells what replaced what.
        let mut workflows = Vec::new();
        if suites
            .iter()
            .any(|it| is_of_actions(it) && is_cancelled(it))
        {
            let path = format!(
                "repos/{}/actions/runs?head_sha={head}&per_page=100",
                pull.repository
            );
            workflows = client.get_if_visible(&path).await?;
        }
        let workflows = ours(&workflows, "workflow_runs")?;
        let records = Records {
            runs,
            suites,
            workflows,
        };
        let lacks_workflows = records.lacks_workflows();
        let mut checks = Vec::from_iter(records.current_runs().map(Check::of_run));
        checks.extend(records.telling_suites().map(|(suite, state, verdict)| {
            Check::new(&suite["app"]["name"], state, verdict, &Value::Null)
        }));

        let mut statuses = client.get(&format!("{commit}/status?per_page=100")).await?;
        statuses.retain(|page| is_ours(&page["sha"]));
        checks.extend(items(&statuses, "statuses")?.map(Check::of_status));

        let fetched = Self {
            head,
            checks,
            lacks_workflows,
        };
        // A verdict on a head that has been replaced meanwhile would be about the wrong commit.
        if fetched.verdict() != Verdict::Pending {
            let head = pull.head(client).await?;
            if head != fetched.head {
                let checks = Vec::new();
                return Ok(Self {
                    head,
                    checks,
                    ..fetched
                });
            }
        }
        Ok(fetched)
    }

    fn verdict(&self) -> Verdict {
        if self.none_ran() {
            Verdict::Pending
        } else {
            Verdict::of_all(self.checks.iter().map(|check| check.verdict))
        }
    }

    fn none_ran(&self) -> bool {
        self.checks.iter().all(|check| check.state == "skipped")
    }

    fn to_json(&self) -> Value {
        let entry = |it: &Check| json!({"name": it.name, "state": it.state, "url": it.url});
        self.checks.iter().map(entry).collect()
    }

    pub(super) fn fields(&self) -> Fields {
        Fields::from_iter([
            ("head".to_owned(), self.head.as_str().into()),
            ("state".to_owned(), self.verdict().to_string().into()),
            ("checks".to_owned(), self.to_json()),
        ])
    }

    pub(super) fn outcome(&self, pull: &PullRequest) -> Outcome {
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
            Verdict::Pending if self.none_ran() => {
                format!("every check on {on} was skipped, so none has run yet")
            }
            Verdict::Pending => format!("{some} of {all} checks on {on} still run: {named}"),
            Verdict::Fail if self.lacks_workflows => format!(
                "{some} of {all} checks on {on} failed: {named}; to tell whether a cancelled run was replaced, \
                 the token needs to read Actions"
            ),
            Verdict::Fail => format!("{some} of {all} checks on {on} failed: {named}"),
            Verdict::Pass => format!("{all} of {all} checks on {on} passed"),
        };
        let evidence = Evidence::new()
            .with("pull_request", pull.to_string())
            .with("head", self.head.as_str())
            .with("checks", self.to_json());
        Outcome::new(verdict, reason).with_evidence(evidence)
    }
}

/// The items of a list over all its pages. If any is missing, the list changed while it was read,
/// and the missing one may be red.
fn items<'v>(
    pages: &'v [Value],
    list: &str,
) -> Result<impl Iterator<Item = &'v Value>, RequestError> {
    let lists = pages.iter().map(|page| page[list].as_array());
    let lists = lists.collect::<Option<Vec<_>>>().ok_or_else(unreadable)?;
    let count: usize = lists.iter().map(|items| items.len()).sum();
    let total_count = |page: &Value| page["total_count"].as_u64();
    if pages
        .iter()
        .filter_map(total_count)
        .any(|total| total != count as u64)
    {
        let why = "the checks changed while they were read";
        return Err(RequestError::Temporary(why.into(), None));
    }
    Ok(lists.into_iter().flatten())
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_pull_request_holds_nothing_that_could_change_a_url(text in "[a.?%/]{0,4}/[a.?%/#]{0,4}#[-+0-9a]{0,3}") {
            if let Some(pull) = PullRequest::parse(&text) {
                let shown = pull.to_string();
                assert!(!shown.contains(['?', '%']) && shown.matches(['/', '#']).count() == 2, "{shown}");
                assert!(!shown.starts_with("../") && !shown.contains("/..#"), "{shown}");
            }
        }
    }
}
