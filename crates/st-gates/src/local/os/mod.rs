//! Finds the processes of a command that have left its process group. Only Linux can.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
pub(super) use linux::{kill_marked, kill_tracked, track};

#[cfg(not(target_os = "linux"))]
pub(super) use portable::{kill_marked, kill_tracked, track};

#[cfg(not(target_os = "linux"))]
mod portable {
    pub(crate) fn track(_: &mut tokio::process::Command, _id: u64) {}

    pub(crate) fn kill_tracked(_shell: rustix::process::Pid, _id: u64) {}

    pub(crate) fn kill_marked(_variable: &str) -> usize {
        0
    }
}
