//! Rechecking a window's transcripts as they stream past. A fleet's do not fit in memory.

use std::num::NonZero;
use std::pin::pin;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use borsh::{BorshDeserialize, BorshSerialize};
use futures_util::{Stream, TryStreamExt};
use ionet_client::Pubkey;
use ionet_client::epoch::Verdict;
use ionet_gateway::recheck;
use ionet_proof::hash::Tag;
use ionet_proof::{Assignment, Hash, Transcript, Versioned, WindowRecord};
use tokio::io::{AsyncWrite, AsyncWriteExt};

const TRANSCRIPTS: Tag = Tag::named("ionet/1/transcripts");

/// What one transcript shows.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Finding {
    pub device: Pubkey,
    pub verdict: Verdict,
    /// Whether its worker key signed something false.
    pub wrong_opening: bool,
    pub transcript_hash: Hash,
    /// Where the transcript's frame starts in the stream.
    pub offset: u64,
}

impl Finding {
    pub fn is_proven(&self) -> bool {
        matches!(self.verdict, Verdict::Proven { .. })
    }
}

pub(crate) struct Review {
    /// In roster order.
    pub findings: Vec<Finding>,
}

impl Review {
    /// Requires exactly one sound transcript for each device on the roster, in any order. It writes each to
    /// `copy` as a frame: a little-endian `u32` length, and the bytes.
    pub async fn of(
        record: &WindowRecord,
        roster: &[Assignment],
        transcripts: impl Stream<Item = Result<Vec<u8>>>,
        copy: &mut (impl AsyncWrite + Unpin),
    ) -> Result<Self> {
        let (record, threads) =
            (Arc::new(record.clone()), std::thread::available_parallelism().map_or(1, NonZero::get));
        let judge_apart = |bytes: Vec<u8>| {
            let record = record.clone();
            async move { tokio::task::spawn_blocking(move || anyhow::Ok((judge(&record, &bytes)?, bytes))).await? }
        };
        let mut judged = pin!(transcripts.map_ok(judge_apart).try_buffered(2 * threads));
        let (mut findings, mut offset) = (vec![None; roster.len()], 0);
        while let Some(((position, assignment, finding), bytes)) = judged.try_next().await? {
            let device = finding.device;
            ensure!(
                roster.get(position) == Some(&assignment),
                "device {device} was not asked for the proof that the chain sets for it"
            );
            let earlier = findings[position].replace(Finding { offset, ..finding });
            ensure!(earlier.is_none(), "device {device} has two transcripts");
            copy.write_u32_le(bytes.len().try_into()?).await?;
            copy.write_all(&bytes).await?;
            offset += (size_of::<u32>() + bytes.len()) as u64;
        }
        copy.flush().await?;
        let found = |(finding, entry): (Option<Finding>, &Assignment)| {
            finding.with_context(|| format!("device {} has no transcript", Pubkey::from(entry.device)))
        };
        Ok(Self { findings: findings.into_iter().zip(roster).map(found).collect::<Result<_>>()? })
    }

    pub fn transcripts_hash(&self) -> Hash {
        TRANSCRIPTS.hash(&self.findings.iter().map(|finding| finding.transcript_hash).collect::<Vec<_>>())
    }

    pub fn require_hash(&self, signed: &Hash) -> Result<()> {
        ensure!(
            self.transcripts_hash() == *signed,
            "the transcripts are not the ones that the leader signed"
        );
        Ok(())
    }
}

/// The reasons go into epoch files, so their wording is part of that format.
fn judge(record: &WindowRecord, bytes: &[u8]) -> Result<(usize, Assignment, Finding)> {
    use ionet_proof::Verdict::{Absent, Failed, Proven};
    let transcript = Transcript::decode(bytes).context("a transcript cannot be read")?;
    let device = Pubkey::from(transcript.assignment.device);
    let judged = recheck(record, &transcript).with_context(|| format!("device {device}"))?;
    let verdict = match judged {
        Proven(rates) => Verdict::Proven {
            memory_bytes_per_second: rates.memory_bytes_per_second,
            compute_ops_per_second: rates.compute_ops_per_second,
        },
        Failed(failure) => Verdict::Failed { reason: failure.to_string() },
        Absent(absence) => Verdict::Absent { reason: absence.to_string() },
    };
    let wrong_opening = matches!(judged, Failed(failure) if failure.is_wrong_opening());
    let finding = Finding { device, verdict, wrong_opening, transcript_hash: transcript.hash(), offset: 0 };
    Ok((transcript.inclusion.position as usize, transcript.assignment, finding))
}
