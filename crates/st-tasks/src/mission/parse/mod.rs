//! Reading a file of missions. It goes on past every fault, so that the user gets them all at once.

mod agents;
mod brief;
mod checks;
mod commands;
mod daemon;
mod loops;
mod observers;
mod sort;
mod steps;
mod values;

use std::collections::BTreeMap;
use std::path::Path;

use st_gates::kdl::{Entry, Node, Problems, Registry, Source, suggest};

use self::agents::Agents;
use self::checks::read_checks;
use self::daemon::{refuse, refuse_daemon_nodes};
use self::observers::read_observers;
use self::steps::{Inherited, Reader, free_name, holders_of_steps};
use self::values::{count, read_baselines, read_budget, read_gates, read_inputs};
use super::plan::{Mission, Planned};
use crate::config::{MISSION_VARIABLES, VARIABLES};
use crate::model::{CheckRules, Role};

const MOST_STEPS: usize = 50_000;

/// The most `finally` steps. Each depends on all the work, so the number of edges grows quickly.
const MOST_FINALLY: usize = 100;

/// Reads the missions of `file`, or only the one that is `wanted`. Bare steps form one that is named after the file.
pub(super) fn parse_missions(
    registry: &Registry,
    file: &Path,
    text: &str,
    wanted: Option<&str>,
) -> Result<Vec<Mission>, Problems> {
    let source = Source::parse(&file.to_string_lossy(), text)?;
    let root = source.root();
    let mut bodies = Vec::new();
    for node in root.children(&["mission"]) {
        let id = read_id(node);
        if bodies.iter().any(|(known, _)| *known == id) {
            node.reject(
                format!("the mission `{id}` is declared twice"),
                "rename one",
            );
        } else {
            bodies.push((id, node));
        }
    }
    let has_own_id = !bodies.is_empty();
    if has_own_id {
        for stray in root.children(&["step"]) {
            stray.reject("this step is outside the mission", "move it inside");
        }
    } else {
        bodies.push((
            file.file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            root,
        ));
    }
    if let Some(wanted) = wanted.filter(|it| bodies.iter().all(|(id, _)| id != it)) {
        let help = suggest(wanted, bodies.iter().map(|it| it.0.as_str()));
        return Err(source.refuse(
            bodies[0].1,
            format!("the file has no mission `{wanted}`"),
            help,
        ));
    }
    let (bodies, others): (Vec<_>, Vec<_>) = bodies
        .into_iter()
        .partition(|it| wanted.is_none_or(|id| it.0 == id));
    others.into_iter().for_each(|it| it.1.skip());
    if let Some(extra) = bodies.iter().flat_map(|it| all_steps(it.1)).nth(MOST_STEPS) {
        let message = format!("the mission is over the limit of {MOST_STEPS} steps");
        return Err(source.refuse(extra, message, "split it into several"));
    }

    refuse_daemon_nodes(root);
    for host in root.find(&["host"]) {
        refuse(host, "put it under [machines.NAME] in your config.toml");
    }
    let (mut agents, mut observed) = (Agents::default(), Vec::new());
    if has_own_id {
        agents.read(root);
        observed = read_observers(root);
    }
    let mut missions = Vec::new();
    for (id, body) in bodies {
        let mut mission = Mission {
            id,
            has_own_id,
            observed: observed.clone(),
            ..Mission::default()
        };
        if has_own_id {
            read_header(body, &mut mission);
        }
        let reader = Reader {
            registry,
            source: &source,
            folder: file.parent().unwrap_or(file),
            variables: Vec::from_iter(
                VARIABLES
                    .iter()
                    .chain(&MISSION_VARIABLES)
                    .map(|it| it.to_string()),
            ),
            agents: agents.clone(),
            documents: BTreeMap::new(),
            steps: Vec::new(),
        };
        reader.read_mission(body, &mut mission);
        missions.push(mission);
    }
    source.finish().map(|()| missions)
}

fn read_id(node: Node<'_>) -> String {
    let entry = node.argument("an ID, like \"shop/discounts\"");
    let id = entry.and_then(Entry::text).unwrap_or("?");
    if let Some(entry) = entry.filter(|_| id.trim().is_empty()) {
        entry.problem("this is empty", "fill it in");
    }
    id.to_owned()
}

