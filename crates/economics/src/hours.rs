//! The network's hours. Hour 1 begins at the launch, and times are Unix seconds.

pub const MINUTE: u32 = 60;
pub const HOUR: u32 = 3_600;
pub const DAY: u32 = 86_400;

/// The hour that holds `time`, or 0 before the launch.
pub fn hour_at(launched_at: i64, time: i64) -> u32 {
    match u64::try_from(time.saturating_sub(launched_at)) {
        Ok(elapsed) => u32::try_from(elapsed.div_euclid(HOUR.into())).unwrap_or(u32::MAX).saturating_add(1),
        Err(_) => 0,
    }
}

/// The first second of `hour`.
pub fn hour_start(launched_at: i64, hour: u32) -> i64 {
    hour_end(launched_at, hour).saturating_sub(HOUR.into())
}

/// The first second after `hour`.
pub fn hour_end(launched_at: i64, hour: u32) -> i64 {
    launched_at.saturating_add(i64::from(hour).saturating_mul(HOUR.into()))
}

pub fn after(time: i64, seconds: u32) -> i64 {
    time.saturating_add(seconds.into())
}

/// The seconds from `from` to `to`, or 0 if `to` is earlier.
pub fn seconds_between(from: i64, to: i64) -> u32 {
    u32::try_from(to.saturating_sub(from).max(0)).unwrap_or(u32::MAX)
}
