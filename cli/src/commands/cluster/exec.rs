//! `cluster exec`: a shell or a command in the job's container.

use std::io::{ErrorKind, IsTerminal, Write, stderr, stdin, stdout};

use anyhow::Result;
use clap::Args;
use futures_util::{SinkExt, TryStreamExt};
use ionet_tunnel::exec::{FromNode, Terminal, ToNode, frames};
use ionet_tunnel::{Node, NodeError};
use rustix::termios::{self, OptionalActions, Termios};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::{Exit, failure};
use crate::output::{Output, plain};
use crate::renting::Target;

const BEST_SHELL: &str = r#"command -v bash >/dev/null && exec bash "$@"; exec sh "$@""#;
const CHUNK_BYTES: usize = 32 << 10;

#[derive(Args)]
pub struct Exec {
    #[command(flatten)]
    pub target: Target,
    /// The command and its arguments, after `--`. Its output and exit status become this command's
    #[arg(last = true)]
    command: Vec<String>,
}

impl Exec {
    pub async fn run(self, node: &Node) -> Result<Output> {
        run(node, if self.command.is_empty() { shell(None) } else { self.command }).await
    }
}

/// The words that start the image's best shell, on a script or for a person.
pub fn shell(script: Option<&str>) -> Vec<String> {
    let words = ["sh", "-c", BEST_SHELL, "sh"]
        .into_iter()
        .chain(script.into_iter().flat_map(|script| ["-c", script]));
    words.map(String::from).collect()
}

pub async fn run(node: &Node, command: Vec<String>) -> Result<Output> {
    let terminal = (stdin().is_terminal() && stdout().is_terminal()).then(window).transpose()?;
    let (mut requests, mut replies) = frames::<ToNode, FromNode>(node.upgrade("/exec").await?);
    requests.send(ToNode::Start { command, terminal }).await?;
    let (_raw, mut resizes) =
        (terminal.map(|_| RawMode::enter()).transpose()?, signal(SignalKind::window_change())?);

    let feed = async {
        let (mut input, mut chunk) = (tokio::io::stdin(), vec![0; CHUNK_BYTES]);
        loop {
            let request = tokio::select! {
                read = input.read(&mut chunk) => match read? {
                    0 => return anyhow::Ok(requests.send(ToNode::EndOfInput).await?),
                    length => ToNode::Input(chunk[..length].into()),
                },
                _ = resizes.recv(), if terminal.is_some() => ToNode::Resize(window()?),
            };
            requests.send(request).await?;
        }
    };
    let show = async {
        loop {
            match replies.try_next().await.ok().flatten() {
                Some(FromNode::Stdout(bytes)) => {
                    match stdout().write_all(&bytes).and_then(|()| stdout().flush()) {
                        // A closed pipe is the reader's choice.
                        Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(Output::silent()),
                        written => written?,
                    }
                }
                Some(FromNode::Stderr(bytes)) => stderr().write_all(&bytes)?,
                Some(FromNode::Exited(0)) => return Ok(Output::silent()),
                Some(FromNode::Exited(code)) => return Err(Exit(code).into()),
                Some(FromNode::Failed(cause)) => return Err(failure("ExecFailed", plain(&cause.into()))),
                None => return Err(NodeError::Unreachable("the connection was lost".into()).into()),
            }
        }
    };
    tokio::pin!(show);
    tokio::select! {
        outcome = &mut show => outcome,
        // A command that reads no more may still have things to say.
        _ = feed => show.await,
    }
}

fn window() -> Result<Terminal> {
    let size = termios::tcgetwinsize(stdout())?;
    Ok(Terminal { rows: size.ws_row, columns: size.ws_col })
}

/// Passes every key on, Ctrl-C included, until it is dropped.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> Result<Self> {
        let usual = termios::tcgetattr(stdin())?;
        let mut raw = usual.clone();
        raw.make_raw();
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(usual))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        termios::tcsetattr(stdin(), OptionalActions::Now, &self.0).ok();
    }
}