fn read_header(node: Node<'_>, mission: &mut Mission) {
    refuse_daemon_nodes(node);
    let state = node.property("state");
    let state = state.and_then(|state| state.one_of(&["ready", "draft", "retired"]));
    mission.withheld = state.filter(|state| *state != "ready").map(String::from);
    mission.timeout = node.property("timeout").and_then(Entry::limit);
    mission.budget = read_budget(node);
    for nested in node.find(&["mission"]) {
        nested.reject(
            "a nested mission belongs in a step",
            "put it inside step \"NAME\" { … }",
        );
    }
}

fn all_steps(parent: Node<'_>) -> Vec<Node<'_>> {
    let with_inner = |node| {
        [node]
            .into_iter()
            .filter(|it: &Node<'_>| it.name() == "step")
            .chain(all_steps(node))
    };
    holders_of_steps(parent)
        .into_iter()
        .flat_map(with_inner)
        .collect()
}

impl<'a> Reader<'a> {
    fn read_mission(mut self, body: Node<'a>, mission: &mut Mission) {
        mission.inputs = read_inputs(body);
        (self.variables).extend(mission.inputs.iter().map(|it| format!("input.{}", it.name)));
        self.source.allow_variables(&self.variables);
        self.agents.read_all(body);
        mission.observed.extend(read_observers(body));
        let most_runs = body
            .child("concurrent-runs")
            .and_then(|it| it.property("max"));
        mission.most_runs = most_runs.and_then(|it| count(it, u32::MAX));
        mission.brief = self.read_brief(body);
        mission.baselines = read_baselines(self.registry, body);

        let checks = read_checks(body, &CheckRules::default(), true);
        let mut inherited = self.inherit(body, &Inherited::default());
        inherited.checks = checks.clone();
        mission.steps = self.read_body(body, &inherited, |reader| {
            let (Some(finally), before) = (body.child("finally"), reader.steps.len()) else {
                return;
            };
            reader.read_steps(
                finally,
                &Inherited {
                    role: Role::Finally,
                    ..inherited.clone()
                },
            );
            if reader.steps.len() - before > MOST_FINALLY {
                let message = format!("`finally` has over the limit of {MOST_FINALLY} steps");
                finally.problem(message, "join some");
            }
        });
        let gates = read_gates(self.registry, body, true);
        if !gates.is_empty() {
            let whole = Planned::agentless(
                free_name("mission", mission.steps.iter()),
                Role::Whole,
                gates,
                checks,
            );
            let place = mission
                .steps
                .partition_point(|it| it.step.role == Role::Work);
            mission.steps.insert(place, whole);
        } else if holders_of_steps(body).is_empty() {
            body.problem(
                "the mission has no steps",
                "add step \"NAME\" { goal \"…\" }",
            );
        }
        mission.documents = self.documents;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn parse(text: &str) -> Result<Mission, Problems> {
        parse_missions(&Registry::new(), Path::new("it"), text, None).map(|mut all| all.remove(0))
    }

    const PARTS: [&str; 7] = [
        r#"goal "x""#,
        r#"goal "x"; fan 2; machine "box""#,
        r#"goal "${nothing}""#,
        r#"gate g { field "a" "r/b" is 1 }"#,
        r#"gate g { every "a" "r/b" { field "c" contains "d" } }"#,
        r#"goal "x"; retry { attempts 2 }; owns "src/**""#,
        "produces { resource r }",
    ];

    #[test]
    fn a_mission_past_a_limit_gets_one_error() {
        for (steps, limit) in [(MOST_STEPS + 1, "50000 steps"), (500_001, "500000 nodes")] {
            let text = format!("queue q {{\n{}}}", "step a\n".repeat(steps));
            let problems = parse(&text).unwrap_err();
            assert!(
                matches!(problems.as_slice(), [only] if only.message.contains(limit)),
                "{limit}"
            );
        }
    }

    proptest::proptest! {
        #[test]
        fn a_mission_is_refused_or_comes_in_the_order_of_its_dependencies(
            steps in proptest::collection::vec((0..6_u8, proptest::collection::vec(0..6_u8, 0..2), proptest::sample::select(&PARTS[..])), 1..5),
        ) {
            let step = |(name, needs, part): &(u8, Vec<u8>, &str)| {
                let needs = needs.iter().map(|it| format!("depends-on {{ step \"s{it}\" }}; "));
                format!("step \"s{name}\" {{ {}{part} }}\n", String::from_iter(needs))
            };
            match parse(&String::from_iter(steps.iter().map(step))) {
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
