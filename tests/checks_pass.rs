//! checks_pass
