//! The gate that asks a language model.

#[cfg(any(feature = "llm-http", feature = "github"))]
pub(crate) mod http;

pub(crate) fn register(_: &mut crate::kdl::Registry) {}
