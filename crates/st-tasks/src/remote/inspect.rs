//! `st doctor --machine`.

use std::time::Duration;

use super::connection::Connection;
use super::kubernetes;
use super::pending::pending_on;
use super::pods::{self, TemporaryPod};
use super::wire::Request;
use crate::config::Config;
use crate::model::{Error, Machine, Remote, Result};
use crate::services::Services;
use crate::sys::Finding;

/// Enough for a new node, and for pulling an image to it.
const POD_WAIT: Duration = Duration::from_secs(5 * 60);

pub(crate) fn inspect_machine(
    services: &Services,
    config: &Config,
    machine: &Machine,
) -> Result<Vec<Finding>> {
    let request = Request::Examine(config.all_agents());
    let mut findings = if machine.has_pods() {
        inspect_cluster(services, machine, &request)?
    } else {
        inspect_host(services, machine, &request)?
    };
    let pending = pending_on(&services.store, &machine.name)?;
    findings
        .extend((!pending.is_empty()).then(|| Finding::new("errands", Err(pending.join("; ")))));
    Ok(findings)
}

fn inspect_host(services: &Services, machine: &Machine, request: &Request) -> Result<Vec<Finding>> {
    let connection = Connection::to_machine(services, machine)?;
    let transport = &connection.transport;
    let reached = Finding::essential(transport.name(), Ok(transport.address().to_owned()));
    Ok(match connection.ask_first::<Vec<Finding>>(request) {
        Ok((version, theirs)) => {
            [vec![reached, Finding::essential("st", Ok(version))], theirs].concat()
        }
        Err(Error::Unreachable { why, .. }) => vec![Finding::essential(transport.name(), Err(why))],
        Err(Error::Unfit { why, .. } | Error::OnMachine { why, .. }) => {
            vec![reached, Finding::essential("st", Err(why))]
        }
        Err(error) => return Err(error),
    })
}

/// It starts a pod as for a worker, since only that shows what the image and the node allow.
fn inspect_cluster(
    services: &Services,
    machine: &Machine,
    request: &Request,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let Some(machine) = kubernetes::check_cluster(services, machine, &mut findings) else {
        return Ok(findings);
    };
    let name = Remote::new(machine.clone()).remote_home;
    let pod = TemporaryPod::plan(services, machine, name)?;
    let started = services.block_on(
        Some(POD_WAIT),
        pods::provide(services, None, "doctor", &pod.remote),
    );
    let why = match started
        .and_then(|()| Connection::to(services, &pod.remote)?.ask::<Vec<Finding>>("none", request))
    {
        Ok(theirs) => {
            return Ok([
                findings,
                kubernetes::check_pod(services, &pod.remote)?.into(),
                theirs,
            ]
            .concat());
        }
        Err(Error::PodRefused { why, .. } | Error::Unreachable { why, .. }) => why,
        Err(Error::TimedOut) => format!(
            "none has started in {}",
            humantime::format_duration(POD_WAIT)
        ),
        Err(error @ (Error::PodLost { .. } | Error::OnMachine { .. })) => error.to_string(),
        Err(error) => return Err(error),
    };
    findings.push(Finding::essential("pod", Err(why)));
    Ok(findings)
}
