//! Running one more program in a job's container, under the same confinement.

use std::io;
use std::pin::Pin;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bollard::Docker;
use bollard::models::{ExecConfig, ExecInspectResponse};
use bollard::query_parameters::ResizeExecOptions;
use bytes::{Buf, Bytes};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use ionet_job::Stream;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::codec::LengthDelimitedCodec;
use tokio_util::io::ReaderStream;

use crate::api::plainly;
use crate::engine::Kind;
use crate::pipes;
use crate::sandbox::{Sandbox, State};

/// Detaching cannot be turned off, and the usual keys would swallow a shell's Ctrl-P.
const DETACH_KEYS: &str = "ctrl-^,ctrl-@,ctrl-^,ctrl-@,ctrl-_,ctrl-^";

pub struct Exec {
    /// Shutting it down gives the program the end of its input.
    pub input: Pin<Box<dyn AsyncWrite + Send>>,
    /// With a terminal, all of it is `Stdout`.
    pub output: BoxStream<'static, Result<(Stream, Bytes)>>,
    pub control: ExecControl,
}

#[derive(Clone)]
pub struct ExecControl {
    docker: Docker,
    id: String,
}

impl Sandbox {
    /// `terminal` is rows and columns.
    pub async fn exec(&self, command: &[String], terminal: Option<(u16, u16)>) -> Result<Exec> {
        ensure!(!command.is_empty(), "there is no program to run");
        ensure!(self.state().await? == State::Running, "the job is not running");
        let config = ExecConfig {
            cmd: Some(command.into()),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            tty: Some(terminal.is_some()),
            detach_keys: Some(DETACH_KEYS.into()),
            ..Default::default()
        };
        let docker = self.api().docker.clone();
        let id = docker.create_exec(&self.job, config).await.map_err(plainly)?.id;
        let start = match terminal {
            // Docker's spelling of the size, and Podman's.
            Some((rows, columns)) => {
                serde_json::json!({ "Tty": true, "ConsoleSize": [rows, columns], "h": rows, "w": columns })
            }
            None => serde_json::json!({ "Tty": false }),
        };
        let (output, input) =
            tokio::io::split(self.api().attach(&format!("/exec/{id}/start"), &start).await?);
        let control = ExecControl { docker, id };
        let output = match terminal {
            Some((rows, columns)) => {
                // For Docker before 23. It fails if the program has already ended.
                if self.engine.0.kind == Kind::Docker {
                    control.resize(rows, columns).await.ok();
                }
                ReaderStream::new(output).map_ok(|bytes| (Stream::Stdout, bytes)).err_into().boxed()
            }
            None => frames(output),
        };
        // An engine that closes the socket with input unread resets it, after the last of the output.
        let is_reset = |error: &anyhow::Error| {
            error
                .downcast_ref()
                .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::ConnectionReset)
        };
        let output =
            output.take_while(move |item| std::future::ready(!item.as_ref().is_err_and(is_reset))).boxed();
        let can_bypass = self.engine.0.kind != Kind::Docker && self.engine.0.sees_processes;
        let input: Pin<Box<dyn AsyncWrite + Send>> = if can_bypass && terminal.is_none() {
            Box::pin(pipes::bypass_podman(control.clone(), input))
        } else {
            Box::pin(input)
        };
        Ok(Exec { input, output, control })
    }
}

/// A frame is its stream's number, three zeros, a length of four bytes, and the bytes.
fn frames(output: impl AsyncRead + Send + 'static) -> BoxStream<'static, Result<(Stream, Bytes)>> {
    let frames = LengthDelimitedCodec::builder()
        .length_field_offset(4)
        .length_adjustment(8)
        .num_skip(0)
        .new_read(output);
    let split = |mut frame: bytes::BytesMut| {
        let stream = if frame[0] == 1 { Stream::Stdout } else { Stream::Stderr };
        frame.advance(8);
        (stream, frame.freeze())
    };
    frames.map_ok(split).err_into().boxed()
}

impl ExecControl {
    pub async fn resize(&self, rows: u16, columns: u16) -> Result<()> {
        let options = ResizeExecOptions { h: rows.into(), w: columns.into() };
        self.docker.resize_exec(&self.id, options).await.map_err(plainly)
    }

    pub(crate) async fn inspect(&self) -> Result<ExecInspectResponse> {
        self.docker.inspect_exec(&self.id).await.map_err(plainly)
    }

    /// Waits for the program to end. Call it when the output has.
    pub async fn exit_code(&self) -> Result<i32> {
        let mut pause = Duration::from_millis(4);
        loop {
            let program = self.inspect().await?;
            if program.running != Some(true) {
                return Ok(program.exit_code.context("the program did not start")?.try_into()?);
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 5 / 4).min(Duration::from_secs(1));
        }
    }
}
