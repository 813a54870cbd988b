//! Gates declared in KDL.

/// The kinds of gate that a file may declare.
#[derive(Debug)]
pub struct Registry;
