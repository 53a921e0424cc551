//! The table, printed as it is measured, and the same figures as JSON.

use std::fmt::Display;

#[derive(Default)]
pub struct Report {
    members: Vec<String>,
}

impl Report {
    pub fn number(&mut self, key: &str, label: &str, value: f64) {
        self.literal(key, label, format!("{value:.3}"));
    }

    pub fn text(&mut self, key: &str, label: &str, value: impl Display) {
        self.add(key, label, &value, format!("{:?}", value.to_string()));
    }

    pub fn literal(&mut self, key: &str, label: &str, value: impl Display) {
        self.add(key, label, &value, value.to_string());
    }

    pub fn missing(&mut self, key: &str, label: &str, reason: &str) {
        self.add(key, label, &format!("not measured: {reason}"), "null".into());
    }

    pub fn json(&self) -> String {
        format!("{{{}}}", self.members.join(","))
    }

    fn add(&mut self, key: &str, label: &str, shown: &dyn Display, json: String) {
        println!("{label:<52}{shown:>12}");
        self.members.push(format!("\"{key}\":{json}"));
    }
}
