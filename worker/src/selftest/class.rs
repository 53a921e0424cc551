//! The part of a hardware class that a self-test uses, as its reports hold it.

use ionet_client::hardware;
use ionet_client::staking::state::{ClassTerms, ProcessorKind};
use ionet_proof::ClassParameters;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Class {
    pub name: String,
    pub is_gpu: bool,
    pub memory_mib: u32,
    pub pages: u32,
    pub page_rounds: u16,
    pub matrix_rows: u32,
    pub memory_mark_bytes_per_second: u64,
    pub compute_mark_ops_per_second: u64,
    pub calibrated: bool,
}

impl Class {
    pub fn new(name: &str, terms: &ClassTerms) -> Self {
        Self {
            name: name.into(),
            is_gpu: terms.kind == ProcessorKind::Gpu,
            memory_mib: terms.memory_mib,
            pages: terms.pages,
            page_rounds: terms.page_rounds,
            matrix_rows: terms.matrix_rows,
            memory_mark_bytes_per_second: terms.memory_mark_bytes_per_second,
            compute_mark_ops_per_second: terms.compute_mark_ops_per_second,
            calibrated: terms.calibrated,
        }
    }

    pub fn built_in(name: &str) -> Option<Self> {
        hardware::named(name).map(|hardware| Self::new(name, &hardware.terms))
    }

    pub fn kind(&self) -> ProcessorKind {
        if self.is_gpu { ProcessorKind::Gpu } else { ProcessorKind::Cpu }
    }

    pub fn parameters(&self) -> ClassParameters {
        ClassParameters {
            pages: self.pages,
            page_rounds: self.page_rounds,
            matrix_rows: self.matrix_rows,
            memory_mark_bytes_per_second: self.memory_mark_bytes_per_second,
            compute_mark_ops_per_second: self.compute_mark_ops_per_second,
        }
    }

    /// Whether rates measured for one hold for the other. The marks may differ.
    pub fn is_same_work(&self, other: &Self) -> bool {
        let sizes = |class: &Self| (class.pages, class.page_rounds, class.matrix_rows);
        self.name == other.name && sizes(self) == sizes(other)
    }
}
