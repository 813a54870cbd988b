//! Steps, and what holds them: queues, nested missions and `completion`.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Duration;

use st_gates::kdl::{Entry, Node, Registry, Source};

use super::agents::{Agents, FilledSeat};
use super::checks::{read_checks, read_score};
use super::commands::read_commands;
use super::daemon::refuse_daemon_nodes;
use super::sort::{Need, Unsorted, sort};
use super::values::{
    read_baselines, read_budget, read_fan, read_gates, read_glob, read_machine, read_name,
    read_predicates, read_priority, read_retry, read_stall, switch, template, values,
};
use crate::mission::plan::Planned;
use crate::model::{Brief, CheckRules, Condition, Name, Role, Step, member_names};

pub(super) struct Reader<'a> {
    pub registry: &'a Registry,
    pub source: &'a Source,
    /// The folder of the file.
    pub folder: &'a Path,
    /// What `${…}` may name at this point.
    pub variables: Vec<String>,
    pub agents: Agents<'a>,
    pub documents: BTreeMap<String, String>,
    /// Of the mission, or of the part of a loop that is being read.
    pub steps: Vec<Unsorted<'a>>,
}

/// What a step gets from the nodes around it, unless it says otherwise.
#[derive(Clone, Default)]
pub(super) struct Inherited {
    pub role: Role,
    pub seats: Vec<FilledSeat>,
    pub checks: CheckRules,
    pub worktree: Option<bool>,
    pub retry: (Option<u32>, Option<Duration>),
    pub owns: Vec<String>,
    pub timeout: Option<Duration>,
    /// The step whose nested mission this is.
    pub parent: Option<Name>,
    /// The constraints, context and documents of that step and mission.
    pub brief: Brief,
    pub is_in_loop: bool,
}

impl Inherited {
    /// Nested steps are named `PARENT.STEP`.
    pub(super) fn prefix(&self) -> String {
        self.parent
            .as_ref()
            .map(|it| format!("{it}."))
            .unwrap_or_default()
    }

    pub(super) fn add_brief(&mut self, outer: Brief) {
        self.brief
            .context
            .extend(outer.title.into_iter().chain(outer.goals));
        self.brief.constraints.extend(outer.constraints);
        self.brief.documents.extend(outer.documents);
    }
}

/// The children of `parent` that are steps, or may have some inside.
pub(super) fn holders_of_steps(parent: Node<'_>) -> Vec<Node<'_>> {
    parent.find(match parent.name() {
        "step" => &["mission"],
        "loop" => &["round", "on-keep", "on-discard"],
        _ => &["step", "queue", "loop", "finally"],
    })
}

fn on(name: &Name, condition: Condition) -> Need<'static> {
    Need {
        name: name.to_string(),
        entry: None,
        condition,
    }
}

impl<'a> Reader<'a> {
    /// `outer`, with the defaults that `node` gives.
    pub(super) fn inherit(&self, node: Node<'_>, outer: &Inherited) -> Inherited {
        let owns = values(node, "owns", "a pattern, like \"src/**\"");
        let owns = Vec::from_iter(owns.into_iter().filter_map(read_glob));
        Inherited {
            seats: self.agents.seats_or(node, &outer.seats),
            worktree: switch(node, "worktree").or(outer.worktree),
            retry: read_retry(node).unwrap_or(outer.retry),
            owns: if owns.is_empty() {
                outer.owns.clone()
            } else {
                owns
            },
            ..outer.clone()
        }
    }

    /// The steps of a mission or of a loop's part, each after those that it needs. `more` may add to them.
    pub(super) fn read_body(
        &mut self,
        body: Node<'a>,
        inherited: &Inherited,
        more: impl FnOnce(&mut Self),
    ) -> Vec<Planned> {
        let outer = std::mem::take(&mut self.steps);
        self.read_steps(body, inherited);
        if let Some(completion) = read_completion(body) {
            self.add_completion(completion, inherited);
        }
        more(self);
        let steps = std::mem::replace(&mut self.steps, outer);
        check_fan_names(&steps);
        let mut steps = sort(steps);
        follow_worktrees(&mut steps);
        spare_what_completion_does_not_need(&mut steps);
        steps
    }

