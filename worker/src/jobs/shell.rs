//! A renter's command in their running container.

use std::sync::Arc;

use anyhow::{Result, bail};
use futures_util::{SinkExt, StreamExt, TryStreamExt};
use ionet_job::Stream;
use ionet_sandbox::{Exec, Sandbox};
use ionet_tunnel::Upgraded;
use ionet_tunnel::exec::{FromNode, ToNode, frames};
use tokio::io::AsyncWriteExt;

use super::Job;

pub async fn serve(job: Arc<Job>, sandbox: Sandbox, stream: Upgraded) -> Result<()> {
    let (mut replies, mut requests) = frames::<FromNode, ToNode>(stream);
    let run = async {
        let Some(ToNode::Start { command, terminal }) = requests.try_next().await? else {
            bail!("the first frame must name a command");
        };
        let size = terminal.map(|terminal| (terminal.rows, terminal.columns));
        let Exec { mut input, mut output, control } = sandbox.exec(&command, size).await?;
        let feed = async {
            while let Some(Ok(request)) = requests.next().await {
                job.note_use();
                // A command that has closed its input may still have things to say.
                match request {
                    ToNode::Input(bytes) => drop(input.write_all(&bytes).await.and(input.flush().await)),
                    // An engine would close the terminal, and drop what the command has yet to write.
                    ToNode::EndOfInput if terminal.is_some() => {}
                    ToNode::EndOfInput => drop(input.shutdown().await),
                    ToNode::Resize(to) => drop(control.resize(to.rows, to.columns).await),
                    ToNode::Start { .. } => break,
                }
            }
        };
        let drain = async {
            while let Some((stream, bytes)) = output.try_next().await? {
                let frame = if stream == Stream::Stdout { FromNode::Stdout } else { FromNode::Stderr };
                replies.send(frame(bytes.into())).await?;
            }
            control.exit_code().await
        };
        tokio::select! {
            code = drain => code,
            () = feed => bail!("the renter hung up"),
        }
    };
    let last = run.await.map_or_else(|error| FromNode::Failed(format!("{error:#}")), FromNode::Exited);
    replies.send(last).await?;
    Ok(replies.close().await?)
}
