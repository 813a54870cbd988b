//! `loop` nodes.

use std::collections::BTreeMap;

use st_gates::kdl::{Entry, Node};

use super::checks::read_checks;
use super::daemon::refuse_daemon_nodes;
use super::steps::{Inherited, Reader, holders_of_steps};
use super::values::{count, read_gates, template};
use crate::mission::plan::{Planned, PlannedLoop};
use crate::model::{
    Attention, GateSpec, LoopSpec, MOST_ROUNDS, Metric, MetricSource, Name, Part, Role,
    require_room_for_rounds,
};

const VARIABLES: [&str; 4] = [
    "loop.round",
    "loop.feedback",
    "ST_LOOP_ROUND",
    "ST_LOOP_FEEDBACK",
];

impl<'a> Reader<'a> {
    pub(super) fn read_loop(&mut self, node: Node<'a>, outer: &Inherited, planned: &mut Planned) {
        if outer.is_in_loop {
            return node.reject("a loop cannot hold another", "put them one after the other");
        }
        let known = self.variables.len();
        self.variables.extend(VARIABLES.map(String::from));
        self.source.allow_variables(&self.variables);

        let brief = self.read_brief(node);
        let mut inherited = Inherited {
            role: Role::Work,
            checks: read_checks(node, &outer.checks, true),
            parent: None,
            is_in_loop: true,
            ..outer.clone()
        };
        inherited.add_brief(brief.clone());
        let mut parts = BTreeMap::new();
        let round = node.required_child("round", "{ step \"NAME\" { goal \"…\" } }");
        parts.extend(round.map(|it| (Part::Round, self.read_part(it, &inherited))));
        // What these write is no part of a round, so by default they work where it lasts.
        inherited.worktree = Some(false);
        for (part, name) in [(Part::OnKeep, "on-keep"), (Part::OnDiscard, "on-discard")] {
            parts.extend(
                node.child(name)
                    .map(|it| (part, self.read_part(it, &inherited))),
            );
        }
        let judge = |name: &str, gates| {
            Planned::agentless(
                Name::resembling(name),
                Role::Work,
                gates,
                inherited.checks.clone(),
            )
        };
        let until = node.child("until");
        if let Some(until) = until {
            if until.is_leaf() {
                until.problem("`until` checks nothing", "add a `gate`, or remove it");
            }
            parts.insert(
                Part::Until,
                vec![judge("until", self.read_step_gates(until, true))],
            );
        }

        let most = node
            .required_child("max-rounds", "10")
            .and_then(|it| it.argument("a number"));
        let mut rules = LoopSpec {
            max_rounds: most.and_then(|it| count(it, MOST_ROUNDS)).unwrap_or(1),
            timeout: node.property("timeout").and_then(Entry::limit),
            ..LoopSpec::default()
        };
        for metric in node.children(&["metric"]) {
            let step = format!("metric-{}", rules.metrics.len() + 1);
            let name = metric.argument("a name").and_then(Entry::text);
            let source = self.read_source(metric, until, |gate| {
                parts
                    .entry(Part::Measure)
                    .or_default()
                    .push(judge(&step, vec![gate]));
                Name::resembling(&step)
            });
            read_metric(metric, name.unwrap_or_default(), source, &mut rules.metrics);
        }
        rules.keep_if = node
            .child("keep-if")
            .and_then(|it| named_metric(it, &rules.metrics));
        node.child("stop")
            .into_iter()
            .for_each(|it| read_stop(it, &mut rules));
        let review = node
            .child("on-exhausted")
            .and_then(|it| self.read_on_exhausted(it, &mut rules));
        parts.extend(review.map(|gate| (Part::Review, vec![judge("review", vec![gate])])));

        let longest = parts
            .values()
            .flatten()
            .map(|it| &it.name)
            .max_by_key(|it| it.as_str().len());
        if let Err(error) = require_room_for_rounds(&planned.name, longest) {
            node.problem(
                error.to_string(),
                "shorten the name of the loop, or those of its steps",
            );
        }
        let in_worktree = |it: &Planned| it.worktree == Some(true) || it.machine.is_some();
        planned.worktree = parts
            .get(&Part::Round)
            .and_then(|it| it.iter().any(in_worktree).then_some(true));
        planned.step.brief = Some(brief);
        planned.rounds = Some(Box::new(PlannedLoop { rules, parts }));
        self.variables.truncate(known);
        self.source.allow_variables(&self.variables);
    }

    fn read_part(&mut self, node: Node<'a>, outer: &Inherited) -> Vec<Planned> {
        refuse_daemon_nodes(node);
        if holders_of_steps(node).is_empty() {
            node.problem(
                format!("`{}` has no steps", node.name()),
                "add step \"NAME\" { goal \"…\" }",
            );
        }
        let mut inherited = self.inherit(node, outer);
        inherited.add_brief(self.read_brief(node));
        for finally in node.find(&["finally"]) {
            finally.reject(
                "a loop's part has no `finally`",
                "use `on-keep` and `on-discard`, or the mission's `finally`",
            );
        }
        self.read_body(node, &inherited, |_| {})
    }

