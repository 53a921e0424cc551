//! The worker's inventory and self-test, with stand-ins for the hardware.

mod calibration;
mod cards;
mod inventory;
mod logs;
mod nvml;
mod store;
mod survey;
mod windows;
