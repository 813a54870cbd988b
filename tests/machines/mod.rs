//! Workers and gates on other machines, over a real `sshd`.

mod contents;
mod failures;
mod gates;
mod ssh_settings;
mod workers;
