//! The gate that reads a pull request's checks.

pub(crate) fn register(_: &mut crate::kdl::Registry) {}
