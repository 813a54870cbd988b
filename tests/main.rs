//! End-to-end tests of the built `st`, one file for each topic.

mod diamond;
mod world;
