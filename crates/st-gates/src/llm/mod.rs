//! The gate that asks a language model.

pub(crate) fn register(_: &mut crate::kdl::Registry) {}
