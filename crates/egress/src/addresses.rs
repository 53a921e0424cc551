//! Which addresses belong to the public internet.

use std::collections::BTreeSet;
use std::fs;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result, ensure};
use ipnet::IpNet;

/// The ranges for documentation are left out: nothing lives there, and tests need a public address.
const NOT_PUBLIC: [&str; 16] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    // Azure's host agent.
    "168.63.129.16/32",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "224.0.0.0/3",
    // All of IPv6 but 2000::/3, and the two ranges in that which wrap an IPv4 address.
    "::/3",
    "4000::/2",
    "8000::/1",
    "2001::/32",
    "2002::/16",
];
/// A wider route with no gateway is a VPN's way to the whole internet, not a network of neighbours.
const WIDEST_ATTACHED: u8 = 8;

pub fn not_public() -> impl Iterator<Item = IpNet> {
    NOT_PUBLIC.iter().map(|range| range.parse().expect("a valid range"))
}

pub fn is_public(address: IpAddr) -> bool {
    Surroundings::default().is_public(address.to_canonical())
}

/// A host's addresses, and the networks that it is on. In a data centre both may look public.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Surroundings {
    pub own: BTreeSet<IpNet>,
    pub attached: BTreeSet<IpNet>,
}

impl Surroundings {
    /// Of the network namespaces of these entries of /proc.
    pub fn of(processes: &[&str]) -> Result<Self> {
        let mut found = Self::default();
        for process in processes {
            let read = |file| fs::read_to_string(format!("/proc/{process}/net/{file}"));
            found.add_ipv4(&read("fib_trie").context("cannot read the host's addresses")?);
            // The file is missing where IPv6 is off.
            found.add_ipv6(&read("if_inet6").unwrap_or_default());
        }
        Ok(found)
    }

    /// A line `|-- ADDRESS` is followed by a line `/LENGTH SCOPE TYPE` for each of its routes.
    fn add_ipv4(&mut self, fib_trie: &str) {
        let mut address = "";
        for line in fib_trie.lines() {
            let range = |length: &str| format!("{address}{length}").parse::<IpNet>().ok();
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["|--", leaf] => address = leaf,
                [length, _, "LOCAL", ..] => self.own.extend(range(length)),
                [length, "link", "UNICAST", ..] => {
                    self.attached.extend(range(length).filter(|range| range.prefix_len() >= WIDEST_ATTACHED));
                }
                _ => {}
            }
        }
    }

    /// A line is an address, an interface and a prefix length, in hexadecimal.
    fn add_ipv6(&mut self, if_inet6: &str) {
        let ranges = if_inet6.lines().filter_map(|line| {
            let mut words = line.split_whitespace();
            let address = Ipv6Addr::from(u128::from_str_radix(words.next()?, 16).ok()?);
            IpNet::new(address.into(), u8::from_str_radix(words.nth(1)?, 16).ok()?).ok()
        });
        for range in ranges {
            self.own.insert(range.addr().into());
            self.attached.insert(range);
        }
    }

    /// A range does not open the host's own address in it. Loopback, which has no others, is the exception.
    fn is_open(&self, address: IpAddr, allowed: &[IpNet]) -> bool {
        if !address.is_loopback() && self.own.iter().any(|own| own.contains(&address)) {
            return allowed.contains(&address.into());
        }
        self.is_public(address) || allowed.iter().any(|range| range.contains(&address))
    }

    fn is_public(&self, address: IpAddr) -> bool {
        let mut closed = not_public().chain(self.own.iter().chain(&self.attached).copied());
        !closed.any(|range| range.contains(&address))
    }
}

/// Resolves `host`, and refuses it if any of its addresses is private, this host's own or a neighbour's,
/// unless `allowed` has it. For all that is fetched at a renter's word. Connect to these very
/// addresses, since a second lookup may give others.
pub async fn public_addresses(host: &str, port: u16, allowed: &[IpNet]) -> Result<Vec<SocketAddr>> {
    let bare = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    let resolved = tokio::net::lookup_host((bare, port)).await;
    let addresses: Vec<SocketAddr> = resolved.with_context(|| format!("cannot resolve {host}"))?.collect();
    require_open(host, &Vec::from_iter(addresses.iter().map(SocketAddr::ip)), allowed)?;
    Ok(addresses)
}

pub(crate) fn require_open(host: &str, addresses: &[IpAddr], allowed: &[IpNet]) -> Result<()> {
    let surroundings = Surroundings::of(&["thread-self"])?;
    ensure!(
        !addresses.is_empty()
            && addresses.iter().all(|address| surroundings.is_open(address.to_canonical(), allowed)),
        "{host} is not a public address, and this host has not opened it"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Literal addresses only: nothing is looked up, and nothing is connected to.
    #[tokio::test]
    async fn only_public_or_opened_addresses_pass() {
        let private =
            ["127.0.0.1", "0.0.0.0", "10.1.2.3", "172.31.0.1", "192.168.1.1", "169.254.7.7", "100.64.0.1"];
        let disguised =
            ["[::1]", "::", "fd00::1", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"];
        for host in private.into_iter().chain(disguised) {
            let refusal = public_addresses(host, 80, &[]).await.unwrap_err().to_string();
            assert!(refusal.contains("is not a public address"), "{host}: {refusal}");
        }
        for host in ["203.0.113.77", "[2001:db8::1]"] {
            assert_eq!(
                public_addresses(host, 80, &[]).await.unwrap(),
                [format!("{host}:80").parse().unwrap()]
            );
        }
        let opened = ["10.1.0.0/16".parse().unwrap()];
        assert!(public_addresses("10.1.2.3", 80, &opened).await.is_ok());
        assert!(public_addresses("10.2.2.3", 80, &opened).await.is_err());
    }

    #[test]
    fn a_host_and_its_neighbours_are_not_public_but_what_a_vpn_carries_is() {
        let mut host = Surroundings::default();
        host.add_ipv4(
            "Main:\n +-- 0.0.0.0/0 3 0 5\n |-- 128.0.0.0\n /1 link UNICAST\n |-- 198.51.100.0\n /28 link UNICAST\n \
             |-- 203.0.113.9\n /32 host LOCAL\n",
        );
        host.add_ipv6("20010db8000000010000000000000005 02 40 00 80 eth0\n");
        let is_public = |address: &str| host.is_public(address.parse().unwrap());
        assert_eq!(["198.51.100.15", "203.0.113.9", "2001:db8:0:1::9"].map(is_public), [false; 3]);
        assert_eq!(["198.51.100.16", "203.0.113.10", "2001:db8:0:2::9"].map(is_public), [true; 3]);

        let opens =
            |range: &str, address: &str| host.is_open(address.parse().unwrap(), &[range.parse().unwrap()]);
        assert!(opens("198.51.100.0/24", "198.51.100.15") && opens("203.0.113.9/32", "203.0.113.9"));
        assert!(!opens("203.0.113.0/24", "203.0.113.9") && !opens("2001:db8::/32", "2001:db8:0:1::5"));
    }
}
