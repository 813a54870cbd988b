//! The order that edges put subjects in. While every edge points at an older subject, that is their age.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use crate::error::Result;
use crate::{Subject, SubjectId, View};

impl View<'_> {
    /// `subjects` oldest first, but each after those among them that it depends on.
    pub fn in_dependency_order(&self, mut subjects: Vec<Subject>) -> Result<Vec<Subject>> {
        subjects.sort_by_key(|subject| subject.id);
        let has = |id| subjects.binary_search_by_key(&id, |it| it.id).is_ok();
        if !(self.edges_to_newer()?.into_iter()).any(|(from, to)| has(from) && has(to)) {
            return Ok(subjects);
        }
        // Without recursion, since a long chain would overflow the stack.
        let mut open = Vec::from_iter(subjects.iter().rev().map(|it| (it.id, false)));
        let mut left = HashMap::<_, _>::from_iter(subjects.into_iter().map(|it| (it.id, it)));
        let (mut sorted, mut seen) = (Vec::new(), HashSet::new());
        while let Some((id, follows_its_needs)) = open.pop() {
            if follows_its_needs {
                sorted.extend(left.remove(&id));
            } else if left.contains_key(&id) && seen.insert(id) {
                open.push((id, true));
                open.extend(self.needs(id)?.into_iter().rev().map(|it| (it, false)));
            }
        }
        Ok(sorted)
    }

    /// The names along a cycle that `id` would close by depending on these.
    pub(crate) fn cycle_through(
        &self,
        id: SubjectId,
        depends_on: &[SubjectId],
    ) -> Result<Option<Vec<String>>> {
        if depends_on.iter().all(|it| *it < id) && self.edges_to_newer()?.is_empty() {
            return Ok(None);
        }
        let mut needed_by = HashMap::new();
        let mut open = Vec::from_iter(depends_on.iter().map(|it| (id, *it)));
        while let Some((from, to)) = open.pop() {
            if to == id {
                let back = |at: &SubjectId| needed_by.get(at).copied();
                let mut names = Vec::new();
                for at in [id]
                    .into_iter()
                    .chain(std::iter::successors(Some(from), back))
                {
                    names.extend(self.get(at)?.map(|it| it.name));
                }
                names.reverse();
                return Ok(Some(names));
            } else if let Entry::Vacant(new) = needed_by.entry(to) {
                new.insert(from);
                open.extend(self.needs(to)?.into_iter().map(|next| (to, next)));
            }
        }
        Ok(None)
    }

    fn needs(&self, id: SubjectId) -> Result<Vec<SubjectId>> {
        let sql = "SELECT needs FROM edges WHERE subject = ?1 ORDER BY needs";
        self.rows(sql, [id.0], |row| Ok(SubjectId(row.get(0)?)))
    }

    fn edges_to_newer(&self) -> Result<Vec<(SubjectId, SubjectId)>> {
        let sql =
            "SELECT subject, needs FROM edges INDEXED BY edges_to_newer WHERE needs > subject";
        self.rows(sql, [], |row| {
            Ok((SubjectId(row.get(0)?), SubjectId(row.get(1)?)))
        })
    }
}
