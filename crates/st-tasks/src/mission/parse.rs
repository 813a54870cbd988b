//! Reading a mission. It goes on past every fault, so that the user gets them all at once.

use std::collections::{HashMap, HashSet};

use st_gates::Variables;
use st_gates::kdl::{Entry, Node, Problems, Source};

use super::plan::{Input, Mission, Planned};
use super::sort::{self, Need, Unsorted};
use super::step::{Baseline, Brief, Condition, Role, Seat, Step};
use crate::fan::{self, FanSize};
use crate::gates::{VARIABLES, registry};
use crate::name::Name;

/// Each of these depends on every other step.
const MOST_FINALLY: usize = 100;

/// Nodes of smalltalk's language that `st` does not run.
const UNSUPPORTED: &[&str] = &[
    "loop",
    "observer",
    "schedule",
    "subscription",
    "mission",
    "revision",
    "revisions",
    "revision-reviewer",
    "revision-cutover",
    "concurrent-runs",
    "produces-mission",
    "uses-mission",
];

/// Reads the file `file`. Bare steps form a mission called `stem`.
pub(super) fn parse(file: &str, stem: &str, text: &str) -> Result<Mission, Problems> {
    let source = Source::parse(file, text)?;
    let (root, mut mission) = (source.root(), Mission::default());
    let mut reader = Reader::default();
    reader.read_agents(root);
    let body = match root.child("mission") {
        Some(node) => {
            for stray in root.children(&["step"]) {
                stray.reject("this step is outside the mission", "move it inside");
            }
            read_header(node, &mut mission);
            reader.read_agents(node);
            refuse_unsupported(node);
            node
        }
        None => {
            mission.id = stem.to_owned();
            root
        }
    };
    for node in root.find(UNSUPPORTED) {
        if node.name() != "mission" {
            refuse(node);
        }
    }
    mission.inputs = read_inputs(body);
    let inputs = mission.inputs.iter().map(|it| format!("input.{}", it.name));
    source.allow_variables(inputs.chain(VARIABLES.map(String::from)));

    mission.brief = read_brief(body);
    mission.baselines = read_baselines(body);
    mission.gates = read_gates(body, true);
    if let Some(when) = (body.child("completion"))
        .and_then(|node| node.required_child("when", "\"all-steps-exhausted\""))
        .and_then(|when| when.argument("\"all-steps-exhausted\""))
    {
        when.one_of(&["all-steps-exhausted"]);
    }
    let seats = reader.read_seats(body);
    reader.read_steps(body, Role::Work, &seats);
    if let Some(finally) = body.child("finally") {
        let before = reader.steps.len();
        reader.read_steps(finally, Role::Finally, &seats);
        if reader.steps.len() - before > MOST_FINALLY {
            let message = format!("`finally` has over the limit of {MOST_FINALLY} steps");
            finally.problem(message, "join some");
        }
    }
    if body.find(&["step", "queue", "finally"]).is_empty() && mission.gates.is_empty() {
        body.problem(
            "the mission has no steps",
            "add step \"NAME\" { goal \"…\" }",
        );
    }
    check_fan_names(&reader.steps);
    mission.steps = sort::sort(reader.steps);
    source.finish().map(|()| mission)
}

fn refuse(node: Node<'_>) {
    let message = format!("`{}` is not supported here", node.name());
    node.reject(message, "remove it; st would not do what it asks");
}

fn refuse_unsupported(parent: Node<'_>) {
    parent.find(UNSUPPORTED).into_iter().for_each(refuse);
}

fn read_header(node: Node<'_>, mission: &mut Mission) {
    if let Some(entry) = node.argument("an ID, like \"shop/discounts\"") {
        mission.id = entry.text().unwrap_or("?").to_owned();
        if mission.id.trim().is_empty() {
            entry.problem("this is empty", "fill it in");
        }
    }
    let state = node.property("state");
    let state = state.and_then(|state| state.one_of(&["ready", "draft", "retired"]));
    mission.withheld = state.filter(|state| *state != "ready").map(String::from);
    mission.timeout = node.property("timeout").and_then(Entry::limit);
}