    pub(super) fn read_steps(&mut self, parent: Node<'a>, inherited: &Inherited) {
        for node in parent.children(&["step", "queue", "loop"]) {
            if node.name() != "queue" {
                self.read_item(node, inherited, None);
                continue;
            }
            node.argument("a name").and_then(Entry::text);
            refuse_daemon_nodes(node);
            let (inherited, mut before) = (self.inherit(node, inherited), None);
            for item in node.children(&["step", "loop"]) {
                before = self.read_item(item, &inherited, before);
            }
            if node.is_leaf() {
                node.problem("this queue has no steps", "add some, or remove it");
            }
        }
    }

    /// A step or a loop, which follows `before` in its queue.
    fn read_item(
        &mut self,
        node: Node<'a>,
        outer: &Inherited,
        before: Option<Name>,
    ) -> Option<Name> {
        let name = read_name(node, &outer.prefix());
        let (mut needs, conditions) = self.read_needs(node, outer);
        needs.extend(before.map(|it| on(&it, Condition::Completed)));
        let step = Step {
            role: outer.role,
            conditions,
            baselines: read_baselines(self.registry, node),
            parent: outer.parent.clone(),
            ..Step::default()
        };
        // One with a bad name is still read whole, for its other faults.
        let working_name = name.clone().unwrap_or_else(|| Name::resembling("step"));
        let mut planned = Planned {
            step,
            budget: read_budget(node),
            priority: read_priority(node).unwrap_or_default(),
            optional: switch(node, "optional") == Some(true),
            ..Planned::agentless(working_name, outer.role, Vec::new(), CheckRules::default())
        };
        let inherited = self.inherit(node, outer);
        match (node.name(), node.find(&["mission"]).is_empty()) {
            ("loop", _) => self.read_loop(node, &inherited, &mut planned),
            (_, true) => self.read_step(node, &inherited, &mut planned),
            (_, false) => self.read_nested(node, inherited, &mut planned, &mut needs),
        }
        self.steps.extend(name.is_some().then_some(Unsorted {
            node,
            planned,
            needs,
        }));
        name
    }

    fn read_step(&mut self, node: Node<'a>, inherited: &Inherited, planned: &mut Planned) {
        refuse_daemon_nodes(node);
        node.child("fresh-context");
        let (mut brief, commands) = (self.read_brief(node), read_commands(node));
        planned.after_run = node
            .child("after-run")
            .and_then(|it| template(it.argument("a run")?));
        let has_no_agent = node.child("agentless").is_some()
            || commands.is_some()
            || !node.find(&["after-run"]).is_empty()
            || (inherited.seats.is_empty() && node.find(&["goal"]).is_empty());
        let is_agentless = has_no_agent && commands.is_none();
        let unused: &[_] = match (has_no_agent, is_agentless) {
            (false, _) => &[],
            (true, false) => &["assigned-to", "available-to", "fan"],
            (true, true) => &[
                "assigned-to",
                "available-to",
                "fan",
                "owns",
                "worktree",
                "machine",
            ],
        };
        for part in node.find(unused) {
            let message = format!("a step with no agent has no use for `{}`", part.name());
            part.problem(
                message,
                "remove it, or give the step a goal and no `agentless`",
            );
        }
        let seats = if has_no_agent {
            &[]
        } else {
            &inherited.seats[..]
        };
        if seats
            .iter()
            .any(|it| (&it.folder, &it.machine) != (&seats[0].folder, &seats[0].machine))
        {
            node.problem(
                "its seats work in different places",
                "give them one `workspace`, or name one of them",
            );
        }
        planned.folder = seats.first().and_then(|it| it.folder.clone());
        planned.machine = (node.child("machine").and_then(read_machine))
            .or_else(|| seats.first()?.machine.clone())
            .or_else(|| commands.as_ref()?.machine.clone());
        planned.fan = node.child("fan").and_then(read_fan);
        let needs_worktree =
            planned.fan.is_some() || planned.folder.as_ref().is_some_and(|it| it.has_worktree);
        if !is_agentless {
            planned.worktree = needs_worktree.then_some(true).or(inherited.worktree);
            planned.owns.clone_from(&inherited.owns);
        }

        let rules = inherited.brief.constraints.iter().chain(&brief.constraints);
        let (rules, mut seen) = (
            rules.chain(seats.iter().flat_map(|it| &it.constraints)),
            HashSet::new(),
        );
        brief.constraints = rules.filter(|it| seen.insert(*it)).cloned().collect();
        brief.context.clone_from(&inherited.brief.context);
        brief
            .documents
            .extend(inherited.brief.documents.iter().cloned());
        if let Some(commands) = commands {
            let goal = std::mem::replace(&mut brief.goals, vec![commands.script])
                .into_iter()
                .next();
            (brief.title, planned.step.commands) = (brief.title.or(goal), commands.names);
        }

        let has_start = is_agentless
            || planned.worktree == Some(true)
            || !node.find(&["fan", "machine"]).is_empty();
        planned.checks = read_checks(node, &inherited.checks, has_start);
        planned.score = read_score(node, planned.fan.is_some());
        planned.timeout = node
            .property("timeout")
            .and_then(Entry::limit)
            .or(inherited.timeout);
        planned.stall = read_stall(node);
        planned.gates = self.read_step_gates(node, has_no_agent);
        // A mission's `retry` is for agents. Gates alone would only fail again.
        if !is_agentless || !node.find(&["retry"]).is_empty() {
            (planned.attempts, planned.step.backoff) = inherited.retry;
        }
        planned.step.seats = seats.iter().map(|it| it.seat.clone()).collect();
        (planned.step.agentless, planned.step.brief) = (is_agentless, Some(brief));
    }

