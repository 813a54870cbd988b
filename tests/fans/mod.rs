//! Fans: several workers try one task, and one of them is picked.

mod by_hand;
mod in_plans;
