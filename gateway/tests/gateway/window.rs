//! Whole windows, as the oracle sees them.

use ionet_gateway::wire::{ProofReply, ProofRequest, ToHub, ToWorker};
use ionet_gateway::*;
use ionet_proof::*;
use solana_signer::Signer;

use crate::fixture::{CLASS, Chain, Gateway, HOUR, SCHEDULE, SLOT_HASH, assignment, soon};

#[tokio::test]
async fn honest_devices_pass_the_impostor_fails_and_the_rest_are_absent() {
    let gateway = Gateway::start().await;
    let (busy, busy_responder) = gateway.join(ReferenceProver).await;
    busy_responder.set_busy(true);
    let roster = [
        gateway.join(ReferenceProver).await.0,
        Assignment { processors: 2, ..gateway.join(ReferenceProver).await.0 },
        Assignment { processors: 8, class: ClassParameters::H100, ..gateway.join(ImpostorProver).await.0 },
        assignment(&gateway.new_device()),
        busy,
        Assignment { class: ClassParameters::H100, ..gateway.join(ReferenceProver).await.0 },
        Assignment { class: ClassParameters { pages: 0, ..CLASS }, ..gateway.join(ReferenceProver).await.0 },
    ];

    let WindowOutcome { record, devices } = gateway.window(&roster).await.unwrap();

    let verdicts: Vec<Verdict> = devices.iter().map(|outcome| outcome.verdict).collect();
    assert!(
        matches!(
            verdicts[..],
            [
                Verdict::Proven(_),
                Verdict::Proven(_),
                Verdict::Failed(Failure::WrongOpening { fault: OpeningFault::WrongValue { .. }, .. }),
                Verdict::Absent(Absence::NotConnected),
                Verdict::Absent(Absence::Busy),
                Verdict::Absent(Absence::ProverFault),
                Verdict::Absent(Absence::InvalidAssignment),
            ]
        ),
        "{verdicts:#?}"
    );
    assert_eq!((record.announcement.hour, record.slot_hash), (HOUR, SLOT_HASH));
    let saved_record = WindowRecord::decode(&record.encode()).unwrap();
    for (outcome, entry) in devices.iter().zip(roster) {
        assert_eq!(outcome.device, entry.device);
        let saved = Transcript::decode(&outcome.transcript.encode()).unwrap();
        assert_eq!(recheck(&saved_record, &saved), Ok(outcome.verdict));
    }

    let mut doctored = devices[0].transcript.clone();
    doctored.openings[0].body.memory.leaves[0].values[0] ^= 1;
    assert_eq!(recheck(&record, &doctored), Ok(Verdict::Failed(Failure::OpeningSignature { processor: 0 })));
}

#[tokio::test]
async fn the_oracles_own_fault_gives_no_verdict_and_frees_the_workers() {
    let gateway = Gateway::start().await;
    let (device, responder) = gateway.join(ReferenceProver).await;
    let outcome = soon(conduct_window(&gateway.hub, HOUR, SCHEDULE, &[device], &Chain(None))).await;
    assert!(matches!(outcome, Err(WindowError::SlotHash(_))));
    soon(responder.wait_until(|status| !status.proving)).await;
    assert!(matches!(gateway.verdict(device).await, Verdict::Proven(_)));
}

#[tokio::test]
async fn a_repeated_device_and_a_second_window_at_once_are_refused() {
    let gateway = Gateway::start().await;
    let roster = [gateway.join(ReferenceProver).await.0];
    assert!(matches!(gateway.window(&[roster[0]; 2]).await, Err(WindowError::DuplicateDevice)));
    let (first, second) = tokio::join!(biased; gateway.window(&roster), gateway.window(&roster));
    assert!(matches!(first.unwrap().devices[0].verdict, Verdict::Proven(_)));
    assert!(matches!(second, Err(WindowError::AlreadyRunning)));
}

#[tokio::test]
async fn an_empty_roster_still_has_a_record() {
    let outcome = Gateway::start().await.window(&[]).await.unwrap();
    assert_eq!((outcome.record.devices, outcome.devices.len()), (0, 0));
}

#[tokio::test]
async fn a_silent_worker_is_absent_and_the_window_still_ends() {
    let gateway = Gateway::start().await;
    let credentials = gateway.new_device();
    let _never_read = Connection::dial(&gateway.url, &credentials).await.unwrap();
    let schedule = Schedule { fill_ms: 10, work_ms: 10, grace_ms: 0, ends_phases_early: false, ..SCHEDULE };
    let (roster, chain) = ([assignment(&credentials)], Chain(Some(SLOT_HASH)));
    let outcome = soon(conduct_window(&gateway.hub, HOUR, schedule, &roster, &chain)).await.unwrap();
    assert_eq!(outcome.devices[0].verdict, Verdict::Absent(Absence::Silent));
}

#[tokio::test]
async fn pleading_busy_once_the_samples_are_known_fails() {
    let gateway = Gateway::start().await;
    let credentials = gateway.new_device();
    let mut connection = Connection::dial(&gateway.url, &credentials).await.unwrap();
    let cheat = async {
        let ToWorker::Proof(ProofRequest::Fill { challenge, .. }) = connection.receive().await.unwrap()
        else {
            panic!("a window starts with the fill");
        };
        let window = challenge.announcement.id();
        // Were this taken for a reply in this window, the device would be absent.
        connection.send(&ToHub::Proof { window: [0; 32], reply: ProofReply::Busy }).await.unwrap();
        connection.send(&ToHub::Proof { window, reply: ProofReply::Filled }).await.unwrap();
        loop {
            let reply = match connection.receive().await.unwrap() {
                ToWorker::Proof(ProofRequest::Run { phase, .. }) => {
                    let body = Commit { chain_ends: vec![ChainEnd { steps: 1, value: [0; 32] }] };
                    let signature =
                        credentials.worker_key.sign_message(&challenge.commit_digest(phase, &body));
                    ProofReply::Commit { phase, commit: Signed { body, signature: signature.into() } }
                }
                ToWorker::Proof(ProofRequest::Open { .. }) => ProofReply::Busy,
                ToWorker::Proof(ProofRequest::End) => return,
                ToWorker::Proof(_) => continue,
            };
            connection.send(&ToHub::Proof { window, reply }).await.unwrap();
        }
    };
    let (verdict, ()) = tokio::join!(gateway.verdict(assignment(&credentials)), soon(cheat));
    assert_eq!(verdict, Verdict::Failed(Failure::NoOpening { processor: 0 }));
}

#[tokio::test]
async fn a_replaced_worker_key_loses_its_connection() {
    let gateway = Gateway::start().await;
    let old = gateway.new_device();
    let mut connection = Connection::dial(&gateway.url, &old).await.unwrap();
    let verdict = gateway.verdict(Assignment { worker_key: [1; 32], ..assignment(&old) }).await;
    assert_eq!(verdict, Verdict::Absent(Absence::NotConnected));
    assert!(soon(connection.receive()).await.is_err());
}

#[tokio::test]
async fn aborting_a_window_frees_the_workers_and_the_hub() {
    let gateway = Gateway::start().await;
    let (device, responder) = gateway.join(ReferenceProver).await;
    let (hub, schedule) = (gateway.hub.clone(), Schedule { ends_phases_early: false, ..SCHEDULE });
    let window =
        tokio::spawn(async move { conduct_window(&hub, HOUR, schedule, &[device], &Chain(None)).await });
    soon(responder.wait_until(|status| status.proving)).await;
    window.abort();
    soon(responder.wait_until(|status| !status.proving)).await;
    assert!(matches!(gateway.verdict(device).await, Verdict::Proven(_)));
}
