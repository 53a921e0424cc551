//! The nftables rules of a job's own network namespace. Reloading the host's firewall does not touch them.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Context, Result};
use ionet_egress::{Surroundings, not_public};
use ionet_job::topology::{INTERFACE, NETWORK};
use ipnet::IpNet;

use crate::tools;

const TABLE: &str = "inet ionet";

/// The rules that never change. Only a cluster's other nodes come in unasked, and they get no further.
/// What goes out must pass the chain `guard`, except for questions to the name servers of `resolv_conf`,
/// which are often private.
pub(crate) fn table(resolv_conf: &str) -> String {
    let servers = resolv_conf
        .lines()
        .filter_map(|line| line.strip_prefix("nameserver")?.trim().parse::<Ipv4Addr>().ok());
    let questions: String = servers
        .map(|server| format!("ip daddr {server} meta l4proto {{ tcp, udp }} th dport 53 accept\n"))
        .collect();
    format!(
        "table {TABLE} {{
            chain refuse {{
                meta l4proto tcp reject with tcp reset
                reject with icmpx type admin-prohibited
            }}
            chain guard {{
            }}
            chain output {{
                type filter hook output priority 0; policy drop;
                oifname lo accept
                oifname {INTERFACE} accept
                ct state established accept
                {questions}
                goto guard
            }}
            chain input {{
                type filter hook input priority 0; policy drop;
                iifname lo accept
                iifname {INTERFACE} ip daddr {NETWORK} accept
                ct state established,related accept
            }}
            chain forward {{
                type filter hook forward priority 0; policy drop;
            }}
        }}\n"
    )
}

/// Replaces the chain `guard`. Only IPv4 gets out. An address of the host itself is opened by naming it alone.
pub(crate) fn guard(host: &Surroundings, allowed: &[IpNet]) -> String {
    let own = host.own.iter().filter(|own| !allowed.contains(own)).map(|own| (*own, "goto refuse"));
    let opened = allowed.iter().map(|range| (*range, "accept"));
    let closed = not_public().chain(host.attached.iter().copied()).map(|range| (range, "goto refuse"));
    let ranges = own.chain(opened).chain(closed).filter(|(range, _)| range.addr().is_ipv4());
    let rules = ranges.map(|(range, verdict)| format!("ip daddr {} {verdict}", range.trunc()));
    // Mail sent straight from a job would put the host's address on block lists.
    let last = ["tcp dport 25 goto refuse", "meta nfproto ipv4 accept", "goto refuse"];
    let rules = rules.chain(last.map(String::from));
    let rules: String = rules.map(|rule| format!("add rule {TABLE} guard {rule}\n")).collect();
    format!("flush chain {TABLE} guard\n{rules}")
}

pub(crate) fn is_installed(nft: &Path) -> bool {
    apply(nft, &format!("list chain {TABLE} output\n")).is_ok()
}

/// Applies all of `rules` or none, in the calling thread's namespace.
pub(crate) fn apply(nft: &Path, rules: &str) -> Result<()> {
    tools::run(nft, &["-f", "-"], rules).map(drop).context("cannot filter the job's traffic")
}
