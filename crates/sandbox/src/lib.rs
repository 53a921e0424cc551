//! Confined containers, through the Docker Engine API, on Docker or Podman.
//!
//! A sandbox is two containers. The holder only sleeps, and owns a network namespace in which this
//! process installs a firewall. The job joins that namespace, without the capability to change it.
//! All that must outlast this process is kept in the engine, so a restarted worker carries on.

mod activity;
mod api;
mod archive;
mod cache;
mod collect;
mod confinement;
mod disk;
mod engine;
mod exec;
mod files;
mod firewall;
mod gpus;
mod inside;
mod limits;
mod log_file;
mod logs;
mod mesh;
mod network;
mod pipes;
mod podman;
mod processes;
mod programs;
mod pull;
mod reference;
mod registry;
mod relay;
mod sandbox;
mod tools;
mod trial;
mod unpack;
mod volume;
mod web;

pub use activity::Activity;
pub use collect::Omissions;
pub use confinement::{LOG_BYTES, Place, Workload};
pub use engine::{Capacity, Engine, Settings};
pub use exec::{Exec, ExecControl};
pub use files::NoSuchPath;
pub use gpus::Card;
pub use ipnet::IpNet;
pub use mesh::{Interface, PROBE_BYTES, PeerReading, Reading};
pub use reference::IMPORTED;
pub use sandbox::{Sandbox, State};
pub use web::Web;
