//! An SSH server on stdin and stdout, whose channels lead to one node. Whoever started it has the renter's key already,
//! so it asks for no login.

use std::sync::Arc;

use anyhow::{Result, bail};
use futures_util::{SinkExt, TryStreamExt};
use ionet_support::printable;
use ionet_tunnel::exec::{FromNode, Terminal, ToNode, frames};
use ionet_tunnel::{Node, Upgraded};
use russh::keys::PrivateKey;
use russh::keys::ssh_key::private::Ed25519Keypair;
use russh::server::{Auth, ChannelOpenHandle, Config, Handler, Msg, Session};
use russh::{Channel, ChannelId, ChannelMsg, ChannelOpenFailure, ChannelWriteHalf, Pty};

use crate::commands::cluster::exec::shell;

const BUFFER_BYTES: usize = 64 << 10;
const STDERR: u32 = 1;
/// What OpenSSH exits with when the fault is not the command's.
const NOT_RUN: u32 = 255;
const LOOPBACK: [&str; 4] = ["localhost", "127.0.0.1", "::1", "0.0.0.0"];

pub async fn serve(node: Node) -> Result<()> {
    let key = PrivateKey::from(Ed25519Keypair::from_seed(ionet_client::Keypair::new().secret_bytes()));
    let mut config = Config::default();
    (config.keys, config.inactivity_timeout) = (vec![key], None);
    let stdio = tokio::io::join(tokio::io::stdin(), tokio::io::stdout());
    // The client may hang up as it likes.
    russh::server::run_stream(Arc::new(config), stdio, Server(node)).await?.await.ok();
    Ok(())
}

struct Server(Node);

impl Handler for Server {
    type Error = russh::Error;

    async fn auth_none(&mut self, _user: &str) -> Result<Auth, Self::Error> {
        Ok(Auth::Accept)
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        tokio::spawn(session(self.0.clone(), channel));
        reply.accept().await;
        Ok(())
    }

    async fn channel_open_direct_tcpip(
        &mut self,
        channel: Channel<Msg>,
        host: &str,
        port: u32,
        _origin: &str,
        _origin_port: u32,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        let (node, port) = (self.0.clone(), u16::try_from(port).ok().filter(|_| LOOPBACK.contains(&host)));
        tokio::spawn(async move {
            let Some(port) = port else {
                return reply.reject(ChannelOpenFailure::AdministrativelyProhibited).await;
            };
            let Ok(stream) = node.dial(port).await else {
                return reply.reject(ChannelOpenFailure::ConnectFailed).await;
            };
            reply.accept().await;
            carry(channel, stream).await;
        });
        Ok(())
    }

    async fn pty_request(
        &mut self,
        id: ChannelId,
        _: &str,
        _: u32,
        _: u32,
        _: u32,
        _: u32,
        _: &[(Pty, u32)],
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        session.channel_success(id)
    }

    async fn shell_request(&mut self, id: ChannelId, session: &mut Session) -> Result<(), Self::Error> {
        session.channel_success(id)
    }

    async fn exec_request(
        &mut self,
        id: ChannelId,
        _: &[u8],
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        session.channel_success(id)
    }

    async fn subsystem_request(
        &mut self,
        id: ChannelId,
        name: &str,
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        if name == "sftp" { session.channel_success(id) } else { session.channel_failure(id) }
    }
}

async fn carry(channel: Channel<Msg>, mut stream: Upgraded) {
    let mut channel = channel.into_stream();
    tokio::io::copy_bidirectional_with_sizes(&mut channel, &mut stream, BUFFER_BYTES, BUFFER_BYTES)
        .await
        .ok();
}

fn size(rows: u32, columns: u32) -> Terminal {
    let [rows, columns] = [rows, columns].map(|count| count.try_into().unwrap_or(u16::MAX));
    Terminal { rows, columns }
}

async fn session(node: Node, mut channel: Channel<Msg>) {
    let mut terminal = None;
    let command = loop {
        match channel.wait().await {
            Some(ChannelMsg::RequestPty { row_height, col_width, .. }) => {
                terminal = Some(size(row_height, col_width))
            }
            Some(ChannelMsg::RequestShell { .. }) => break Some(shell(None)),
            Some(ChannelMsg::Exec { command, .. }) => {
                break Some(shell(Some(&String::from_utf8_lossy(&command))));
            }
            Some(ChannelMsg::RequestSubsystem { name, .. }) if name == "sftp" => break None,
            Some(_) => {}
            None => return,
        }
    };
    let (mut input, output) = channel.split();
    let outcome = match command {
        Some(command) => run(&node, ToNode::Start { command, terminal }, &mut input, &output).await,
        None => sftp(&node, &mut input, &output).await,
    };
    if let Err(error) = &outcome {
        let words = format!("ionet: {}\r\n", printable::line(&format!("{error:#}")));
        output.extended_data_bytes(STDERR, words).await.ok();
    }
    output.exit_status(outcome.unwrap_or(NOT_RUN)).await.ok();
    output.eof().await.ok();
    output.close().await.ok();
}

type Input = russh::ChannelReadHalf;
type Output = ChannelWriteHalf<Msg>;

async fn sftp(node: &Node, input: &mut Input, output: &Output) -> Result<u32> {
    let mut client = Box::pin(input.make_reader());
    let (mut replies, mut requests) = tokio::io::split(node.upgrade("/sftp").await?);
    tokio::select! {
        sent = tokio::io::copy(&mut client, &mut requests) => sent?,
        shown = output.data(&mut replies) => bail!(shown.err().map_or("the job has ended".into(), |error| error.to_string())),
    };
    Ok(0)
}

/// Gives the command's exit status.
async fn run(node: &Node, start: ToNode, input: &mut Input, output: &Output) -> Result<u32> {
    let (mut requests, mut replies) = frames::<ToNode, FromNode>(node.upgrade("/exec").await?);
    requests.send(start).await?;
    let feed = async {
        while let Some(message) = input.wait().await {
            let request = match message {
                ChannelMsg::Data { data } => ToNode::Input(data.into()),
                ChannelMsg::Eof => ToNode::EndOfInput,
                ChannelMsg::WindowChange { row_height, col_width, .. } => {
                    ToNode::Resize(size(row_height, col_width))
                }
                ChannelMsg::Close => break,
                _ => continue,
            };
            // A command that reads no more may still have things to say.
            requests.send(request).await.ok();
        }
    };
    let show = async {
        loop {
            match replies.try_next().await.ok().flatten() {
                Some(FromNode::Stdout(bytes)) => output.data_bytes(bytes).await?,
                Some(FromNode::Stderr(bytes)) => output.extended_data_bytes(STDERR, bytes).await?,
                Some(FromNode::Exited(code)) => return Ok(code.try_into().unwrap_or(NOT_RUN)),
                Some(FromNode::Failed(cause)) => bail!(cause),
                None => bail!("the connection to the node was lost"),
            }
        }
    };
    tokio::select! {
        outcome = show => outcome,
        () = feed => bail!("the client has gone"),
    }
}
