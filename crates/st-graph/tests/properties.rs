//! What holds after any sequence of calls.

use petgraph::graphmap::DiGraphMap;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Map, Value};
use st_graph::{Change, Error, Graph, SubjectId};

/// Ids are picked among all that were ever handed out: removed and rolled-back ones too.
#[derive(Clone, Debug)]
enum Call {
    Create(u8, Vec<Index>),
    Depend(Index, Vec<Index>),
    Remove(Index),
    Purge(Index),
    PurgeRemoved(u8),
    SetState(Index, u8),
    SetField(Index, u8, u8),
}

fn call() -> impl Strategy<Value = Call> {
    let id = any::<Index>;
    prop_oneof![
        3 => (0..12u8, prop::collection::vec(id(), 0..4)).prop_map(|(n, d)| Call::Create(n, d)),
        3 => (id(), prop::collection::vec(id(), 0..3)).prop_map(|(id, d)| Call::Depend(id, d)),
        1 => id().prop_map(Call::Remove),
        1 => id().prop_map(Call::Purge),
        1 => (0..12u8).prop_map(Call::PurgeRemoved),
        1 => (id(), 0..3u8).prop_map(|(id, state)| Call::SetState(id, state)),
        1 => (id(), 0..3u8, 0..3u8).prop_map(|(id, key, value)| Call::SetField(id, key, value)),
    ]
}

fn make(call: &Call, change: &Change<'_>, ids: &mut Vec<SubjectId>) -> Result<(), Error> {
    match call {
        Call::Create(name, needs) => {
            let needs: Vec<_> = needs.iter().map(|index| *index.get(ids)).collect();
            ids.push(change.create(&format!("n{name}"), "new", &needs)?);
            Ok(())
        }
        Call::Depend(id, needs) => {
            let needs: Vec<_> = needs.iter().map(|index| *index.get(ids)).collect();
            change.set_dependencies(*id.get(ids), &needs)
        }
        Call::Remove(id) => change.remove(*id.get(ids)),
        Call::Purge(id) => change.purge(*id.get(ids)),
        Call::PurgeRemoved(name) => change.purge_removed(&format!("n{name}")),
        Call::SetState(id, state) => change.set_state(*id.get(ids), &state.to_string()),
        Call::SetField(id, key, value) => change.set_field(*id.get(ids), &key.to_string(), value),
    }
}

fn play(transactions: &[(Vec<Call>, bool)]) -> Graph {
    let mut graph = Graph::in_memory().unwrap();
    let change = graph.write().unwrap();
    let mut ids = vec![change.create("first", "new", &[]).unwrap()];
    change.commit().unwrap();
    for (calls, commit) in transactions {
        let change = graph.write().unwrap();
        for call in calls {
            let before = change.log_position().unwrap();
            match make(call, &change, &mut ids) {
                Ok(()) | Err(Error::Exists(_) | Error::NoSuchSubject | Error::DependedOn(_)) => {}
                Err(Error::Cycle(names)) => assert_eq!(names.first(), names.last()),
                Err(error) => panic!("{error}"),
            }
            assert!(change.log_position().unwrap() >= before);
        }
        if *commit {
            change.commit().unwrap();
        }
    }
    graph
}

fn transactions() -> impl Strategy<Value = Vec<(Vec<Call>, bool)>> {
    let calls = prop::collection::vec(call(), 1..6);
    prop::collection::vec((calls, prop::bool::weighted(0.8)), 1..20)
}

proptest! {
    #[test]
    fn no_sequence_of_calls_makes_a_cycle(transactions in transactions()) {
        let mut graph = play(&transactions);
        let view = graph.read().unwrap();
        let mut edges = DiGraphMap::<_, _>::new();
        for subject in view.list("").unwrap() {
            for needed in view.dependencies(subject.id).unwrap() {
                prop_assert!(view.dependents(needed.id).unwrap().contains(&subject));
                edges.add_edge(subject.id, needed.id, ());
            }
        }
        prop_assert!(!petgraph::algo::is_cyclic_directed(&edges));
    }

    #[test]
    fn in_dependency_order_each_subject_follows_what_it_needs(transactions in transactions()) {
        let mut graph = play(&transactions);
        let view = graph.read().unwrap();
        let sorted = view.in_dependency_order(view.list("").unwrap()).unwrap();
        prop_assert_eq!(sorted.len(), view.list("").unwrap().len());
        for (at, subject) in sorted.iter().enumerate() {
            for needed in view.dependencies(subject.id).unwrap() {
                prop_assert!(sorted[..at].contains(&needed));
            }
        }
    }

    #[test]
    fn replaying_the_log_gives_the_state(transactions in transactions()) {
        let mut graph = play(&transactions);
        let view = graph.read().unwrap();
        for subject in view.list("").unwrap() {
            let (mut state, mut fields) = (Value::Null, Map::new());
            for entry in view.log(subject.id).unwrap() {
                match (entry.kind.as_str(), entry.data) {
                    ("created", data) => state = data["state"].clone(),
                    ("state", data) => state = data,
                    ("field", Value::Object(field)) => fields.extend(field),
                    ("dependencies", _) => {}
                    other => panic!("unexpected entry {other:?}"),
                }
            }
            prop_assert_eq!(state, Value::from(subject.state));
            prop_assert_eq!(fields, view.fields(subject.id).unwrap());
        }
    }
}
