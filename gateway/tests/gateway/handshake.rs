//! Who is let in, and what gets a connection dropped.

use futures_util::{SinkExt, StreamExt};
use ionet_gateway::wire::{Admission, Greeting, Hello, Refusal, ToHub};
use ionet_gateway::*;
use ionet_proof::Versioned;
use solana_signer::Signer;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use crate::fixture::{Gateway, UNREADABLE_DEVICE, soon, unregistered};

/// A client that sends whatever bytes it is given.
struct RawClient {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    greeting: Greeting,
}

impl RawClient {
    async fn connect(gateway: &Gateway) -> Self {
        let (mut socket, _) =
            connect_async(gateway.url.replacen("http", "ws", 1) + WORKER_PATH).await.unwrap();
        let greeting = Greeting::decode(&socket.next().await.unwrap().unwrap().into_data()).unwrap();
        Self { socket, greeting }
    }

    /// The hub's next message, or `None` if it drops the connection.
    async fn exchange(&mut self, bytes: Vec<u8>) -> Option<Admission> {
        self.socket.send(Message::binary(bytes)).await.ok()?;
        loop {
            if let Message::Binary(reply) = soon(self.socket.next()).await?.ok()? {
                return Some(Admission::decode(&reply).unwrap());
            }
        }
    }
}

fn hello(greeting: &Greeting, credentials: &Credentials) -> Vec<u8> {
    let signature = credentials.worker_key.sign_message(&greeting.digest(&credentials.device)).into();
    Hello { device: credentials.device, signature }.encode()
}

#[tokio::test]
async fn only_the_registered_worker_key_is_admitted() {
    let gateway = Gateway::start().await;
    let registered = gateway.new_device();
    for (device, expected) in [
        (registered.device, Refusal::WrongKey),
        ([1; 32], Refusal::UnknownDevice),
        (UNREADABLE_DEVICE, Refusal::RegistryUnavailable),
    ] {
        let error = Connection::dial(&gateway.url, &Credentials { device, ..unregistered() }).await.err();
        assert!(matches!(error, Some(ConnectionError::Refused(refusal)) if refusal == expected), "{error:?}");
    }
    assert!(gateway.hub.connected_devices().is_empty());

    let _connection = Connection::dial(&gateway.url, &registered).await.unwrap();
    assert_eq!(gateway.hub.connected_devices(), [registered.device]);
}

#[tokio::test]
async fn a_worker_signs_nothing_for_another_network() {
    let gateway = Gateway::start().await;
    let credentials = Credentials { network: [1; 32], ..gateway.new_device() };
    assert!(matches!(Connection::dial(&gateway.url, &credentials).await, Err(ConnectionError::OtherNetwork)));
}

#[tokio::test]
async fn a_hello_is_good_for_one_connection_device_and_network() {
    let gateway = Gateway::start().await;
    let credentials = gateway.new_device();
    let refused = Some(Admission::Refused(Refusal::WrongKey));

    let mut first = RawClient::connect(&gateway).await;
    let recorded = hello(&first.greeting, &credentials);
    assert_eq!(first.exchange(recorded.clone()).await, Some(Admission::Admitted));
    assert_eq!(RawClient::connect(&gateway).await.exchange(recorded).await, refused);

    let mut client = RawClient::connect(&gateway).await;
    let for_other_network = hello(&Greeting { network: [1; 32], ..client.greeting }, &credentials);
    assert_eq!(client.exchange(for_other_network).await, refused);

    let twin = Credentials { device: [2; 32], ..credentials.clone() };
    gateway.register(&twin);
    let mut client = RawClient::connect(&gateway).await;
    let signed = Hello::decode(&hello(&client.greeting, &credentials)).unwrap();
    assert_eq!(client.exchange(Hello { device: twin.device, ..signed }.encode()).await, refused);

    assert_eq!(gateway.hub.connected_devices(), [credentials.device]);
}

#[tokio::test]
async fn a_malformed_hello_is_refused_and_an_oversized_one_is_not_read() {
    let gateway = Gateway::start().await;
    let malformed = Some(Admission::Refused(Refusal::Malformed));
    assert_eq!(RawClient::connect(&gateway).await.exchange(vec![1; 40]).await, malformed);
    assert_eq!(RawClient::connect(&gateway).await.exchange(vec![1; ToHub::MAX_BYTES]).await, malformed);
    assert_eq!(RawClient::connect(&gateway).await.exchange(vec![1; ToHub::MAX_BYTES + 1]).await, None);
}

#[tokio::test]
async fn a_malformed_message_drops_an_admitted_worker() {
    let gateway = Gateway::start().await;
    let credentials = gateway.new_device();
    let mut client = RawClient::connect(&gateway).await;
    assert_eq!(client.exchange(hello(&client.greeting, &credentials)).await, Some(Admission::Admitted));
    assert_eq!(client.exchange(vec![1, 0xff]).await, None);
    assert!(!gateway.hub.is_connected(&credentials.device));
}

#[tokio::test]
async fn a_newer_connection_replaces_the_older_until_the_hub_closes() {
    let gateway = Gateway::start().await;
    let credentials = gateway.new_device();
    let mut older = Connection::dial(&gateway.url, &credentials).await.unwrap();
    let mut newer = Connection::dial(&gateway.url, &credentials).await.unwrap();
    assert!(soon(older.receive()).await.is_err());
    assert!(gateway.hub.is_connected(&credentials.device));

    gateway.hub.close();
    assert!(soon(newer.receive()).await.is_err());
    assert!(!gateway.hub.is_connected(&credentials.device));
    assert!(Connection::dial(&gateway.url, &credentials).await.is_err());
}
