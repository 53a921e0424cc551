//! How far countries are from one another, roughly.
//!
//! A country's point is the mean of its cities in the IANA time zone database's `zone.tab`, which
//! is in the public domain. A few large or scattered countries have a rough middle instead.

use std::collections::HashMap;
use std::sync::LazyLock;

const EARTH_RADIUS_KM: f64 = 6_371.0;

/// Latitude and longitude, in degrees.
static POINTS: LazyLock<HashMap<&str, [f64; 2]>> = LazyLock::new(|| {
    let point = |row: &'static str| {
        let (code, place) = row.split_once(',')?;
        let (latitude, longitude) = place.split_once(',')?;
        Some((code, [latitude.parse().ok()?, longitude.parse().ok()?]))
    };
    let rows = include_str!("../data/countries.csv").lines().skip(1);
    rows.map(|row| point(row).expect("the built-in table is well formed")).collect()
});

pub fn point(code: &str) -> Option<[f64; 2]> {
    POINTS.get(code).copied()
}

/// `None` if either code is no country's, since a device may claim any two letters.
pub fn distance_km(from: &str, to: &str) -> Option<u32> {
    let ([north, east], [to_north, to_east]) =
        (point(from)?.map(f64::to_radians), point(to)?.map(f64::to_radians));
    let haversine = |angle: f64| (angle / 2.0).sin().powi(2);
    let arc = haversine(to_north - north) + north.cos() * to_north.cos() * haversine(to_east - east);
    Some((2.0 * EARTH_RADIUS_KM * arc.sqrt().min(1.0).asin()).round() as u32)
}
