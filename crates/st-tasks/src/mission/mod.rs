//! Missions in KDL.
