//! Finding an object, loose or in a pack, within a budget. Those of alternates and promisors are left to git.

use std::cell::{Cell, OnceCell};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use gix_hash::oid;
use gix_object::Kind;
use gix_odb::loose;
use gix_pack::Bundle;

use super::{HASH, Reader, object_id};

/// Past about this many objects for one question, git is faster: it has caches and the commit graph.
const MOST_OBJECTS: usize = 256;
const MOST_BYTES: usize = 8 << 20;
/// This keeps a long-lived process small.
const LARGEST_OBJECT: usize = 1 << 20;
/// Opening a pack's index reads a seventh of it. This size is about 300,000 objects.
const LARGEST_PACK_INDEX: u64 = 8 << 20;
const MOST_PACKS: usize = 64;

pub(super) struct Objects {
    loose: loose::Store,
    packs: OnceCell<Vec<Bundle>>,
    objects_left: Cell<usize>,
    bytes_left: Cell<usize>,
}

impl Objects {
    pub(super) fn at(dir: PathBuf) -> Self {
        let options = loose::Options {
            alloc_limit_bytes: Some(LARGEST_OBJECT),
            ..Default::default()
        };
        Self {
            loose: loose::Store::at_opts(dir, HASH, options),
            packs: OnceCell::new(),
            objects_left: Cell::new(MOST_OBJECTS),
            bytes_left: Cell::new(MOST_BYTES),
        }
    }

    fn packs(&self) -> &[Bundle] {
        self.packs.get_or_init(|| {
            let files = fs::read_dir(self.loose.path().join("pack"));
            let files = files.into_iter().flatten().flatten().map(|it| it.path());
            files
                .filter(|file| file.extension().is_some_and(|it| it == "idx"))
                .filter(|file| (file.metadata()).is_ok_and(|it| it.len() <= LARGEST_PACK_INDEX))
                .take(MOST_PACKS)
                .filter_map(|file| Bundle::at(file, HASH).ok())
                .map(|Bundle { pack, index }| Bundle {
                    pack: pack.with_alloc_limit_bytes(Some(LARGEST_OBJECT)),
                    index,
                })
                .collect()
        })
    }

    /// `false` only means that it was not found here.
    pub(super) fn has(&self, id: &oid) -> bool {
        id.is_empty_tree()
            || self.loose.contains(id)
            || (self.packs().iter()).any(|it| it.index.lookup(id).is_some())
    }

    /// Whether git has written the object in the last hour, so that `git gc` keeps it and all that it leads to.
    pub(super) fn is_recent(&self, id: &oid) -> bool {
        let age = || {
            let meta = self.loose.object_path(id).metadata().ok()?;
            meta.modified().ok()?.elapsed().ok()
        };
        age().is_some_and(|age| age < Duration::from_hours(1))
    }

    pub(super) fn read(&self, id: &oid, kind: Kind) -> Option<Vec<u8>> {
        // Git knows this one without having stored it.
        if id.is_empty_tree() {
            return (kind == Kind::Tree).then(Vec::new);
        }
        (self.objects_left).set(self.objects_left.get().checked_sub(1)?);
        let mut bytes = Vec::new();
        let (found, length) = match self.loose.try_find(id, &mut bytes).ok()? {
            Some(object) => (object.kind, object.data.len()),
            None => {
                let mut packs = self.packs().iter();
                let pack = packs.find(|it| it.index.lookup(id).is_some())?;
                let (inflate, cache) = (
                    &mut gix_zlib::Inflate::default(),
                    &mut gix_pack::cache::Never,
                );
                let (object, _) = pack.find(id, &mut bytes, inflate, cache).ok()??;
                (object.kind, object.data.len())
            }
        };
        (self.bytes_left).set(self.bytes_left.get().checked_sub(length)?);
        (found == kind).then_some(bytes)
    }
}

impl Reader<'_> {
    pub(crate) fn blob(&self, id: &str) -> Option<Vec<u8>> {
        self.objects.read(&object_id(id)?, Kind::Blob)
    }
}
