//! The hardware classes that a new network starts with.

use std::sync::LazyLock;

use ionet_economics::{MicroUsd, Multiplier, decimal};
use ionet_proof::ClassParameters;
use ionet_staking::state::{ClassTerms, ProcessorKind};
use serde::Deserialize;

const PAGES_PER_GIB: u32 = 512 * 1024;
const GIGA: u64 = 1_000_000_000;

#[derive(Clone, Debug)]
pub struct Hardware {
    pub class: String,
    /// The names that NVML reports for cards of this class.
    pub nvml_names: Vec<String>,
    pub terms: ClassTerms,
}

#[derive(Deserialize)]
struct Row {
    class: String,
    nvml_names: String,
    memory_mib: u32,
    multiplier: String,
    price_ceiling: String,
    dataset_gib: u32,
    page_rounds: u16,
    matrix_rows: u32,
    memory_mark_gb_s: u64,
    compute_mark_gops: u64,
}

pub static CLASSES: LazyLock<Vec<Hardware>> = LazyLock::new(|| {
    let rows = csv::Reader::from_reader(&include_bytes!("../data/hardware.csv")[..]).into_deserialize();
    rows.map(|row| hardware(row.expect("the built-in table is well formed"))).collect()
});

fn hardware(row: Row) -> Hardware {
    let number =
        |text: &str, decimals| decimal::parse(text, decimals).expect("the built-in table holds numbers");
    let terms = ClassTerms {
        kind: if row.nvml_names.is_empty() { ProcessorKind::Cpu } else { ProcessorKind::Gpu },
        open: true,
        multiplier: number(&row.multiplier, Multiplier::DECIMALS) as u32,
        price_ceiling: number(&row.price_ceiling, MicroUsd::DECIMALS),
        memory_mib: row.memory_mib,
        pages: row.dataset_gib * PAGES_PER_GIB,
        page_rounds: row.page_rounds,
        matrix_rows: row.matrix_rows,
        memory_mark_bytes_per_second: row.memory_mark_gb_s * GIGA,
        compute_mark_ops_per_second: row.compute_mark_gops * GIGA,
        ..ClassTerms::default()
    };
    Hardware {
        class: row.class,
        nvml_names: row.nvml_names.split_terminator('|').map(String::from).collect(),
        terms,
    }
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
