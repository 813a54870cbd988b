//! Naming a file's items, finding what each comes after, and putting them in that order.

use std::collections::{HashMap, HashSet};

use st_graph::SubjectId;

use crate::config::{Entry, Standing};
use crate::model::{Name, closest};

/// How long a name may be that is made from a title.
const LONGEST_NAME: usize = 40;

/// A suggestion compares a name with every other, so only the first faults get one.
const MOST_SUGGESTIONS: usize = 20;

pub(super) enum Need {
    /// The item at this index.
    Entry(usize),
    /// A task that is not in the file.
    Task(SubjectId),
}

/// `names` and `needs` go by the items' indices.
pub(super) struct Ordered {
    pub names: Vec<Name>,
    pub needs: Vec<Vec<Need>>,
    pub order: Vec<usize>,
    pub warnings: Vec<String>,
}

impl Ordered {
    /// `known` has the run's tasks, and `titles` those of them that were named after a title.
    pub(super) fn new(
        entries: &[Entry],
        known: &HashMap<Name, SubjectId>,
        titles: HashMap<String, Vec<Name>>,
        faults: &mut Vec<String>,
    ) -> Self {
        let names = names_of(entries, known, titles, faults);
        let by_name =
            HashMap::<_, _>::from_iter(names.iter().enumerate().map(|(at, it)| (it.as_str(), at)));
        let mut by_words = HashMap::<String, HashSet<usize>>::new();
        for (at, entry) in entries.iter().enumerate() {
            for spelling in [&entry.title, names[at].as_str()] {
                by_words
                    .entry(words(spelling).join("-"))
                    .or_default()
                    .insert(at);
            }
        }
        let find = |given: &str| {
            let task = || Some(Need::Task(*known.get(&given.parse::<Name>().ok()?)?));
            let alike = by_words
                .get(&words(given).join("-"))
                .filter(|it| it.len() == 1);
            let exact = by_name.get(given).map(|at| Need::Entry(*at));
            exact
                .or_else(task)
                .or_else(|| alike?.iter().next().map(|at| Need::Entry(*at)))
        };
        let (mut needs, mut warnings) = (Vec::new(), Vec::new());
        for (entry, name) in entries.iter().zip(&names) {
            let mut found = Vec::new();
            let all = entry
                .after
                .iter()
                .map(|it| (it, true))
                .chain(entry.after_if_listed.iter().map(|it| (it, false)));
            for (given, is_required) in all.filter(|_| entry.standing != Standing::Done) {
                match find(given) {
                    Some(need) => found.push(need),
                    None if is_required => {
                        let candidates = names.iter().chain(known.keys()).map(Name::as_str);
                        let meant = (faults.len() < MOST_SUGGESTIONS).then(|| closest(given, candidates)).flatten();
                        let meant = meant.map(|it| format!("; did you mean {it}?")).unwrap_or_default();
                        faults.push(format!("{}: {name} comes after {given:?}, which names no one item or task{meant}", entry.place));
                    }
                    None => warnings.push(format!("{name} is blocked by {given}, which is not in the file and is taken to be done")),
                }
            }
            needs.push(found);
        }
        let order = in_order(&needs).unwrap_or_else(|cycle| {
            let path = Vec::from_iter(cycle.iter().map(|at| names[*at].as_str())).join(" -> ");
            faults.push(format!(
                "{}: the dependencies form a cycle: {path}",
                entries[cycle[0]].place
            ));
            Vec::new()
        });
        Self {
            names,
            needs,
            order,
            warnings,
        }
    }
}

fn names_of(
    entries: &[Entry],
    known: &HashMap<Name, SubjectId>,
    mut titles: HashMap<String, Vec<Name>>,
    faults: &mut Vec<String>,
) -> Vec<Name> {
    let mut taken = HashMap::new();
    for (entry, name) in entries.iter().filter_map(|it| Some((it, it.name.clone()?))) {
        if let Some(first) = taken.insert(name.clone(), &entry.place) {
            faults.push(format!("{}: {first} has the name {name} too", entry.place));
        }
    }
    titles.values_mut().for_each(|it| it.reverse());
    let mut numbers = HashMap::<Name, usize>::new();
    let mut name_of = |entry: &Entry| {
        if let Some(name) = entry
            .name
            .clone()
            .or_else(|| titles.get_mut(&entry.title)?.pop())
        {
            return name;
        }
        let stem = name_from(&entry.title);
        loop {
            let number = numbers.entry(stem.clone()).or_default();
            *number += 1;
            // Not `-2`, which a fan's second worker is called.
            let name = format!("{stem}.{number}")
                .parse()
                .ok()
                .filter(|_| *number > 1)
                .unwrap_or_else(|| stem.clone());
            if !taken.contains_key(&name) && !known.contains_key(&name) {
                return name;
            }
        }
    };
    entries.iter().map(&mut name_of).collect()
}

/// In lower case, and without punctuation.
fn words(text: &str) -> Vec<String> {
    let parts = text.split(|it: char| !it.is_alphanumeric() && !unicode_ident::is_xid_continue(it));
    parts
        .filter(|it| !it.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// As many of the title's words as fit.
fn name_from(title: &str) -> Name {
    let mut length = 0;
    let fits = |word: &String| {
        let is_first = length == 0;
        length += word.chars().count() + 1;
        is_first || length <= LONGEST_NAME + 1
    };
    let name = Vec::from_iter(words(title).into_iter().take_while(fits)).join("-");
    Name::resembling(if name.is_empty() { "task" } else { &name })
}

/// The indices in the file's order, but each after those that it needs; or else a cycle, which ends where it begins.
fn in_order(needs: &[Vec<Need>]) -> Result<Vec<usize>, Vec<usize>> {
    let (mut order, mut is_seen, mut is_placed) = (
        Vec::new(),
        vec![false; needs.len()],
        vec![false; needs.len()],
    );
    for first in 0..needs.len() {
        // Without recursion, since a chain may be as long as the file.
        let mut path = Vec::from_iter((!is_seen[first]).then(|| (first, needs[first].iter())));
        while let Some((at, rest)) = path.last_mut() {
            is_seen[*at] = true;
            match rest.next() {
                Some(&Need::Entry(next)) if !is_seen[next] => path.push((next, needs[next].iter())),
                Some(&Need::Entry(next)) if !is_placed[next] => {
                    return Err(path
                        .iter()
                        .map(|it| it.0)
                        .skip_while(|it| *it != next)
                        .chain([next])
                        .collect());
                }
                Some(_) => {}
                None => {
                    is_placed[*at] = true;
                    order.push(*at);
                    path.pop();
                }
            }
        }
    }
    Ok(order)
}