fn read_name(node: Node<'_>) -> Option<Name> {
    let entry = node.argument("a name")?;
    let refuse = |error: &crate::Error| {
        entry.problem(error.to_string(), error.hint().unwrap_or_default());
    };
    entry.text()?.parse().inspect_err(refuse).ok()
}

fn read_inputs(mission: Node<'_>) -> Vec<Input> {
    let (mut inputs, mut taken) = (Vec::new(), HashMap::new());
    for node in mission.children(&["input"]) {
        let kind = node.property("kind");
        let kind = kind.and_then(|kind| kind.one_of(&["text", "resource"]));
        let Some(name) = read_name(node) else {
            continue;
        };
        let variable = Variables::env_name(&format!("input.{name}"));
        if let Some(other) = taken.insert(variable.clone(), name.clone()) {
            let message = format!("the inputs `{other}` and `{name}` would both be {variable}");
            node.problem(message, "rename or remove one");
        }
        inputs.push(Input {
            name: name.to_string(),
            resource: kind == Some("resource"),
        });
    }
    inputs
}

/// Text with variables, as it is written.
fn template(entry: Entry<'_>) -> Option<String> {
    entry.filled_template()?;
    entry.text().map(String::from)
}

/// The one or more arguments of each child called `name`.
fn values<'a>(parent: Node<'a>, name: &'static str, what: &str) -> Vec<Entry<'a>> {
    let nodes = parent.children(&[name]).into_iter();
    let all = nodes.flat_map(|node| node.argument(what).into_iter().chain(node.arguments()));
    all.collect()
}

fn read_brief(parent: Node<'_>) -> Brief {
    let text = |node: Node<'_>| template(node.argument("text in quotes")?);
    let all = |name| parent.children(&[name]).into_iter().filter_map(text);
    Brief {
        title: parent.child("title").and_then(text),
        goals: all("goal").collect(),
        constraints: all("constraint").collect(),
    }
}

fn read_predicates(parent: Node<'_>) -> Vec<String> {
    let predicates = registry().predicates(parent);
    predicates.into_iter().map(|it| it.text).collect()
}

fn read_baselines(parent: Node<'_>) -> Vec<Baseline> {
    let read = |node: Node<'_>| {
        if node.is_leaf() {
            let help = "give it a body, like { exists \"resource/spec\" }";
            node.problem("this baseline checks nothing", help);
        }
        let predicates = read_predicates(node);
        let name = node.argument("a name")?.text()?.to_owned();
        Some(Baseline { name, predicates })
    };
    let nodes = parent.children(&["baseline"]);
    nodes.into_iter().filter_map(read).collect()
}

fn read_gates(parent: Node<'_>, agentless: bool) -> Vec<String> {
    let gates = registry().gates(parent);
    for gate in parent.find(&["gate"]).into_iter().filter(|_| agentless) {
        let is = |name, word| gate.property(name).filter(|entry| entry.value() == word);
        if let Some(mode) = is("type", "human").and_then(|_| is("mode", "feedback")) {
            let help = "remove it, or move the gate to a step that has an agent";
            mode.problem("there is no worker here to take feedback", help);
        }
    }
    gates.into_iter().map(|it| it.text).collect()
}

fn read_needs(step: Node<'_>) -> (Vec<Need<'_>>, Vec<String>) {
    let (mut needs, mut conditions) = (Vec::new(), Vec::new());
    for block in step.children(&["depends-on"]) {
        let mut named = Vec::from_iter(block.arguments().map(|entry| (entry, None)));
        if named.is_empty() && block.is_leaf() {
            block.problem("`depends-on` lists nothing", "add { step \"NAME\" }");
        }
        for node in block.children(&["step"]) {
            let name = node.argument("a step's name");
            let end = node.arguments().next();
            let end = end.and_then(|end| end.one_of(&["completed", "failed", "terminal"]));
            named.extend(name.map(|name| (name, end)));
        }
        needs.extend(named.into_iter().filter_map(|(entry, end)| {
            Some(Need {
                name: entry.text()?.to_owned(),
                entry: Some(entry),
                condition: match end {
                    Some("failed") => Condition::Failed,
                    Some("terminal") => Condition::Terminal,
                    _ => Condition::Completed,
                },
            })
        }));
        conditions.extend(read_predicates(block));
    }
    (needs, conditions)
}

