//! Refs and reflogs that are stored as files. A ref's own file is read before `packed-refs`, since `git pack-refs`
//! writes that before it deletes the files.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;

use gix_ref::packed;

use super::{HASH, Reader, object_id};
use crate::refs::ReflogEntry;
use crate::{CommitId, disk};

/// Each listed ref's object is looked for, which git does faster for many.
const MOST_LISTED: usize = 2_000;
const LARGEST_REFLOG: u64 = 1 << 20;
/// A larger `packed-refs` is mapped, so that a search reads only a few of its pages.
const LARGEST_READ: u64 = 32 << 10;

/// What a ref points at.
#[derive(Debug, PartialEq)]
pub(crate) enum Target {
    Object(String),
    Ref(String),
}

impl Reader<'_> {
    /// The commit of a ref below `refs/` that all working trees share, if there is such a ref.
    pub(crate) fn tip(&self, name: &str) -> Option<Option<CommitId>> {
        let id = match self.loose(name, true)? {
            Some(Target::Object(id)) => Some(id),
            Some(Target::Ref(_)) => return None,
            None => match self.packed()? {
                Some(packed) => (packed.try_find(name).ok()?).map(|it| it.target.to_string()),
                None => None,
            },
        };
        match id {
            Some(id) if self.objects.has(&object_id(&id)?) => id.parse().ok().map(Some),
            Some(_) => None,
            None => Some(None),
        }
    }

    /// What `HEAD` says.
    pub(crate) fn head_target(&self) -> Option<Target> {
        let file = self.git.git_dir.join("HEAD");
        let text = fs::read_to_string(&file).ok();
        parse(&text.filter(|_| !file.is_symlink())?)
    }

    /// The short name of the branch that is checked out, unless `HEAD` is detached.
    pub(crate) fn branch(&self) -> Option<Option<String>> {
        let Target::Ref(name) = self.head_target()? else {
            return Some(None);
        };
        // This declines a branch that stands for another.
        self.tip(&name)?;
        Some(Some(name.strip_prefix("refs/heads/")?.into()))
    }

    /// The commit that is checked out, if there is one yet.
    pub(crate) fn head(&self) -> Option<Option<CommitId>> {
        match self.head_target()? {
            Target::Object(id) => id.parse().ok().map(Some),
            Target::Ref(name) if name.starts_with("refs/heads/") => self.tip(&name),
            Target::Ref(_) => None,
        }
    }

    /// All refs whose names start with none of `except`, which has to cover those of one working tree. Each
    /// symbolic one points at one of the others that is not symbolic.
    pub(crate) fn refs(&self, except: &[&str]) -> Option<BTreeMap<String, Target>> {
        let is_wanted = |name: &str| !except.iter().any(|it| name.starts_with(it));
        let (mut refs, mut folders) = (BTreeMap::new(), vec!["refs/".to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(self.refs_dir.join(&folder)).ok()? {
                let entry = entry.ok()?;
                let name = format!("{folder}{}", entry.file_name().to_str()?);
                let kind = entry.file_type().ok()?;
                if kind.is_dir() {
                    folders.extend(Some(name + "/").filter(|it| is_wanted(it)));
                } else if is_wanted(&name) && !name.ends_with(".lock") {
                    refs.extend(
                        self.loose(&name, kind.is_symlink())?
                            .map(|target| (name, target)),
                    );
                }
            }
        }
        if let Some(packed) = self.packed()? {
            for packed in packed.iter().ok()? {
                let packed = packed.ok()?;
                let name = str::from_utf8(packed.name.as_bstr()).ok()?;
                if refs.len() > MOST_LISTED {
                    return None;
                } else if is_wanted(name) && !refs.contains_key(name) {
                    refs.insert(name.into(), Target::Object(packed.target.to_string()));
                }
            }
        }
        let is_sound = |target: &Target| match target {
            Target::Object(id) => object_id(id).is_some_and(|id| self.objects.has(&id)),
            Target::Ref(name) => matches!(refs.get(name), Some(Target::Object(_))),
        };
        refs.values().all(is_sound).then_some(refs)
    }

    /// The moves of a branch from `seconds` after 1970 on, newest first.
    pub(crate) fn reflog_since(&self, name: &str, seconds: u64) -> Option<Vec<ReflogEntry>> {
        // Git takes the name for a revision, and looks further if there is no such branch.
        self.tip(name).flatten()?;
        let file = self.refs_dir.join("logs").join(name);
        let is_small = file.metadata().ok()?.len() <= LARGEST_REFLOG;
        let text = is_small.then(|| fs::read_to_string(file).ok())??;
        let mut entries = Vec::new();
        for line in text.strip_suffix('\n')?.rsplit('\n') {
            // OLD NEW NAME <ADDRESS> SECONDS ZONE <tab> WHY
            let (details, why) = line.split_once('\t').unwrap_or((line, ""));
            let when = details.rsplit(' ').nth(1)?.parse().ok()?;
            if when >= seconds {
                let commit = details.split(' ').nth(1)?;
                self.objects.has(&object_id(commit)?).then_some(())?;
                entries.push(ReflogEntry {
                    commit: commit.parse().ok()?,
                    seconds: when,
                    why: why.trim().into(),
                });
            }
        }
        Some(entries)
    }

    pub(super) fn has_replacements(&self) -> Option<bool> {
        let prefix = "refs/replace/";
        let loose = fs::read_dir(self.refs_dir.join(prefix));
        Some(
            std::env::var_os("GIT_REPLACE_REF_BASE").is_some()
                || loose.is_ok_and(|mut it| it.next().is_some())
                || match self.packed()? {
                    Some(packed) => packed.iter_prefixed(prefix.into()).ok()?.next().is_some(),
                    None => false,
                },
        )
    }

    fn loose(&self, name: &str, may_be_link: bool) -> Option<Option<Target>> {
        gix_validate::reference::name(name.into()).ok()?;
        let file = self.refs_dir.join(name);
        // Git once wrote symbolic refs as links. Any other link, as in a private git, it reads through.
        if may_be_link && fs::read_link(&file).is_ok_and(|it| it.starts_with("refs")) {
            return None;
        }
        match disk::read_short(&file).map_err(|error| error.kind()) {
            Ok(text) => parse(str::from_utf8(&text).ok()?).map(Some),
            Err(ErrorKind::IsADirectory | ErrorKind::NotADirectory) => Some(None),
            Err(ErrorKind::NotFound) if !disk::present(&file) => Some(None),
            Err(_) => None,
        }
    }

    fn packed(&self) -> Option<Option<packed::Buffer>> {
        let file = self.refs_dir.join("packed-refs");
        if !disk::present(&file) {
            return Some(None);
        }
        packed::Buffer::open(file, LARGEST_READ, HASH)
            .ok()
            .map(Some)
    }
}

fn parse(text: &str) -> Option<Target> {
    let text = text.strip_suffix('\n')?;
    Some(match text.strip_prefix("ref: ") {
        Some(name) => Target::Ref(name.into()),
        None => Target::Object(object_id(text)?.to_string()),
    })
}
