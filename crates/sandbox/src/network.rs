//! Working inside the holder's network namespace.

use std::fs::{self, File};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use ionet_egress::Surroundings;
use ionet_job::topology::{NETWORK, Slot, node_address};
use ipnet::IpNet;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use tokio::net::{TcpSocket, TcpStream};

use crate::api::plainly;
use crate::confinement::SLOT;
use crate::firewall;
use crate::processes::Process;
use crate::sandbox::{Sandbox, lock};

/// A running holder.
#[derive(Clone)]
pub(crate) struct Holder {
    id: String,
    pub pid: u32,
    process: PathBuf,
    pub slot: Option<Slot>,
    address: Option<IpAddr>,
    /// What its firewall was last told of the host.
    guarded: Option<Surroundings>,
}

impl Holder {
    fn namespace(&self) -> Result<File> {
        let unreadable = "cannot enter the job's network, which takes root";
        let namespace = File::open(self.process.join("ns/net")).context(unreadable)?;
        // Read second, in case the number has been given to another process, or is from another machine.
        let groups = fs::read_to_string(self.process.join("cgroup")).context(unreadable)?;
        ensure!(
            groups.contains(&self.id) && is_foreign(&namespace)?,
            "the job's network cannot be found from here"
        );
        Ok(namespace)
    }

    /// Of this process and of the engine, which is where the holder's parent is.
    fn surroundings(&self) -> Result<Surroundings> {
        let parent = Process(self.pid.try_into()?).parent().context("the holder has no parent")?;
        Surroundings::of(&["thread-self", &parent.0.to_string()])
    }

    pub async fn inside<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        within(Some(self.namespace()?), work).await
    }

    /// Podman copies in the host's /etc/hosts, which maps the host's own network.
    fn forget_hosts_names(&self) -> Result<()> {
        let (path, mesh) = (self.process.join("root/etc/hosts"), NETWORK.parse::<IpNet>()?);
        let is_jobs_own = |line: &&str| {
            let address = line.split_whitespace().next().and_then(|word| word.parse::<IpAddr>().ok());
            address.is_some_and(|address| Some(address) == self.address || mesh.contains(&address))
        };
        let names = fs::read_to_string(&path)?;
        let own: String = names.lines().filter(is_jobs_own).flat_map(|line| [line, "\n"]).collect();
        Ok(fs::write(
            path,
            format!("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n{own}"),
        )?)
    }
}

/// Runs `work` on a thread that enters the network namespace, if one is given, and ends there.
pub(crate) async fn within<T: Send + 'static>(
    namespace: Option<File>,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    thread::Builder::new().spawn(move || {
        let enter =
            |namespace: File| move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network));
        let entered =
            namespace.map_or(Ok(()), enter).context("cannot enter a network namespace, which takes root");
        sender.send(entered.and_then(|()| work())).ok();
    })?;
    receiver.await?
}

/// Whether it is another network namespace than this thread's.
pub(crate) fn is_foreign(namespace: &File) -> Result<bool> {
    Ok(namespace.metadata()?.ino() != fs::metadata("/proc/thread-self/ns/net")?.ino())
}

impl Sandbox {
    /// Connects to a port of the job, even one that is bound to its loopback address.
    pub async fn dial(&self, port: u16) -> Result<TcpStream> {
        let holder = self.running_holder().await?.context("the job is not running")?;
        let mut first_failure = None;
        let own = holder.slot.map(|slot| node_address(slot).into()).into_iter().chain(holder.address);
        for address in [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()].into_iter().chain(own) {
            let open = if address.is_ipv4() { TcpSocket::new_v4 } else { TcpSocket::new_v6 };
            let connected = match holder.inside(move || Ok(open())).await? {
                Ok(socket) => socket.connect((address, port).into()).await,
                Err(error) => Err(error),
            };
            match connected {
                Ok(stream) => return Ok(stream.set_nodelay(true).map(|()| stream)?),
                Err(error) => first_failure = first_failure.or(Some(error.kind())),
            }
        }
        let cause = first_failure.map(|kind| kind.to_string()).unwrap_or_default();
        Err(anyhow!("nothing in the job answers on port {port}: {cause}"))
    }

    /// False once the host has restarted, or its operator has removed the holder.
    pub async fn has_network(&self) -> Result<bool> {
        Ok(self.running_holder().await?.is_some())
    }

    /// Leaves the holder running, behind its firewall. For use only before the job has run.
    pub(crate) async fn confine_network(&self) -> Result<()> {
        let holder = self.api().inspect(&self.holder).await?.context("the job's network is gone")?;
        if !holder.state.running {
            let started = self.api().docker.start_container(&self.holder, None).await;
            started.map_err(plainly).context("cannot make the job's network")?;
        }
        let Ok(nft) = self.engine.0.nft.clone() else {
            let holder = self.api().inspect(&self.holder).await?.context("the job's network is gone")?;
            ensure!(holder.address().is_none(), "the job has a network, which can no longer be filtered");
            return Ok(());
        };
        let holder = self.running_holder().await?.context("the job's network has stopped")?;
        // A firewall is never installed twice, so the file is read before a renter could have written it.
        let resolvers = fs::read_to_string(holder.process.join("root/etc/resolv.conf")).unwrap_or_default();
        let rules = firewall::table(&resolvers)
            + &firewall::guard(&holder.surroundings()?, &self.engine.0.settings.allowed_networks);
        let fresh = holder.clone();
        let install = move || {
            if firewall::is_installed(&nft) {
                return Ok(());
            }
            fresh.forget_hosts_names().context("cannot write the job's /etc/hosts")?;
            firewall::apply(&nft, &rules)
        };
        holder.inside(install).await
    }

    /// Tells the firewall of addresses that the host has gained.
    pub(crate) async fn refresh_firewall(&self) -> Result<()> {
        let Ok(nft) = self.engine.0.nft.clone() else { return Ok(()) };
        // With no address, it was made by a worker that could not filter.
        let Some(mut holder) = self.running_holder().await?.filter(|holder| holder.address.is_some()) else {
            return Ok(());
        };
        let surroundings = holder.surroundings()?;
        if holder.guarded.as_ref() != Some(&surroundings) {
            let rules = firewall::guard(&surroundings, &self.engine.0.settings.allowed_networks);
            holder.inside(move || firewall::apply(&nft, &rules)).await?;
            holder.guarded = Some(surroundings);
            *lock(&self.memo().holder) = Some(holder);
        }
        Ok(())
    }

    pub(crate) async fn running_holder(&self) -> Result<Option<Holder>> {
        let memo = self.memo();
        let known = lock(&memo.holder).clone();
        if let Some(holder) = known.filter(|holder| holder.namespace().is_ok()) {
            return Ok(Some(holder));
        }
        let running = self.api().inspect(&self.holder).await?.filter(|holder| holder.state.running);
        let holder = running.map(|holder| Holder {
            pid: holder.state.pid,
            slot: holder.label(SLOT).and_then(|slot| slot.parse().ok()),
            process: format!("/proc/{}", holder.state.pid).into(),
            address: holder.address(),
            id: holder.id,
            guarded: None,
        });
        lock(&memo.holder).clone_from(&holder);
        Ok(holder)
    }
}
