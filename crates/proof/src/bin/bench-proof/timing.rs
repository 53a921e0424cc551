//! Timing on a host that may have other work.

use std::time::{Duration, Instant};

/// Long enough for OpenMP's threads to stop spinning, which would slow whoever ran next.
const PAUSE: Duration = Duration::from_millis(20);
/// Each turn has several runs, so that one of them starts warm.
const RUNS_PER_TURN: usize = 3;

/// Each rival's shortest run, in seconds. They take turns, so that all meet the same disturbances.
pub fn best_of<const RIVALS: usize>(turns: usize, mut rivals: [&mut dyn FnMut(); RIVALS]) -> [f64; RIVALS] {
    let mut best = [f64::INFINITY; RIVALS];
    for _ in 0..turns {
        for (rival, best) in rivals.iter_mut().zip(&mut best) {
            std::thread::sleep(PAUSE);
            for _ in 0..RUNS_PER_TURN {
                let started = Instant::now();
                rival();
                *best = best.min(started.elapsed().as_secs_f64());
            }
        }
    }
    best
}
