//! Gates that wait for a person, a fact, GitHub or a model.

mod checks_pass;
mod facts;
mod human;
mod judges;