    pub(super) fn read_step_gates(&self, node: Node<'_>, has_no_agent: bool) -> Vec<String> {
        for deadline in node
            .find(&["gate"])
            .into_iter()
            .flat_map(|it| it.find(&["deadline"]))
        {
            deadline.problem(
                "only a mission's own gate has a deadline",
                "give the step a `timeout=`",
            );
        }
        read_gates(self.registry, node, has_no_agent)
    }

    /// The nested steps join those around them. The step itself follows them all, and has the gates.
    fn read_nested(
        &mut self,
        node: Node<'a>,
        mut inherited: Inherited,
        planned: &mut Planned,
        needs: &mut Vec<Need<'a>>,
    ) {
        refuse_daemon_nodes(node);
        node.child("agentless");
        node.child("fresh-context");
        let Some(mission) = node.child("mission") else {
            return;
        };
        refuse_daemon_nodes(mission);
        mission.arguments().next().and_then(Entry::text);
        mission
            .property("state")
            .and_then(|it| it.one_of(&["ready"]));
        for other in mission
            .find(&["finally", "input"])
            .into_iter()
            .chain(read_completion(mission))
        {
            let message = format!("a nested mission has no `{}` of its own", other.name());
            other.reject(message, "move it to the outer mission");
        }
        if holders_of_steps(mission).is_empty() {
            mission.problem(
                "the mission has no steps",
                "add step \"NAME\" { goal \"…\" }",
            );
        }
        let brief = self.read_brief(node);
        inherited.add_brief(brief.clone());
        inherited.add_brief(self.read_brief(mission));
        inherited.checks = read_checks(mission, &read_checks(node, &inherited.checks, true), true);
        let timeout = |it: Node<'_>| it.property("timeout").and_then(Entry::limit);
        inherited.timeout = timeout(mission).or(timeout(node)).or(inherited.timeout);
        inherited.parent = Some(planned.name.clone());
        let inherited = self.inherit(mission, &inherited);

        let first = self.steps.len();
        self.read_steps(mission, &inherited);
        let conditions = std::mem::take(&mut planned.step.conditions);
        let mut baselines = std::mem::take(&mut planned.step.baselines);
        baselines.extend(read_baselines(self.registry, mission));
        let outer_needs = needs.clone();
        for nested in &mut self.steps[first..] {
            if nested.needs.is_empty() {
                nested.needs.clone_from(&outer_needs);
                nested
                    .planned
                    .step
                    .conditions
                    .extend(conditions.iter().cloned());
                nested
                    .planned
                    .step
                    .baselines
                    .extend(baselines.iter().cloned());
            }
            nested.planned.budget = nested.planned.budget.or(planned.budget);
            nested.planned.step.may_fail |= planned.optional;
            needs.push(on(&nested.planned.name, Condition::Settled));
        }
        planned.gates = [mission, node]
            .map(|it| self.read_step_gates(it, true))
            .concat();
        (planned.step.agentless, planned.step.brief, planned.checks) =
            (true, Some(brief), inherited.checks);
    }

