//! Putting steps in an order in which each follows what it needs, and finding what prevents that.

use std::collections::HashMap;

use st_gates::kdl::{Entry, Node, suggest};

use crate::mission::plan::Planned;
use crate::model::{Condition, Role};

/// A suggestion looks at every step, so only this many unknown names get one.
const SUGGESTIONS: usize = 50;

/// How many steps of a cycle are shown.
const SHOWN: usize = 20;

pub(super) struct Unsorted<'a> {
    pub node: Node<'a>,
    pub planned: Planned,
    pub needs: Vec<Need<'a>>,
}

#[derive(Clone)]
pub(super) struct Need<'a> {
    pub name: String,
    /// None for one that the file does not name, such as the step before in a queue.
    pub entry: Option<Entry<'a>>,
    pub condition: Condition,
}

impl Unsorted<'_> {
    fn blame(&self, need: &Need<'_>, message: String, help: &str) {
        match need.entry {
            Some(entry) => entry.problem(message, help),
            None => self.node.problem(message, help),
        }
    }
}

#[derive(Clone, Copy)]
enum Mark {
    New,
    /// On the path that is being followed, at this depth.
    Open(usize),
    Placed(usize),
}

pub(super) fn sort(steps: Vec<Unsorted<'_>>) -> Vec<Planned> {
    let edges = resolve(&steps);
    let (mut marks, mut placed) = (vec![Mark::New; steps.len()], 0);
    // Depth-first without recursion, since a long chain of steps would overflow the stack.
    for start in 0..steps.len() {
        let mut path = Vec::from_iter(matches!(marks[start], Mark::New).then_some((start, 0)));
        while let Some(&(step, next)) = path.last() {
            let depth = path.len() - 1;
            marks[step] = Mark::Open(depth);
            let Some(&(needed, need)) = edges[step].get(next) else {
                marks[step] = Mark::Placed(placed);
                placed += 1;
                path.pop();
                continue;
            };
            path[depth].1 += 1;
            match marks[needed] {
                Mark::New => path.push((needed, 0)),
                Mark::Placed(_) => {}
                Mark::Open(from) => {
                    let name = |&(step, _): &(usize, _)| steps[step].planned.name.as_str();
                    let mut cycle = Vec::from_iter(path[from..].iter().take(SHOWN).map(name));
                    cycle.extend((path.len() - from > SHOWN).then_some("…"));
                    cycle.push(cycle[0]);
                    let message = format!("the steps form a cycle: {}", cycle.join(" -> "));
                    steps[step].blame(need, message, "remove one of these dependencies");
                }
            }
        }
    }
    let named =
        |&(needed, need): &(usize, &Need<'_>)| (steps[needed].planned.name.clone(), need.condition);
    let needs = Vec::from_iter(edges.iter().map(|edges| edges.iter().map(named).collect()));
    let mut steps = Vec::from_iter(steps.into_iter().zip(needs).zip(marks));
    steps.sort_by_key(|(_, mark)| match mark {
        Mark::Placed(place) => *place,
        _ => usize::MAX,
    });
    let finish = |((step, needs), _): ((Unsorted<'_>, _), _)| Planned {
        needs,
        ..step.planned
    };
    steps.into_iter().map(finish).collect()
}

/// For each step, the index of each step that it needs.
fn resolve<'s, 'a>(steps: &'s [Unsorted<'a>]) -> Vec<Vec<(usize, &'s Need<'a>)>> {
    let mut index = HashMap::new();
    for (at, step) in steps.iter().enumerate() {
        let name = step.planned.name.as_str();
        if *index.entry(name).or_insert(at) != at {
            let message = format!("the step `{name}` is declared twice");
            step.node.problem(message, "rename one");
        }
    }
    let mut unknown = 0;
    let mut edges_of = |step: &'s Unsorted<'a>| {
        let (mut edges, mut seen) = (Vec::new(), HashMap::new());
        for need in &step.needs {
            let name = need.name.as_str();
            let Some(&needed) = index.get(name) else {
                unknown += 1;
                let help = if unknown > SUGGESTIONS {
                    "check its spelling".to_owned()
                } else {
                    suggest(name, steps.iter().map(|it| it.planned.name.as_str()))
                };
                step.blame(need, format!("unknown step `{name}`"), &help);
                continue;
            };
            let roles = (step.planned.step.role, steps[needed].planned.step.role);
            match seen.insert(needed, need.condition) {
                _ if roles == (Role::Work, Role::Finally) => {
                    let message = format!("`{name}` is in `finally`, which runs after this step");
                    step.blame(need, message, "move one of the two");
                }
                None => edges.push((needed, need)),
                Some(earlier) if earlier == need.condition => {}
                Some(_) => {
                    let message = format!("this step needs `{name}` to end in two ways");
                    step.blame(need, message, "keep one; a queue needs `completed`");
                }
            }
        }
        edges
    };
    steps.iter().map(&mut edges_of).collect()
}
