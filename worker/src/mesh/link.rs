//! What is known of one other node, and so which way its packets should go.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use ionet_job::Slot;
use ionet_job::status::{self, Route};
use ionet_sandbox::{PROBE_BYTES, PeerReading};
use ionet_tunnel::Key;
use tokio::net::UdpSocket;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Beat, Hearsay, Wire, carrier};

/// Each end sends a packet a second, and WireGuard repeats a lost handshake after five.
const STALL: Duration = Duration::from_secs(7);
/// Two handshakes that cross cancel each other, so the higher slot waits this long for the other's.
const HEAD_START: Duration = Duration::from_secs(2);
/// Beats this far apart mean that the whole host was away, and say nothing about the direct route.
const GAP: Duration = Duration::from_secs(3);

pub struct Link {
    pub lease: String,
    pub worker: Key,
    pub socket: Arc<UdpSocket>,
    pub dialler: Option<AbortOnDropHandle<()>>,
    pub carrier: Option<AbortOnDropHandle<()>>,
    /// Where its worker has answered the tunnel. A node's own word could aim our packets at anyone.
    pub address: Option<IpAddr>,
    loopback: SocketAddr,
    met_at: Instant,
    beat: Option<(Beat, Instant)>,
    /// The key that the interface has for it, and whether its route is direct.
    wired: Option<(String, bool)>,
    /// Since when packets should have been getting through by the present route.
    trying_since: Instant,
    has_direct_failed: bool,
    received: (u64, Option<Instant>),
}

/// What the interface should be told, and whether to send a packet.
pub struct Wish {
    pub key: String,
    pub endpoint: Option<SocketAddr>,
    pub probes: bool,
}

impl Link {
    pub fn new(lease: String, worker: Key) -> io::Result<Self> {
        let socket = carrier::socket()?;
        Ok(Self {
            lease,
            worker,
            loopback: socket.local_addr()?,
            socket: Arc::new(socket),
            dialler: None,
            carrier: None,
            address: None,
            met_at: Instant::now(),
            beat: None,
            wired: None,
            trying_since: Instant::now(),
            has_direct_failed: false,
            received: (0, None),
        })
    }

    /// Returns whether it says anything new.
    pub fn hear(&mut self, beat: Beat) -> bool {
        let last = self.beat.replace((beat.clone(), Instant::now()));
        if last.as_ref().is_none_or(|(last, at)| at.elapsed() > GAP || last.knows != beat.knows) {
            self.trying_since = Instant::now();
        }
        last.is_none_or(|(last, _)| last != beat)
    }

    /// Takes a reading of the interface. None until the other node has one too.
    pub fn steer(&mut self, own: &Wire, peers: &[PeerReading], goes_first: bool) -> Option<Wish> {
        let (beat, told_at) = self.beat.clone()?;
        let wire = beat.wire?;
        let peer = peers.iter().find(|peer| peer.key == wire.key);
        let bytes = peer.map_or(0, |peer| peer.received_bytes);
        // The first reading is of packets that may be long past, and a handshake alone says nothing of large ones.
        let arrived = bytes.saturating_sub(std::mem::replace(&mut self.received.0, bytes));
        if arrived >= PROBE_BYTES as u64 && self.wired.is_some() {
            self.received.1 = Some(Instant::now());
        }
        let is_known = beat.knows.as_ref() == Some(&own.key);
        let has_stalled = is_known && !self.is_up() && told_at > self.trying_since + STALL;
        self.has_direct_failed |= has_stalled && self.is_direct();

        // WireGuard answers wherever the last packet came from, so both ends must choose alike.
        let direct = self.address.filter(|_| self.tries_direct() && beat.tries_direct);
        let wired = Some((wire.key.clone(), direct.is_some()));
        let is_carried = peer.and_then(|peer| peer.endpoint).map(|endpoint| endpoint == self.loopback);
        let must_change = wired != self.wired || is_carried != Some(direct.is_none());
        if wired != self.wired {
            (self.wired, self.trying_since) = (wired, Instant::now());
        }
        let endpoint = direct.map_or(self.loopback, |address| (address, wire.port).into());
        let has_turn = goes_first
            || peer.is_some_and(|peer| peer.has_shaken_hands)
            || self.trying_since.elapsed() > HEAD_START;
        Some(Wish { key: wire.key, endpoint: must_change.then_some(endpoint), probes: is_known && has_turn })
    }

    pub fn wired_key(&self) -> Option<String> {
        self.wired.as_ref().map(|(key, _)| key.clone())
    }

    pub fn tries_direct(&self) -> bool {
        self.address.is_some() && !self.has_direct_failed
    }

    pub fn has_carrier(&self) -> bool {
        self.carrier.as_ref().is_some_and(|task| !task.is_finished())
    }

    pub fn is_up(&self) -> bool {
        self.received.1.is_some_and(|at| at.elapsed() < STALL)
    }

    /// Whether it has no interface yet, and has heard that we have.
    pub fn is_behind(&self, own: &Wire) -> bool {
        self.beat
            .as_ref()
            .is_some_and(|(beat, _)| beat.wire.is_none() && beat.knows.as_ref() == Some(&own.key))
    }

    pub fn told_key(&self) -> Option<String> {
        Some(self.beat.as_ref()?.0.wire.as_ref()?.key.clone())
    }

    pub fn hearsay(&self) -> Hearsay {
        let (news, told_at) = self.beat.as_ref().map(|(beat, at)| (beat.news, *at)).unzip();
        let heard_at = told_at.max(self.received.1).unwrap_or(self.met_at);
        Hearsay { news: news.unwrap_or_default(), told_at, silence: heard_at.elapsed() }
    }

    pub fn status(&self, slot: Slot) -> status::Link {
        let route = match (self.is_direct(), self.address) {
            (true, _) => Route::Direct,
            (false, Some(_)) => Route::Tunnel,
            (false, None) => Route::Relay,
        };
        status::Link {
            slot,
            route: self.is_up().then_some(route),
            silent_seconds: self.hearsay().silence.as_secs(),
        }
    }

    fn is_direct(&self) -> bool {
        matches!(self.wired, Some((_, true)))
    }
}