fn read_glob(entry: Entry<'_>) -> Option<String> {
    let glob = template(entry)?;
    if let Err(error) = glob.parse::<crate::Owns>() {
        entry.problem(error.to_string(), "write it like \"src/**\"");
    }
    Some(glob)
}

fn read_machine(node: Node<'_>) -> Option<String> {
    let entry = node.argument("a machine's name, or \"any\"")?;
    let name = template(entry)?;
    if let (Err(error), false) = (name.parse::<crate::Machines>(), name.contains("${")) {
        entry.problem(error.to_string(), "write it like machine \"box\"");
    }
    Some(name)
}

fn read_attempts(retry: Node<'_>) -> Option<u32> {
    let entry = retry
        .required_child("attempts", "3")?
        .argument("a number")?;
    let attempts = u32::try_from(entry.number()?).ok().filter(|&it| it > 0);
    if attempts.is_none() {
        entry.problem("this is no number of attempts", "1 means no retry");
    }
    attempts
}

fn read_fan(node: Node<'_>) -> Option<FanSize> {
    let entry = node.argument("a number from 2 to 8")?;
    let size = FanSize::try_from(u8::try_from(entry.number()?).unwrap_or(0));
    size.inspect_err(|error| entry.problem(error.to_string(), "write it like fan 3"))
        .ok()
}

