//! The branches that `task run --merge` merges into: in each checkout, the one that it was on when the
//! run first had a task there. They hold until the run is done.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use st_worktree::Checkout;

use crate::model::{Error, Name, Result, Target, Task};
use crate::store::{CheckoutTarget, Run, Store};

const NO_BRANCH: Target = Target { branch: None };

pub(crate) struct MergeTargets<'a> {
    store: &'a Store,
    run: &'a Name,
    by_folder: RefCell<HashMap<PathBuf, Target>>,
}

impl<'a> MergeTargets<'a> {
    /// Records the target branch of each checkout that `tasks` use, unless it has one.
    pub(crate) fn fix(store: &'a Store, run: &'a Name, tasks: &[Task]) -> Result<Self> {
        let targets = Self {
            store,
            run,
            by_folder: RefCell::default(),
        };
        let mut first = None;
        for task in tasks.iter().filter(|task| task.spec.worktree) {
            first.get_or_insert(targets.of(task)?);
        }
        store.write(|change| {
            let mut run = Run::named(change, run)?;
            run.record.target.get_or_insert(first.unwrap_or(NO_BRANCH));
            run.save(change)
        })?;
        Ok(targets)
    }

    /// It may run git, so call it outside a transaction.
    pub(crate) fn of(&self, task: &Task) -> Result<Target> {
        let dir = &task.spec.dir;
        if task.shared_folder().is_some() || !dir.exists() {
            return Ok(NO_BRANCH);
        } else if let Some(known) = self.by_folder.borrow().get(dir) {
            return Ok(known.clone());
        }
        let target = match Checkout::discover(dir)? {
            // Fail early. Otherwise each worker would do its work, and then lose an attempt because
            // git cannot commit it.
            Some(checkout) if task.spec.worktree && !checkout.has_identity() => {
                return Err(Error::NoIdentity);
            }
            Some(_) if task.spec.branches.into.is_some() => Target {
                branch: task.spec.branches.into.clone(),
            },
            Some(checkout) => self.in_checkout(&checkout)?,
            None => NO_BRANCH,
        };
        self.by_folder
            .borrow_mut()
            .insert(dir.clone(), target.clone());
        Ok(target)
    }

    fn in_checkout(&self, checkout: &Checkout) -> Result<Target> {
        let now = Target {
            branch: checkout.branch()?,
        };
        self.store.write(|change| {
            let mut run = Run::named(change, self.run)?;
            let targets = &mut run.record.targets;
            if let Some(known) = targets.iter().find(|it| it.root == checkout.root()) {
                return Ok(known.target.clone());
            }
            // Older releases stored one target for the whole run. It belongs to the first checkout.
            let single = run
                .record
                .target
                .clone()
                .filter(|it| targets.is_empty() && it.branch.is_some());
            let target = single.unwrap_or(now);
            targets.push(CheckoutTarget {
                root: checkout.root().to_owned(),
                target: target.clone(),
            });
            run.save(change).map(|()| target)
        })
    }
}
