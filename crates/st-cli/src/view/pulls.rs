//! Pull requests, and what they need.

use st_tasks::{DeliveredPlan, Followed, Id, PullRequest, PullRequests, PullState};

use super::{joined, outcome};
use crate::ui::plain;

pub(crate) fn pull_request(pull: &PullRequest) -> String {
    plain(format!("{} ({}, into {})", pull.url, pull.state, pull.base))
}

pub(crate) fn delivered(plan: &DeliveredPlan) -> String {
    let mut lines = vec![outcome(&plan.outcome)];
    if let Some(delivery) = &plan.delivery {
        lines.extend(lines_of(delivery));
        let mut pulls = delivery.pull_requests.iter();
        if let Some(run) = plan
            .outcome
            .run
            .as_ref()
            .filter(|_| pulls.any(|it| it.state == PullState::Open))
        {
            lines.push(format!(
                "hint: st run follow --run {run} passes on comments and failed checks"
            ));
        }
    }
    lines.join("\n")
}

pub(crate) fn followed(followed: &Followed) -> String {
    match lines_of(&followed.delivery).join("\n") {
        none if none.is_empty() => "no pull requests".to_owned(),
        lines => lines,
    }
}

pub(crate) fn dismissed(item: &str, task: &Id) -> String {
    if item.contains(":pr-") {
        format!("dismissed {item}")
    } else {
        format!("dismissed the failure of {}", task.name())
    }
}

fn lines_of(delivery: &PullRequests) -> Vec<String> {
    let line = |pull: &PullRequest| {
        format!(
            "{}: {}",
            joined(pull.tasks.iter().map(Id::name)),
            pull_request(pull)
        )
    };
    let needs = delivery
        .needs
        .iter()
        .map(|it| format!("needs you: {}", plain(it)));
    delivery
        .pull_requests
        .iter()
        .map(line)
        .chain(needs)
        .collect()
}
