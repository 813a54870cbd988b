//! Issues as `gh issue list --json` and beads print them. Keys that mean nothing here are ignored.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Entry, OwnOptions, Standing, take_after, text_of};
use crate::model::Name;

/// In beads 0 is the most urgent, and this the default.
const USUAL_PRIORITY: i64 = 2;

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn github_issue(issue: &Value) -> Entry {
    let (mut after, body) = (Vec::new(), text(issue, "body").replace("\r\n", "\n"));
    let title = take_after(text(issue, "title"), &mut after);
    for line in body.lines() {
        take_after(line, &mut after);
        let line = line
            .trim_start_matches(['-', '*', ' '])
            .to_ascii_lowercase();
        let rest = ["depends on", "blocked by"]
            .iter()
            .find_map(|it| line.strip_prefix(it));
        let words = rest
            .into_iter()
            .flat_map(|it| it.split([' ', ',', '.', ':']));
        after.extend(words.filter(|it| it.starts_with('#')).map(String::from));
    }
    let blockers = items(&issue["blockedBy"]["nodes"])
        .iter()
        .chain(items(&issue["blockedBy"]));
    after.extend(blockers.map(|it| it["number"].to_string()));
    let number_in = |it: &str| it.trim_start_matches('#').parse::<u64>().ok();
    let name_of = |number: u64| format!("issue-{number}");
    let is_closed = text(issue, "state").eq_ignore_ascii_case("closed") || issue["closed"] == true;
    Entry {
        name: issue["number"]
            .as_u64()
            .and_then(|it| name_of(it).parse().ok()),
        text: text_of(&title, &body),
        title,
        after_if_listed: after
            .iter()
            .map(|it| number_in(it).map_or(it.clone(), name_of))
            .collect(),
        standing: if is_closed {
            Standing::Done
        } else {
            Standing::Open
        },
        ..Entry::default()
    }
}

/// Which beads are parts of which.
#[derive(Default)]
pub(super) struct Families {
    /// Each child with its parent.
    parents: Vec<(String, String)>,
    epics: HashSet<String>,
}

impl Families {
    pub(super) fn bead(&mut self, bead: &Value) -> Result<Entry, String> {
        let (id, title) = (text(bead, "id"), text(bead, "title"));
        let mut after_if_listed = Vec::new();
        for link in items(&bead["dependencies"]) {
            // `bd export` has the first of each pair of keys, and `bd show` the second.
            let either = |keys: [&str; 2]| keys.iter().find_map(|key| link[key].as_str());
            let Some(other) = either(["depends_on_id", "id"])
                .or(link.as_str())
                .map(String::from)
            else {
                continue;
            };
            match either(["type", "dependency_type"]) {
                None | Some("blocks") => after_if_listed.push(other),
                Some("parent-child") => self.parents.push((id.to_owned(), other)),
                Some(_) => {}
            }
        }
        self.epics
            .extend((text(bead, "issue_type") == "epic").then(|| id.to_owned()));
        let parts = [
            ("description", ""),
            ("design", "## Design\n\n"),
            ("acceptance_criteria", "## Acceptance criteria\n\n"),
            ("notes", "## Notes\n\n"),
        ];
        let parts = parts
            .iter()
            .filter(|it| !text(bead, it.0).trim().is_empty());
        let body = Vec::from_iter(
            parts.map(|(key, heading)| format!("{heading}{}", text(bead, key).trim())),
        );
        let priority = bead["priority"]
            .as_i64()
            .and_then(|it| i32::try_from(USUAL_PRIORITY.saturating_sub(it)).ok());
        Ok(Entry {
            name: Some(id.parse::<Name>().map_err(|why| why.to_string())?),
            title: title.to_owned(),
            text: text_of(title, &body.join("\n\n")),
            after_if_listed,
            standing: match text(bead, "status") {
                "closed" | "tombstone" | "pinned" => Standing::Done,
                "deferred" => Standing::Deferred,
                _ => Standing::Open,
            },
            options: priority.filter(|it| *it != 0).map(|it| {
                Box::new(OwnOptions {
                    priority: Some(it),
                    ..OwnOptions::default()
                })
            }),
            ..Entry::default()
        })
    }

    /// A parent comes after its children, and they after what blocks it. An epic with children is no task itself.
    pub(super) fn link(self, entries: &mut [Entry]) {
        let named = entries
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((it.name.as_ref()?.to_string(), at)));
        let places = HashMap::<_, _>::from_iter(named);
        let pairs = Vec::from_iter(
            self.parents
                .iter()
                .filter_map(|(child, parent)| Some((*places.get(child)?, *places.get(parent)?))),
        );
        let (parent_of, mut inherited) = (
            HashMap::<_, _>::from_iter(pairs.iter().copied()),
            Vec::new(),
        );
        for &(child, parent) in &pairs {
            // Beads allows three levels. The limit only ends a loop in a damaged file.
            let ancestors =
                std::iter::successors(Some(parent), |it| parent_of.get(it).copied()).take(10);
            inherited.push((
                child,
                Vec::from_iter(ancestors.flat_map(|it| entries[it].after_if_listed.clone())),
            ));
        }
        for (child, blockers) in inherited {
            let own = entries[child].name.as_ref().map(Name::to_string);
            entries[child]
                .after_if_listed
                .extend(blockers.into_iter().filter(|it| Some(it) != own.as_ref()));
        }
        for (child, parent) in pairs {
            let name = entries[child].name.as_ref().map(Name::to_string);
            let parent = &mut entries[parent];
            parent.after_if_listed.extend(name);
            if parent.standing == Standing::Open
                && parent
                    .name
                    .as_ref()
                    .is_some_and(|it| self.epics.contains(it.as_str()))
            {
                parent.standing = Standing::Group;
            }
        }
    }
}
