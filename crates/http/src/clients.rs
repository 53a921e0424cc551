//! Telling clients apart, and counting what each uses.

use std::collections::HashMap;
use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use axum::http::HeaderMap;

/// An IPv4 address, or an IPv6 /64, since one subscriber has all of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Caller(IpAddr);

impl Caller {
    pub fn at(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & (u128::MAX << 64)).into(),
            address => address,
        })
    }

    /// Each proxy appends the address that it saw, so all before the trusted ones' may be invented.
    pub fn behind(proxies: u8, peer: IpAddr, headers: &HeaderMap) -> Self {
        let lines = headers.get_all("x-forwarded-for").iter();
        let mut hops = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b','));
        let forwarded = proxies.checked_sub(1).and_then(|later| {
            let hop = str::from_utf8(hops.nth_back(later.into())?).ok()?.trim();
            hop.parse().or_else(|_| hop.parse().map(|socket: SocketAddr| socket.ip())).ok()
        });
        Self::at(forwarded.unwrap_or(peer))
    }
}

/// Places for what lasts, such as connections, of which no client can take all.
pub struct Seats<Key = Caller> {
    pub all: u32,
    pub each: u32,
    taken: Mutex<(u32, HashMap<Key, u32>)>,
}

/// Given back when it is dropped.
pub struct Seat<Key: Eq + Hash = Caller>(Arc<Seats<Key>>, Key);

#[derive(Debug, PartialEq, Eq)]
pub enum Full {
    ForAll,
    ForCaller,
}

impl<Key: Clone + Eq + Hash> Seats<Key> {
    pub fn new(all: u32, each: u32) -> Arc<Self> {
        Arc::new(Self { all, each, taken: Mutex::default() })
    }

    pub fn take(self: &Arc<Self>, caller: Key) -> Result<Seat<Key>, Full> {
        let (total, by_caller) = &mut *self.taken.lock().expect("nothing panics under this lock");
        if *total >= self.all {
            return Err(Full::ForAll);
        }
        if by_caller.get(&caller).is_some_and(|&held| held >= self.each) {
            return Err(Full::ForCaller);
        }
        *total += 1;
        *by_caller.entry(caller.clone()).or_default() += 1;
        Ok(Seat(self.clone(), caller))
    }
}

impl<Key: Eq + Hash> Drop for Seat<Key> {
    fn drop(&mut self) {
        let (total, by_caller) = &mut *self.0.taken.lock().expect("nothing panics under this lock");
        *total -= 1;
        match by_caller.get_mut(&self.1) {
            Some(held @ 2..) => *held -= 1,
            _ => _ = by_caller.remove(&self.1),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    fn caller(address: &str) -> Caller {
        Caller::at(address.parse().unwrap())
    }

    #[test]
    fn a_client_is_an_address_or_a_prefix() {
        assert_eq!(caller("2001:db8:0:1::1"), caller("2001:db8:0:1:ffff::2"));
        assert_ne!(caller("2001:db8:0:1::1"), caller("2001:db8:0:2::1"));
        assert_eq!(caller("::ffff:192.0.2.1"), caller("192.0.2.1"));
        assert_ne!(caller("::ffff:192.0.2.1"), caller("::ffff:192.0.2.2"));
    }

    #[test]
    fn only_the_trusted_proxies_name_a_client() {
        let mut headers = HeaderMap::new();
        headers.append("x-forwarded-for", "junk, 192.0.2.1".parse().unwrap());
        headers.append("x-forwarded-for", "192.0.2.2:4000,192.0.2.3".parse().unwrap());
        let found = [0, 1, 2, 3, 4, 5].map(|hops| Caller::behind(hops, Ipv4Addr::LOCALHOST.into(), &headers));
        let peer = "127.0.0.1";
        assert_eq!(found, [peer, "192.0.2.3", "192.0.2.2", "192.0.2.1", peer, peer].map(caller));
    }

    #[test]
    fn seats_are_shared_out_and_given_back() {
        let (seats, one, other) = (Seats::new(3, 2), caller("192.0.2.1"), caller("192.0.2.2"));
        let held = [seats.take(one).unwrap(), seats.take(one).unwrap()];
        assert_eq!(seats.take(one).err(), Some(Full::ForCaller));
        let last = seats.take(other).unwrap();
        assert_eq!(seats.take(other).err(), Some(Full::ForAll));
        drop((held, last));
        assert_eq!(*seats.taken.lock().unwrap(), (0, HashMap::new()));
    }
}