    fn read_needs(&self, step: Node<'a>, inherited: &Inherited) -> (Vec<Need<'a>>, Vec<String>) {
        let (mut needs, mut conditions, prefix) = (Vec::new(), Vec::new(), inherited.prefix());
        for block in step.children(&["depends-on"]) {
            let mut named = Vec::from_iter(block.arguments().map(|entry| (entry, None)));
            if named.is_empty() && block.is_leaf() {
                block.problem("`depends-on` lists nothing", "add { step \"NAME\" }");
            }
            for node in block.children(&["step", "loop"]) {
                let name = node.argument("a step's name");
                let end = node.arguments().next();
                let end = end.and_then(|end| end.one_of(&["completed", "failed", "terminal"]));
                named.extend(name.map(|name| (name, end)));
            }
            needs.extend(named.into_iter().filter_map(|(entry, end)| {
                Some(Need {
                    name: format!("{prefix}{}", entry.text()?),
                    entry: Some(entry),
                    condition: match end {
                        Some("failed") => Condition::Failed,
                        Some("terminal") => Condition::Terminal,
                        _ => Condition::Completed,
                    },
                })
            }));
            conditions.extend(read_predicates(self.registry, block));
        }
        (needs, conditions)
    }

    fn add_completion(&mut self, node: Node<'a>, inherited: &Inherited) {
        let name = free_name("completion", self.steps.iter().map(|it| &it.planned));
        let mut planned = Planned::agentless(name, Role::Work, Vec::new(), CheckRules::default());
        let (needs, conditions) = self.read_needs(node, inherited);
        (planned.step.conditions, planned.step.completes) = (conditions, true);
        self.steps.push(Unsorted {
            node,
            planned,
            needs,
        });
    }
}

/// The `completion` of `body`, if it is more than what goes without saying.
fn read_completion(body: Node<'_>) -> Option<Node<'_>> {
    let node = body.child("completion")?;
    if !node.children(&["depends-on"]).is_empty() {
        (node.find(&["when"]).into_iter())
            .for_each(|it| it.reject("`when` and `depends-on` exclude each other", "keep one"));
        return Some(node);
    }
    let when = node.required_child("when", "\"all-steps-exhausted\"")?;
    when.argument("\"all-steps-exhausted\"")?
        .one_of(&["all-steps-exhausted"]);
    None
}

/// `stem`, with a number if a step has that name.
pub(super) fn free_name<'p>(stem: &str, steps: impl Iterator<Item = &'p Planned>) -> Name {
    let taken = HashSet::<_>::from_iter(
        steps
            .map(|it| it.name.as_str())
            .filter(|it| it.starts_with(stem)),
    );
    let mut names = [stem.to_owned()]
        .into_iter()
        .chain((2..).map(|it| format!("{stem}-{it}")));
    Name::resembling(
        &names
            .find(|it| !taken.contains(it.as_str()))
            .unwrap_or_default(),
    )
}

/// A command that follows work in a worktree gets one too, since the shared folder lacks that work.
fn follow_worktrees(steps: &mut [Planned]) {
    if steps.iter().all(|it| it.step.commands.is_empty()) {
        return;
    }
    let mut elsewhere = HashSet::new();
    for planned in steps {
        let follows = planned.needs.iter().any(|it| elsewhere.contains(&it.0));
        if follows && !planned.step.commands.is_empty() {
            planned.worktree.get_or_insert(true);
        }
        if follows || planned.worktree == Some(true) || planned.machine.is_some() {
            elsewhere.insert(planned.name.clone());
        }
    }
}

fn spare_what_completion_does_not_need(steps: &mut [Planned]) {
    let Some(completion) = steps.iter().find(|it| it.step.completes) else {
        return;
    };
    let mut needed = HashSet::from([completion.name.clone()]);
    for planned in steps
        .iter_mut()
        .rev()
        .filter(|it| it.step.role == Role::Work)
    {
        if needed.contains(&planned.name) {
            let to_pass = planned
                .needs
                .iter()
                .filter(|it| matches!(it.1, Condition::Completed | Condition::Settled));
            needed.extend(to_pass.map(|it| it.0.clone()));
        } else {
            planned.step.may_fail = true;
        }
    }
}

/// A fan's workers need names that no step has.
fn check_fan_names(steps: &[Unsorted<'_>]) {
    let taken = HashSet::<&Name>::from_iter(steps.iter().map(|step| &step.planned.name));
    for Unsorted { node, planned, .. } in steps {
        match member_names(&planned.name, planned.fan) {
            Err(error) => node.problem(error.to_string(), "shorten the step's name"),
            Ok(names) => {
                if let Some(name) = names.iter().find(|name| taken.contains(name)) {
                    let message = format!("`{name}` is both a step and a worker of this fan");
                    node.problem(message, "rename one of the steps");
                }
            }
        }
    }
}
