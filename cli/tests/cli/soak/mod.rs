//! Real services through a seeded run of faults, and then the books. `IONET_SOAK_HOURS` and `IONET_SOAK_SEED` set
//! its length in chain time and its faults. The oracles' own secret moments and the processes' timing still vary.

mod books;
mod faults;
mod hosts;
mod rig;
mod trade;
mod witness;

use faults::Weather;
use ionet_client::economics::hours::MINUTE;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rig::Rig;
use trade::Trade;

/// Where the clock stops in each hour: after the oracles' stagger, the leader's turn, and the backups' turns.
const STOPS: [u32; 3] = [4 * MINUTE, 24 * MINUTE, 44 * MINUTE];
/// To be proven and rented before the faults, and to post and settle after them.
const MOST_CALM_HOURS: u32 = 48;

pub fn setting(name: &str, usual: u32) -> u32 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

#[test]
fn through_every_fault_no_token_is_lost_and_all_that_is_served_is_paid_and_no_more() {
    if ionet_testkit::postgres::is_missing() || ionet_testkit::engine::is_missing() {
        return;
    }
    let (hours, seed) = (setting("IONET_SOAK_HOURS", 5), setting("IONET_SOAK_SEED", 1));
    let (mut rig, mut trade) = (Rig::start(), Trade::new(StdRng::seed_from_u64(seed.into())));
    let mut weather = Weather::new(StdRng::seed_from_u64(u64::from(seed) << 32));
    let mut stops = (1..).flat_map(|hour| STOPS.map(|stop| (hour, stop)));
    let mut step = |rig: &mut Rig, weather: Option<&mut Weather>| {
        let (hour, stop) = stops.next().unwrap();
        assert!(hour < hours + MOST_CALM_HOURS, "the network makes no progress in calm weather");
        rig.move_clock_to(hour, stop);
        weather.into_iter().for_each(|weather| weather.turn(rig));
        rig.let_services_work();
        hour
    };
    while !trade.fill_up(&rig) {
        step(&mut rig, None);
    }
    let mut last_stormy_hour = 0;
    for _ in 0..hours as usize * STOPS.len() {
        last_stormy_hour = step(&mut rig, Some(&mut weather));
        trade.turn(&rig);
        weather.restart_a_worker(&mut rig);
    }
    weather.clear(&mut rig);
    trade.stop_all(&rig);
    while !books::are_closed(&rig, last_stormy_hour) {
        step(&mut rig, None);
    }
    let (audits, leases) = (books::every_hour_audits(&rig), books::nothing_unserved_is_billed(&rig));
    let pay = books::what_is_served_is_paid(&rig);
    books::nobody_is_slashed(&rig);
    books::every_token_is_accounted_for(&rig);
    rig.stop_cleanly();
    println!("{hours} stormy hours, seed {seed}: {weather}; {trade}; {leases}; {pay}; {audits}");
}
