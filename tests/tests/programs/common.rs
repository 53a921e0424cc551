pub use ionet_client::Pubkey;
pub use ionet_client::economics::ONE_IO;
pub use ionet_client::economics::hours::{DAY, HOUR, MINUTE};
pub use ionet_client::events::Event;
pub use ionet_client::market::error::MarketError;
pub use ionet_client::market::state::{EndReason, LeaseStatus, ListingTerms};
pub use ionet_client::rewards::error::RewardsError;
pub use ionet_client::staking::error::StakingError;
pub use ionet_tests::{Host, Machine, ONE_USDC, Rental, Wish, World};

/// The system program's code for creating an account that exists.
pub const ALREADY_IN_USE: u32 = 0;
/// The token program's code for a frozen account.
pub const FROZEN: u32 = 17;

pub fn io(whole: u64) -> u64 {
    whole * ONE_IO
}

pub fn cents(amount: u64) -> u64 {
    amount * ONE_USDC / 100
}

/// Hosts of one kind that a renter can reserve now.
pub fn proven<const COUNT: usize>(world: &mut World, machine: &Machine) -> [Host; COUNT] {
    let hosts = std::array::from_fn(|_| world.host(machine));
    world.prove(&hosts);
    hosts
}

pub fn status(world: &World, lease: &Pubkey) -> LeaseStatus {
    world.read_lease(lease).status
}

/// How much more USDC a wallet holds than it was given.
pub fn usdc_gained(world: &World, wallet: &Pubkey) -> u64 {
    world.balance(wallet, &world.usdc) - World::WALLET_USDC
}

pub fn usdc_spent(world: &World, wallet: &Pubkey) -> u64 {
    World::WALLET_USDC - world.balance(wallet, &world.usdc)
}

/// A cluster of one.
#[derive(Clone, Copy)]
pub struct Deal {
    pub host: Host,
    pub renter: Pubkey,
    pub cluster: Pubkey,
    pub lease: Pubkey,
}

impl Deal {
    /// The default machine, at $2 an hour in USDC, with its meter running.
    pub fn usual(hours: u32) -> (World, Self) {
        let mut world = World::launched();
        let usdc = world.usdc;
        let deal = Self::start(&mut world, &Machine::default(), usdc, hours);
        (world, deal)
    }

    pub fn start(world: &mut World, machine: &Machine, mint: Pubkey, hours: u32) -> Self {
        let ([host], renter) = (proven(world, machine), world.wallet());
        Self::of(world, host, &Wish::new(renter, mint, hours))
    }

    pub fn of(world: &mut World, host: Host, wish: &Wish) -> Self {
        let rental = world.rent(wish, &[host]);
        Self { host, renter: wish.renter, cluster: rental.cluster, lease: rental.leases[0] }
    }

    #[track_caller]
    pub fn serve(&self, world: &mut World, seconds: u32) {
        world.serve(&[self.lease], seconds);
    }

    #[track_caller]
    pub fn stop(&self, world: &mut World) {
        world.run(&[world.cluster_stop(self.renter, self.cluster)]);
    }

    #[track_caller]
    pub fn wind_up(&self, world: &mut World) {
        world.wind_up(&Rental { cluster: self.cluster, leases: vec![self.lease] });
    }

    /// Settles, and returns why the lease and the cluster have ended.
    #[track_caller]
    pub fn reasons(&self, world: &mut World) -> (Option<EndReason>, Option<EndReason>) {
        world.settle(&self.lease);
        (status(world, &self.lease).end, world.read_cluster(&self.cluster).status.end)
    }
}