/// A fan's workers need names that no step has.
fn check_fan_names(steps: &[Unsorted<'_>]) {
    let taken = HashSet::<&Name>::from_iter(steps.iter().map(|step| &step.planned.name));
    for Unsorted { node, planned, .. } in steps {
        match fan::names(&planned.name, planned.fan) {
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

#[derive(Default)]
struct Reader<'a> {
    /// The declared agents, each as a seat with the agent's name for its subject.
    agents: HashMap<&'a str, Seat>,
    steps: Vec<Unsorted<'a>>,
}

impl<'a> Reader<'a> {
    fn read_agents(&mut self, parent: Node<'a>) {
        let text = |node: Node<'a>| node.argument("a name")?.text();
        for node in parent.children(&["agent"]) {
            let harness = node.required_child("harness", "\"codex\"");
            let model = harness.and_then(|harness| harness.child("model"));
            let seat = Seat {
                subject: String::new(),
                agent: harness.and_then(text).map(String::from),
                model: model.and_then(|model| template(model.argument("a name")?)),
            };
            let Some(name) = text(node) else { continue };
            if self.agents.insert(name, seat).is_some() {
                node.problem(format!("the agent `{name}` is declared twice"), "keep one");
            }
        }
    }

    fn read_seats(&self, parent: Node<'_>) -> Vec<Seat> {
        let one = parent.child("assigned-to");
        let one = one.and_then(|node| node.argument("\"agent/NAME\""));
        let several = values(parent, "available-to", "\"agent/NAME\"");
        let read = |entry: Entry<'_>| {
            let subject = template(entry)?;
            if subject.strip_prefix("agent/").is_none_or(str::is_empty) {
                entry.problem("a seat is `agent/NAME`", "start it with `agent/`");
            }
            // The longest ending comes first.
            let starts = subject.match_indices(['/', '.']).map(|(at, _)| at + 1);
            let declared = ([0].into_iter().chain(starts))
                .find_map(|start| self.agents.get(&subject[start..]));
            Some(Seat {
                agent: declared.and_then(|it| it.agent.clone()),
                model: declared.and_then(|it| it.model.clone()),
                subject,
            })
        };
        one.into_iter().chain(several).filter_map(read).collect()
    }

    fn seats_or(&self, parent: Node<'_>, inherited: &[Seat]) -> Vec<Seat> {
        let own = Some(self.read_seats(parent)).filter(|own| !own.is_empty());
        own.unwrap_or_else(|| inherited.to_vec())
    }

    fn read_steps(&mut self, parent: Node<'a>, role: Role, seats: &[Seat]) {
        for node in parent.children(&["step", "queue"]) {
            if node.name() == "step" {
                self.read_step(node, role, seats, None);
                continue;
            }
            node.argument("a name").and_then(Entry::text);
            refuse_unsupported(node);
            let (seats, mut before) = (self.seats_or(node, seats), None);
            for step in node.children(&["step"]) {
                before = self.read_step(step, role, &seats, before);
            }
            if node.is_leaf() {
                node.problem("this queue has no steps", "add some, or remove it");
            }
        }
    }

    fn read_step(
        &mut self,
        node: Node<'a>,
        role: Role,
        seats: &[Seat],
        before: Option<Name>,
    ) -> Option<Name> {
        refuse_unsupported(node);
        node.child("fresh-context");
        let (brief, seats) = (read_brief(node), self.seats_or(node, seats));
        let agentless = node.child("agentless").is_some()
            || (seats.is_empty() && node.find(&["goal"]).is_empty());
        let needs_agent = [
            "assigned-to",
            "available-to",
            "owns",
            "worktree",
            "fan",
            "machine",
        ];
        for part in node.find(&needs_agent).into_iter().filter(|_| agentless) {
            let message = format!("a step with no agent has no use for `{}`", part.name());
            part.problem(
                message,
                "remove it, or give the step a goal and no `agentless`",
            );
        }
        let (mut needs, conditions) = read_needs(node);
        needs.extend(before.map(|before| Need {
            name: before.to_string(),
            entry: None,
            condition: Condition::Completed,
        }));
        let retry = node.child("retry");
        let backoff = retry.and_then(|retry| retry.child("backoff"));
        let step = Step {
            role,
            agentless,
            seats: if agentless { Vec::new() } else { seats },
            brief: Some(brief),
            conditions,
            baselines: read_baselines(node),
            backoff: backoff.and_then(|node| node.argument("a duration")?.duration()),
            ..Step::default()
        };
        let owns = values(node, "owns", "a pattern, like \"src/**\"");
        let fan = node.child("fan").and_then(read_fan);
        let planned = Planned {
            step,
            fan,
            machine: node.child("machine").and_then(read_machine),
            needs: Vec::new(),
            timeout: node.property("timeout").and_then(Entry::limit),
            attempts: retry.and_then(read_attempts).unwrap_or(1),
            owns: owns.into_iter().filter_map(read_glob).collect(),
            worktree: node.child("worktree").is_some() || fan.is_some(),
            gates: read_gates(node, agentless),
            // Last, so that a step with a bad name is still read whole.
            name: read_name(node)?,
        };
        let name = planned.name.clone();
        self.steps.push(Unsorted {
            node,
            planned,
            needs,
        });
        Some(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARTS: [&str; 7] = [
        r#"goal "x""#,
        r#"goal "x"; fan 2; machine "box""#,
        r#"goal "${nothing}""#,
        r#"gate g { field "a" "r/b" is 1 }"#,
        r#"gate g { every "a" "r/b" { field "c" contains "d" } }"#,
        r#"goal "x"; retry { attempts 2 }; owns "src/**""#,
        "produces { resource r }",
    ];

    proptest::proptest! {
        #[test]
        fn a_mission_is_refused_or_comes_in_the_order_of_its_dependencies(
            steps in proptest::collection::vec((0..6_u8, proptest::collection::vec(0..6_u8, 0..2), proptest::sample::select(&PARTS[..])), 1..5),
        ) {
            let step = |(name, needs, part): &(u8, Vec<u8>, &str)| {
                let needs = needs.iter().map(|it| format!("depends-on {{ step \"s{it}\" }}; "));
                format!("step \"s{name}\" {{ {}{part} }}\n", String::from_iter(needs))
            };
            match parse("it", "it", &String::from_iter(steps.iter().map(step))) {
                Err(problems) => assert!(problems.as_slice().iter().all(|it| it.line <= steps.len())),
                Ok(mission) => {
                    let mut before = HashSet::new();
                    for step in &mission.steps {
                        assert!(step.needs.iter().all(|(name, _)| before.contains(name)) && before.insert(step.name.clone()));
                    }
                    assert_eq!(before.len(), steps.len());
                }
            }
        }
    }
}
