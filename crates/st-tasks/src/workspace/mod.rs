//! A worker's folder: what it starts from, where it lies, and what it holds.

mod base;
mod branches;
mod catch_up;
mod digest;
mod extras;
mod gate_writes;
mod given;
mod merged;
mod message;
mod plan;
mod resolving;
mod seed;
mod shadow;
mod undone;
mod undone_watch;
mod work;

pub(crate) use self::base::{combine_for_step, work_versions};
pub use self::branches::BranchOptions;
pub(crate) use self::branches::{BranchPlan, merge_into, show_on_seats_branch};
pub(crate) use self::catch_up::catch_up;
pub(crate) use self::digest::files_digest;
pub(crate) use self::extras::{Extras, ToolFolder, hidden_files, is_by_product, is_source};
pub(crate) use self::gate_writes::{gate_writes_ref, record_gate_writes, undo_gate_writes};
pub(crate) use self::given::{baseline, given, given_to_round, judged_from};
pub(crate) use self::merged::MergedWork;
pub(crate) use self::message::Message;
pub(crate) use self::plan::{FolderPlan, plan_folder, plan_worktree, start_point};
pub(crate) use self::resolving::{
    begin_resolving, begin_resolving_by_hand, finish_resolving, note_resolved,
};
pub(crate) use self::seed::{forget_seed, plant_seed, take_seed};
pub(crate) use self::shadow::{
    PinnedShadow, checkout_of, pin_shadow, refresh_shadow, remove_unused_shadow, require_checkout,
    spares,
};
pub(crate) use self::undone::find_undone;
pub(crate) use self::undone_watch::{notice_undone, undone_tasks, watch_branch};
pub(crate) use self::work::reviewed_ref;
pub(crate) use self::work::{
    candidate_ref, merged_ref, record_result, require_saved, result_ref, save_result, sync_git,
};
