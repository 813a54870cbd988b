//! `st doctor --machine`.

use super::connection::Connection;
use super::pending::pending_on;
use super::wire::Request;
use crate::config::Config;
use crate::model::{Error, Machine, Result};
use crate::services::Services;
use crate::sys::Finding;

pub(crate) fn inspect_machine(
    services: &Services,
    config: &Config,
    machine: &Machine,
) -> Result<Vec<Finding>> {
    let connection = Connection::to(services, machine)?;
    let (transport, request) = (&connection.transport, Request::Examine(config.all_agents()));
    let reached = Finding::essential(transport.name(), Ok(transport.address().to_owned()));
    let mut findings = match connection.ask_first::<Vec<Finding>>(&request) {
        Ok((version, theirs)) => {
            [vec![reached, Finding::essential("st", Ok(version))], theirs].concat()
        }
        Err(Error::Unreachable { why, .. }) => vec![Finding::essential(transport.name(), Err(why))],
        Err(Error::Unfit { why, .. } | Error::OnMachine { why, .. }) => {
            vec![reached, Finding::essential("st", Err(why))]
        }
        Err(error) => return Err(error),
    };
    let pending = pending_on(&services.store, &machine.name)?;
    findings
        .extend((!pending.is_empty()).then(|| Finding::new("errands", Err(pending.join("; ")))));
    Ok(findings)
}
