//! Who is in charge of a task: waking its supervisor, waiting for it, taking the task over to stop,
//! clean or restore it, and telling a person when it is their turn.

mod accept;
mod assign;
mod clean;
pub(crate) mod inbox;
mod recycle;
mod stop;
mod take_over;
mod trash;
mod wake;
mod watch;

pub(crate) use self::accept::{accept, accept_stopped};
pub(crate) use self::assign::{new_worker, start_attempt};
pub use self::clean::CleanOptions;
pub(crate) use self::clean::{clean_one, discard, discard_if, remove_tree};
pub(crate) use self::recycle::{bring_back, recycle};
pub(crate) use self::stop::{
    await_pod_releases, clean_up_after, end_agent, finish_supervision, forget_start, release_pane,
    stop_task, undo_start,
};
pub(crate) use self::take_over::{take_over, tidy, warn_unless_fatal, while_idle};
pub(crate) use self::trash::{
    Restorable, compact_trash, empty_trash, erase_texts_in_trash, restorable, restore_tree,
    revive_from_trash,
};
pub(crate) use self::wake::{
    ensure_fan_supervisor, ensure_supervisor, ensure_supervisors, needs_supervisor, resume_tasks,
    wake, wake_with_members,
};
pub(crate) use self::watch::{Watch, until, until_none_is_active};
