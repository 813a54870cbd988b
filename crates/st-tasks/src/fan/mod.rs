//! What is special to a fan: starting its members, choosing among them, and removing the others.
//!
//! How its state follows from theirs is in [`store::fans`](crate::store::fans), since that has to happen in
//! each transaction.

mod best;
mod judge;
mod pick;
mod start;
mod supervise;

pub(crate) use self::best::best_at_a_glance;
pub use self::pick::{PickOptions, Picked};
pub(crate) use self::pick::{
    await_best, fan_of, merge_member, newest_fan, pick, pick_from_now_on, record_pick,
};
pub(crate) use self::start::{plan_members, start_members};
pub(crate) use self::supervise::supervise_fan;
