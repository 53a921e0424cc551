//! Compute units and transaction bytes, measured on the committed bytecode.

mod headline;

use std::fmt::{self, Display, Formatter};

use headline::{Fleet, stake_units, transfer_units, with_classic_token_program};
use ionet_client::artifacts::PROGRAMS;
use serde_json::{Value, json};

use crate::{World, idl, tour};

const SMALL_FLEET: u32 = 10;
const LARGE_FLEET: u32 = 1 << 20;

/// It displays as Markdown tables.
pub struct Report {
    rows: Vec<Row>,
    p_token: TokenFigures,
    classic: TokenFigures,
    /// For the small fleet and the large one.
    epoch_transactions: [u64; 2],
}

/// The most that any call of the tour took.
struct Row {
    entry: &'static idl::Entry,
    compute_units: u64,
    bytes: u64,
}

/// The figures that depend on which build of the token program runs.
struct TokenFigures {
    transfer: u64,
    claim: u64,
    stake: u64,
}

pub struct Target {
    pub key: &'static str,
    pub measured: u64,
    pub most: u64,
}

impl Report {
    /// Panics if an IDL has an instruction that the tour does not call.
    pub fn measure() -> Self {
        let stops = tour::stops();
        let row = |entry: &'static idl::Entry| {
            let receipts =
                stops.iter().filter(|stop| std::ptr::eq(stop.entry, entry)).map(|stop| &stop.receipt);
            let figures = receipts.map(|receipt| (receipt.compute_units, receipt.bytes as u64));
            let most = figures.reduce(|a, b| (a.0.max(b.0), a.1.max(b.1)));
            let (compute_units, bytes) =
                most.unwrap_or_else(|| panic!("the tour never calls {}", entry.name));
            Row { entry, compute_units, bytes }
        };
        let fleets = [SMALL_FLEET, LARGE_FLEET].map(Fleet::new);
        assert_eq!(fleets[1].depth(), 20);
        let token_figures = |world: World| TokenFigures {
            transfer: transfer_units(world.clone()),
            claim: fleets[1].transactions_and_claim(world.clone()).1,
            stake: stake_units(world),
        };
        Self {
            rows: idl::INSTRUCTIONS.iter().map(row).collect(),
            p_token: token_figures(World::launched()),
            classic: token_figures(with_classic_token_program()),
            epoch_transactions: fleets
                .each_ref()
                .map(|fleet| fleet.transactions_and_claim(World::launched()).0),
        }
    }

    pub fn targets(&self) -> [Target; 5] {
        let checkpoint =
            self.rows.iter().find(|row| row.entry.name == "lease_checkpoint").expect("it has a row");
        let [small, large] = self.epoch_transactions;
        [
            ("claim_cu", self.p_token.claim, 12_000),
            ("stake_cu", self.p_token.stake, 16_000),
            ("checkpoint_cu", checkpoint.compute_units, 8_000),
            ("epoch_transactions", small.max(large), 6),
            ("max_transaction_bytes", self.rows.iter().map(|row| row.bytes).max().unwrap_or(0), 1_232),
        ]
        .map(|(key, measured, most)| Target { key, measured, most })
    }

    pub fn json(&self) -> Value {
        let mut figures = json!({
            "epoch_transactions_10_devices": self.epoch_transactions[0],
            "epoch_transactions_million_devices": self.epoch_transactions[1],
            "claim_cu_classic_token": self.classic.claim,
            "stake_cu_classic_token": self.classic.stake,
        });
        for target in self.targets() {
            figures[target.key] = target.measured.into();
        }
        figures
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "| Figure | Measured | Target |\n|---|--:|--:|")?;
        for Target { key, measured, most } in self.targets() {
            writeln!(out, "| `{key}` | {} | {} |", grouped(measured), grouped(most))?;
        }
        writeln!(out, "\n| Devices | Transactions an hour |\n|--:|--:|")?;
        for (devices, transactions) in [SMALL_FLEET, LARGE_FLEET].into_iter().zip(self.epoch_transactions) {
            writeln!(out, "| {} | {transactions} |", grouped(devices.into()))?;
        }
        writeln!(out, "\n| Token program | A transfer | `claim_cu` | `stake_cu` |\n|---|--:|--:|--:|")?;
        for (name, figures) in [("p-token", &self.p_token), ("SPL Token 3.5.0", &self.classic)] {
            let cells = [figures.transfer, figures.claim, figures.stake].map(grouped);
            writeln!(out, "| {name} | {} |", cells.join(" | "))?;
        }
        writeln!(out, "\n| Program | Bytes of bytecode |\n|---|--:|")?;
        for program in &PROGRAMS {
            writeln!(out, "| {} | {} |", program.name, grouped(program.bytecode.len() as u64))?;
        }
        writeln!(out, "\n| Program | Instruction | Compute units | Transaction bytes |\n|---|---|--:|--:|")?;
        for Row { entry, compute_units, bytes } in &self.rows {
            let cells = [*compute_units, *bytes].map(grouped).join(" | ");
            writeln!(out, "| {} | `{}` | {cells} |", entry.program, entry.name)?;
        }
        Ok(())
    }
}

fn grouped(number: u64) -> String {
    if number < 1_000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1_000), number % 1_000)
    }
}
