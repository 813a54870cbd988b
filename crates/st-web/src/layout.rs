//! Placing a plan's tasks in columns, each to the right of all that it depends on.
//!
//! An edge that skips columns gets a gap in each, so that it never runs behind a task.

use std::collections::BTreeSet;

pub(crate) const WIDTH: i32 = 208;
const COLUMN: i32 = WIDTH + 64;
const GAP: i32 = 16;
const MARGIN: i32 = 8;
/// Where an edge meets a task, from its top.
const PORT: i32 = 22;

pub(crate) struct Node {
    pub height: i32,
    /// The indexes of its dependencies among the nodes. Each is lower than its own.
    pub deps: Vec<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    /// The top left corner of each node.
    pub corners: Vec<(i32, i32)>,
    /// The dependency that each edge starts at, and its SVG path.
    pub edges: Vec<(usize, String)>,
    pub size: (i32, i32),
}

/// A node, or the gap for an edge.
struct Slot {
    column: usize,
    height: i32,
    port: i32,
    from: Vec<usize>,
    top: i32,
}

/// Each node's dependencies, without those that it has through another anyway.
fn direct(nodes: &[Node]) -> Vec<Vec<usize>> {
    let (mut all, mut direct) = (Vec::<BTreeSet<usize>>::new(), Vec::new());
    for node in nodes {
        let mut implied =
            BTreeSet::from_iter(node.deps.iter().flat_map(|&dep| all[dep].iter().copied()));
        direct.push(Vec::from_iter(
            node.deps.iter().copied().filter(|&dep| implied.insert(dep)),
        ));
        all.push(implied);
    }
    direct
}

pub(crate) fn arrange(nodes: &[Node]) -> Layout {
    let (direct, mut slots) = (direct(nodes), Vec::<Slot>::new());
    for (node, deps) in nodes.iter().zip(&direct) {
        let column = deps
            .iter()
            .map(|&dep| slots[dep].column + 1)
            .max()
            .unwrap_or(0);
        slots.push(Slot {
            column,
            height: node.height,
            port: PORT,
            from: Vec::new(),
            top: 0,
        });
    }
    let mut routes = Vec::new();
    for (node, deps) in direct.iter().enumerate() {
        for &dep in deps {
            let mut route = vec![dep];
            for column in slots[dep].column + 1..slots[node].column {
                let from = Vec::from_iter(route.last().copied());
                route.push(slots.len());
                slots.push(Slot {
                    column,
                    height: 0,
                    port: 0,
                    from,
                    top: 0,
                });
            }
            slots[node].from.extend(route.last());
            route.push(node);
            routes.push(route);
        }
    }
    stack(&mut slots);

    let left = |slot: &Slot| MARGIN + COLUMN * slot.column as i32;
    let path = |route: &Vec<usize>| {
        let mut path = String::new();
        for pair in route.windows(2) {
            let (from, to) = (&slots[pair[0]], &slots[pair[1]]);
            let (x, y, end_x, end_y) = (
                left(from) + WIDTH,
                from.top + from.port,
                left(to),
                to.top + to.port,
            );
            let (start, middle) = (if path.is_empty() { 'M' } else { 'L' }, (x + end_x) / 2);
            path += &format!("{start}{x} {y}C{middle} {y} {middle} {end_y} {end_x} {end_y}");
        }
        (route[0], path)
    };
    let most = |edge: &dyn Fn(&Slot) -> i32| slots.iter().map(edge).max().unwrap_or(0) + MARGIN;
    Layout {
        corners: slots[..nodes.len()]
            .iter()
            .map(|slot| (left(slot), slot.top))
            .collect(),
        edges: routes.iter().map(path).collect(),
        size: (
            most(&|slot| left(slot) + WIDTH),
            most(&|slot| slot.top + slot.height),
        ),
    }
}

/// Puts each slot level with what leads to it, as far as those above it allow.
fn stack(slots: &mut [Slot]) {
    let mut columns = vec![Vec::new(); slots.iter().map(|slot| slot.column + 1).max().unwrap_or(0)];
    for (index, slot) in slots.iter().enumerate() {
        columns[slot.column].push(index);
    }
    for column in columns {
        let level = |index: usize| {
            let ports = slots[index]
                .from
                .iter()
                .map(|&from| slots[from].top + slots[from].port);
            ports.sum::<i32>() / slots[index].from.len().max(1) as i32
        };
        let mut targets = Vec::from_iter(column.into_iter().map(|index| (level(index), index)));
        targets.sort();
        let mut free = MARGIN;
        for (level, index) in targets {
            let slot = &mut slots[index];
            slot.top = free.max(level - slot.port);
            free = slot.top + slot.height + GAP;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn no_two_tasks_overlap_and_each_follows_its_dependencies(
            plan in prop::collection::vec((44..200, prop::collection::vec(any::<usize>(), 0..4)), 1..30),
        ) {
            let node = |(index, (height, deps)): (usize, (i32, Vec<usize>))| Node {
                height,
                deps: deps.into_iter().filter_map(|dep| dep.checked_rem(index)).collect(),
            };
            let nodes = Vec::from_iter(plan.into_iter().enumerate().map(node));
            let Layout { corners, size, .. } = arrange(&nodes);
            for (index, (node, &(x, y))) in nodes.iter().zip(&corners).enumerate() {
                prop_assert!(x + WIDTH < size.0 && y + node.height < size.1);
                prop_assert!(node.deps.iter().all(|&dep| corners[dep].0 + WIDTH < x));
                for (other, &(other_x, other_y)) in nodes.iter().zip(&corners).take(index) {
                    prop_assert!(other_x != x || other_y + other.height < y || y + node.height < other_y);
                }
            }
        }
    }
}
