//! Workers and gates on other machines, over a real `sshd`.

mod failures;
mod gates;
mod workers;
