//! The hardware classes that a new network starts with.
//! `docs/reference/hardware.md` says how their figures are chosen.

use std::sync::LazyLock;

use ionet_economics::{MicroUsd, Multiplier, decimal};
use ionet_proof::{Assignment, ClassParameters};
use ionet_staking::state::{ClassTerms, Device, ProcessorKind};
use serde::Deserialize;

use crate::Keyed;

const PAGES_PER_MIB: u32 = 512;
const GIGA: u64 = 1_000_000_000;
/// Drivers differ a little in the total that they report.
const MEMORY_TOLERANCE_PERCENT: u64 = 3;

#[derive(Clone, Debug)]
pub struct Hardware {
    pub class: String,
    /// `None` for the CPU class.
    pub card: Option<Card>,
    pub terms: ClassTerms,
}

/// What the vendor says of a class's cards.
#[derive(Clone, Debug)]
pub struct Card {
    pub nvml_names: Vec<String>,
    /// The usual total first, then the total with ECC switched the other way.
    pub memory_mib: Vec<u64>,
    /// One for each variant of the card.
    pub bandwidths_gb_s: Vec<u64>,
    /// The PCIe link's speed in each direction.
    pub bus_gb_s: u64,
    pub dense_int8_gops: u64,
    pub multiprocessors: u64,
    pub boost_mhz: u64,
}

#[derive(Deserialize)]
struct Row {
    class: String,
    nvml_names: String,
    memory_mib: String,
    rated_gb_s: String,
    bus_gb_s: String,
    rated_int8_gops: String,
    multiprocessors: String,
    boost_mhz: String,
    multiplier: String,
    price_ceiling: String,
    dataset_mib: u32,
    page_rounds: u16,
    matrix_rows: u32,
    memory_mark_gb_s: u64,
    compute_mark_gops: u64,
    calibrated: bool,
}

pub static CLASSES: LazyLock<Vec<Hardware>> = LazyLock::new(|| {
    let rows = csv::Reader::from_reader(&include_bytes!("../data/hardware.csv")[..]).into_deserialize();
    rows.map(|row| hardware(row.expect("the built-in table is well formed"))).collect()
});

pub fn named(class: &str) -> Option<&'static Hardware> {
    CLASSES.iter().find(|hardware| hardware.class == class)
}

/// The class of a GPU as NVML reports it. A similar name is no match: a laptop's card is far slower.
pub fn of_gpu(nvml_name: &str, memory_mib: u64) -> Option<&'static Hardware> {
    let is_near = |&listed: &u64| listed.abs_diff(memory_mib) <= listed * MEMORY_TOLERANCE_PERCENT / 100;
    let matches = |card: &Card| {
        card.nvml_names.iter().any(|name| name == nvml_name) && card.memory_mib.iter().any(is_near)
    };
    CLASSES.iter().find(|hardware| hardware.card.as_ref().is_some_and(matches))
}

fn hardware(row: Row) -> Hardware {
    let number =
        |text: &str, decimals| decimal::parse(text, decimals).expect("the built-in table holds numbers");
    let numbers = |text: &str| text.split('|').map(|text| number(text, 0)).collect::<Vec<u64>>();
    let card = (!row.nvml_names.is_empty()).then(|| Card {
        nvml_names: row.nvml_names.split('|').map(String::from).collect(),
        memory_mib: numbers(&row.memory_mib),
        bandwidths_gb_s: numbers(&row.rated_gb_s),
        bus_gb_s: number(&row.bus_gb_s, 0),
        dense_int8_gops: number(&row.rated_int8_gops, 0),
        multiprocessors: number(&row.multiprocessors, 0),
        boost_mhz: number(&row.boost_mhz, 0),
    });
    let terms = ClassTerms {
        kind: if card.is_some() { ProcessorKind::Gpu } else { ProcessorKind::Cpu },
        open: true,
        multiplier: number(&row.multiplier, Multiplier::DECIMALS) as u32,
        price_ceiling: number(&row.price_ceiling, MicroUsd::DECIMALS),
        memory_mib: numbers(&row.memory_mib)[0] as u32,
        pages: row.dataset_mib * PAGES_PER_MIB,
        page_rounds: row.page_rounds,
        matrix_rows: row.matrix_rows,
        memory_mark_bytes_per_second: row.memory_mark_gb_s * GIGA,
        compute_mark_ops_per_second: row.compute_mark_gops * GIGA,
        calibrated: row.calibrated,
        ..ClassTerms::default()
    };
    Hardware { class: row.class, card, terms }
}

/// What a class asks of each processor in a proof.
pub fn proof_parameters(terms: &ClassTerms) -> ClassParameters {
    let ClassTerms {
        pages,
        page_rounds,
        matrix_rows,
        memory_mark_bytes_per_second,
        compute_mark_ops_per_second,
        ..
    } = *terms;
    ClassParameters {
        pages,
        page_rounds,
        matrix_rows,
        memory_mark_bytes_per_second,
        compute_mark_ops_per_second,
    }
}

/// What a device of that class must prove.
pub fn assignment(device: &Keyed<Device>, terms: &ClassTerms) -> Assignment {
    let (worker_key, processors) = (device.worker.to_bytes(), device.processors);
    Assignment { device: device.address.to_bytes(), worker_key, processors, class: proof_parameters(terms) }
}

/// `terms` with another proof.
pub fn with_proof(terms: ClassTerms, proof: ClassParameters) -> ClassTerms {
    let ClassParameters {
        pages,
        page_rounds,
        matrix_rows,
        memory_mark_bytes_per_second,
        compute_mark_ops_per_second,
    } = proof;
    ClassTerms {
        pages,
        page_rounds,
        matrix_rows,
        memory_mark_bytes_per_second,
        compute_mark_ops_per_second,
        ..terms
    }
}
