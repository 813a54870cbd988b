//! mission_check
