//! The responder, as the worker sees it.

use std::sync::Arc;
use std::time::Duration;

use ionet_gateway::wire::Refusal;
use ionet_gateway::*;
use ionet_proof::*;
use tokio_util::sync::CancellationToken;

use crate::fixture::{Gateway, assignment, soon, unregistered};

#[tokio::test]
async fn it_retries_a_refusal_and_returns_after_a_dropped_connection() {
    let gateway = Gateway::start().await;
    let credentials = unregistered();
    let responder = gateway.start_responder(&credentials, ReferenceProver);
    let refusal = ConnectionError::Refused(Refusal::UnknownDevice).to_string();
    soon(responder.wait_until(|status| status.connection_error.as_ref() == Some(&refusal))).await;

    gateway.register(&credentials);
    soon(responder.wait_until(|status| status.connected)).await;

    // This takes the responder's place, and ends only when the responder takes it back.
    let mut usurper = Connection::dial(&gateway.url, &credentials).await.unwrap();
    assert!(soon(usurper.receive()).await.is_err());
    assert!(matches!(gateway.verdict(assignment(&credentials)).await, Verdict::Proven(_)));
}

#[tokio::test]
async fn going_busy_spares_the_proof_under_way_and_declines_the_next() {
    let gateway = Gateway::start().await;
    let (device, responder) = gateway.join(ReferenceProver).await;
    let go_busy = async {
        soon(responder.wait_until(|status| status.proving)).await;
        responder.set_busy(true);
    };
    let (verdict, ()) = tokio::join!(gateway.verdict(device), go_busy);
    assert!(matches!(verdict, Verdict::Proven(_)), "{verdict}");
    assert_eq!(gateway.verdict(device).await, Verdict::Absent(Absence::Busy));
    assert!(!responder.status().proving);

    responder.set_busy(false);
    assert!(matches!(gateway.verdict(device).await, Verdict::Proven(_)));
}

struct FillsForEver;

impl Prover for FillsForEver {
    fn fill(
        &self,
        _processor: u8,
        _class: &ClassParameters,
        _fill_key: &Hash,
        is_abandoned: &(dyn Fn() -> bool + Sync),
    ) -> Result<Box<dyn FilledProcessor>, ProverError> {
        while !is_abandoned() {
            std::thread::sleep(Duration::from_millis(5));
        }
        Err(ProverError::Abandoned)
    }
}

#[tokio::test]
async fn stopping_ends_the_provers_threads_before_it_returns() {
    let gateway = Gateway::start().await;
    let credentials = gateway.new_device();
    let responder = Responder::new(&gateway.url, credentials.clone(), Arc::new(FillsForEver));
    let stop = CancellationToken::new();
    let run = async {
        responder.run(stop.clone()).await;
        responder.status()
    };
    let window = async {
        responder.wait_until(|status| status.connected).await;
        gateway.verdict(assignment(&credentials)).await
    };
    let interrupt = async {
        responder.wait_until(|status| status.proving).await;
        stop.cancel();
    };
    let (status, verdict, ()) = soon(async { tokio::join!(run, window, interrupt) }).await;
    assert_eq!(status, ResponderStatus::default());
    assert_eq!(verdict, Verdict::Absent(Absence::NotConnected));
}
