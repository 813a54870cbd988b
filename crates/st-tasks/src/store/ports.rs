//! Ten ports for each worker, so that the servers of two workers do not collide.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use st_graph::View;
use tokio::net::TcpSocket;

use super::tasks::{Scope, tasks};
use crate::model::{Error, Result, TaskState};

const BLOCK: u16 = 10;

/// The blocks end below the ports that systems give to outgoing connections.
const FIRST: u16 = 20_000;

const BLOCKS: u16 = 1_200;

/// The first port of a block that no running worker has and no program listens on.
///
/// The caller stores it in the transaction of `view`, so two starts cannot pick the same one.
pub(crate) fn free_block(view: &View<'_>, preferred: Option<u16>) -> Result<u16> {
    let active = tasks(view, Scope::All, None, &TaskState::ACTIVE)?;
    let taken: HashSet<_> = active
        .iter()
        .filter_map(|t| Some(t.worker.as_ref()?.port))
        .collect();
    // From a random block, since workers under another ST_HOME cannot be seen from here.
    let offset = fastrand::u16(..BLOCKS);
    let blocks = (0..BLOCKS).map(|n| FIRST + (n + offset) % BLOCKS * BLOCK);
    preferred
        .into_iter()
        .chain(blocks)
        .find(|first| !taken.contains(first) && !(*first..first + BLOCK).any(in_use))
        .ok_or(Error::NoPorts)
}

fn in_use(port: u16) -> bool {
    let addresses: [SocketAddr; 2] = [
        (Ipv4Addr::LOCALHOST, port).into(),
        (Ipv6Addr::LOCALHOST, port).into(),
    ];
    // Binding is enough to find out. Listening too would double the cost.
    let bind = |at: SocketAddr| {
        let socket = if at.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true).and_then(|()| socket.bind(at))
    };
    let taken = |at| bind(at).is_err_and(|e| e.kind() == ErrorKind::AddrInUse);
    addresses.into_iter().any(taken)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_block_with_one_port_in_use_is_passed_over() {
        let mut graph = st_graph::Graph::in_memory().unwrap();
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let first = server.local_addr().unwrap().port() - 3;
        assert_ne!(
            free_block(&graph.read().unwrap(), Some(first)).unwrap(),
            first
        );
    }
}
