//! What missions cost.
