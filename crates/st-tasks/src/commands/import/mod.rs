//! `task import`: making tasks of the items of a file, all of them or none.

mod order;

use std::collections::HashMap;
use std::io::Read;

use serde::Serialize;
use st_graph::{Change, SubjectId};

use self::order::{Need, Ordered};
use super::Caller;
use super::spec::{WorkOptions, blank_spec, new_task_spec, with_defaults};
use crate::config::{Entry, OwnOptions, Standing, read_task_list};
use crate::model::{Error, ErrorKind, Id, Name, Result, Spec, TaskState, Text};
use crate::services::Services;
use crate::store::{self, Scope};

/// The field that has the title of a task that was named after it. A later import knows the task by that.
const TITLE: &str = "title";

/// What an import has made of a file's items.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Imported {
    /// The new tasks, each after those that it depends on.
    pub added: Vec<Name>,
    /// Those that the run had already, and that were left as they are.
    pub known: Vec<Name>,
    /// The items that are ticked, closed or deferred, and epics.
    pub skipped: Vec<Name>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

pub(crate) fn import_tasks(
    services: &Services,
    caller: &Caller,
    source: impl Read,
    what: &str,
    options: &WorkOptions,
) -> Result<Imported> {
    let (entries, config) = (read_task_list(source, what)?, caller.config(services)?);
    let usual = new_task_spec(services, caller, &config, options)?;
    let blank = Spec {
        branches: usual.branches.clone(),
        ..blank_spec(caller, &config)?
    };
    let (mut specs, mut faults) = (HashMap::new(), Vec::new());
    for (at, entry) in entries
        .iter()
        .enumerate()
        .filter(|it| it.1.standing == Standing::Open)
    {
        let own = entry.options.as_deref().map(|own| {
            with_defaults(
                services,
                caller,
                blank.clone(),
                &config,
                &joined(options, own),
            )
        });
        match own.transpose() {
            Ok(spec) => specs.extend(spec.map(|it| (at, it))),
            Err(error) => faults.push(format!("{}: {error}", entry.place)),
        }
    }
    let refuse = |faults| Error::Import {
        file: what.to_owned(),
        faults,
    };
    services.store.write(|change| {
        let run = caller.current_or_first_run(change)?.name;
        let (mut known, mut titles) = (HashMap::new(), HashMap::<String, Vec<Name>>::new());
        for subject in store::list(change, Scope::Plan, Some(&run), &TaskState::ALL)? {
            let name = store::id_of(&subject)?.name().clone();
            if let Some(title) = change.field(subject.id, TITLE)? {
                titles.entry(title).or_default().push(name.clone());
            }
            known.insert(name, subject.id);
        }
        let ordered = Ordered::new(&entries, &known, titles, &mut faults);
        if !faults.is_empty() {
            return Err(refuse(faults));
        }
        let mut importer = Importer {
            change,
            run,
            known,
            stands_for: HashMap::new(),
            imported: Imported::default(),
        };
        for &at in &ordered.order {
            let spec = || specs.remove(&at).unwrap_or_else(|| usual.clone());
            match importer.take(at, &entries[at], &ordered, spec) {
                Err(error)
                    if error.kind() == ErrorKind::BadInput
                        || matches!(error, Error::NameTaken(_) | Error::NameReserved { .. }) =>
                {
                    return Err(refuse(vec![format!("{}: {error}", entries[at].place)]));
                }
                taken => taken?,
            }
        }
        importer.imported.warnings.extend(ordered.warnings);
        Ok(importer.imported)
    })
}

/// An item's options go before the command's, but its gates come on top of those.
fn joined(options: &WorkOptions, own: &OwnOptions) -> WorkOptions {
    let (mut all, own) = (options.clone().with(own.table.clone()), own.clone());
    all.gates.get_or_insert_default().extend(own.gates);
    all.must_pass.get_or_insert_default().extend(own.must_pass);
    (all.priority, all.optional) = (own.priority.or(all.priority), own.optional.or(all.optional));
    (all.score, all.score_higher) = (
        own.score.or(all.score),
        own.score_higher.or(all.score_higher),
    );
    all.rounds = own.rounds.or(all.rounds);
    all
}

struct Importer<'a> {
    change: &'a Change<'a>,
    run: Name,
    known: HashMap<Name, SubjectId>,
    /// The tasks that an item's dependents wait for. One that is deferred is missing.
    stands_for: HashMap<usize, Vec<SubjectId>>,
    imported: Imported,
}

impl Importer<'_> {
    fn take(
        &mut self,
        at: usize,
        entry: &Entry,
        ordered: &Ordered,
        spec: impl FnOnce() -> Spec,
    ) -> Result<()> {
        let name = ordered.names[at].clone();
        let keys_of = |need: &Need| match need {
            Need::Task(key) => Some(vec![*key]),
            Need::Entry(other) => self.stands_for.get(other).cloned(),
        };
        let deps = ordered.needs[at]
            .iter()
            .map(keys_of)
            .collect::<Option<Vec<_>>>()
            .map(|it| it.concat());
        let keys = match (entry.standing, self.known.get(&name), deps) {
            (Standing::Done, ..) => Some(Vec::new()),
            (_, Some(&key), _) => {
                if store::text(self.change, key)? != entry.text {
                    self.imported.warnings.push(format!(
                        "{name} has another text than {} and keeps it; `st task edit` changes it",
                        entry.place
                    ));
                }
                self.stands_for.insert(at, vec![key]);
                self.imported.known.push(name);
                return Ok(());
            }
            (Standing::Open, None, Some(deps)) => {
                let (id, text) = (
                    Id::new(self.run.clone(), name.clone()),
                    Text::new(&*entry.text, "its text")?,
                );
                let key = store::add_task(self.change, id, Scope::Plan, &deps, spec(), &text)?.key;
                if entry.name.is_none() {
                    self.change.set_field(key, TITLE, &entry.title)?;
                }
                self.stands_for.insert(at, vec![key]);
                self.imported.added.push(name);
                return Ok(());
            }
            (Standing::Group, None, deps) => deps,
            (Standing::Deferred | Standing::Open, ..) => None,
        };
        self.stands_for.extend(keys.map(|it| (at, it)));
        self.imported.skipped.push(name);
        Ok(())
    }
}