    /// `add_step` is given the gate of a metric that is one, and names the step that runs it.
    fn read_source(
        &self,
        metric: Node<'_>,
        until: Option<Node<'_>>,
        add_step: impl FnOnce(String) -> Name,
    ) -> Option<MetricSource> {
        let [node] = metric.children(&["exec", "field", "from-gate"])[..] else {
            metric.reject(
                "a metric has one source",
                "give it one `exec`, `field` or `from-gate`",
            );
            return None;
        };
        Some(match node.name() {
            "exec" => MetricSource::Command(GateSpec::Kdl(self.registry.command(metric)?.text)),
            "field" => MetricSource::Field {
                path: template(node.argument("a field's path, then a subject")?)?,
                subject: template(node.argument("a subject, like \"resource/result\"")?)?,
            },
            _ => {
                let entry = node.argument("the name of a gate in `until`")?;
                let gates = until.into_iter().flat_map(|it| it.find(&["gate"]));
                let restore = |it: Node<'_>| {
                    Some((self.registry.restore(it.text()).ok()?, it.text().to_owned()))
                };
                let gates = Vec::from_iter(gates.filter_map(restore));
                let name = entry.one_of(&Vec::from_iter(gates.iter().map(|it| it.0.name())))?;
                MetricSource::Gate(add_step(
                    gates.iter().find(|it| it.0.name() == name)?.1.clone(),
                ))
            }
        })
    }

    /// Gives the human gate, if it has one.
    fn read_on_exhausted(&self, node: Node<'_>, rules: &mut LoopSpec) -> Option<String> {
        let [choice] = node.children(&["fail", "succeed", "gate"])[..] else {
            node.reject(
                "`on-exhausted` has one answer",
                "write `fail`, `succeed` or one human gate",
            );
            return None;
        };
        rules.succeeds_if_exhausted = choice.name() == "succeed";
        if let Some(attention) = node.child("attention") {
            if choice.name() != "fail" {
                attention.problem("`attention` goes with `fail`", "remove it");
            }
            let value = |name| attention.child(name)?.argument("text in quotes");
            let reviewer = value("reviewer").and_then(template);
            let severity = value("severity").and_then(|it| it.one_of(&["warning", "error"]));
            rules.attention = attention
                .argument("a title")
                .and_then(template)
                .map(|title| Attention {
                    title,
                    reviewer,
                    severity: severity.map(String::from),
                });
        }
        if choice.name() == "gate"
            && choice
                .find_property("type")
                .is_none_or(|it| it.value() != "human")
        {
            choice.problem(
                "only a person can accept a loop that is exhausted",
                "add type=\"human\"",
            );
        }
        read_gates(self.registry, node, true).pop()
    }
}

fn read_metric(
    node: Node<'_>,
    name: &str,
    source: Option<MetricSource>,
    metrics: &mut Vec<Metric>,
) {
    // Without one the file is refused, but the name is still known, so that one fault is not shown as several.
    let source = source.unwrap_or_else(|| MetricSource::Gate(Name::resembling("none")));
    let direction = node.property("direction");
    if direction.is_none() {
        node.problem(
            "this metric lacks its direction",
            "add direction=\"lower\" or direction=\"higher\"",
        );
    }
    let min_improvement = node.property("min-improvement").and_then(|entry| {
        let number = entry.value().as_f64().filter(|it| *it >= 0.0);
        if number.is_none() {
            entry.problem(
                "a number from 0 up belongs here",
                "write it like min-improvement=0.05",
            );
        }
        number
    });
    if metrics.iter().any(|it| it.name == name) {
        node.problem(
            format!("the metric `{name}` is declared twice"),
            "rename one",
        );
    }
    metrics.push(Metric {
        name: name.to_owned(),
        higher_wins: direction.and_then(|it| it.one_of(&["lower", "higher"])) == Some("higher"),
        min_improvement: min_improvement.unwrap_or_default(),
        source,
    });
}

fn named_metric(node: Node<'_>, metrics: &[Metric]) -> Option<String> {
    let Some(entry) = node.property("metric") else {
        node.problem(
            format!("`{}` names no metric", node.name()),
            "add metric=\"NAME\"",
        );
        return None;
    };
    entry
        .one_of(&Vec::from_iter(metrics.iter().map(|it| &*it.name)))
        .map(String::from)
}

fn read_stop(node: Node<'_>, rules: &mut LoopSpec) {
    if node.is_leaf() {
        node.problem(
            "`stop` has no rule",
            "add `plateau`, `repeated-failure` or `token-budget`",
        );
    }
    for plateau in node.children(&["plateau"]) {
        let rounds = plateau.property("rounds");
        if rounds.is_none() {
            plateau.problem("this plateau lacks its length", "add rounds=3");
        }
        let rounds = rounds.and_then(|it| count(it, MOST_ROUNDS));
        rules
            .plateaus
            .extend(named_metric(plateau, &rules.metrics).zip(rounds));
    }
    let number = |name| node.child(name)?.argument("a number");
    rules.most_failures = number("repeated-failure").and_then(|it| count(it, MOST_ROUNDS));
    rules.most_tokens = number("token-budget").and_then(Entry::number);
}
