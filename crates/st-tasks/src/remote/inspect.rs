//! `st doctor --machine`.

use super::wire::{Request, VERSION};
use crate::doctor::Finding;
use crate::error::{Error, Result};
use crate::project::Project;

impl Project {
    /// As [`Self::doctor`], for another machine. It can take workers if all that is
    /// [`essential`](field@Finding::essential) is there.
    pub fn doctor_of(&self, machine: &str) -> Result<Vec<Finding>> {
        self.coordinator_only()?;
        let config = self.config()?;
        let Some(machine) = config.fleet.machine(machine)? else {
            return Ok(self.doctor());
        };
        let link = self.link(&machine)?;
        let reached = Finding::essential("ssh", Ok(link.machine.destination.clone()));
        let mut findings =
            match link.ask_stranger::<Vec<Finding>>(&Request::Examine(config.all_agents())) {
                Ok(theirs) => [
                    vec![reached, Finding::essential("st", Ok(VERSION.to_owned()))],
                    theirs,
                ]
                .concat(),
                Err(Error::Unreachable { why, .. }) => vec![Finding::essential("ssh", Err(why))],
                Err(Error::Unfit { why, .. } | Error::OnMachine { why, .. }) => {
                    vec![reached, Finding::essential("st", Err(why))]
                }
                Err(error) => return Err(error),
            };
        let errands = self.errands_for(&machine.name)?;
        findings.extend(
            (!errands.is_empty()).then(|| Finding::new("errands", Err(errands.join("; ")))),
        );
        Ok(findings)
    }
}
