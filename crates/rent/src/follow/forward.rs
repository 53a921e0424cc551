//! A local port that leads to a port of the job.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Context;
use ionet_tunnel::Node;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::{RETRY, Result};

const BUFFER_BYTES: usize = 64 << 10;

pub struct Forward {
    listener: TcpListener,
    pub local: SocketAddr,
    pub remote: u16,
}

impl Forward {
    /// It listens on loopback only, since it lets in whoever connects. A `local` of 0 takes any free port.
    pub async fn bind(local: u16, remote: u16) -> Result<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, local));
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}; pick another port"))?;
        Ok(Self { local: listener.local_addr()?, listener, remote })
    }

    /// On the job's own port, or on any if that is taken.
    pub async fn bind_near(port: u16) -> Result<Self> {
        match Self::bind(port, port).await {
            Err(_) => Self::bind(0, port).await,
            bound => bound,
        }
    }

    /// Runs until it is dropped. Each connection goes to the latest `node`.
    pub async fn serve(self, node: watch::Receiver<Node>) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((socket, _)) => drop(connections.spawn(carry(socket, node.borrow().clone(), self.remote))),
                    // The process has most likely run out of file descriptors.
                    Err(_) => tokio::time::sleep(RETRY).await,
                },
                Some(_) = connections.join_next() => {}
            }
        }
    }
}

async fn carry(mut socket: TcpStream, node: Node, port: u16) {
    socket.set_nodelay(true).ok();
    match node.dial(port).await {
        // Either end may hang up as it likes.
        Ok(mut stream) => {
            drop(
                tokio::io::copy_bidirectional_with_sizes(
                    &mut socket,
                    &mut stream,
                    BUFFER_BYTES,
                    BUFFER_BYTES,
                )
                .await,
            );
        }
        Err(error) => tracing::warn!("{error}"),
    }
}
