//! [`Services`] for unit tests of the rules that take them but start no process.

use tempfile::TempDir;

use super::AllMachines;
use crate::services::{Environment, Services};
use crate::store::testing::TestRun;

/// Services on the store of `run`. Their other files lie in the folder that is returned with them.
pub(crate) fn services_for(run: &TestRun) -> (Services, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let mut environment = Environment::from_process().unwrap();
    environment.home = dir.path().join("home");
    environment.config_file = dir.path().join("config.toml");
    // Starting a supervisor then fails, instead of running the test binary again.
    environment.program = dir.path().join("no-program");
    let mut services = Services::open(&environment, &AllMachines).unwrap();
    services.store = run.store.clone();
    (services, dir)
}
