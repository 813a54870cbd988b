//! The operating system: the folders of `ST_HOME`, locks, wake-ups, notes of unfinished work, and waiting.

mod digest;
pub(crate) mod doctor;
mod file_watch;
mod files;
mod home;
mod intent;
mod lock;
mod notifier;
mod progress;
mod runtime;

pub(crate) use self::digest::Digest;
pub use self::doctor::Finding;
pub(crate) use self::file_watch::{FileWatch, WakeConditions, watch_paths};
pub(crate) use self::files::{
    decode, existing_folder, existing_folder_from, folder_identity, folders_overlap, load_json,
    make_private, read_file, read_file_up_to, relative, save_json,
};
pub(crate) use self::home::{Home, LANES, trial_beside};
pub(crate) use self::intent::{Intent, IntentGuard, Leftovers};
pub(crate) use self::lock::FileLock;
pub(crate) use self::notifier::{Listener, Notifier, Topic};
pub(crate) use self::progress::paced;
pub(crate) use self::runtime::{CLOCK_CHECK, after, off_thread, run_to_end};
